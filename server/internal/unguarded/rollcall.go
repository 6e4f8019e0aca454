package unguarded

import (
	"context"
	"time"

	"headroom.dev/headroom/internal/workload"
)

// answerWithin outlasts an agent's watch and its retries.
const answerWithin = 10 * time.Second

// A call is a roll call: a mark on the node, which a living agent removes. It goes through the cluster, since an agent that is
// silent here may be reporting to another replica.
type call struct {
	// over is the version of the node that this replica marked.
	over string
	// mark is the one that the node was last seen with, and seen since when. Another replica may have made it.
	mark string
	seen time.Time
}

// absent reports whether a silent agent has also missed a roll call. due says that one should be made.
func (a *agent) absent(n *node, now time.Time) (absent, due bool) {
	switch c := &a.call; {
	case n.rollCall != "":
		if c.mark != n.rollCall {
			c.mark, c.seen = n.rollCall, now
		}
		return now.Sub(c.seen) >= answerWithin, false
	case c.over == n.ResourceVersion:
		return false, false // The watch has yet to show the mark.
	case *c != call{}:
		a.since, a.call = now, call{}
		return false, false
	}
	return false, true
}

func (w *Watch) callRoll(ctx context.Context, n *node, a *agent) error {
	mark := w.opts.Clock().UTC().Format(time.RFC3339Nano)
	written, err := w.patch(ctx, n, object{"annotations": object{workload.RollCallAnnotation: mark}}, object{})
	if written {
		a.call = call{over: n.ResourceVersion, mark: mark, seen: w.opts.Clock()}
	}
	return err
}

// Attended reports whether an agent has lent on the node, and is not known to have died.
func (w *Watch) Attended(name string) bool {
	n, ok := w.nodes.Get("", name)
	_, absent := w.absent.Load(name)
	return ok && n.published.Count() > 0 && !absent
}
