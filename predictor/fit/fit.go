// Package fit turns advice into the requests and limits that a pod gets: at admission, in place, or by a patch to its template.
// The webhook, the controller, "recommend", "explain" and "simulate" all ask it, so that what one promises is what another does.
//
// Each way of fitting only chooses a request. The same constraints then move the limits, and keep the result acceptable to the API server.
package fit

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"

	"headroom.dev/headroom/predictor/advice"
	"headroom.dev/headroom/predictor/units"
)

// A Role says when a container runs.
type Role uint8

// The roles. An Init container ends before the others start, and is never fitted.
const (
	Main Role = iota
	Sidecar
	Init
)

// A Container is one of a pod, with all that is known about it.
type Container struct {
	Name string
	Role Role
	// Written is what a person chose, and Current is what the container has now.
	Written, Current Size
	Heap             Heap
	// Restarts says, for each resource, that a resize would restart the container.
	Restarts [2]bool
	// Fixed says why the container is not changed, if so.
	Fixed string

	Advice advice.Container
	// JustChanged says, for each resource, that the written request is too new to be judged.
	JustChanged [2]bool
	// Proven are the lowest requests that a replica has run well with.
	Proven units.Amounts
}

// A Pod is one to fit. Its containers come first, and then its init containers and sidecars in their order.
type Pod struct {
	Containers []Container
	// Skipped says why nothing is changed, and Held why nothing is lowered, if so.
	Skipped, Held string
	// Autoscalers are those that scale its workload.
	Autoscalers []*autoscalingv2.HorizontalPodAutoscaler
	LimitRanges []*corev1.LimitRange
	// NoRollout says that a change to its template replaces no pod, as in a paused Deployment.
	NoRollout bool
}

// A Room is the most that a pod's containers may have together. An unknown amount is no bound. It stops a raise, and forces no cut.
type Room struct {
	Most Size
	// Of names what has the room, as in "the ResourceQuota team".
	Of string
}

// A Fitted container has its size before and after.
type Fitted struct {
	Name          string
	Role          Role
	Before, After Size
	// Reasons say, for each resource, why the result is not simply the advice.
	Reasons [2][]string
}

// A Result has each container of a pod, in the pod's order.
type Result []Fitted

// Changes describes each request and limit that differs, as in "app cpu from 2 to 400m".
func (result Result) Changes() (changes []string) {
	describe := func(what string, r units.Resource, before, after units.Amounts) {
		if before.Get(r) != after.Get(r) {
			changes = append(changes, fmt.Sprintf("%s from %s to %s", strings.TrimSpace(what), Text(r, before.Get(r)), Text(r, after.Get(r))))
		}
	}
	for _, c := range result {
		for _, r := range Resources() {
			describe(c.Name+" "+r.String(), r, c.Before.Requests, c.After.Requests)
			describe(c.Name+" "+r.String()+" limit", r, c.Before.Limits, c.After.Limits)
		}
	}
	return changes
}

// Lowers reports whether any request goes down.
func (result Result) Lowers() bool {
	return slices.ContainsFunc(result, func(c Fitted) bool { return c.After.RequestsLess(c.Before) })
}

// Total sums the containers that run together.
func (result Result) Total() (before, after Size) {
	for _, c := range result {
		if c.Role != Init {
			before = before.Add(c.Before)
			after = after.Add(c.After)
		}
	}
	return before, after
}

// Guaranteed reports whether the pod has that QoS class.
func (p Pod) Guaranteed() bool {
	for _, c := range p.Containers {
		for _, r := range Resources() {
			if limit := c.Current.Limits.Get(r); limit <= 0 || limit != c.Current.Requests.Get(r) {
				return false
			}
		}
	}
	return true
}

// A value is one resource of one container while it is being fitted.
type value struct {
	*Container
	resource units.Resource
	// index is the container's in its pod.
	index int
	// request and limit are the result so far.
	request, limit units.Amount
	// pinned keeps a LimitRange from raising the request, and highestLimit, if known, bounds a raise of the limit.
	pinned       bool
	highestLimit units.Amount
	reasons      []string
}

func (v *value) currentRequest() units.Amount { return v.Current.Requests.Get(v.resource) }
func (v *value) currentLimit() units.Amount   { return v.Current.Limits.Get(v.resource) }
func (v *value) writtenRequest() units.Amount { return v.Written.Requests.Get(v.resource) }
func (v *value) writtenLimit() units.Amount   { return v.Written.Limits.Get(v.resource) }

func (v *value) note(format string, args ...any) {
	reason := fmt.Sprintf(format, args...)
	if !slices.Contains(v.reasons, reason) {
		v.reasons = append(v.reasons, reason)
	}
}

// atLeast raises the request to a floor, and notes the reason if that changes it.
func (v *value) atLeast(floor units.Amount, format string, args ...any) {
	if floor > v.request {
		v.request = floor
		v.note(format, args...)
	}
}

// fit has choose set each request that may change, and then applies the constraints.
func (p Pod) fit(choose func(*value), rooms []Room) Result {
	result := make(Result, len(p.Containers))
	for i, c := range p.Containers {
		result[i] = Fitted{Name: c.Name, Role: c.Role, Before: c.Current, After: c.Current}
	}
	for _, r := range Resources() {
		values := make([]*value, len(p.Containers))
		for i := range p.Containers {
			v := &value{Container: &p.Containers[i], resource: r, index: i, highestLimit: units.Unknown}
			v.reset()
			values[i] = v
			why := cmp.Or(p.Skipped, v.whyFixed())
			if why == "" {
				choose(v)
			} else {
				v.pinned = true
				v.note("%s", why)
			}
		}
		p.constrain(r, values, rooms)
		for i, v := range values {
			result[i].After = result[i].After.With(r, v.request, v.limit)
			result[i].Reasons[r] = v.reasons
		}
	}
	return result
}

func (v *value) reset() {
	v.request = v.currentRequest()
	v.limit = v.currentLimit()
}

func (v *value) whyFixed() string {
	switch {
	case v.Role == Init:
		return "it is an init container"
	case v.limit.Known() && v.limit < v.request:
		// Fitting would hide the mistake from the API server.
		return "its request is above its limit"
	}
	return v.Fixed
}

// FirstReason gives one reason why the result is not simply the advice, or "".
func (result Result) FirstReason() string {
	for _, c := range result {
		if reasons := slices.Concat(c.Reasons[:]...); len(reasons) > 0 && c.Role != Init {
			return reasons[0]
		}
	}
	return ""
}
