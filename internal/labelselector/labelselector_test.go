package labelselector

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

func TestParseSaysWhatToWrite(t *testing.T) {
	if selector, err := Parse("zone in (a,b)"); err != nil || selector.String() != "zone in (a,b)" {
		t.Errorf("got %v, %v", selector, err)
	}
	if _, err := Parse("zone in"); !strings.HasPrefix(fmt.Sprint(err), `"zone in" is not a label selector such as`) {
		t.Errorf("got %v", err)
	}
}

func TestFromObjectNamesTheMistake(t *testing.T) {
	for manifest, want := range map[string]string{
		`matchLabels: {example.com/role: ""}`:                         "<nil>",
		`matchLabels: {"a b": c}`:                                     `"a b" is not a label's name`,
		`matchLabels: {a: "-b"}`:                                      `"-b" is not a label's value`,
		`matchExpressions: [{key: a, operator: In, values: ["b c"]}]`: `"b c" is not a label's value`,
		`matchExpressions: [{key: a, operator: In}]`:                  "the condition on a needs",
		`matchExpressions: [{key: a, operator: Exists, values: [b]}]`: "the condition on a needs",
		`matchExpressions: [{key: a, operator: Equals, values: [b]}]`: "the condition on a needs",
	} {
		var s metav1.LabelSelector
		if err := yaml.UnmarshalStrict([]byte(manifest), &s); err != nil {
			t.Fatal(err)
		}
		if _, err := FromObject(&s); !strings.HasPrefix(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", manifest, err, want)
		}
	}
}
