package plancmd

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	kjson "k8s.io/apimachinery/pkg/runtime/serializer/json"

	"headroom.dev/headroom/clients/cli/internal/display"
	"headroom.dev/headroom/clients/cli/internal/manifest"
	"headroom.dev/headroom/deploy/api/v1alpha1"
)

const (
	planKind = "SharePlan"
	// versionAnnotation holds the version of the plan that a manifest was written from.
	versionAnnotation = "headroom.dev/based-on"
	// maxPlanFile is several times what 100 plans at their limits take.
	maxPlanFile = 16 << 20
	// maxListDepth bounds the cost of lists within lists, each of which is read again.
	maxListDepth = 4
)

// versionReadFrom gives the only version that a manifest may replace, or "" for any.
func versionReadFrom(plan v1alpha1.SharePlan) string {
	// In what kubectl has read back from a cluster, the annotation is left over from an earlier "kubectl apply".
	if plan.ResourceVersion != "" {
		return ""
	}
	return plan.Annotations[versionAnnotation]
}

// readPlanFiles gives at least one plan, or an error. So a mistake in the form of any file changes nothing.
func readPlanFiles(paths []string, stdin io.Reader) (all []v1alpha1.SharePlan, _ error) {
	seen := map[string]bool{}
	for _, path := range paths {
		plans, err := readPlanFile(path, stdin)
		if path == "-" {
			path = "standard input"
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %s", display.Plain(path), display.Plain(strings.Join(strings.Fields(err.Error()), " ")))
		}
		for _, plan := range plans {
			if seen[plan.Name] {
				return nil, fmt.Errorf("%s: the share plan %q is given twice", display.Plain(path), plan.Name)
			}
			seen[plan.Name] = true
			all = append(all, plan)
		}
	}
	return all, nil
}

func readPlanFile(path string, r io.Reader) (all []v1alpha1.SharePlan, _ error) {
	if path != "-" {
		f, err := os.Open(path)
		if err != nil {
			return nil, errors.Unwrap(err)
		}
		defer f.Close()
		r = f
	}
	data, err := io.ReadAll(io.LimitReader(manifest.Text(r), maxPlanFile+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxPlanFile {
		return nil, fmt.Errorf("it is larger than %d MiB", maxPlanFile>>20)
	}
	documents, err := new(manifest.File).Split(data)
	if err != nil {
		return nil, err
	}
	for i, document := range documents {
		plans, err := decodePlans(document, 0)
		if err != nil && len(documents) > 1 {
			err = fmt.Errorf("manifest %d: %w", i+1, err)
		}
		all = append(all, plans...)
		if err != nil {
			return nil, err
		}
	}
	if len(all) == 0 {
		return nil, errors.New("it holds no SharePlan")
	}
	return all, nil
}

// decodePlans reads one manifest, an array of them, or a list as "kubectl get" writes it.
func decodePlans(document json.RawMessage, depth int) (all []v1alpha1.SharePlan, _ error) {
	if depth > maxListDepth {
		return nil, fmt.Errorf("lists are nested more than %d deep", maxListDepth)
	}
	var head struct {
		APIVersion, Kind string
		Spec             any
		Items            []json.RawMessage
	}
	if json.Unmarshal(document, &head.Items) == nil {
		head.Kind = "List"
	} else if json.Unmarshal(document, &head) != nil {
		head.Kind = ""
	}
	version := v1alpha1.SchemeGroupVersion.String()
	switch {
	case head.Kind == "":
		return nil, fmt.Errorf(`a manifest needs "apiVersion: %s" and "kind: %s"; "headroom plan get NAME -o yaml" writes one`, version, planKind)
	case head.Kind == "List" || head.Kind == planKind+"List":
		for i, item := range head.Items {
			plans, err := decodePlans(item, depth+1)
			all = append(all, plans...)
			if err != nil {
				return nil, fmt.Errorf("items[%d]: %w", i, err)
			}
		}
		return all, nil
	case head.Kind != planKind || head.APIVersion != version:
		return nil, fmt.Errorf("this is a %.60q of %.60q, not a %s of %s", head.Kind, head.APIVersion, planKind, version)
	}
	plan, err := decodePlan(document)
	if err == nil && head.Spec == nil {
		err = errors.New(`spec is missing; "spec: {}" lends every node at all times`)
	}
	return []v1alpha1.SharePlan{plan}, cmp.Or(err, noBlanks("spec", head.Spec))
}

// mayBeEmpty matches the paths of label values and reasons.
var mayBeEmpty = regexp.MustCompile(`\.matchLabels\.|\.values\[|\.reason$`)

// noBlanks refuses a field without a value. A template that lacks one must not lift a limit, or select every node.
func noBlanks(path string, value any) (err error) {
	switch v := value.(type) {
	case nil:
		return fmt.Errorf("%s has no value; give one, or leave it out", path)
	case string:
		if strings.TrimSpace(v) == "" && !mayBeEmpty.MatchString(path) {
			return noBlanks(path, nil)
		}
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(v)) {
			err = cmp.Or(err, noBlanks(path+"."+name, v[name]))
		}
	case []any:
		for i, item := range v {
			err = cmp.Or(err, noBlanks(fmt.Sprintf("%s[%d]", path, i), item))
		}
	}
	return err
}

func decodePlan(document json.RawMessage) (plan v1alpha1.SharePlan, _ error) {
	// With no types registered, it decodes straight into the plan, as strictly as the API server.
	none := runtime.NewScheme()
	_, _, err := kjson.NewSerializerWithOptions(kjson.DefaultMetaFactory, none, none, kjson.SerializerOptions{Strict: true}).Decode(document, nil, &plan)
	if strict, ok := runtime.AsStrictDecodingError(err); ok {
		return plan, errors.New(strings.TrimPrefix(strict.Error(), "strict decoding error: "))
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		wanted := map[reflect.Kind]string{
			reflect.String: "text in quotes", reflect.Bool: "true or false", reflect.Int32: "a whole number", reflect.Slice: "a list",
		}[wrong.Type.Kind()]
		return plan, fmt.Errorf("%s: give %s in place of the %s", wrong.Field, cmp.Or(wanted, "fields with values"), wrong.Value)
	}
	if err == nil && plan.Name == "" {
		err = errors.New("metadata.name is missing")
	}
	return plan, err
}
