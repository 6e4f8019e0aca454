package repack

import (
	"cmp"
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"headroom.dev/headroom/clients/controller/internal/clustercache"
	"headroom.dev/headroom/clients/internal/marks"
	plans "headroom.dev/headroom/predictor/repack"
)

// errHoldNotSeen makes a stage wait until the cache shows a new hold. By then it also shows most pods that were bound before the hold.
var errHoldNotSeen = errors.New("a node does not keep its hold")

// nodesToHold lists the wave's nodes, the node that it is for, and those where earlier steps have made room for later ones.
func nodesToHold(done, wave, later []plans.Step) []string {
	nodes := sets.New(wave[0].For)
	for _, step := range wave {
		for _, m := range step.Moves {
			nodes.Insert(m.From, m.To)
		}
	}
	madeRoom := sets.New[string]()
	for _, step := range done {
		for _, m := range step.Moves {
			madeRoom.Insert(m.From)
		}
	}
	for _, step := range later {
		for _, m := range step.Moves {
			if madeRoom.Has(m.To) {
				nodes.Insert(m.To)
			}
		}
	}
	return sets.List(nodes)
}

// keepHolds holds the wave's nodes, and releases all others.
func (p *pass) keepHolds(ctx context.Context) error {
	done, rest := p.stepsForNode()
	wanted := nodesToHold(done, p.wave, rest[len(p.wave):])
	var errs []error
	for _, name := range wanted {
		errs = append(errs, p.hold(ctx, name))
	}
	held, err := clustercache.NodesWith(ctx, p.Cache, plans.HeldTaint)
	for i := range held {
		if !slices.Contains(wanted, held[i].Name) {
			// The wave does not depend on this, and the next pass tries again.
			_ = marks.Untaint(ctx, p.Client, &held[i], plans.HeldTaint)
		}
	}
	return errors.Join(append(errs, err)...)
}

func (p *pass) hold(ctx context.Context, name string) error {
	var node corev1.Node
	err := p.Cache.Get(ctx, client.ObjectKey{Name: name}, &node)
	if err != nil || plans.BeingRemoved(&node) {
		return client.IgnoreNotFound(err)
	}
	now := p.Clock.Now()
	until, held := marks.TaintsOf(&node)[plans.HeldTaint]
	if held && !marks.NeedsRenewal(until, now) {
		return nil
	}
	err = marks.Taint(ctx, p.Client, &node, plans.HeldTaint, now.Add(marks.Life))
	if !held {
		return cmp.Or(err, errHoldNotSeen)
	}
	return err
}

// keepGates renews the marks of the replacements, and of a pod that is set aside.
// The webhook gates every new pod of the same owners, so this releases the others.
func (s *step) keepGates(ctx context.Context) error {
	if s.finished() {
		s.releaseSiblings(ctx)
		return nil
	}
	var errs []error
	for _, m := range s.moves {
		if m.stillRuns() && marks.IsAside(m.original) {
			errs = append(errs, s.keepAside(ctx, m.original))
		}
		replacement := m.replacement()
		for _, pod := range m.siblings {
			errs = append(errs, s.keepGate(ctx, pod, replacement))
		}
	}
	return errors.Join(errs...)
}

// releaseSiblings takes the marks off the replacements, and off any other pod that their owners have made.
// A failure does no lasting harm, since the mark expires.
func (s *step) releaseSiblings(ctx context.Context) {
	for _, m := range s.moves {
		siblings, _ := clustercache.PodsOf(ctx, s.Cache, m.Namespace, m.Owner)
		for _, pod := range siblings {
			if _, marked := marks.Until(pod); marked {
				_ = marks.Release(ctx, s.Client, pod)
			}
		}
	}
}

func (p *pass) keepAside(ctx context.Context, pod *corev1.Pod) error {
	until, _ := marks.Until(pod)
	if !marks.NeedsRenewal(until, p.Clock.Now()) {
		return nil
	}
	return marks.Renew(ctx, p.Client, pod, p.Clock.Now())
}

func (p *pass) keepGate(ctx context.Context, pod, replacement *corev1.Pod) error {
	now := p.Clock.Now()
	until, marked := marks.Until(pod)
	switch {
	case !marked:
		return nil
	case replacement != nil && pod != replacement:
		return marks.Release(ctx, p.Client, pod)
	case !marks.NeedsRenewal(until, now):
		// A gated pod is left for a while even if there is no replacement yet, since it may become that.
		return nil
	case pod == replacement:
		return marks.Renew(ctx, p.Client, pod, now)
	}
	return marks.Release(ctx, p.Client, pod)
}
