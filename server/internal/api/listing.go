package api

import (
	"cmp"
	"encoding/base64"
	"hash/maphash"
	"math"
	"slices"
	"sort"
	"strconv"
	"strings"
	"sync"

	"google.golang.org/protobuf/proto"

	"headroom.dev/headroom/server/internal/live"
)

const (
	defaultPageSize = 500
	maxPageSize     = 1000
	// maxPageBytes ends a page of nodes with many labels before gRPC clients would refuse it.
	maxPageBytes = 3 * partBytes
	// maxListings bounds the memory that searches take. A listing has 16 bytes an item.
	maxListings = 64
)

// A listing is the nodes or workloads of a snapshot that match a request, in its order.
type listing struct {
	order   order
	entries []entry
	// nameAt gives the name of the item at an index. The snapshot has its items sorted by it.
	nameAt func(s *live.Snapshot, index int) string
}

type entry struct {
	// index is the item's place in the snapshot.
	index int
	// value is what it is sorted by. It is NaN if that is unknown, and zero in the order by name.
	value float64
}

func nodeNameAt(s *live.Snapshot, index int) string { return s.Nodes[index].Name }

func workloadNameAt(s *live.Snapshot, index int) string {
	return s.Workloads[index].Namespace + "\x00" + s.Workloads[index].Name
}

func (l listing) sorted() listing {
	slices.SortFunc(l.entries, func(a, b entry) int { return l.order.compare(a.value, b.value, cmp.Compare(a.index, b.index)) })
	return l
}

type pageRequest interface {
	GetPageSize() int32
	GetPageToken() string
}

// page describes the items of one page. A token names the last item of the page before, so items that come and go do not shift the others.
func page[T proto.Message](req pageRequest, s *live.Snapshot, l listing, describe func(index int) (T, error)) (items []T, next string, _ error) {
	if req.GetPageSize() < 0 {
		return nil, "", invalid("page size must not be negative")
	}
	rest, err := l.after(s, req.GetPageToken())
	if err != nil {
		return nil, "", err
	}
	size := min(len(rest), int(cmp.Or(req.GetPageSize(), defaultPageSize)), maxPageSize)
	for bytes := 0; len(items) < size && bytes < maxPageBytes; {
		item, err := describe(rest[len(items)].index)
		if err != nil {
			return nil, "", err
		}
		items = append(items, item)
		bytes += proto.Size(item)
	}
	if len(items) < len(rest) {
		next = l.token(s, rest[len(items)-1])
	}
	return items, next, nil
}

func (l listing) token(s *live.Snapshot, last entry) string {
	text := l.order.tokenPrefix()
	if l.order.field != byName {
		text += strconv.FormatFloat(last.value, 'g', -1, 64) + ":"
	}
	return base64.RawURLEncoding.EncodeToString([]byte(text + l.nameAt(s, last.index)))
}

// after gives the entries that follow the one that a token names.
func (l listing) after(s *live.Snapshot, token string) ([]entry, error) {
	if token == "" {
		return l.entries, nil
	}
	text, err := base64.RawURLEncoding.DecodeString(token)
	name, ok := strings.CutPrefix(string(text), l.order.tokenPrefix())
	var value float64
	if err == nil && ok && l.order.field != byName {
		var number string
		number, name, ok = strings.Cut(name, ":")
		value, err = strconv.ParseFloat(number, 64)
	}
	if err != nil || !ok {
		return nil, invalid("page token is not the next_page_token of a page in this order")
	}
	first := sort.Search(len(l.entries), func(i int) bool {
		e := l.entries[i]
		return l.order.compare(e.value, value, cmp.Compare(l.nameAt(s, e.index), name)) > 0
	})
	return l.entries[first:], nil
}

// listings keeps those of the latest snapshot, so that only the first page of a list has to filter and sort.
type listings struct {
	mu sync.Mutex
	// replaced stands for the snapshot, without keeping it in memory.
	replaced chan struct{}
	// byQuery has hashes as keys, since a query's text may be long.
	byQuery map[uint64]listing
}

// A listQuery is all that decides a listing.
type listQuery struct {
	// list is the name of the call, and filters are its own.
	list    string
	filters [3]string
	order   order
}

var querySeed = maphash.MakeSeed()

func (c *listings) get(s *live.Snapshot, q listQuery, build func() (listing, error)) (listing, error) {
	key := maphash.Comparable(querySeed, q)
	c.mu.Lock()
	l, found := c.byQuery[key]
	found = found && c.replaced == s.Replaced
	c.mu.Unlock()
	if found {
		return l, nil
	}
	l, err := build()
	if err != nil {
		return l, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.replaced != s.Replaced || len(c.byQuery) >= maxListings {
		c.replaced = s.Replaced
		c.byQuery = map[uint64]listing{}
	}
	c.byQuery[key] = l
	return l, nil
}

// workloadsByName lists the workloads that a request names, of those that its call covers.
func (c *listings) workloadsByName(s *live.Snapshot, list string, req workloadFilter, covers func(*live.Workload) bool) (listing, error) {
	q := listQuery{list: list, filters: [3]string{req.GetNamespace(), req.GetWorkload()}}
	return c.get(s, q, func() (listing, error) {
		l := listing{order: order{field: byName}, nameAt: workloadNameAt}
		for i, w := range s.Workloads {
			if selects(req, w.Workload) && covers(w) {
				l.entries = append(l.entries, entry{index: i})
			}
		}
		return l, nil
	})
}

// sortValue takes a figure of a message, which is absent if it is unknown.
func sortValue(v *float64) float64 {
	if v == nil {
		return math.NaN()
	}
	return *v
}

// containsFold is strings.Contains in any letter case.
func containsFold(part string) func(name string) bool {
	part = strings.ToLower(part)
	return func(name string) bool { return strings.Contains(strings.ToLower(name), part) }
}
