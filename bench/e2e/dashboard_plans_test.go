package e2e

import (
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"headroom.dev/headroom/bench/internal/testbed"
	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
)

func dashboardOf(server *testbed.Server) string { return "http://" + server.HTTP + "/" }

func storedSpec(t *testing.T, server *testbed.Server, name string) *headroomv1.PlanSpec {
	t.Helper()
	_, body := server.Get(t, "/v1/plans/"+name)
	var resp headroomv1.GetPlanResponse
	if err := protojson.Unmarshal([]byte(body), &resp); err != nil {
		t.Fatalf("%v in %s", err, body)
	}
	return resp.GetPlan().GetSpec()
}

func wantSpec(t *testing.T, server *testbed.Server, name string, want *headroomv1.PlanSpec) {
	t.Helper()
	if got := storedSpec(t, server, name); !proto.Equal(got, want) {
		t.Fatalf("the plan %s is\n%v\nand not\n%v", name, got, want)
	}
}

func TestDashboardEditsPlans(t *testing.T) {
	testbed.RunBesideOthers(t, 16*time.Second)
	server := testbed.StartServer(t)
	tab := testbed.OpenTab(t, dashboardOf(server)+"#/plans")
	dashboardCreatesAPlan(t, tab, server)
	dashboardExportsAPlan(t, tab, server)
	dashboardKeepsWhatIsNotEdited(t, tab, server)
	dashboardRefusesAStaleEdit(t, tab, server)
	dashboardDisablesAndDeletes(t, tab, server)
	dashboardPlansByKeyboard(t, tab, server)
	dashboardCopesWithSlowAndFailedCalls(t, tab, server)
}

func dashboardCreatesAPlan(t *testing.T, tab *testbed.Tab, server *testbed.Server) {
	tab.See("No share plans")
	tab.Click("New plan")
	tab.Fill("name", "nights")
	// If this saved the plan as it is, the form would be gone.
	tab.Press(kb.Enter)
	tab.Fill("max.memory", "64")
	tab.See("Most memory of a node: 64 would be 64 bytes")
	tab.Fill("max.memory", "")
	tab.Fill("nodeSelector", "pool=web, zone in (a,no)")
	tab.Fill("max.cpu", "lots")
	tab.Click("In time slots")
	// With no hour open, the API would lend at all times.
	tab.Click("Create plan")
	tab.Until(`document.querySelector("form [role=alert]")?.innerText.includes("Open at least one hour")`)
	tab.Drag("Mon 01:00", "Fri 05:00")
	tab.Click("Add a slot")
	tab.Fill("slots[1].start", "22:15")
	tab.Fill("slots[1].end", "22:45")
	tab.Click("Sun 12:00")
	tab.Click("Create plan")
	tab.Until(`document.querySelector("form [role=alert]")?.innerText.includes("Most CPU of a node: ")`)
	tab.Fill("max.cpu", "50%")
	tab.Fill("timeZone", "Europe/Berlin")
	tab.Click("Add a blackout")
	tab.Fill("blackouts[0].start", "2099-11-26")
	tab.Fill("blackouts[0].reason", `Sale: "all" #1`)
	screenshot(tab, "plan-slots")
	tab.Resize(360, 740)
	tab.Until(noSidewaysScroll)
	screenshot(tab, "plan-slots-narrow")
	tab.Resize(1280, 900)
	tab.Click("Create plan")
	tab.See("Saved nights", "Mon–Fri 01:00–06:00")
	wantSpec(t, server, "nights", &headroomv1.PlanSpec{
		NodeSelector: &headroomv1.PlanSelector{
			MatchLabels:      map[string]string{"pool": "web"},
			MatchExpressions: []*headroomv1.PlanRequirement{{Key: "zone", Operator: "In", Values: []string{"a", "no"}}},
		},
		Enabled: new(true), Max: &headroomv1.PlanResources{Cpu: "50%"}, TimeZone: "Europe/Berlin",
		Slots: []*headroomv1.PlanSlot{
			{Days: []string{"Mon", "Tue", "Wed", "Thu", "Fri"}, Start: "01:00", End: "06:00"},
			{Days: []string{"Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"}, Start: "22:15", End: "22:45"},
			{Days: []string{"Sun"}, Start: "12:00", End: "13:00"},
		},
		Blackouts: []*headroomv1.PlanBlackout{{Start: "2099-11-26", Reason: `Sale: "all" #1`}},
	})
}

func dashboardExportsAPlan(t *testing.T, tab *testbed.Tab, server *testbed.Server) {
	want := storedSpec(t, server, "nights")
	tab.Click("Edit nights")
	tab.Click("Export YAML")
	file := tab.Downloaded("nights.yaml")
	server.Run(t, "plan", "delete", "nights")
	server.Run(t, "plan", "create", "-f", file)
	wantSpec(t, server, "nights", want)
}

func dashboardKeepsWhatIsNotEdited(t *testing.T, tab *testbed.Tab, server *testbed.Server) {
	server.Run(t, "plan", "create", "-f", testbed.Path(t, "deploy", "examples", "plan-database.yaml"))
	for _, name := range []string{"nights", "database"} {
		want := storedSpec(t, server, name)
		want.LeadTime = "1h"
		tab.Go(dashboardOf(server) + "#/plans/" + name)
		tab.Click("Advanced")
		tab.Fill("leadTime", "1h")
		screenshot(tab, "plan-advanced")
		tab.Click("Save plan")
		tab.See("Saved " + name)
		wantSpec(t, server, name, want)
	}
}

func dashboardRefusesAStaleEdit(t *testing.T, tab *testbed.Tab, server *testbed.Server) {
	tab.Click("Edit nights")
	tab.Fill("max.cpu", "1")
	server.Run(t, "plan", "edit", "nights", "--max-cpu", "2")
	want := storedSpec(t, server, "nights")
	tab.Click("Save plan")
	tab.See("Nothing was saved")
	wantSpec(t, server, "nights", want)
	tab.Click("Load the current plan")
	tab.Until(`document.getElementsByName("max.cpu")[0].value === "2"`)
	tab.Click("Cancel")
}

func dashboardDisablesAndDeletes(t *testing.T, tab *testbed.Tab, server *testbed.Server) {
	want := storedSpec(t, server, "nights")
	want.Enabled = new(false)
	tab.DoubleClick("Disable nights", "Enable nights")
	tab.See("Disabled nights")
	wantSpec(t, server, "nights", want)
	// The second click lands on the dialog's button, and must not confirm.
	tab.DoubleClick("Delete nights", "Delete plan")
	tab.See("Delete nights?")
	screenshot(tab, "plan-delete")
	tab.Click("Cancel")
	wantSpec(t, server, "nights", want)
	tab.Click("Enable nights")
	tab.See("Enabled nights")
	tab.Click("Delete nights")
	server.Run(t, "plan", "edit", "nights", "--blackout", "2020-01-01..2099-12-15")
	tab.Click("Delete plan")
	tab.See("Someone else has changed nights", "Dec 2099")
	tab.Click("Delete nights")
	tab.Click("Delete plan")
	tab.See("Deleted nights")
	if status, _ := server.Get(t, "/v1/plans/nights"); status != http.StatusNotFound {
		t.Errorf("the deleted plan has the status %d", status)
	}
}

func dashboardPlansByKeyboard(t *testing.T, tab *testbed.Tab, server *testbed.Server) {
	enter := func(name string) {
		tab.TabTo(name)
		tab.Press(kb.Enter)
	}
	tab.Go(dashboardOf(server) + "#/plans")
	enter("New plan")
	tab.TabTo("name")
	tab.Press("keys")
	enter("In time slots")
	tab.TabTo("Mon 00:00")
	tab.Press(kb.ArrowDown + kb.ArrowRight + " ")
	tab.Press(kb.ArrowRight+kb.ArrowRight, kb.ModifierShift)
	enter("Create plan")
	tab.See("Saved keys")
	wantSpec(t, server, "keys", &headroomv1.PlanSpec{
		Enabled: new(true), Slots: []*headroomv1.PlanSlot{{Days: []string{"Tue"}, Start: "01:00", End: "04:00"}},
	})
	enter("Disable keys")
	tab.See("Disabled keys")
	enter("Delete keys")
	tab.See("Delete keys?")
	tab.Press(kb.Escape)
	tab.Until(`!document.querySelector("dialog") && document.activeElement.ariaLabel === "Delete keys"`)
	tab.Press(kb.Enter)
	enter("Delete plan")
	tab.See("Deleted keys")
}

func dashboardCopesWithSlowAndFailedCalls(t *testing.T, tab *testbed.Tab, server *testbed.Server) {
	var failing atomic.Bool
	release := make(chan struct{}, 1)
	home := dashboardProxy(t, server, func(w http.ResponseWriter, r *http.Request) bool {
		if r.Method != http.MethodPut {
			return false
		}
		if failing.Load() {
			w.WriteHeader(http.StatusBadGateway)
			return true
		}
		select {
		case <-release:
		case <-t.Context().Done():
		}
		return false
	})
	server.Run(t, "plan", "create", "slow")
	tab.Go(home + "#/plans/slow")
	tab.Fill("max.cpu", "1")
	tab.Click("Save plan")
	// Fill would wait for the answer.
	testbed.Eval[bool](tab, `document.getElementsByName("max.memory")[0].focus(), true`)
	tab.Press("8Gi")
	release <- struct{}{}
	tab.See("Saved slow, but not what you have changed since")
	wantSpec(t, server, "slow", &headroomv1.PlanSpec{Enabled: new(true), Max: &headroomv1.PlanResources{Cpu: "1"}})

	tab.Click("Save plan")
	testbed.Eval[string](tab, `location.hash = "#/plans/_new"`)
	tab.Fill("name", "next")
	release <- struct{}{}
	tab.Until(`!Object.values(sessionStorage).join().includes("slow")`)
	wantSpec(t, server, "slow", &headroomv1.PlanSpec{Enabled: new(true), Max: &headroomv1.PlanResources{Cpu: "1", Memory: "8Gi"}})
	tab.Until(`document.getElementsByName("name")[0]?.value === "next"`)
	tab.Click("Cancel")

	failing.Store(true)
	tab.Resize(360, 400)
	tab.Click("Disable slow")
	tab.See("status 502")
	tab.Until(`(box => scrollY > 0 && box.top >= 0 && box.bottom <= innerHeight + 1)(document.querySelector("[role=alert]").getBoundingClientRect())`)
	tab.Resize(1280, 900)
	screenshot(tab, "plan-failed")
}

func TestDashboardWithReadOnlyPlans(t *testing.T) {
	testbed.RunBesideOthers(t, 4*time.Second)
	server := testbed.StartServer(t, "--read-only-plans")
	tab := testbed.OpenTab(t, dashboardOf(server)+"#/plans")
	tab.See("such as in git")
	dashboardOnlyDrafts(t, tab)
}

func dashboardOnlyDrafts(t *testing.T, tab *testbed.Tab) {
	const noWrites = `![...document.querySelectorAll("button")].some(b => /Save|Create|Delete|Disable/.test(b.innerText))`
	tab.Until(noWrites)
	tab.Click("Draft a plan")
	tab.Fill("name", "draft")
	tab.Fill("max.memory", "8Gi")
	tab.See("Read-only", "It selects no node")
	tab.Until(noWrites)
	tab.Click("Export YAML")
	wantParts(t, readDownload(t, tab, "draft.yaml"), "kind: SharePlan", `memory: "8Gi"`)
}
