// Package plans checks share plans, and keeps them in the store or in a cluster.
package plans

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"headroom.dev/headroom/deploy/api/v1alpha1"
	"headroom.dev/headroom/internal/labelselector"
	"headroom.dev/headroom/predictor/share"
	"headroom.dev/headroom/predictor/units"
)

// Every node's quota looks at every plan, so these keep it quick.
const (
	maxPlans        = 100
	maxSlots        = 50
	maxBlackouts    = 100
	maxRequirements = 32
	maxValues       = 256
	maxReason       = 200
	// maxProblems keeps an error short enough to read.
	maxProblems = 10
)

const defaultLeadTime = 15 * time.Minute

// A Plan is a share plan that is ready for use.
type Plan struct {
	Object   *v1alpha1.SharePlan
	Selector labels.Selector
	// Rules is nil if there is a problem.
	Rules   *share.Plan
	Problem error
}

// Enabled reports whether the plan is switched on, valid or not.
func (p *Plan) Enabled() bool { return p.Object.Spec.Enabled == nil || *p.Object.Spec.Enabled }

// compile fills in what a plan leaves out from defaults.
func compile(o *v1alpha1.SharePlan, defaults share.Safety) *Plan {
	var r reader
	spec := &o.Spec
	p := &Plan{Object: o, Selector: r.selector(&spec.NodeSelector)}
	rules := &share.Plan{
		Name: o.Name, Enabled: p.Enabled(), Zone: r.zone(spec.TimeZone), LeadTime: defaultLeadTime, Max: map[units.Resource]share.Portion{},
		PageCache: r.portion("pageCacheReserve", spec.PageCacheReserve, units.Memory), Safety: r.safety(spec, defaults),
	}
	for resource, v := range []v1alpha1.Value{spec.Max.CPU, spec.Max.Memory} {
		if of := units.Resource(resource); v != "" {
			rules.Max[of] = r.portion("max."+of.String(), v, of)
		}
	}
	r.duration("leadTime", spec.LeadTime, &rules.LeadTime)
	if r.check(len(spec.Slots) <= maxSlots, "slots", "there may be at most %d", maxSlots) {
		for i, s := range spec.Slots {
			rules.Slots = append(rules.Slots, r.slot(fmt.Sprintf("slots[%d]", i), s))
		}
	}
	if r.check(len(spec.Blackouts) <= maxBlackouts, "blackouts", "there may be at most %d", maxBlackouts) {
		for i, b := range spec.Blackouts {
			rules.Blackouts = append(rules.Blackouts, r.blackout(fmt.Sprintf("blackouts[%d]", i), b, rules.Zone))
		}
	}
	if n := len(r.problems); n > maxProblems {
		r.problems = append(r.problems[:maxProblems], fmt.Sprintf("and %d more", n-maxProblems))
	}
	p.Rules = rules
	if len(r.problems) > 0 {
		p.Rules = nil
		p.Problem = errors.New(strings.Join(r.problems, "; "))
	}
	return p
}

func (r *reader) selector(s *metav1.LabelSelector) labels.Selector {
	small := max(len(s.MatchLabels), len(s.MatchExpressions)) <= maxRequirements &&
		!slices.ContainsFunc(s.MatchExpressions, func(e metav1.LabelSelectorRequirement) bool { return len(e.Values) > maxValues })
	if !r.check(small, "nodeSelector", "there may be at most %d labels and %[1]d expressions, of %d values each", maxRequirements, maxValues) {
		return labels.Nothing()
	}
	selector, err := labelselector.FromObject(s)
	if !r.check(err == nil, "nodeSelector", "%v", err) {
		return labels.Nothing()
	}
	return selector
}

func (r *reader) zone(name string) *time.Location {
	zone, err := time.LoadLocation(name)
	if !r.check(err == nil && name != "Local", "timeZone", "%.70q is not an IANA name such as Europe/Berlin", name) {
		return time.UTC
	}
	return zone
}

func (r *reader) slot(field string, s v1alpha1.Slot) share.Slot {
	slot := share.Slot{Start: r.clock(field+".start", s.Start), End: 24 * time.Hour}
	if s.End != "24:00" {
		slot.End = r.clock(field+".end", s.End)
	}
	r.check(s.Start != s.End || s.Start == "", field, "start and end must differ; a whole day is 00:00 to 24:00")
	if !r.check(len(s.Days) <= 7, field+".days", "there may be at most 7") {
		return slot
	}
	for _, name := range s.Days {
		day := slices.Index([]string{"Sun", "Mon", "Tue", "Wed", "Thu", "Fri", "Sat"}, name)
		r.check(day >= 0, field+".days", "%.40q is not Mon, Tue, Wed, Thu, Fri, Sat or Sun", name)
		slot.Days = append(slot.Days, time.Weekday(day))
	}
	return slot
}

func (r *reader) blackout(field string, b v1alpha1.Blackout, zone *time.Location) share.Blackout {
	r.check(utf8.RuneCountInString(b.Reason) <= maxReason && !strings.ContainsFunc(b.Reason, unicode.IsControl),
		field+".reason", "must be at most %d characters on one line", maxReason)
	start, ok := r.date(field+".start", b.Start)
	if !ok {
		return share.Blackout{}
	}
	last := cmp.Or(b.End, start.Format(time.DateOnly))
	end, ok := r.date(field+".end", last)
	if len(last) == len(time.DateOnly) {
		end = end.AddDate(0, 0, 1)
	}
	r.check(!ok || end.After(start), field, "must end after its start")
	return share.Blackout{Start: share.Reaches(start, zone), End: share.Reaches(end, zone), Reason: b.Reason}
}

func (r *reader) safety(spec *v1alpha1.SharePlanSpec, c share.Safety) share.Safety {
	r.risk("risk.cpu", spec.Risk.CPU, &c.Risk[units.CPU])
	r.risk("risk.memory", spec.Risk.Memory, &c.Risk[units.Memory])
	for i, levels := range []v1alpha1.Levels{spec.Watermarks.CPU, spec.Watermarks.Memory, spec.Watermarks.Disk} {
		w := &c.Watermarks[i]
		r.watermarks("watermarks."+units.Resource(i).String(), levels, [...]*float64{&c.Target[i], &w.Throttle, &w.Eviction, &w.Critical})
	}
	r.percent("pressure.cpu", spec.Pressure.CPU, &c.Pressure[0])
	r.percent("pressure.memory", spec.Pressure.Memory, &c.Pressure[1])
	r.percent("pressure.io", spec.Pressure.IO, &c.Pressure[2])
	if v := spec.IOLimit.BytesPerSecond; v != "" {
		var ok bool
		c.IOBytes, ok = amount(v, units.Disk)
		if r.check(ok && v[0] != '0', "ioLimit.bytesPerSecond", "%.40q is not an amount such as 50Mi, with a number of at least 1", v) {
			r.needsUnit("ioLimit.bytesPerSecond", v, leastBareIO, "Mi")
		}
	}
	if v := spec.IOLimit.OperationsPerSecond; v != nil && r.check(*v > 0, "ioLimit.operationsPerSecond", "must be at least 1") {
		c.IOOperations = int64(*v)
	}
	r.duration("gracePeriod", spec.GracePeriod, &c.GracePeriod)
	c.PaidFor = spec.PaidFor
	return c
}

func (r *reader) watermarks(field string, levels v1alpha1.Levels, values [4]*float64) {
	names := [...]string{"target", "throttle", "eviction", "critical"}
	given := [...]*int32{levels.Target, levels.Throttle, levels.Eviction, levels.Critical}
	describe := func(i int) string {
		if given[i] == nil {
			return fmt.Sprintf("%s (%.4g by default)", names[i], 100**values[i])
		}
		return fmt.Sprintf("%s (%d)", names[i], *given[i])
	}
	before := len(r.problems)
	for i, name := range names {
		r.percent(field+"."+name, given[i], values[i])
	}
	for i := 1; i < len(names) && len(r.problems) == before; i++ {
		r.check(*values[i-1] < *values[i], field, "%s must be below %s", describe(i-1), describe(i))
	}
}
