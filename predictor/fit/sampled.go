package fit

import "headroom.dev/headroom/predictor/advice"

// Sampled describes a pod by the requests and limits in its advice, for a caller that cannot read the cluster.
// So it has no autoscaler and no LimitRange, and has not opted out.
func Sampled(a advice.Advice) (p Pod) {
	for _, advised := range a.Containers {
		size := Size{Requests: advised.Requests, Limits: advised.Limits}
		c := Container{Name: advised.Name, Written: size, Current: size, Advice: advised}
		for _, r := range Resources() {
			c.JustChanged[r] = !advised.HasSettled(r, size.Requests.Get(r))
		}
		p.Containers = append(p.Containers, c)
	}
	return p
}
