package synthetic

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"math"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/options"
	"github.com/dgraph-io/badger/v4/pb"
	"github.com/dgraph-io/ristretto/v2/z"

	"headroom.dev/headroom/predictor/series"
)

// The samples of a large cluster would take hours to write. So one node's are written, and its keys are then copied for all the others.
// storage/doc.go describes the keys.

const (
	interval = 15 * time.Second
	// A node has from fewestUnmerged to mostUnmerged small segments, so that merges fall due as they do in a server that has been running.
	fewestUnmerged, mostUnmerged = 60, 320
	// rawPrefixBytes is the tag, the day and the generation that come before a node's name.
	rawPrefixBytes = 1 + 4 + 4
)

// StoreWithSamples is Store in an empty folder, with so many UTC days of samples before the day of to, and that day's too.
// They take the space and the work that real ones would, but they do not match the rollups.
func (c Cluster) StoreWithSamples(ctx context.Context, dir string, from, to time.Time, sampledDays int) error {
	model, err := os.MkdirTemp("", "model")
	if err != nil {
		return err
	}
	defer os.RemoveAll(model)
	// The copied samples end early, so that no later rollup counts them.
	if err := c.writeModel(ctx, model, to.Truncate(day).AddDate(0, 0, -sampledDays), to.Add(-2*time.Minute)); err != nil {
		return err
	}
	if err := c.copyModel(model, dir, to); err != nil {
		return err
	}
	if err := c.Store(dir, from, to); err != nil {
		return err
	}
	if err := withBadger(dir, func(db *badger.DB) error { return reopenDay(db, to) }); err != nil {
		return err
	}
	store, err := open(dir)
	if err != nil {
		return err
	}
	// History expires only by time that has really passed.
	return errors.Join(store.Maintain(ctx, to, to.Sub(from)+day), store.Close())
}

// writeModel stores one node's samples: the older ones many at a time, which the store packs at once, and the newest as an agent sends them.
func (c Cluster) writeModel(ctx context.Context, dir string, from, to time.Time) error {
	store, err := open(dir)
	if err != nil {
		return err
	}
	node := Node{Name: "model"}
	var batch []series.Sample
	for at := from; at.Before(to) && err == nil; at = at.Add(interval) {
		batch = append(batch, c.samples(node, at)...)
		next := at.Add(interval)
		endsDay := next.Equal(next.Truncate(day))
		if endsDay || to.Sub(at) <= (mostUnmerged+1)*interval {
			_, err = store.Append(batch, at)
			batch = batch[:0]
		}
	}
	return errors.Join(err, store.Maintain(ctx, to, 0), store.Close())
}

func withBadger(dir string, use func(*badger.DB) error) error {
	// The tables are as the store makes them.
	opts := badger.DefaultOptions(filepath.Join(dir, "badger")).WithBaseTableSize(4 << 20).WithCompression(options.None).WithBlockCacheSize(0)
	opts.TableSizeMultiplier = 1
	db, err := badger.Open(opts.WithLogger(nil))
	if err != nil {
		return err
	}
	return errors.Join(use(db), db.Close())
}

func scan(db *badger.DB, prefix []byte) ([]*pb.KV, error) {
	var pairs []*pb.KV
	err := db.View(func(txn *badger.Txn) error {
		it := txn.NewIterator(badger.IteratorOptions{Prefix: prefix})
		defer it.Close()
		for it.Rewind(); it.Valid(); it.Next() {
			value, err := it.Item().ValueCopy(nil)
			if err != nil {
				return err
			}
			pairs = append(pairs, &pb.KV{Key: it.Item().KeyCopy(nil), Value: value})
		}
		return nil
	})
	return pairs, err
}

// copyModel makes a store with the model's days, and with its series and segments for each node.
func (c Cluster) copyModel(model, dir string, now time.Time) error {
	var pairs []*pb.KV
	err := withBadger(model, func(db *badger.DB) (err error) {
		pairs, err = scan(db, nil)
		return err
	})
	if err != nil {
		return err
	}
	store, err := open(dir)
	if err != nil {
		return err
	}
	if err := store.Close(); err != nil {
		return err
	}
	return withBadger(dir, func(db *badger.DB) error {
		w := db.NewStreamWriter()
		err := w.Prepare()
		for len(pairs) > 0 && err == nil {
			shard := leadingShard(pairs)
			pairs = pairs[len(shard):]
			switch shard[0].GetKey()[0] {
			case 0, 'd':
				err = write(w, shard)
			case 'c', 'r':
				err = c.copyShard(w, shard, now)
			}
		}
		return errors.Join(err, w.Flush())
	})
}

// leadingShard gives the first pair, and those after it that have the same tag and day.
func leadingShard(pairs []*pb.KV) []*pb.KV {
	first := pairs[0].GetKey()
	prefix := first[:min(len(first), 1+4)]
	end := slices.IndexFunc(pairs, func(pair *pb.KV) bool { return !bytes.HasPrefix(pair.GetKey(), prefix) })
	return pairs[:cmp.Or(max(end, 0), len(pairs))]
}

// copyShard writes one day's series or segments for each node, in the order of their keys.
func (c Cluster) copyShard(w *badger.StreamWriter, shard []*pb.KV, now time.Time) error {
	prefix := shard[0].GetKey()[:rawPrefixBytes]
	start := time.Unix(int64(binary.BigEndian.Uint32(prefix[1:]))*int64(day/time.Second), 0)
	isToday := now.Sub(start) < day
	var names []string
	for slot := range c.Nodes {
		names = append(names, c.Node(slot, now.Add(start.Sub(now.Truncate(day)))).Name)
	}
	slices.Sort(names)
	for i, name := range names {
		own := shard
		if isToday && prefix[0] == 'r' {
			unmerged := len(shard) - mostUnmerged
			own = slices.Concat(shard[:unmerged], shard[unmerged+int(hash(i)%(mostUnmerged-fewestUnmerged)):])
		}
		copies := make([]*pb.KV, len(own))
		for j, pair := range own {
			_, rest, _ := bytes.Cut(pair.GetKey()[rawPrefixBytes:], []byte{0})
			copies[j] = &pb.KV{Key: slices.Concat(prefix, []byte(name), []byte{0}, rest), Value: pair.GetValue()}
		}
		if err := write(w, copies); err != nil {
			return err
		}
	}
	return nil
}

func write(w *badger.StreamWriter, pairs []*pb.KV) error {
	buffer := z.NewBuffer(1<<20, "copies")
	for _, pair := range pairs {
		// The version is above that of the commits that made the empty store.
		badger.KVToBuffer(&pb.KV{Key: pair.GetKey(), Value: pair.GetValue(), Version: 100}, buffer)
	}
	return errors.Join(w.Write(buffer), buffer.Release())
}

// reopenDay moves the nodes' rollups of a day from the generation of those without samples to the first, where new samples extend them.
func reopenDay(db *badger.DB, at time.Time) error {
	pairs, err := scan(db, binary.BigEndian.AppendUint32([]byte{'u'}, uint32(at.Unix()/int64(day/time.Second))))
	if err != nil {
		return err
	}
	final := binary.BigEndian.AppendUint32(nil, math.MaxUint32)
	batch := db.NewWriteBatch()
	for _, pair := range pairs {
		node := bytes.TrimSuffix(pair.GetKey(), final)
		err = errors.Join(err, batch.Delete(pair.GetKey()), batch.Set(slices.Concat(node, make([]byte, 4)), pair.GetValue()))
	}
	return errors.Join(err, batch.Flush())
}
