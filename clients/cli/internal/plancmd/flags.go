package plancmd

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.dev/headroom/clients/cli/internal/cmdline"
	"headroom.dev/headroom/deploy/api/v1alpha1"
)

// A planField is a flag that sets a part of a spec. Most values are left for the server to check.
type planField struct {
	name, shorthand, usage string
	set                    func(spec *v1alpha1.SharePlanSpec, text string) error
	clear                  func(spec *v1alpha1.SharePlanSpec)
	// list says that the flag may be repeated, and that its values together replace those of the spec.
	list   bool
	values []string
	added  []string
	// isSwitch says that the flag takes no value, or =false.
	isSwitch bool
}

func fieldAt[T any](name, usage string, at func(*v1alpha1.SharePlanSpec) *T, set func(*T, string) error) *planField {
	return &planField{
		name: name, usage: usage,
		set:   func(spec *v1alpha1.SharePlanSpec, text string) error { return set(at(spec), text) },
		clear: func(spec *v1alpha1.SharePlanSpec) { *at(spec) = *new(T) },
	}
}

func planFields() []*planField {
	type spec = v1alpha1.SharePlanSpec
	selector := fieldAt("selector", "only nodes with these `labels`, such as zone=a,pool!=gpu (default all)",
		func(s *spec) *metav1.LabelSelector { return &s.NodeSelector }, addSelector)
	slot := fieldAt("slot", "a weekly `slot` such as \"Mon-Fri 22:00-06:00\", \"Sat,Sun\" or \"01:00-05:00\"; repeat for more (default always)",
		func(s *spec) *[]v1alpha1.Slot { return &s.Slots }, addSlot)
	blackout := fieldAt("blackout", "a `period` without lending, as START[..END][=REASON], such as 2027-11-26 or 2027-11-26T18:00..2027-11-28; repeat for more",
		func(s *spec) *[]v1alpha1.Blackout { return &s.Blackouts }, addBlackout)
	paidFor := fieldAt("paid-for", "the nodes are paid for anyway, so they lend even when an autoscaler could remove them as empty",
		func(s *spec) *bool { return &s.PaidFor }, setSwitch)
	paidFor.isSwitch = true
	selector.shorthand = "l"
	selector.list = true
	slot.list = true
	blackout.list = true
	return []*planField{
		selector,
		fieldAt("max-cpu", "the most CPU that each node lends: an `amount` such as 4 or 500m, or a share such as 50%",
			func(s *spec) *v1alpha1.Value { return &s.Max.CPU }, setText),
		fieldAt("max-memory", "the most memory that each node lends: an `amount` such as 64Gi, or a share such as 50%",
			func(s *spec) *v1alpha1.Value { return &s.Max.Memory }, setText),
		slot, blackout,
		fieldAt("time-zone", "the IANA `zone` of slots and blackouts (default UTC)", func(s *spec) *string { return &s.TimeZone }, setText),
		fieldAt("lead-time", "the `duration` before lending closes in which no new batch pod starts (default 15m)",
			func(s *spec) *string { return &s.LeadTime }, setText),
		fieldAt("grace-period", "the `duration` for which batch pods run on once lending has closed (default 5m)",
			func(s *spec) *string { return &s.GracePeriod }, setText),
		fieldAt("risk", "the `percentages` of peaks that may exceed their bound, such as cpu=1%,memory=0.1% (default the server's)",
			func(s *spec) *v1alpha1.Resources { return &s.Risk },
			func(r *v1alpha1.Resources, text string) error { return setNamed(riskParts(r), text, setText) }),
		fieldAt("watermark", "`percentages` of capacity for cpu, memory or disk, such as cpu.target=50,cpu.throttle=60,cpu.eviction=75,cpu.critical=85",
			func(s *spec) *v1alpha1.Watermarks { return &s.Watermarks },
			func(w *v1alpha1.Watermarks, text string) error { return setNamed(watermarkParts(w), text, setPercent) }),
		fieldAt("pressure", "the `percentages` of time that a protected pod may wait, such as cpu=5,memory=5,io=5 (default 10)",
			func(s *spec) *v1alpha1.Pressure { return &s.Pressure },
			func(p *v1alpha1.Pressure, text string) error { return setNamed(pressureParts(p), text, setPercent) }),
		fieldAt("io-bytes", "the most that batch reads, and writes, on each disk in a second: an `amount` such as 50Mi",
			func(s *spec) *v1alpha1.Value { return &s.IOLimit.BytesPerSecond }, setText),
		fieldAt("io-operations", "the largest `number` of batch reads, and writes, on each disk in a second",
			func(s *spec) **int32 { return &s.IOLimit.OperationsPerSecond }, setWhole),
		fieldAt("page-cache-reserve", "idle memory to keep for page cache: an `amount` such as 8Gi, or a share such as 25%",
			func(s *spec) *v1alpha1.Value { return &s.PageCacheReserve }, setText),
		paidFor,
	}
}

// planFlags are those that describe a plan.
type planFlags struct {
	fields       []*planField
	files, clear []string
}

func addFilesFlag(cmd *cobra.Command, files *[]string) {
	cmd.Flags().StringArrayVarP(files, "filename", "f", nil, "a `file` of SharePlan manifests in YAML or JSON, or - for standard input")
}

func (p *planFlags) addFlags(cmd *cobra.Command) {
	f := cmd.Flags()
	f.SortFlags = false
	addFilesFlag(cmd, &p.files)
	p.fields = planFields()
	for _, field := range p.fields {
		if field.isSwitch {
			f.BoolFunc(field.name, field.usage, func(text string) error {
				field.values = append(field.values, text)
				return nil
			})
			continue
		}
		f.StringArrayVarP(&field.values, field.name, field.shorthand, nil, field.usage)
	}
}

func (p *planFlags) addEditFlags(cmd *cobra.Command) {
	for _, name := range []string{"slot", "blackout"} {
		cmd.Flags().StringArrayVar(&p.field(name).added, "add-"+name, nil, "a `"+name+"` besides those that the plan has")
	}
	cmd.Flags().StringSliceVar(&p.clear, "clear", nil, "reset the settings of these `flags` to their defaults, such as slot,max-cpu")
	cmdline.Complete(cmd, "clear", cobra.FixedCompletions(p.names(), cobra.ShellCompDirectiveNoFileComp))
}

func (p *planFlags) names() (names []string) {
	for _, field := range p.fields {
		names = append(names, field.name)
	}
	return names
}

func (p *planFlags) field(name string) *planField {
	if i := slices.Index(p.names(), name); i >= 0 {
		return p.fields[i]
	}
	return nil
}

func (p *planFlags) given() bool {
	return len(p.clear) > 0 || slices.ContainsFunc(p.fields, func(f *planField) bool { return len(f.values)+len(f.added) > 0 })
}

// manifests reads the files. It gives nil if the command names one plan in their place.
func (p *planFlags) manifests(cmd *cobra.Command, args []string) ([]v1alpha1.SharePlan, error) {
	switch {
	case len(p.files) == 0 && len(args) > 1:
		return nil, fmt.Errorf(`give one NAME, not also %q; a value with spaces needs quotes, as in --slot "Mon-Fri 22:00-06:00"`, args[1])
	case len(p.files) == 0:
		return nil, cmdline.Takes(1, "a NAME, or a file with -f")(cmd, args)
	case len(args) > 0 || p.given():
		return nil, errors.New("a manifest holds the name and all settings, so -f goes with neither a NAME nor such flags")
	}
	return readPlanFiles(p.files, cmd.InOrStdin())
}

// apply changes a spec as the flags say.
func (p *planFlags) apply(spec *v1alpha1.SharePlanSpec) error {
	var errs []error
	for _, name := range p.clear {
		field := p.field(name)
		if field == nil {
			return fmt.Errorf("--clear: %q is not one of %s", name, strings.Join(p.names(), ", "))
		}
		field.clear(spec)
	}
	for _, field := range p.fields {
		if field.list && len(field.values) > 0 {
			field.clear(spec)
		}
		errs = append(errs, field.setAll(spec, "--", field.values), field.setAll(spec, "--add-", field.added))
	}
	return errors.Join(errs...)
}

func (f *planField) setAll(spec *v1alpha1.SharePlanSpec, prefix string, values []string) error {
	for _, text := range values {
		// An unset shell variable must not lift a limit.
		text = strings.TrimSpace(text)
		if text == "" {
			return fmt.Errorf(`%s%s is empty; for its default, leave it out or use "headroom plan edit NAME --clear %[2]s"`, prefix, f.name)
		}
		if err := f.set(spec, text); err != nil {
			return fmt.Errorf("%s%s %q: %w", prefix, f.name, text, err)
		}
	}
	return nil
}

func setText[T ~string](into *T, text string) error {
	*into = T(text)
	return nil
}

func setSwitch(into *bool, text string) error {
	on, err := strconv.ParseBool(text)
	if err != nil {
		return errors.New("give true or false")
	}
	*into = on
	return nil
}

func setWhole(into **int32, text string) error {
	n, err := strconv.ParseInt(text, 10, 32)
	if err != nil {
		return fmt.Errorf("%q is not a whole number such as 50", text)
	}
	*into = new(int32(n))
	return nil
}

func setPercent(into **int32, text string) error {
	return setWhole(into, strings.TrimSuffix(text, "%"))
}

// setNamed reads a list such as "cpu=5,io=10".
func setNamed[T any](parts map[string]*T, text string, set func(*T, string) error) error {
	for pair := range strings.SplitSeq(text, ",") {
		name, value, _ := strings.Cut(pair, "=")
		into := parts[strings.ToLower(strings.TrimSpace(name))]
		value = strings.TrimSpace(value)
		if into == nil || value == "" {
			return fmt.Errorf("give NAME=VALUE, where NAME is one of %s", strings.Join(slices.Sorted(maps.Keys(parts)), ", "))
		}
		if err := set(into, value); err != nil {
			return err
		}
	}
	return nil
}

func riskParts(r *v1alpha1.Resources) map[string]*v1alpha1.Value {
	return map[string]*v1alpha1.Value{"cpu": &r.CPU, "memory": &r.Memory}
}

func pressureParts(p *v1alpha1.Pressure) map[string]**int32 {
	return map[string]**int32{"cpu": &p.CPU, "memory": &p.Memory, "io": &p.IO}
}

func watermarkParts(w *v1alpha1.Watermarks) map[string]**int32 {
	parts := map[string]**int32{}
	for r, l := range map[string]*v1alpha1.Levels{"cpu": &w.CPU, "memory": &w.Memory, "disk": &w.Disk} {
		parts[r+".target"] = &l.Target
		parts[r+".throttle"] = &l.Throttle
		parts[r+".eviction"] = &l.Eviction
		parts[r+".critical"] = &l.Critical
	}
	return parts
}
