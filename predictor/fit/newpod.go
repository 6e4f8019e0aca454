package fit

import (
	"cmp"

	"headroom.dev/headroom/predictor/forecast"
	"headroom.dev/headroom/predictor/units"
)

// DefaultMaxRatio is how many times smaller a new pod's request may be than the written one. Memory cannot be throttled, so it has less.
func DefaultMaxRatio() [3]float64 { return [3]float64{units.CPU: 4, units.Memory: 2, units.Disk: 1} }

const (
	noRequest    = "it has no request"
	justChanged  = "its request or limit was changed less than 60 hours ago"
	isGuaranteed = "it is Guaranteed, so only a patch lowers it"
	forStartup   = "it needs that much to start"
)

// CannotOptIn is why the pods of a system namespace are skipped.
func CannotOptIn(namespace string) string { return "the namespace " + namespace + " cannot opt in" }

// ForNewPod lowers the requests of a pod that will never be resized. It changes no limit, and raises nothing.
func (p Pod) ForNewPod(maxRatio [3]float64) Result {
	guaranteed := p.Guaranteed()
	return p.fit(func(v *value) {
		why := cmp.Or(p.whyAsWritten(v), p.whyNotLowered(v))
		switch {
		case v.request != v.writtenRequest():
			// It has been fitted already. Fitting it again could lower it by more than the ratio.
		case guaranteed:
			v.note(isGuaranteed)
		case why != "":
			v.note("%s", why)
		default:
			v.request = v.Advice.Recommended.Get(v.resource)
			v.atLeast(v.Advice.Startup.Get(v.resource), forStartup)
			v.keepHeap()
			v.keepRatio(maxRatio[v.resource], units.Unknown)
			if v.request > v.writtenRequest() {
				v.request = v.writtenRequest()
				v.note("only a patch or a resize in place raises a request")
			}
		}
	}, nil)
}

// keepRatio stops a cut at a share of the written request, or at a lower one that has been proven.
func (v *value) keepRatio(maxRatio float64, proven units.Amount) {
	floor := min(Scaled(v.resource, v.writtenRequest(), 1/maxRatio), v.writtenRequest())
	if proven.Known() {
		floor = min(floor, proven)
	}
	v.atLeast(floor, "a new pod's request is divided by at most %g", maxRatio)
}

// whyAsWritten says why a pod's request has to be the written one, if so.
func (p Pod) whyAsWritten(v *value) string {
	hpa := p.watcher(v)
	switch {
	case v.writtenRequest() <= 0:
		return noRequest
	case hpa != nil:
		return "the HPA " + hpa.Name + " scales by it, so only a patch changes it"
	case v.JustChanged[v.resource] && v.hasHistory():
		return justChanged
	case v.JustChanged[v.resource]:
		return v.whyNoHistory()
	}
	return ""
}

// whyNotLowered says why a request must not go below the written one, if so.
func (p Pod) whyNotLowered(v *value) string {
	if !v.hasHistory() {
		return v.whyNoHistory()
	}
	return p.Held
}

func (v *value) hasHistory() bool {
	return v.Advice.Evidence[v.resource].Basis == forecast.BasisHistory && v.Advice.Recommended.Get(v.resource).Known()
}

// advised is the steady advice. Without history, CPU advice may only repeat the newest pod's request, and that may be a start-up request.
// It is then unknown, or one throttled start would raise all replicas. Memory advice counts, since it may stand for an OOM kill.
func (v *value) advised() units.Amount {
	advised := v.Advice.Recommended.Get(v.resource)
	if v.resource == units.CPU && !v.hasHistory() && advised == v.Advice.Requests.Get(v.resource) {
		return units.Unknown
	}
	return advised
}

func (v *value) whyNoHistory() string {
	if notes := v.Advice.Evidence[v.resource].Notes; len(notes) > 0 {
		return notes[0]
	}
	return "it has no history"
}
