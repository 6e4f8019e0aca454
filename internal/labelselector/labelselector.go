// Package labelselector reads label selectors. Its errors say what to write, where those of Kubernetes quote tokens and regular expressions.
package labelselector

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
)

// ErrSyntax is the error for text that is no selector.
var ErrSyntax = errors.New(`not a label selector such as "pool=web", "zone in (a,b)" or "!gpu"`)

// Parse reads a selector as kubectl takes it.
func Parse(text string) (labels.Selector, error) {
	selector, err := labels.Parse(text)
	if err != nil {
		return nil, fmt.Errorf("%.80q is %w", text, ErrSyntax)
	}
	return selector, nil
}

// FromObject converts the selector of a manifest.
func FromObject(s *metav1.LabelSelector) (labels.Selector, error) {
	for _, key := range slices.Sorted(maps.Keys(s.MatchLabels)) {
		if err := checkLabel(key, s.MatchLabels[key]); err != nil {
			return nil, err
		}
	}
	for _, e := range s.MatchExpressions {
		if err := checkLabel(e.Key, e.Values...); err != nil {
			return nil, err
		}
		if !suitsOperator(e) {
			return nil, fmt.Errorf("the condition on %s needs In or NotIn with values, or Exists or DoesNotExist without", e.Key)
		}
	}
	return metav1.LabelSelectorAsSelector(s)
}

func checkLabel(key string, values ...string) error {
	if len(validation.IsQualifiedName(key)) > 0 {
		return fmt.Errorf("%.80q is not a label's name such as pool or example.com/role", key)
	}
	for _, value := range values {
		if len(validation.IsValidLabelValue(value)) > 0 {
			return fmt.Errorf("%.80q is not a label's value: up to 63 letters and digits, with dashes, dots or underscores between them", value)
		}
	}
	return nil
}

func suitsOperator(e metav1.LabelSelectorRequirement) bool {
	switch e.Operator {
	case metav1.LabelSelectorOpIn, metav1.LabelSelectorOpNotIn:
		return len(e.Values) > 0
	case metav1.LabelSelectorOpExists, metav1.LabelSelectorOpDoesNotExist:
		return len(e.Values) == 0
	default:
		return false
	}
}
