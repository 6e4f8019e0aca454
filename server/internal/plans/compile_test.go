package plans

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"sigs.k8s.io/yaml"

	"headroom.dev/headroom/deploy/api/v1alpha1"
	"headroom.dev/headroom/predictor/idle"
	"headroom.dev/headroom/predictor/share"
	"headroom.dev/headroom/predictor/units"
)

func compiled(t *testing.T, name, spec string) *Plan {
	t.Helper()
	var defaults share.Safety
	for _, r := range units.Resources() {
		defaults.Target[r], defaults.Watermarks[r] = idle.DefaultTarget(r), idle.DefaultWatermarks(r)
	}
	var o v1alpha1.SharePlan
	if err := yaml.UnmarshalStrict(fmt.Appendf(nil, "{metadata: {name: %s}, spec: {%s}}", name, spec), &o); err != nil {
		t.Fatal(err)
	}
	return compile(&o, defaults)
}

func TestBadPlansNameTheirField(t *testing.T) {
	table, err := os.ReadFile("testdata/bad-plans.txt")
	if err != nil {
		t.Fatal(err)
	}
	for _, line := range strings.Split(strings.TrimSpace(string(table)), "\n")[1:] {
		row := strings.Split(line, " | ")
		if p := compiled(t, "bad", row[1]); p.Rules != nil || !strings.HasPrefix(fmt.Sprint(p.Problem), "spec."+row[0]+": ") {
			t.Errorf("%.100s: got %v", line, p.Problem)
		}
	}
}

func TestAmounts(t *testing.T) {
	for text, want := range map[string]share.Portion{"200m": {Amount: 200}, "0.5": {Amount: 500}, "2": {Amount: 2000}, "0": {}, "12.5%": {Share: 0.125}} {
		if got, ok := compiled(t, "p", "max: {cpu: "+text+"}").Rules.Max[units.CPU]; !ok || got != want {
			t.Errorf("cpu %s: got %+v, want %+v", text, got, want)
		}
	}
	for text, want := range map[string]units.Amount{"64Gi": 64 << 30, "1.5G": 15e8, "0": 0, "1048576": 1 << 20, "9999999999999999Ti": 1 << 50} {
		if got := compiled(t, "p", "max: {memory: "+text+"}").Rules.Max[units.Memory].Amount; got != want {
			t.Errorf("memory %s: got %d, want %d", text, got, want)
		}
	}
}

func TestBlackoutsAreInThePlansZone(t *testing.T) {
	for blackout, want := range map[string]string{
		"start: 2026-03-29":                              "03-28 23:00 to 03-29 22:00", // A day of 23 hours.
		"start: 2026-10-24, end: 2026-10-25":             "10-23 22:00 to 10-25 23:00",
		"start: 2026-11-27T18:00":                        "11-27 17:00 to 11-27 23:00",
		"start: 2026-11-27T18:00, end: 2026-11-30T06:00": "11-27 17:00 to 11-30 05:00",
	} {
		b := compiled(t, "p", "timeZone: Europe/Berlin, blackouts: [{"+blackout+"}]").Rules.Blackouts[0]
		if got := b.Start.UTC().Format("01-02 15:04 to ") + b.End.UTC().Format("01-02 15:04"); got != want {
			t.Errorf("%s: got %s UTC, want %s", blackout, got, want)
		}
	}
}

func TestAnInvalidPlanNeitherLendsNorEvicts(t *testing.T) {
	valid := compiled(t, "valid", "")
	for _, c := range []struct {
		plans  []*Plan
		state  share.State
		reason string
	}{
		{[]*Plan{compiled(t, "typo", "timeZone: Berlin")}, share.Closing, "typo selects the node, and is not valid"},
		{[]*Plan{compiled(t, "noon", `slots: [{start: "12:00", end: "13:00"}]`), compiled(t, "typo", "timeZone: Berlin")}, share.Closing, "not valid"},
		{[]*Plan{compiled(t, "sale", "blackouts: [{start: 2001-09-09}]"), compiled(t, "typo", "timeZone: Berlin")}, share.Closed, "sale has a blackout"},
		{[]*Plan{valid, compiled(t, "typo", "timeZone: Berlin, max: {cpu: 1}")}, share.Closing, "typo selects the node, and is not valid"},
		{[]*Plan{valid, compiled(t, "typo", "timeZone: Berlin, enabled: false")}, share.Open, "valid is open"},
		{[]*Plan{valid, compiled(t, "typo", "timeZone: Berlin, nodeSelector: {matchLabels: {a: b}}")}, share.Open, "valid is open"},
	} {
		if v := (&Set{Plans: c.plans}).Decide(nil, time.Unix(1e9, 0)); v.State != c.state || !strings.Contains(v.Reason, c.reason) {
			t.Errorf("got %v, as %s; want %v, as %s", v.State, v.Reason, c.state, c.reason)
		}
	}
}
