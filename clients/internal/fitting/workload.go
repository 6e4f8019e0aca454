package fitting

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"headroom.dev/headroom/deploy/api/v1alpha1"
	"headroom.dev/headroom/predictor/advice"
	"headroom.dev/headroom/predictor/fit"
	"headroom.dev/headroom/predictor/units"
)

// A Workload is all that its pods are fitted by.
type Workload struct {
	Namespace Namespace
	Scalers   Scalers
	Advice    advice.Advice
	// Record is nil if the controller has made none.
	Record *v1alpha1.FitRecord
}

// Subject puts together what package fit needs to know of one of the workload's pods.
func (w Workload) Subject(pod *Pod, now time.Time) fit.Pod {
	subject := fit.Pod{Skipped: w.whyLeftAlone(pod), Autoscalers: w.Scalers.Horizontal, LimitRanges: w.Namespace.LimitRanges}
	if pod.OptedOut {
		subject.Skipped = cmp.Or(subject.Skipped, "it has opted out")
	}
	if hold := w.Hold(now); hold != nil {
		subject.Held = fmt.Sprintf("a cut was undone after %s; the hold ends at %s", hold.Reason, hold.Until.UTC().Format(time.RFC3339))
	}
	for _, c := range pod.Containers {
		container := fit.Container{
			Name: c.Name, Role: c.Role, Written: c.Written, Current: c.Current, Heap: c.Heap, Restarts: c.Restarts, Advice: w.Advice.Of(c.Name),
		}
		for _, r := range fit.Resources() {
			justResized := c.ByHand[r] && now.Sub(pod.ResizedByHand) < advice.EnoughHistory
			container.JustChanged[r] = justResized || w.justChanged(c, r, now)
			if entry := w.Entry(c, r); entry != nil && entry.Proven != nil {
				container.Proven = container.Proven.With(r, fit.Amount(r, *entry.Proven))
			}
		}
		subject.Containers = append(subject.Containers, container)
	}
	return subject
}

// whyLeftAlone says why Headroom does not even undo its own changes to a pod, if so.
func (w Workload) whyLeftAlone(pod *Pod) string {
	if w.Scalers.Vertical != "" {
		return "the VerticalPodAutoscaler " + w.Scalers.Vertical + " manages it"
	}
	return pod.Exempt
}

// Restored gives a pod its written size back, as far as there is room.
func (w Workload) Restored(pod *Pod, rooms []fit.Room) fit.Result {
	subject := w.Subject(pod, time.Time{})
	subject.Skipped = w.whyLeftAlone(pod)
	return subject.Restored(rooms)
}

// Hold is nil unless one is in force.
func (w Workload) Hold(now time.Time) *v1alpha1.Hold {
	if w.Record == nil || w.Record.Status.Hold == nil || !now.Before(w.Record.Status.Hold.Until.Time) {
		return nil
	}
	return w.Record.Status.Hold
}

// justChanged goes by the record. The history shows written requests only until pods are fitted, so it serves where there is no record yet.
func (w Workload) justChanged(c Container, r units.Resource, now time.Time) bool {
	if w.Record == nil {
		return !w.SettledInHistory(c, r)
	}
	entry := w.Entry(c, r)
	return entry == nil || entry.Changed != nil && now.Sub(entry.Changed.Time) < advice.EnoughHistory
}

// SettledInHistory reports whether pods have run with a container's written request for long enough.
func (w Workload) SettledInHistory(c Container, r units.Resource) bool {
	return w.Advice.Of(c.Name).HasSettled(r, c.Written.Requests.Get(r))
}

// Entry gives the record's entry for a container's written request and limit, or nil.
func (w Workload) Entry(c Container, r units.Resource) *v1alpha1.WrittenRequest {
	if w.Record == nil {
		return nil
	}
	for i := range w.Record.Status.Requests {
		entry := &w.Record.Status.Requests[i]
		limit := units.Unknown
		if entry.Limit != nil {
			limit = fit.Amount(r, *entry.Limit)
		}
		sameSize := fit.Amount(r, entry.Written) == c.Written.Requests.Get(r) && limit == c.Written.Limits.Get(r)
		if entry.Container == c.Name && entry.Resource == r.String() && sameSize {
			return entry
		}
	}
	return nil
}

// ReadRecord gives nil if the workload has none. One that comes from a cache must not be changed.
func ReadRecord(ctx context.Context, reader client.Reader, namespace, workload string) (*v1alpha1.FitRecord, error) {
	record := &v1alpha1.FitRecord{}
	err := reader.Get(ctx, client.ObjectKey{Namespace: namespace, Name: RecordName(workload)}, record)
	if err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return record, nil
}

var notInNames = regexp.MustCompile(`[^a-z0-9]+`)

// RecordName is that of a workload's FitRecord, such as "deployment.web".
func RecordName(workload string) string {
	name := strings.Replace(workload, "/", ".", 1)
	if len(validation.IsDNS1123Subdomain(name)) == 0 {
		return name
	}
	readable := strings.Trim(notInNames.ReplaceAllString(fmt.Sprintf("%.200s", name), "-"), "-")
	hash := sha256.Sum256([]byte(workload))
	return fmt.Sprintf("%s-%x", cmp.Or(readable, "workload"), hash[:5])
}
