// Package series describes usage over time: samples, and the rollups made from them.
//
// Series are sampled at different instants, so a rollup moves each sample to the start of its 15-second tick. The value holds for 1.5 times
// the series' spacing, between 30 and 450 seconds, or for 90 seconds if the spacing is not yet known. After that, the series has a gap. If
// a node's batch pods exceed its total by over a tenth, the total counts as unknown. Without a total, the rollup also records how many pods
// were summed, so that a forecast can tell when some were missing.
//
// A pod's stay on a node keeps these for each container:
//   - The latest limits and restart count.
//   - The latest OOM kill that any of its samples reported, which may be older than the stay. The kill's memory limit is the lowest that
//     was reported with it, rounded up to a MiB.
//   - The share of CPU periods that were throttled, from the start of the UTC day before the last reading, or from a later restart. With
//     under an hour of readings, it counts from the container's start.
//
// A container that ends before its pod, such as an init container, keeps only its kill and its throttling.
package series

import (
	"cmp"
	"math"
	"strings"
	"time"

	"headroom.dev/headroom/predictor/units"
)

// A Sample is what one container, or one whole node, used at one time.
// Without usage, it only says that the container or node exists.
type Sample struct {
	Time time.Time
	Node string
	// Identity is zero for a sample of the whole node.
	Identity
	Usage    units.Amounts
	Requests units.Amounts

	// Limits, Restarts, Kill and Periods are read from samples of pods only.
	Limits   units.Amounts
	Restarts Count
	// Kill is the container's latest OOM kill, however long ago. Any number of samples may report the same.
	Kill    Kill
	Periods Periods

	// Capacity, Allocatable and Labels are read from samples of the whole node only.
	Capacity    units.Amounts
	Allocatable units.Amounts
	Labels      map[string]string
	// Shifted says that the sample was moved in time, so what it says of its node is not current.
	Shifted bool
}

// A Count is a number of events. The zero value is unknown.
type Count struct{ plusOne uint32 }

// CountOf gives an unknown count for a negative number.
func CountOf(n int64) Count { return Count{uint32(min(max(n, -1), math.MaxInt32) + 1)} }

// Known reports whether c is a count at all.
func (c Count) Known() bool { return c.plusOne > 0 }

// Value is 0 for an unknown count.
func (c Count) Value() int { return int(max(c.plusOne, 1) - 1) }

// Present is the latest time that a sample can have and count as current. It allows for the usual difference between clocks.
func Present(now time.Time) time.Time { return now.Add(30 * time.Second) }

// An Identity names a container on a node.
type Identity struct {
	Namespace string
	Pod       string
	// Container is empty if the pod is measured as a whole.
	Container string
	// Workload is the pod's owner, such as "deployment/web".
	Workload string
	Batch    bool
}

// IsNode reports whether the identity stands for the whole node.
func (id Identity) IsNode() bool { return id.Pod == "" }

// WithDefaults fills in the namespace and workload of a pod that names none.
func (id Identity) WithDefaults() Identity {
	if id.IsNode() {
		return Identity{}
	}
	if id.Namespace == "" {
		id.Namespace = "default"
	}
	if id.Workload == "" {
		id.Workload = id.Pod
	}
	return id
}

// A Workload names the pods with one owner.
type Workload struct {
	Namespace, Name string
}

func (w Workload) String() string { return w.Namespace + "/" + w.Name }

// Compare orders workloads by namespace and name.
func (w Workload) Compare(o Workload) int {
	return cmp.Or(cmp.Compare(w.Namespace, o.Namespace), cmp.Compare(w.Name, o.Name))
}

// Owner is the workload that the container belongs to.
func (id Identity) Owner() Workload { return Workload{id.Namespace, id.Workload} }

// IsDaemonSet reports whether the workload's pods come and go with their nodes.
func (w Workload) IsDaemonSet() bool { return strings.HasPrefix(w.Name, "daemonset/") }

// IsOneOff reports whether a pod's workload is a single Job, or the pod itself. Such a workload seldom comes back once it has ended.
func (w Workload) IsOneOff(pod string) bool {
	return strings.HasPrefix(w.Name, "job/") || strings.TrimPrefix(w.Name, "pod/") == pod
}

// MayBeOneOff is true for each workload that IsOneOff for some pod.
func (w Workload) MayBeOneOff() bool {
	kind, _, hasKind := strings.Cut(w.Name, "/")
	return !hasKind || kind == "job" || kind == "pod"
}
