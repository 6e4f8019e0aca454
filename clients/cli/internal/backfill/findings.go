package backfill

import (
	"fmt"
	"net"
	"slices"
	"time"

	"headroom.dev/headroom/internal/promseries"
	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/units"
)

const (
	// maxWarnings keeps a server that words each warning anew from flooding the report.
	maxWarnings = 5
	// notableGap is how much of either end of the period must be empty to be worth a note.
	notableGap = 15 * time.Minute
)

// findings count what was read, to tell the user what was missing.
type findings struct {
	promseries.Remarks
	first, last       time.Time
	nodes, containers tally
	addressAsName     string
	split             bool
	// coarse says that disk was not asked for.
	coarse bool
}

// A tally counts samples, and those of them that know each thing.
type tally struct {
	all, capacity, requests, restarts int64
	usage                             [3]int64
}

func (f *findings) count(s *series.Sample) {
	// A sample that only reports a kill has no usage by design, so it does not count as incomplete.
	if s.Kill.Known() && s.Usage.Count() == 0 {
		return
	}
	if f.first.IsZero() {
		f.first = s.Time
	}
	f.last = s.Time
	t := &f.containers
	if s.IsNode() {
		t = &f.nodes
		if net.ParseIP(s.Node) != nil && s.Allocatable.Count() == 0 {
			f.addressAsName = s.Node
		}
	}
	t.all++
	t.capacity += int64(min(s.Capacity.Count(), 1))
	t.requests += int64(min(s.Requests.Count(), 1))
	if s.Restarts.Known() {
		t.restarts++
	}
	for _, r := range units.Resources() {
		if s.Usage.Get(r).Known() {
			t.usage[r]++
		}
	}
}

// addRemarksOf takes those of pagers that have ended.
func (f *findings) addRemarksOf(pagers ...*pager) {
	for _, p := range pagers {
		f.split = f.split || p.split
		for _, warning := range p.warnings {
			note := "Prometheus warned: " + warning
			f.noteIf(len(f.Notes) < maxWarnings && !slices.Contains(f.Notes, note), "%s", note)
		}
	}
}

func (f *findings) noteIf(condition bool, format string, args ...any) {
	if condition {
		f.Notes = append(f.Notes, fmt.Sprintf(format, args...))
	}
}

// noteShare reports something that a part of the samples lack. Under one in twenty is the normal
// coming and going of pods and nodes.
func (f *findings) noteShare(lacking, all int64, format string) {
	f.noteIf(lacking*20 > all, format, fmt.Sprintf("%d%%", lacking*100/max(all, 1)))
}

func (f *findings) conclude(period span) {
	nodes, containers := f.nodes, f.containers
	f.noteIf(f.first.Sub(period.start) > notableGap, "Prometheus has no usage before %s.", stamp(f.first))
	f.noteIf(period.end().Sub(f.last) > notableGap, "Prometheus has no usage after %s.", stamp(f.last))
	f.noteIf(containers.all == 0, "Prometheus has no cAdvisor series of containers, so only whole nodes were read.")
	f.noteShare(containers.all-containers.usage[units.CPU], containers.all,
		"%s of container samples have no CPU usage (container_cpu_usage_seconds_total).")
	f.noteShare(containers.all-containers.usage[units.Memory], containers.all,
		"%s of container samples have no memory usage (container_memory_working_set_bytes).")
	f.noteIf(!f.coarse && containers.all > 0 && containers.usage[units.Disk] == 0,
		"Containers have no disk usage (container_fs_usage_bytes), as is usual with containerd.")
	f.noteShare(f.Guessed, containers.all,
		"%s of container samples have no owner in kube-state-metrics (kube_pod_owner), so their workloads were guessed from pod names.")
	f.noteIf(containers.all > 0 && containers.requests == 0,
		"No requests were found (kube_pod_container_resource_requests of kube-state-metrics 2), so no pod counts as batch.")
	f.noteIf(containers.requests > 0 && containers.restarts == 0,
		"No container statuses were found (kube_pod_container_status_restarts_total), so OOM kills are likely missing too.")
	f.noteIf(f.UsedExporter, `Where the root cgroup (id="/") was missing, whole-node usage came from the node exporter.`)
	f.noteShare(nodes.all-min(nodes.usage[units.CPU], nodes.usage[units.Memory]), nodes.all,
		`%s of node samples have neither a root cgroup (id="/") nor a node exporter, so usage outside pods is missing from them.`)
	f.noteShare(nodes.all-nodes.capacity, nodes.all,
		"%s of node samples have no capacity (kube_node_status_capacity or machine_cpu_cores), which idle capacity needs.")
	f.noteIf(!f.coarse && nodes.usage[units.Disk] == 0,
		"Nodes have no disk usage, which needs the root cgroup's container_fs_* series and kube-state-metrics.")
	f.noteIf(f.addressAsName != "", "Nodes such as %s are named by address, since no series gives their names.", f.addressAsName)
	f.noteIf(f.split, "Some queries met a limit or timeout of the server, and were asked again in smaller pages.")
}
