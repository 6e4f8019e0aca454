package plans

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"

	"headroom.dev/headroom/deploy/api/v1alpha1"
	"headroom.dev/headroom/predictor/forecast"
	"headroom.dev/headroom/predictor/share"
	"headroom.dev/headroom/predictor/units"
)

// These are the CRD's patterns. They leave out what is more likely a slip than meant, such as 64m of memory.
var (
	percentPattern  = regexp.MustCompile(`^(100|[0-9]{1,2}(\.[0-9]{1,6})?)%$`)
	coresPattern    = regexp.MustCompile(`^[0-9]{1,16}(\.[0-9]{1,9})?m?$`)
	bytesPattern    = regexp.MustCompile(`^[0-9]{1,16}(\.[0-9]{1,9})?([kMGT]|[KMGT]i)?$`)
	durationPattern = regexp.MustCompile(`^([0-9]{1,5}[hms]){1,3}$`)
	clockPattern    = regexp.MustCompile(`^([01][0-9]|2[0-3]):[0-5][0-9]$`)
	datePattern     = regexp.MustCompile(`^2[0-9]{3}-[0-9]{2}-[0-9]{2}(T[0-9]{2}:[0-9]{2})?$`)
)

// A reader turns the fields of a spec into values, and collects what is wrong with them.
type reader struct{ problems []string }

func (r *reader) check(ok bool, field, format string, args ...any) bool {
	if !ok {
		r.problems = append(r.problems, "spec."+field+": "+fmt.Sprintf(format, args...))
	}
	return ok
}

func percentage(v v1alpha1.Value) (fraction float64, ok bool) {
	fraction, _ = strconv.ParseFloat(strings.TrimSuffix(string(v), "%")+"e-2", 64) // The pattern decides.
	return fraction, percentPattern.MatchString(string(v))
}

func amount(v v1alpha1.Value, of units.Resource) (units.Amount, bool) {
	pattern, most := bytesPattern, float64(1<<50)
	if of == units.CPU {
		pattern = coresPattern
		most = 1e6
	}
	if !pattern.MatchString(string(v)) {
		return 0, false
	}
	q, err := resource.ParseQuantity(string(v))
	a, _ := of.FromBase(min(q.AsApproximateFloat64(), most)) // No node has more than the most.
	return a, err == nil
}

func (r *reader) portion(field string, v v1alpha1.Value, of units.Resource) share.Portion {
	if fraction, ok := percentage(v); ok {
		return share.Portion{Share: fraction}
	}
	a, ok := amount(v, of)
	r.check(ok || v == "", field, "%.40q is not an amount such as %s, or a share from 0%% to 100%%", v, [...]string{"2 or 500m", "64Gi"}[of])
	if ok && of == units.Memory {
		r.needsUnit(field, v, leastBareMemory, "Gi")
	}
	return share.Portion{Amount: a}
}

// Below these numbers of bytes, a unit was surely forgotten.
const (
	leastBareMemory = 1 << 20
	leastBareIO     = 1 << 12
)

// needsUnit refuses a small number without a unit, such as the 64 that was meant as 64Gi. Zero needs none.
func (r *reader) needsUnit(field string, v v1alpha1.Value, least float64, likelyUnit string) {
	bytes, err := strconv.ParseFloat(string(v), 64)
	r.check(err != nil || bytes == 0 || bytes >= least, field, "%s would be %[1]s bytes; add a unit, as in %[1]s%s", v, likelyUnit)
}

func (r *reader) risk(field string, v v1alpha1.Value, into *float64) {
	if v == "" {
		return
	}
	risk, ok := percentage(v)
	if r.check(ok && risk >= forecast.MinRisk && risk <= forecast.MaxRisk, field, "%.40q is not a percentage from 0.01%% to 50%%", v) {
		*into = risk
	}
}

func (r *reader) percent(field string, v *int32, into *float64) {
	if v != nil && r.check(*v >= 1 && *v <= 99, field, "%d is not a percentage from 1 to 99", *v) {
		*into = float64(*v) / 100
	}
}

func (r *reader) duration(field, text string, into *time.Duration) {
	if text == "" {
		return
	}
	d, _ := time.ParseDuration(text) // The pattern decides.
	if r.check(durationPattern.MatchString(text) && d <= share.MaxLeadTime, field, "%.40q is not a duration such as 0s, 15m or 1h30m, of at most 24h", text) {
		*into = d
	}
}

func (r *reader) clock(field, text string) time.Duration {
	r.check(clockPattern.MatchString(text), field, "%.40q is not a time of day such as 06:00 or 22:30", text)
	d, _ := time.ParseDuration(strings.Replace(text, ":", "h", 1) + "m") // The pattern decides.
	return d
}

// date reads a wall clock's date or time as if in UTC.
func (r *reader) date(field, text string) (time.Time, bool) {
	const layout = "2006-01-02T15:04"
	t, err := time.Parse(layout[:min(len(text), len(layout))], text)
	return t, r.check(err == nil && datePattern.MatchString(text), field, "%.40q is not a date such as 2026-11-27, or a time such as 2026-11-27T18:00", text)
}
