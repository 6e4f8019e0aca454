package plans

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"headroom.dev/headroom/predictor/share"
)

// A Set is all plans at one time.
type Set struct {
	// Plans are sorted by name.
	Plans []*Plan
	// verdicts has the last for each choice of plans. Most nodes share a few.
	verdicts sync.Map
}

// A Verdict is what a node's plans allow, and why. It must not be changed.
type Verdict struct {
	share.Verdict
	Reason string
	// Selected are the plans that select the node, valid or not.
	Selected []*Plan
	made     time.Time
}

// Decide applies the plans to a node.
func (s *Set) Decide(node labels.Set, now time.Time) *Verdict {
	var selected []*Plan
	var key []byte
	for i, p := range s.Plans {
		if p.Selector.Matches(node) {
			selected = append(selected, p)
			key = binary.AppendUvarint(key, uint64(i))
		}
	}
	if last, ok := s.verdicts.Load(string(key)); ok {
		if v := last.(*Verdict); !now.Before(v.made) && now.Before(v.Until) {
			return v
		}
	}
	v := Decide(now, selected...)
	s.verdicts.Store(string(key), v)
	return v
}

// Decide applies some plans, whatever they select.
func Decide(now time.Time, selected ...*Plan) *Verdict {
	var rules []*share.Plan
	var invalid []*Plan
	for _, p := range selected {
		if p.Rules != nil {
			rules = append(rules, p.Rules)
		} else if p.Enabled() {
			invalid = append(invalid, p)
		}
	}
	if len(invalid) > 0 {
		// Disabled plans count only if none is enabled.
		rules = slices.DeleteFunc(rules, func(p *share.Plan) bool { return !p.Enabled })
	}
	v := &Verdict{Verdict: share.Decide(rules, now), Selected: selected, made: now}
	// Looking past the horizon takes a calendar for each blackout, which would be too slow for many plans together.
	if len(rules) == 1 && v.NextChange.IsZero() {
		v.NextChange = rules[0].NextChange(now)
	}
	v.Reason = v.reason()
	// An invalid plan might have been the most cautious one, or the only open one. So no batch pod starts, and none is evicted.
	if len(invalid) > 0 && v.Blackout == nil {
		if v.State == share.Closed {
			v.Plans = nil // The limits of closed plans must not evict either.
		}
		v.State = share.Closing
		v.NextChange = time.Time{}
		v.Reason = fmt.Sprintf("the share plan %s selects the node, and is not valid", invalid[0].Object.Name)
	}
	return v
}

func (v *Verdict) reason() string {
	at := func(t time.Time) string { return t.UTC().Format(time.RFC3339) }
	var why string
	if v.Blackout != nil && v.Blackout.Reason != "" {
		why = ": " + v.Blackout.Reason
	}
	switch {
	case len(v.Selected) == 0:
		return "no share plan selects the node"
	case v.State == share.Open:
		return subject(v.Plans) + " open"
	case v.State == share.Closing && v.Blackout != nil:
		return "a blackout starts at " + at(v.NextChange) + why
	case v.State == share.Closing:
		return "the slot closes at " + at(v.NextChange)
	case v.Blackout != nil:
		return fmt.Sprintf("the share plan %s has a blackout until %s%s", v.Plans[0].Name, at(v.Blackout.End), why)
	case !slices.ContainsFunc(v.Selected, (*Plan).Enabled) && len(v.Plans) > 0:
		return subject(v.Plans) + " disabled"
	case v.NextChange.IsZero():
		return "no share plan is open"
	default:
		return "no share plan is open until " + at(v.NextChange)
	}
}

// subject starts a sentence about some plans.
func subject(plans []*share.Plan) string {
	if len(plans) == 1 {
		return "the share plan " + plans[0].Name + " is"
	}
	if len(plans) > 3 {
		return fmt.Sprintf("%d share plans are", len(plans))
	}
	return "the share plans " + strings.Join(Names(plans), ", ") + " are"
}

// Names lists the names of plans.
func Names(plans []*share.Plan) (names []string) {
	for _, p := range plans {
		names = append(names, p.Name)
	}
	return names
}
