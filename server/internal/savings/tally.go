package savings

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"headroom.dev/headroom/internal/gctune"
	"headroom.dev/headroom/internal/wire"
	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/units"
	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
	"headroom.dev/headroom/storage"
)

// poolLabels name a node's pool under Karpenter, EKS, GKE and AKS. The instance type is the next best thing.
var poolLabels = []string{
	"karpenter.sh/nodepool", "eks.amazonaws.com/nodegroup", "cloud.google.com/gke-nodepool", "kubernetes.azure.com/agentpool",
	"node.kubernetes.io/instance-type",
}

func (l *Ledger) group(labels map[string]string) string {
	if l.opts.GroupLabel != "" {
		return labels[l.opts.GroupLabel]
	}
	for _, label := range poolLabels {
		if labels[label] != "" {
			return labels[label]
		}
	}
	return ""
}

// A span is the period [from, to).
type span struct{ from, to time.Time }

func (s span) period() storage.Period {
	return storage.Period{From: series.BucketOf(s.from), To: series.BucketFrom(s.to)}
}

func (s span) hours() float64 { return max(s.to.Sub(s.from), 0).Hours() }

// within is the part that the spans share.
func (s span) within(o span) span {
	if s.from.Before(o.from) {
		s.from = o.from
	}
	if s.to.After(o.to) {
		s.to = o.to
	}
	return s
}

// unitsOfHours is indexed by resource.
var unitsOfHours = [...]units.Amount{units.CPU: units.Core, units.Memory: units.GiB}

// hoursOf adds up the curves of series.AllBatchPods.
func hoursOf(total series.Curves) (sum hours) {
	for r, unit := range unitsOfHours {
		var unitSeconds units.Amount
		for _, cell := range total[r].Cells {
			unitSeconds += units.Resource(r).FromSteps(cell.Mean)
		}
		sum[r] = float64(unitSeconds) / float64(unit) / time.Hour.Seconds()
	}
	return sum
}

// integral sums an amount that may differ in each bucket. Where it is unknown, it adds nothing.
func (s span) integral(amount func(series.Bucket, units.Resource) units.Amount) (sum hours) {
	for b := series.BucketOf(s.from); s.from.Before(s.to) && b.Time().Before(s.to); b++ {
		part := span{b.Time(), (b + 1).Time()}.within(s)
		for r, unit := range unitsOfHours {
			sum[r] += float64(max(amount(b, units.Resource(r)), 0)) / float64(unit) * part.hours()
		}
	}
	return sum
}

// tally fills in a page's footprint and rows. It adds the nodes that are missing from its groups, if they lent anything.
func (l *Ledger) tally(ctx context.Context, whole span, p *page) error {
	terms, count := l.terms.Load(), newCensus()
	// The key is a row without its hours.
	rows := map[row]row{}
	add := func(node series.Node, key row, offered, used hours) {
		if offered == (hours{}) && used == (hours{}) {
			return
		}
		if _, ok := p.Groups[node.Name]; !ok {
			p.Groups[node.Name] = l.group(node.Labels)
		}
		key.Group = p.Groups[node.Name]
		sum := cmp.Or(rows[key], key)
		sum.Offered.add(offered)
		sum.Used.add(used)
		rows[key] = sum
	}
	// Most clusters do not lend, and looking for each node's offers would take most of the time.
	lends, err := l.opts.Store.HasDecisions(span{whole.from.Add(-day), whole.to}.period())
	if err != nil {
		return err
	}
	for _, name := range l.opts.Store.Nodes() {
		gctune.Yield()
		history, err := l.opts.Store.NodeHistory(name, whole.period())
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		var offered hours
		if lends {
			offered, err = l.offered(name, history, whole)
		}
		if err != nil {
			return err
		}
		node, _ := l.opts.Store.Node(name)
		on := machineOf(node, terms.prices)
		count.addNode(on, history, whole)
		add(node, row{}, offered, hours{})
		err = l.used(node, history, whole, func(namespace string, used hours) { add(node, row{Namespace: namespace, On: on}, hours{}, used) })
		if err != nil {
			return err
		}
	}
	p.Rows = slices.Collect(maps.Values(rows))
	p.footprint = count.footprint(terms.baselineOf(whole.from), l.opts.OwnNamespace)
	return nil
}

// offered counts each offer until the next, but only while the node had samples. A node that is gone offers nothing.
func (l *Ledger) offered(node string, h series.NodeHistory, whole span) (sum hours, _ error) {
	if h.Protected.Empty() {
		return sum, nil
	}
	until := whole.to
	var problem error
	// Agents repeat their offer daily.
	err := l.opts.Store.Decisions(storage.DecisionQuery{Node: node, Until: until, Since: whole.from.Add(-day)}, func(record storage.Decision) bool {
		var d headroomv1.Decision
		problem = proto.Unmarshal(record.Data, &d)
		if problem != nil || d.GetKind() != headroomv1.DecisionKind_DECISION_KIND_OFFER {
			return problem == nil
		}
		published := wire.Amounts(d.GetOffer().GetPublished())
		sum.add(span{record.Time, until}.within(whole).integral(func(b series.Bucket, r units.Resource) units.Amount {
			if !h.Protected[r].At(b).Known() {
				return units.Unknown
			}
			return published.Get(r)
		}))
		until = record.Time
		return until.After(whole.from)
	})
	return sum, cmp.Or(err, problem)
}

// used adds up what each workload's batch pods used, apart from samples that cannot be true.
func (l *Ledger) used(node series.Node, h series.NodeHistory, whole span, add func(namespace string, used hours)) error {
	stays := map[series.Workload][]span{}
	for _, p := range h.Pods {
		if p.Batch {
			stays[p.Workload] = append(stays[p.Workload], span{p.First, p.Until}.within(whole))
		}
	}
	if len(stays) == 0 {
		return nil
	}
	excesses := h.Excesses(node.Capacity)
	for w, spans := range stays {
		profile, err := l.opts.Store.ProfileOn(node.Name, w, whole.period())
		if err != nil {
			return err
		}
		profile = profile.Without(excesses)
		total, perPod := profile[series.AllBatchPods], profile[series.WholePod]
		add(w.Namespace, hoursOf(total))
		// Rollups of format 3 have no total. There, each pod counts at the mean for as long as it stayed.
		for _, stay := range spans {
			add(w.Namespace, stay.integral(func(b series.Bucket, r units.Resource) units.Amount {
				if total[r].At(b).Known() {
					return units.Unknown
				}
				return r.FromSteps(perPod[r].At(b).Mean)
			}))
		}
	}
	return nil
}
