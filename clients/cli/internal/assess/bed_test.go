package assess

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"headroom.dev/headroom/clients/cli/internal/backtest"
	"headroom.dev/headroom/clients/cli/internal/clusterfile"
	"headroom.dev/headroom/internal/source"
	"headroom.dev/headroom/predictor/price"
	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/units"
)

// The history ends at noon.
var noon = time.Date(2026, 3, 18, 12, 0, 0, 0, time.UTC)

// An app has a pod on each of its nodes. Each pod requests as many GiB as cores, and uses as many.
type app struct {
	namespace, name string
	// kind is Deployment unless it is given.
	kind        string
	nodes       []int
	cores, uses float64
	// coresBefore, if not zero, is what the same pods requested until a day before the end.
	coresBefore float64
	// atNight are the nodes of the further pods that it has from 1:00 to 3:00.
	atNight []int
	// fromHour is the hour before which it has no pods, each day.
	fromHour int
	// labels, resources and spec are YAML to add to those of its pods.
	labels, resources, spec string
}

// A world is a cluster of nodes of 16 cores and 64 GiB, with its history.
type world struct {
	nodes int
	apps  []app
	days  float64
	// onlyCPU leaves memory out of the history.
	onlyCPU bool
	// nodeLabels and nodeResources are YAML, by node. more are further objects.
	nodeLabels, nodeResources map[int]string
	more                      []string
}

func size(cores, gib float64) units.Amounts {
	return units.Amounts{}.With(units.CPU, units.Amount(cores*1000)).With(units.Memory, units.Amount(gib*float64(units.GiB)))
}

func (a app) ns() string       { return cmp.Or(a.namespace, "shop") }
func (a app) kindName() string { return cmp.Or(a.kind, "Deployment") }

// Read implements source.Source.
func (w world) Read(_ context.Context, sink source.Sink) (source.Report, error) {
	size := size
	if w.onlyCPU {
		size = func(cores, _ float64) units.Amounts { return units.Amounts{}.With(units.CPU, units.Amount(cores*1000)) }
	}
	for at := noon.Add(-time.Duration(cmp.Or(w.days, 4) * float64(day))); !at.After(noon); at = at.Add(series.BucketLength) {
		for n := range w.nodes {
			_ = sink.Sample(series.Sample{Time: at, Node: fmt.Sprint("node-", n), Capacity: size(16, 64), Usage: size(0.1, 1)})
		}
		for _, a := range w.apps {
			if at.Hour() < a.fromHour {
				continue
			}
			pods := map[string]int{}
			for i, n := range a.nodes {
				pods[fmt.Sprint(a.name, "-", i)] = n
			}
			for i, n := range a.atNight {
				if at.Hour() == 1 || at.Hour() == 2 {
					pods[fmt.Sprint(a.name, "-night-", at.Day(), "-", i)] = n
				}
			}
			for pod, n := range pods {
				s := series.Sample{Time: at, Node: fmt.Sprint("node-", n), Usage: size(a.uses, a.uses), Requests: size(a.cores, a.cores)}
				if a.coresBefore > 0 && noon.Sub(at) > day {
					s.Requests = size(a.coresBefore, a.coresBefore)
				}
				s.Identity = series.Identity{Namespace: a.ns(), Pod: pod, Container: "app", Workload: strings.ToLower(a.kindName()) + "/" + a.name}
				_ = sink.Sample(s)
			}
		}
	}
	return source.Report{}, nil
}

func (w world) dump() string {
	objects := w.more
	for n := range w.nodes {
		size := fmt.Sprintf("{cpu: 16, memory: 64Gi, pods: 110, %s}", w.nodeResources[n])
		objects = append(objects, fmt.Sprintf("{apiVersion: v1, kind: Node, metadata: {name: node-%d, labels: {%s}}, status: {capacity: %s, allocatable: %[3]s}}", n, w.nodeLabels[n], size))
	}
	for _, a := range w.apps {
		labels := fmt.Sprintf("{app: %s, pod-template-hash: abc, %s}", a.name, a.labels)
		spec := fmt.Sprintf("containers: [{name: app, resources: {requests: {cpu: %g, memory: %[1]gGi}, %s}}], %s", a.cores, a.resources, a.spec)
		template := fmt.Sprintf("template: {metadata: {labels: %s}, spec: {%s}}", labels, spec)
		meta := fmt.Sprintf("kind: %s, metadata: {namespace: %s, name: %s}", a.kindName(), a.ns(), a.name)
		owner := fmt.Sprintf("kind: %s, name: %s", a.kindName(), a.name)
		switch a.kindName() {
		case "CronJob":
			objects = append(objects, fmt.Sprintf("{apiVersion: batch/v1, %s, spec: {jobTemplate: {spec: {%s}}}}", meta, template))
		case "Deployment":
			owner = fmt.Sprintf("kind: ReplicaSet, name: %s-abc", a.name)
			fallthrough
		default:
			objects = append(objects, fmt.Sprintf("{apiVersion: apps/v1, %s, spec: {replicas: %d, %s}}", meta, len(a.nodes), template))
		}
		for i, n := range a.nodes {
			objects = append(objects, fmt.Sprintf("{apiVersion: v1, kind: Pod, metadata: {namespace: %s, name: %s-%d, labels: %s, ownerReferences: [{%s, controller: true}]}, spec: {nodeName: node-%d, %s}}",
				a.ns(), a.name, i, labels, owner, n, spec))
		}
	}
	return "---\n" + strings.Join(objects, "\n---\n")
}

func (w world) objects(t *testing.T) *Objects {
	t.Helper()
	objects, err := ReadDump(t.Context(), clusterfile.Reader{Stdin: strings.NewReader(w.dump())}, []string{"-"}, "headroom")
	if err != nil {
		t.Fatal(err)
	}
	return objects
}

// try prices each node at 100 a month.
func (w world) try(t *testing.T, changes ...func(*Options)) (*Result, error) {
	t.Helper()
	recording, err := backtest.Record(t.Context(), w, noon, nil)
	if err != nil {
		t.Fatal(err)
	}
	opts := DefaultOptions()
	opts.Now = noon
	opts.Objects = w.objects(t)
	opts.Plan.Prices = price.List{Currency: "EUR", Period: price.Month, Prices: map[string]float64{price.AnyNode: 100}}
	for _, change := range changes {
		change(&opts)
	}
	return Run(t.Context(), recording, opts)
}

// assess also checks that the parts add up.
func (w world) assess(t *testing.T, changes ...func(*Options)) *Result {
	t.Helper()
	r, err := w.try(t, changes...)
	if err != nil {
		t.Fatal(err)
	}
	if !r.Priced() {
		return r
	}
	var cost, saving, ofSteps float64
	for _, s := range append([]Share{r.Shared, r.Idle}, r.Teams...) {
		cost += *s.Cost
		saving += *s.Saving
		if *s.Cost < -1e-6 || *s.CostAfter < -1e-6 {
			t.Errorf("%s costs %g, and then %g", s.Name, *s.Cost, *s.CostAfter)
		}
	}
	for _, step := range r.Steps() {
		ofSteps += *step.Saving
	}
	if !near(cost, *r.Now.Cost) || !near(saving, *r.Saving) || !near(ofSteps, *r.Saving) || !near(*r.Now.Cost-*r.After.Cost, *r.Saving) {
		t.Errorf("the parts cost %g and save %g, and the steps %g, but the cluster costs %g and saves %g", cost, saving, ofSteps, *r.Now.Cost, *r.Saving)
	}
	return r
}

func near(a, b float64) bool { return math.Abs(a-b) < 1e-6 }

func withoutObjects(o *Options) { o.Objects = nil }
func withoutPrices(o *Options)  { o.Plan.Prices = price.List{} }
