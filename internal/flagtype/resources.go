package flagtype

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"headroom.dev/headroom/internal/quantity"
	"headroom.dev/headroom/predictor/units"
)

// eachResource reads "cpu=A,memory=B".
func eachResource(text, example string, set func(r units.Resource, value string) error) error {
	for part := range strings.SplitSeq(text, ",") {
		name, value, named := strings.Cut(part, "=")
		if !named {
			return fmt.Errorf("name each resource, as in %s", example)
		}
		r, err := ParseResource(name)
		if err != nil {
			return err
		}
		if err := set(r, strings.TrimSpace(value)); err != nil {
			return fmt.Errorf("%s: %w", r, err)
		}
	}
	return nil
}

// Quantity holds one amount in Kubernetes' notation.
type Quantity struct{ resource.Quantity }

// Set implements pflag.Value.
func (q *Quantity) Set(text string) error {
	parsed, err := quantity.Parse(text)
	if err != nil {
		return fmt.Errorf("%q is not an amount such as 4, 500m or 16Gi", text)
	}
	q.Quantity = parsed
	return nil
}

// Type implements pflag.Value.
func (*Quantity) Type() string { return "quantity" }

// Amounts holds some resources, given as "cpu=64,memory=256Gi".
type Amounts units.Amounts

// Set implements pflag.Value.
func (a *Amounts) Set(text string) error {
	return eachResource(text, "cpu=64,memory=256Gi", func(r units.Resource, value string) error {
		var q Quantity
		if err := q.Set(value); err != nil {
			return err
		}
		v, err := r.FromBase(q.AsApproximateFloat64())
		*a = Amounts(units.Amounts(*a).With(r, v))
		return err
	})
}

func (a *Amounts) String() string {
	var parts []string
	for _, r := range units.Resources() {
		if v := units.Amounts(*a).Get(r); v.Known() {
			parts = append(parts, r.String()+"="+r.Format(v))
		}
	}
	return strings.Join(parts, ",")
}

// Type implements pflag.Value.
func (*Amounts) Type() string { return "amounts" }

// Ratios holds a factor of at least 1 for CPU and for memory, given as "cpu=4,memory=2" or as one number for both.
type Ratios [3]float64

// Set implements pflag.Value.
func (s *Ratios) Set(text string) error {
	if !strings.Contains(text, "=") {
		text = "cpu=" + text + ",memory=" + text
	}
	return eachResource(text, "cpu=4,memory=2", func(r units.Resource, value string) error {
		v, err := strconv.ParseFloat(value, 64)
		if r == units.Disk {
			return errors.New("its requests are not fitted")
		} else if err != nil || !(v >= 1 && v <= 100) {
			return fmt.Errorf("%q is not a number from 1 to 100", value)
		}
		s[r] = v
		return nil
	})
}

func (s *Ratios) String() string {
	return fmt.Sprintf("cpu=%g,memory=%g", s[units.CPU], s[units.Memory])
}

// Type implements pflag.Value.
func (*Ratios) Type() string { return "ratios" }

// MaxRatioOfWebhook is the help text of --max-ratio in the commands that say what the webhook would do.
const MaxRatioOfWebhook = "how many times smaller a fitted request may be than the original, as set for the webhook"
