package plancmd

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"headroom.dev/headroom/clients/cli/internal/cmdline"
	"headroom.dev/headroom/clients/cli/internal/display"
	"headroom.dev/headroom/deploy/api/v1alpha1"
	"headroom.dev/headroom/internal/wire"
	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
)

const formatYAML display.Format = "yaml"

// A planFormat is the --output flag of commands that can also write manifests.
type planFormat struct{ display.Format }

func (f *planFormat) AddFlags(cmd *cobra.Command) {
	f.Format = display.Table
	cmd.Flags().VarP(f, "output", "o", "table for people, json for scripts, or yaml for manifests that -f and kubectl take")
	cmdline.Complete(cmd, "output", cobra.FixedCompletions([]string{"table", "json", "yaml"}, cobra.ShellCompDirectiveNoFileComp))
}

func (f *planFormat) Set(s string) error {
	if f.Format.Set(s) != nil && f.Format != formatYAML {
		return errors.New("use table, json or yaml")
	}
	return nil
}

func printPlans(w io.Writer, plans []*headroomv1.Plan) error {
	rows := [][]string{{"NAME", "STATE", "NEXT CHANGE", "SELECTED", "LENDING", "MAX", "SLOTS"}}
	var notes strings.Builder
	for _, p := range plans {
		s, slots := p.GetStatus(), planSlots(p.GetSpec())
		if len(slots) > 2 {
			slots = []string{fmt.Sprintf("%s and %d more", slots[0], len(slots)-1)}
		}
		when := strings.Join(slots, "; ")
		if len(p.GetSpec().GetSlots()) > 0 {
			when += " (" + planZone(p.GetSpec()).String() + ")"
		}
		rows = append(rows, []string{
			p.GetName(), s.GetState(), planChange(p), fmt.Sprint(s.GetSelectedNodes()), fmt.Sprint(s.GetLendingNodes()),
			cmp.Or(planResources(p.GetSpec().GetMax()), "all idle"), when,
		})
		if s.GetState() == "Invalid" {
			fmt.Fprintf(&notes, "%s is not valid: %s\n", p.GetName(), display.Plain(withFlagNames(s.GetReason())))
		}
	}
	if err := display.PrintTable(w, rows); err != nil {
		return err
	}
	_, err := io.WriteString(w, notes.String())
	return err
}

// describePlan leaves out the finer settings that are at their defaults.
func describePlan(w io.Writer, p *headroomv1.Plan) error {
	spec, s := p.GetSpec(), p.GetStatus()
	object, err := wire.FromPlanSpec[v1alpha1.SharePlanSpec](spec)
	if err != nil {
		return err
	}
	var rows [][]string
	add := func(label string, values ...string) {
		for _, v := range values {
			if v != "" {
				rows = append(rows, []string{label, display.Plain(v)})
				label = ""
			}
		}
	}
	add("Name:", p.GetName())
	add("State:", s.GetState()+": "+withFlagNames(s.GetReason()))
	add("Next change:", planChange(p))
	selector := strings.NewReplacer("<none>", "all nodes", "<error>", "not valid").Replace(metav1.FormatLabelSelector(&object.NodeSelector))
	add("Nodes:", fmt.Sprintf("%s (%d selected, %d lending)", selector, s.GetSelectedNodes(), s.GetLendingNodes()))
	add("Max:", cmp.Or(planResources(spec.GetMax()), "all idle capacity"))
	add("Time zone:", cmp.Or(spec.GetTimeZone(), "UTC"))
	add("Slots:", planSlots(spec)...)
	var blackouts []string
	for _, b := range spec.GetBlackouts() {
		blackouts = append(blackouts, blackoutText(b))
	}
	add("Blackouts:", blackouts...)
	add("Lead time:", cmp.Or(spec.GetLeadTime(), "15m"))
	add("Grace period:", cmp.Or(spec.GetGracePeriod(), display.ExactDuration(wire.DefaultProtection().GetGracePeriod().AsDuration())))
	add("Risk:", planResources(spec.GetRisk()))
	add("Watermarks:", planPercentages(watermarkParts(&object.Watermarks)))
	add("Pressure:", planPercentages(pressureParts(&object.Pressure)))
	add("I/O bytes:", spec.GetIoLimit().GetBytesPerSecond())
	if n := object.IOLimit.OperationsPerSecond; n != nil {
		add("I/O operations:", fmt.Sprint(*n))
	}
	add("Page cache reserve:", spec.GetPageCacheReserve())
	if spec.GetPaidFor() {
		add("Paid for:", "yes, so nodes lend even when an autoscaler could remove them as empty")
	}
	return display.PrintTable(w, rows)
}

func planZone(spec *headroomv1.PlanSpec) *time.Location {
	zone, _ := time.LoadLocation(spec.GetTimeZone()) // The plan's status tells of a bad one.
	return cmp.Or(zone, time.UTC)
}

// planChange says what happens next, by the plan's own clock.
func planChange(p *headroomv1.Plan) string {
	if p.GetStatus().GetNextChange() == nil {
		return "-"
	}
	at := p.GetStatus().GetNextChange().AsTime().In(planZone(p.GetSpec()))
	verb := map[string]string{"Open": "starts closing", "Closing": "closes", "Closed": "opens"}[p.GetStatus().GetState()]
	layout := "Mon 15:04 MST"
	// From a week on, a weekday alone would be taken for this week's.
	if time.Until(at) > 6*24*time.Hour {
		layout = "Mon 2 Jan 2006 15:04 MST"
	}
	return fmt.Sprintf("%s %s (in %s)", verb, at.Format(layout), display.RoundedDuration(time.Until(at)))
}

func planSlots(spec *headroomv1.PlanSpec) (slots []string) {
	for _, s := range spec.GetSlots() {
		slots = append(slots, slotText(s))
	}
	if slots == nil {
		return []string{"always"}
	}
	return slots
}

func planResources(r *headroomv1.PlanResources) string {
	parts := []string{"cpu=" + r.GetCpu(), "memory=" + r.GetMemory()}
	return strings.Join(slices.DeleteFunc(parts, func(s string) bool { return strings.HasSuffix(s, "=") }), ",")
}

// planPercentages sorts by resource and then by value, which puts watermarks in their order.
func planPercentages(parts map[string]**int32) string {
	var all []string
	for name, v := range parts {
		if *v != nil {
			all = append(all, name)
		}
	}
	slices.SortFunc(all, func(a, b string) int {
		return cmp.Or(cmp.Compare(a[0], b[0]), cmp.Compare(**parts[a], **parts[b]), cmp.Compare(a, b))
	})
	for i, name := range all {
		all[i] = fmt.Sprintf("%s=%d%%", name, **parts[name])
	}
	return strings.Join(all, ",")
}

func printManifests(w io.Writer, plans ...*headroomv1.Plan) (err error) {
	var documents []string
	for _, plan := range plans {
		var object v1alpha1.SharePlan
		object.APIVersion = v1alpha1.SchemeGroupVersion.String()
		object.Kind = planKind
		object.Name = plan.GetName()
		object.Annotations = map[string]string{versionAnnotation: plan.GetVersion()}
		object.Spec, err = wire.FromPlanSpec[v1alpha1.SharePlanSpec](plan.GetSpec())
		if err != nil {
			return err
		}
		document, err := yaml.Marshal(object)
		if err != nil {
			return err
		}
		documents = append(documents, string(document))
	}
	_, err = io.WriteString(w, strings.Join(documents, "---\n"))
	return err
}
