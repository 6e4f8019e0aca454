package extender

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"sync"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	corev1 "k8s.io/api/core/v1"

	"headroom.dev/headroom/internal/quantity"
	"headroom.dev/headroom/predictor/place"
)

// A call holds the buffers of one request. They are reused, since collecting thousands of names would cost more than weighing them.
type call struct {
	body bytes.Buffer
	pod  *corev1.Pod
	// names are those of the nodes on offer. They point into body.
	names [][]byte
	// verbatim says that none of them needs escaping.
	verbatim bool
	// nodes are the same as whole objects, if the scheduler sent those.
	nodes  []jsontext.Value
	whole  bool
	fits   []place.Fit
	answer []byte
	// weighed says that the fits were computed, so that the next call for this pod can reuse them.
	weighed bool
}

var calls = sync.Pool{New: func() any { return new(call) }}

// The scheduler's types have no JSON tags, so older ones spell the fields in lower case.
var lenient = jsonv2.JoinOptions(jsonv2.MatchCaseInsensitiveNames(true), jsontext.AllowDuplicateNames(true))

// readArgs reads an ExtenderArgs.
func (c *call) readArgs() error {
	c.pod = nil
	c.verbatim = true
	var rest []byte
	c.names, rest = cutNames(c.names[:0], c.body.Bytes())
	args := struct {
		Pod       jsontext.Value
		Nodes     *struct{ Items []jsontext.Value }
		NodeNames *nameList
	}{NodeNames: (*nameList)(c)}
	if err := jsonv2.Unmarshal(rest, &args, lenient); err != nil {
		return err
	}
	if len(args.Pod) > 0 {
		if err := quantity.UnmarshalJSON(args.Pod, &c.pod); err != nil {
			return err
		}
	}
	c.whole = args.Nodes != nil && len(c.names) == 0
	c.nodes = nil
	if c.whole {
		c.nodes = args.Nodes.Items
		c.verbatim = false
	}
	for _, text := range c.nodes {
		var node struct{ Metadata struct{ Name string } }
		if err := jsonv2.Unmarshal(text, &node, lenient); err != nil {
			return err
		}
		c.names = append(c.names, []byte(node.Metadata.Name))
	}
	if c.pod == nil {
		return errors.New("it has no Pod")
	}
	return nil
}

type nameList call

func (l *nameList) UnmarshalJSONFrom(d *jsontext.Decoder) error {
	if start, err := d.ReadToken(); err != nil || start.Kind() != '[' {
		return errors.Join(err, errors.New("it is not a list"))
	}
	for d.PeekKind() == '"' {
		text, err := d.ReadValue()
		if err != nil {
			return err
		}
		end := int(d.InputOffset())
		name := l.body.Bytes()[end-len(text)+1 : end-1]
		if bytes.IndexByte(name, '\\') >= 0 {
			name, _ = jsontext.AppendUnquote(nil, text) // The decoder has checked it.
			l.verbatim = false
		}
		l.names = append(l.names, name)
	}
	if end, err := d.ReadToken(); err != nil || end.Kind() != ']' {
		return errors.Join(err, fmt.Errorf("item %d is not a name", len(l.names)))
	}
	return nil
}

func (c *call) write(text string) { c.answer = append(c.answer, text...) }

func (c *call) writeName(i int) {
	if c.verbatim {
		c.answer = append(append(append(c.answer, '"'), c.names[i]...), '"')
		return
	}
	c.answer, _ = jsontext.AppendQuote(c.answer, c.names[i]) // The decoder has checked it.
}

// endWith closes a list whose items each end in a comma.
func (c *call) endWith(text string) {
	c.answer = append(bytes.TrimSuffix(c.answer, []byte(",")), text...)
}

// writeFiltered answers in the form that was asked in. The refused nodes are unresolvable, or the scheduler would
// look there for pods to preempt, and find none that it has to.
func (c *call) writeFiltered(reasons [3]string) {
	if c.whole {
		c.write(`{"Nodes":{"items":[`)
	} else {
		c.write(`{"NodeNames":[`)
	}
	for i := range c.names {
		switch {
		case c.refused(i):
			continue
		case c.whole:
			c.answer = append(c.answer, c.nodes[i]...)
		default:
			c.writeName(i)
		}
		c.write(",")
	}
	c.endWith("]")
	if c.whole {
		c.write("}")
	}
	c.write(`,"FailedAndUnresolvableNodes":{`)
	for i := range c.names {
		if c.refused(i) {
			c.writeName(i)
			c.write(`:"`)
			c.write(reasons[c.fits[i].Worst])
			c.write(`",`)
		}
	}
	c.endWith("}}")
}

// reuse takes the fits from the filter's call for the same pod. The scheduler offers the nodes that passed, in the same order.
func (c *call) reuse(filtered *call) bool {
	if filtered == nil || filtered.pod.UID != c.pod.UID || c.pod.UID == "" {
		return false
	}
	for i, name := range filtered.names {
		if len(c.fits) < len(c.names) && bytes.Equal(name, c.names[len(c.fits)]) {
			c.fits = append(c.fits, filtered.fits[i])
			c.fits[len(c.fits)-1].Refused = false
		}
	}
	if len(c.fits) < len(c.names) {
		c.fits = c.fits[:0]
	}
	return len(c.fits) > 0
}

func (c *call) refused(i int) bool { return len(c.fits) > 0 && c.fits[i].Refused }

// writeScores writes up to most of the best. The scheduler gives the rest 0.
func (c *call) writeScores(best, most int) {
	c.write("[")
	add := func(i int) {
		c.write(`{"Host":`)
		c.writeName(i)
		c.write(`,"Score":`)
		c.answer = strconv.AppendUint(c.answer, uint64(c.fits[i].Score), 10)
		c.write("},")
		most--
	}
	if best >= 0 {
		add(best)
	}
	for score := place.MaxScore; score >= 0 && most > 0; score-- {
		for i := 0; i < len(c.fits) && most > 0; i++ {
			if int(c.fits[i].Score) == score && i != best {
				add(i)
			}
		}
	}
	c.endWith("]")
}
