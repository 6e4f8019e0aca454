package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"headroom.dev/headroom/server/servertest"
)

// planFrom runs a plan command on manifests from standard input.
func planFrom(t *testing.T, s *servertest.Server, verb, manifests string, flags ...string) (string, error) {
	var out bytes.Buffer
	root := rootCommand()
	root.SetArgs(append([]string{"plan", verb, "-f", "-", "--server", s.Options.GRPCListen}, flags...))
	root.SetIn(strings.NewReader(manifests))
	root.SetOut(&out)
	err := root.ExecuteContext(t.Context())
	return out.String(), err
}

func planManifest(name, spec string) string {
	return fmt.Sprintf("apiVersion: headroom.dev/v1alpha1\nkind: SharePlan\nmetadata: {name: %s}\nspec: {%s}\n", name, spec)
}

func TestPlanFromCreationToDeletion(t *testing.T) {
	s := start(t, cluster()...)
	if out, hint, err := run(t, "plan", "--server", s.Options.GRPCListen); err != nil || out != "" || !strings.Contains(hint, "nothing is lent") {
		t.Errorf("without plans: %q, %q, %v", out, hint, err)
	}
	wantMatch(t, ask(t, s, "plan", "create", "days", "-l", "shift=day", "--max-cpu", "2", "--disabled"), `^days: created. State: Disabled. Nodes selected: 1.$`)
	wantMatch(t, ask(t, s, "plan", "enable", "days"), `^days: enabled. State: Open.`)
	wantMatch(t, ask(t, s, "plan"), `^NAME STATE NEXT CHANGE SELECTED LENDING MAX SLOTS\ndays Open - 1 1 cpu=2 always$`)

	ask(t, s, "plan", "edit", "days", "--max-memory", "25%", "--slot", "Sat", "--blackout", "2020-01-01")
	ask(t, s, "plan", "edit", "days", "--slot", "fri-mon 9:00 - 17:00", "--add-blackout", "2020-12-24..2020-12-26 = Christmas, a=b")
	ask(t, s, "plan", "edit", "days", "--add-slot", "Tuesday,thu", "--add-blackout", "2020-01-01", "--clear", "max-cpu,selector")
	wantMatch(t, ask(t, s, "plan", "get", "days"), `^Nodes: all nodes \(2 selected`, `^Max: memory=25%$`, `^Slots: Mon,Fri-Sun 09:00-17:00\n Tue,Thu\n`,
		`^Blackouts: 2020-01-01\n 2020-12-24..2020-12-26=Christmas, a=b\nLead time: 15m\nGrace period: 5m\n\z`)

	if out, _, err := run(t, "plan", "disable", "dais", "days", "--server", s.Options.GRPCListen); !strings.Contains(fmt.Sprint(err), `"dais" does not exist`) {
		t.Errorf("a misspelt name gave %v", err)
	} else {
		wantMatch(t, out, "^days: disabled. State: Disabled.")
	}
	var got struct {
		Plans []struct{ Status struct{ State string } }
	}
	decode(t, ask(t, s, "plan", "list", "-o", "json"), &got)
	if len(got.Plans) != 1 || got.Plans[0].Status.State != "Disabled" {
		t.Errorf("got %+v", got)
	}
	wantMatch(t, ask(t, s, "plan", "delete", "days"), "^days: deleted$")
	wantMatch(t, ask(t, s, "plan", "-o", "json"), `"plans": \[\]`)
}

func TestPlanListSaysWhatChangesNext(t *testing.T) {
	opts := servertest.Options(t)
	opts.Clock = func() time.Time { return time.Date(2026, 3, 11, 12, 0, 0, 0, time.UTC) } // A Wednesday.
	s := servertest.Start(t, opts)
	for name, slot := range map[string]string{"a": "Mon-Fri 22:00-06:00", "b": "09:00-17:00", "c": "Wed 09:00-13:10"} {
		ask(t, s, "plan", "create", name, "--slot", slot, "--time-zone", "Europe/Berlin")
	}
	wantMatch(t, ask(t, s, "plan", "list"), `^a Closed opens Wed 22:00 CET .* all idle Mon-Fri 22:00-06:00 \(Europe/Berlin\)$`,
		`^b Open starts closing Wed 16:45 CET `, `^c Closing closes Wed 13:10 CET `)
}

func TestPlanFlagsAndManifestsSayTheSame(t *testing.T) {
	byFlags, byFiles, copied := start(t), start(t), start(t)
	ask(t, byFlags, "plan", "create", "nights", "-l", "pool=web", "--max-cpu", "50%", "--max-memory", "64Gi", "--time-zone", "Europe/Berlin",
		"--slot", "Sun-Fri 22:00-06:00", "--slot", "Sat,Sun", "--blackout", "2027-11-26..2027-11-29T06:00=Black Friday", "--lead-time", "30m", "--grace-period", "10m")
	ask(t, byFlags, "plan", "create", "database", "-l", "role in (postgres,mysql)", "--max-cpu", "4", "--max-memory", "20%", "--risk", "cpu=0.1%,memory=0.01%",
		"--watermark", "cpu.target=50,cpu.throttle=60,cpu.eviction=75,cpu.critical=85", "--watermark", "memory.target=70%,memory.throttle=80%",
		"--pressure", "cpu=5,memory=5,io=5", "--io-bytes", "50Mi", "--io-operations", "500", "--page-cache-reserve", "25%")
	examples := filepath.Join("..", "..", "deploy", "examples")
	ask(t, byFiles, "plan", "create", "-f", filepath.Join(examples, "plan-nights.yaml"), "-f", filepath.Join(examples, "plan-database.yaml"))
	want := ask(t, byFiles, "plan", "list", "-o", "yaml")
	// A selector's values are sorted when it is parsed, which gives the plan another version.
	versions := regexp.MustCompile(`based-on: .*`)
	got := strings.Replace(ask(t, byFlags, "plan", "list", "-o", "yaml"), "mysql\n      - postgres", "postgres\n      - mysql", 1)
	if versions.ReplaceAllString(got, "") != versions.ReplaceAllString(want, "") {
		t.Errorf("flags gave:\n%s\nand files:\n%s", got, want)
	}
	wantMatch(t, ask(t, byFiles, "plan", "get", "database"), `^Risk: cpu=0.1%,memory=0.01%$`, `^I/O operations: 500$`,
		`^Watermarks: cpu.target=50%,cpu.throttle=60%,cpu.eviction=75%,cpu.critical=85%,memory.target=70%,memory.throttle=80%$`)

	if _, err := planFrom(t, copied, "create", want); err != nil || ask(t, copied, "plan", "-o", "yaml") != want {
		t.Errorf("the manifests do not make the same plans: %v", err)
	}
	if _, err := planFrom(t, copied, "edit", planManifest("nights", "max: {cpu: 0.5}")); err != nil {
		t.Fatal(err)
	}
	wantMatch(t, ask(t, copied, "plan", "get", "nights", "-o", "yaml"), `name: nights\nspec:\n enabled: true\n max:\n cpu: "0.5"\n\z`)
}

func TestPlanSelectors(t *testing.T) {
	s := start(t, cluster()[:4]...)
	ask(t, s, "plan", "create", "p")
	for selector, nodes := range map[string]int{"shift!=day": 1, "shift": 2, "!shift": 0, "shift=day,shift=night": 0, "shift notin (day,night)": 0} {
		wantMatch(t, ask(t, s, "plan", "edit", "p", "-l", selector), fmt.Sprintf("Nodes selected: %d", nodes))
	}
}

func TestPlanFileForms(t *testing.T) {
	s := start(t)
	object := func(name string) string {
		return `{"apiVersion": "headroom.dev/v1alpha1", "kind": "SharePlan", "metadata": {"name": "` + name + `", "uid": "1"}, "spec": {}, "status": {"state": "Open"}}`
	}
	two := planManifest("a", "") + "---\n" + planManifest("b", "")
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(two, "\n", "\r\n"))
	if err != nil {
		t.Fatal(err)
	}
	for _, text := range []string{
		"# Plans\n---\n" + two + "---\n", "\ufeff" + two, wide, strings.ReplaceAll(two, "\n", "\r"),
		planManifest("a", `nodeSelector: {matchLabels: {x: ""}, matchExpressions: [{key: z, operator: In, values: [""]}]}`) + "---\n" +
			planManifest("b", `blackouts: [{start: 2020-01-01, reason: ""}]`),
		object("a") + "\n" + object("b"), object("a") + "\n---\n" + object("b"), "[" + object("a") + "," + object("b") + "]",
		`{"apiVersion": "v1", "kind": "List", "items": [` + object("a") + "," + object("b") + "]}",
	} {
		if out, err := planFrom(t, s, "create", text); err != nil || !strings.Contains(out, "a: created") || !strings.Contains(out, "b: created") {
			t.Fatalf("got %q, %v from %q", out, err, text)
		}
		ask(t, s, "plan", "delete", "a", "b")
	}
}

func TestPlanFileMistakesChangeNothing(t *testing.T) {
	s := start(t)
	for text, want := range map[string]string{
		planManifest("b", "slot: []"):                                         `standard input: manifest 2: unknown field "spec.slot"`,
		planManifest("b", "timezone: UTC"):                                    `unknown field "spec.timezone"`,
		planManifest("b", "max: {cpu: 1, cpu: 2}"):                            `line 9: key "cpu" already set`,
		planManifest("b", "nodeSelector: {matchLabels: {gpu: yes}}"):          "spec.nodeSelector.matchLabels: give text in quotes in place of the bool",
		planManifest("b", "watermarks: {cpu: {target: 50%}}"):                 "spec.watermarks.cpu.target: give a whole number",
		planManifest("b", "slots: ["):                                         "line 8: this is not valid YAML",
		planManifest("b", `"\e[2J": 1`):                                       `unknown field "spec.\x1b[2J"`,
		planManifest("b", "max: {cpu: }"):                                     "spec.max.cpu has no value",
		planManifest("b", `max: {cpu: ""}`):                                   "spec.max.cpu has no value",
		"spec:\n\tslots: []":                                                  "not tabs",
		planManifest("a", ""):                                                 `"a" is given twice`,
		planManifest(`""`, ""):                                                "metadata.name is missing",
		strings.Replace(planManifest("b", ""), "spec: {}", "spec:", 1):        "spec is missing",
		strings.Replace(planManifest("b", ""), "SharePlan", "ConfigMap", 1):   `this is a "ConfigMap"`,
		strings.Replace(planManifest("b", ""), "v1alpha1", "v2", 1):           `of "headroom.dev/v2"`,
		planManifest("b", "") + "...\n" + planManifest("c", "enabled: false"): "start each manifest with ---",
		"```yaml\n" + planManifest("b", "") + "```":                           "remove the lines of ```",
		"name: b": `a manifest needs "apiVersion`,
	} {
		if _, err := planFrom(t, s, "create", planManifest("a", "")+"---\n"+text); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q from:\n%s", err, want, text)
		}
	}
	if out := ask(t, s, "plan"); out != "" {
		t.Errorf("these were created:\n%s", out)
	}
}

func TestPlanMistakes(t *testing.T) {
	s := start(t)
	ask(t, s, "plan", "create", "p")
	for line, want := range map[string]string{
		"create":                                     "give a NAME, or a file with -f",
		"create|Nights":                              "lower-case letters",
		"create|p|--max-cpu|1":                       "exists already",
		"create|q|--slot|Mon-Fri|22:00-06:00":        "a value with spaces needs quotes",
		"create|q|--slot|Mon-Fry 22:00-06:00":        `"Fry" is not Mon, Tue`,
		"create|q|--slot|10pm-6am":                   "24-hour clock",
		"create|q|--slot|22:00-25:00":                `--slot number 1: "25:00" is not a time of day`,
		"create|q|--max-memory|64":                   "--max-memory: 64 would be 64 bytes; add a unit, as in 64Gi",
		"edit|p|--io-bytes|50":                       "--io-bytes: 50 would be 50 bytes; add a unit, as in 50Mi",
		"edit|p|--risk|cpu=90%":                      `--risk cpu: "90%" is not a percentage`,
		"edit|p|--selector|zone in":                  `--selector "zone in": not a label selector such as`,
		"list|--server-tls=perhaps":                  `"--server-tls" flag: use true or false`,
		"edit|p|--force|--max-cpu|1":                 "--force goes only with -f",
		"create|q|--blackout|2027-11-26 to 11-29":    "START[..END][=REASON]",
		"create|q|--blackout|2027-02-30":             `"2027-02-30" is not a date`,
		"create|q|--selector|":                       "--selector is empty",
		"create|q|--selector|cores>4":                "cannot select by < or >",
		"create|q|--max-memory|64GB":                 `"64GB" is not an amount such as 64Gi`,
		"create|q|--time-zone|Berlin":                `--time-zone: "Berlin" is not an IANA name`,
		"create|q|--risk|1%":                         "NAME is one of cpu, memory",
		"create|q|--watermark|cpu.target=0.5":        "not a whole number",
		"create|q|--watermark|cpu.target=85":         "--watermark cpu: target (85) must be below throttle (80 by default)",
		"create|q|-f|plans.yaml":                     "neither a NAME nor",
		"create|-f|" + os.DevNull:                    "it holds no SharePlan",
		"create|-f|" + t.TempDir() + "/missing.yaml": "missing.yaml: no such file",
		"edit|p":               "give what to change",
		"edit|p|--clear|slots": `"slots" is not one of selector, max-cpu`,
		"edit|q|--max-cpu|1":   `"q" does not exist`,
		"get|p|-o|xml":         "use table, json or yaml",
		"delete":               "give the NAME",
		"nights":               `unknown command "nights"`,
	} {
		_, _, err := run(t, append(strings.Split("plan|"+line, "|"), "--server", s.Options.GRPCListen)...)
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", line, err, want)
		}
	}
	wantMatch(t, ask(t, s, "plan"), `SLOTS\np Open - 0 0 all idle always\n\z`)
}

func TestPlanEditsAtOnceAreAllKept(t *testing.T) {
	s := start(t)
	ask(t, s, "plan", "create", "p")
	var edits sync.WaitGroup
	for day := range 5 {
		root := rootCommand()
		root.SetArgs([]string{"plan", "edit", "p", "--add-blackout", fmt.Sprintf("2020-01-0%d", day+1), "--server", s.Options.GRPCListen})
		root.SetOut(t.Output())
		edits.Go(func() {
			if err := root.ExecuteContext(t.Context()); err != nil {
				t.Error(err)
			}
		})
	}
	edits.Wait()
	if out := ask(t, s, "plan", "get", "p"); strings.Count(out, "2020-01-0") != 5 {
		t.Errorf("want 5 blackouts in:\n%s", out)
	}
}

func TestPlanManifestKeepsASecondEditorsChange(t *testing.T) {
	s := start(t)
	ask(t, s, "plan", "create", "p", "--max-cpu", "10%")
	edited := func() string { return strings.Replace(ask(t, s, "plan", "get", "p", "-o", "yaml"), "10%", "20%", 1) }
	stale := edited()
	ask(t, s, "plan", "edit", "p", "--max-memory", "8Gi")
	if _, err := planFrom(t, s, "edit", stale); !strings.Contains(fmt.Sprint(err), "has changed since this manifest was written") {
		t.Errorf("a stale manifest gave %v", err)
	}
	if _, err := planFrom(t, s, "edit", edited()); err != nil {
		t.Error(err)
	}
	wantMatch(t, ask(t, s, "plan", "get", "p"), `^Max: cpu=20%,memory=8Gi$`)
	if _, err := planFrom(t, s, "edit", stale, "--force"); err != nil {
		t.Error(err)
	}
	wantMatch(t, ask(t, s, "plan", "get", "p"), `^Max: cpu=20%$`)
}

func TestPlanDeleteByManifestKeepsASecondEditorsChange(t *testing.T) {
	first, second := start(t), start(t)
	both := "--server=" + second.Options.GRPCListen
	ask(t, first, "plan", "create", "p", "--max-cpu", "10%")
	ask(t, second, "plan", "create", "p", "--max-cpu", "10%")
	stale := ask(t, first, "plan", "get", "p", "-o", "yaml")
	ask(t, first, "plan", "edit", "p", "--max-memory", "8Gi")
	if _, err := planFrom(t, first, "delete", stale, both); !strings.Contains(fmt.Sprint(err), "has changed since this manifest was written, so it was kept") {
		t.Errorf("a stale manifest gave %v", err)
	}
	wantMatch(t, ask(t, second, "plan", "get", "p"), `^Max: cpu=10%$`)

	// The second replica has missed the edit, and follows all the same.
	current := ask(t, first, "plan", "get", "p", "-o", "yaml")
	if _, err := planFrom(t, first, "delete", current, "p"); !strings.Contains(fmt.Sprint(err), "does not go with a NAME") {
		t.Errorf("a manifest and a name gave %v", err)
	}
	if out, err := planFrom(t, first, "delete", current, both); err != nil || out != "p: deleted\n" {
		t.Errorf("a current manifest gave %q, %v", out, err)
	}
	if left := ask(t, first, "plan", "list") + ask(t, second, "plan", "list"); left != "" {
		t.Errorf("these are left:\n%s", left)
	}
}

func TestPlanGivesTheYearInWhichABlackoutEnds(t *testing.T) {
	s := start(t)
	ask(t, s, "plan", "create", "p", "--blackout", "2020-01-01..2099-12-29")
	wantMatch(t, ask(t, s, "plan", "get", "p"), `^State: Closed: .* until 2099-12-30`)
	ask(t, s, "plan", "create", "q", "--blackout", "2099-12-24")
	wantMatch(t, ask(t, s, "plan", "list"), `^p Closed opens Wed 30 Dec 2099 00:00 UTC `, `^q Open starts closing Wed 23 Dec 2099 23:45 UTC `)
}

func TestPlanGoesToEveryReplica(t *testing.T) {
	first, second, down := start(t), start(t), hangUp(t)
	plan := func(servers string, args ...string) error {
		_, _, err := run(t, append([]string{"plan"}, append(args, "--server", servers)...)...)
		return err
	}
	ask(t, first, "plan", "create", "p", "--max-cpu", "3")
	both := first.Options.GRPCListen + "," + second.Options.GRPCListen
	if err := plan(first.Options.GRPCListen+","+down+","+second.Options.GRPCListen, "disable", "p"); !strings.Contains(fmt.Sprint(err), "disabled, but not on every replica") {
		t.Errorf("with a replica down: %v", err)
	}
	wantMatch(t, ask(t, second, "plan"), "^p Disabled .* cpu=3 ")
	ask(t, first, "plan", "delete", "p")
	if err := plan(both, "delete", "p"); err != nil || ask(t, second, "plan") != "" {
		t.Errorf("the second replica keeps it: %v", err)
	}
	if err := plan(down, "disable", "p", "q"); strings.Count(fmt.Sprint(err), "no answer from a Headroom server") != 1 {
		t.Errorf("with no server: %v", err)
	}
}

func TestPaidForIsASwitch(t *testing.T) {
	s := start(t)
	ask(t, s, "plan", "create", "--paid-for", "reserved")
	wantMatch(t, ask(t, s, "plan", "get", "reserved"), `^Paid for: yes`)
	ask(t, s, "plan", "edit", "reserved", "--max-cpu", "2")
	wantMatch(t, ask(t, s, "plan", "get", "reserved", "-o", "yaml"), `paidFor: true`)
	ask(t, s, "plan", "edit", "reserved", "--paid-for=false")
	if got := ask(t, s, "plan", "get", "reserved", "-o", "yaml"); strings.Contains(got, "paidFor") {
		t.Errorf("the field stays:\n%s", got)
	}
}
