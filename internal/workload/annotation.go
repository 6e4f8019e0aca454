package workload

import (
	"errors"
	"regexp"

	jsonv2 "github.com/go-json-experiment/json"
	"k8s.io/apimachinery/pkg/api/resource"
)

// vast finds a quantity such as 1e-999999999, whose digits Kubernetes' parser would all work out.
var vast = regexp.MustCompile(`[eE][-+]?\d{3}|\d{64}`)

var quantities = jsonv2.WithUnmarshalers(jsonv2.UnmarshalFunc(func(text []byte, q *resource.Quantity) error {
	if vast.Match(text) {
		return errors.New("a quantity is out of range")
	}
	return q.UnmarshalJSON(text)
}))

// ReadAnnotation decodes JSON with quantities that no API server has checked. It gives the zero value if it cannot.
func ReadAnnotation[T any](text string) (value T, ok bool) {
	if jsonv2.Unmarshal([]byte(text), &value, quantities) != nil {
		return *new(T), false
	}
	return value, true
}
