package e2e

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"

	"headroom.dev/headroom/bench/internal/testbed"
)

// demoPages has a link to each page, and what it must show of the demo.
var demoPages = []struct {
	name, link string
	shows      []string
}{
	{"overview", "", []string{
		"Costs a month", "Saved in 30 days", "Could save a month", "What to do next", "recommend --patches",
		"Requested", "Used", "Forecast", "Lent", "Expected", "node-hours, at a risk of 1%", "simulated-6", "Over the bound",
	}},
	{"assessment", "#/assessment", []string{"Published ", "The cluster costs", "1. Fit requests", "By team", "The data is simulated"}},
	{"nodes", "#/nodes", []string{"simulated-1", "16 cores"}},
	{"node", "#/nodes/simulated-4", []string{"Expected", "The bound for the next 24 hours is", "= Idle capacity", "= Quota", "Peaks ", "deployment/wiki", "pool=office"}},
	{"workloads", "#/workloads", []string{"deployment/storefront", "Batch", "Worth a month"}},
	{"workload", "#/workloads/shop/deployment%2Fstorefront", []string{"5 replicas", "Bound", "main · CPU", "Peaks ", "storefront-0", "Start-up", "Resizes"}},
	{"plans", "#/plans", []string{"Lending", "New plan"}},
	{"plan", "#/plans/_new", []string{"Core-hours", "as if no other plan existed"}},
	{"repacks", "#/repack", []string{"Proposal", "Proposed"}},
	{"repack", "#/repack/%40proposal", []string{"Nothing has moved", "Before", "After"}},
	{"savings", "#/savings", []string{"USD by fitting", "The baseline is", "Without Headroom", "core-hours", "GiB-hours"}},
	{"no-fleet", "#/fleet", []string{"No report yet", "headroom fleet --publish"}},
	{"missing", "#/nowhere", []string{"No such page"}},
}

func startDemo(t *testing.T) (url string) {
	t.Helper()
	grpcAddress, httpAddress := testbed.FreeAddress(t), testbed.FreeAddress(t)
	demo := testbed.Start(t, testbed.Headroom(t), "demo", "--grpc-listen", grpcAddress, "--http-listen", httpAddress)
	demo.Await(t, "the demo's address", func() error {
		url = regexp.MustCompile(`http://127\.0\.0\.1:\d+/`).FindString(demo.Log())
		if url == "" {
			return errors.New("it has not printed one")
		}
		return nil
	})
	// Only a demo that ends by itself removes its data.
	t.Cleanup(func() { demo.Stop(t) })
	if url != "http://"+httpAddress+"/" || !strings.Contains(demo.Log(), "--server "+grpcAddress) {
		t.Fatalf("the demo is not at %s and %s:\n%s", grpcAddress, httpAddress, demo.Log())
	}
	return url
}

// screenshot keeps a picture of the page for people to look at, if HEADROOM_SCREENSHOTS names a folder.
func screenshot(tab *testbed.Tab, name string) {
	if dir := os.Getenv("HEADROOM_SCREENSHOTS"); dir != "" {
		tab.Until("true")
		tab.Screenshot(filepath.Join(dir, name+".png"))
	}
}

func wantOnlyRequestsBelow(t *testing.T, tab *testbed.Tab, url string) {
	t.Helper()
	for _, request := range tab.Requests() {
		// Chromium draws a date input's icon from a data URL.
		if !strings.HasPrefix(request, url) && !strings.HasPrefix(request, "data:") {
			t.Errorf("the page asked for %s", request)
		}
	}
}

const (
	noSidewaysScroll = "document.documentElement.scrollWidth <= document.documentElement.clientWidth"
	isDark           = `getComputedStyle(document.body).backgroundColor === "rgb(13, 17, 23)"`
	// chartIsDrawn looks for the blue of usage, which no axis has.
	chartIsDrawn = `(c => c.getContext("2d").getImageData(0, 0, c.width, c.height).data.some((v, i, all) => i % 4 === 2 && v - all[i - 2] > 150))
		(document.querySelector("canvas"))`
)

func TestDashboardShowsTheDemo(t *testing.T) {
	testbed.RunBesideOthers(t, 25*time.Second)
	url := startDemo(t)
	tab := testbed.OpenTab(t, url)
	tab.Prefer("light")
	tab.Until(chartIsDrawn)
	tab.Go(url + "#/repack/%40proposal")
	tab.Until(`[...document.querySelectorAll("strong")].some(s => /^(Frees|Relieves) [1-9].*: \d+ moves? in \d+ steps?/.test(s.innerText))`)
	for _, page := range demoPages {
		tab.Resize(1280, 900)
		tab.Go(url + page.link)
		tab.See(append(page.shows, "Simulated data")...)
		if text := testbed.Eval[string](tab, "document.body.innerText"); regexp.MustCompile(`undefined|NaN|\[object`).MatchString(text) {
			t.Errorf("the page %s shows:\n%s", page.name, text)
		}
		screenshot(tab, page.name+"-light")
		tab.Prefer("dark")
		tab.Until(isDark)
		screenshot(tab, page.name+"-dark")
		tab.Prefer("light")
		tab.Resize(360, 740)
		tab.Until(noSidewaysScroll)
		screenshot(tab, page.name+"-narrow")
	}
	tab.Resize(1280, 900)
	dashboardTermsAddUp(t, tab, url)
	dashboardLinksKeepState(tab, url)
	dashboardSortsLists(tab, url)
	dashboardWorksByKeyboard(tab, url)
	dashboardExportsSavings(t, tab, url)
	if messages := tab.Console(); len(messages) > 0 {
		t.Errorf("the console has %q", messages)
	}
	wantOnlyRequestsBelow(t, tab, url)
}

func dashboardTermsAddUp(t *testing.T, tab *testbed.Tab, url string) {
	tab.Go(url + "#/nodes/simulated-4")
	tab.See("= Quota")
	for _, table := range []string{"Idle capacity", "Quota"} {
		rows := testbed.Eval[[][]string](tab,
			fmt.Sprintf(`[...document.querySelector('table[aria-label=%q]').tBodies[0].rows].map(r => [...r.cells].map(c => c.innerText))`, table))
		for column := 1; column <= 2; column++ {
			var rest float64
			for _, row := range rows {
				value, err := strconv.ParseFloat(row[column], 64)
				if err != nil {
					t.Fatalf("%s: %v", table, err)
				}
				if strings.HasPrefix(row[0], "−") || strings.HasPrefix(row[0], "=") {
					value = -value
				}
				rest += value
			}
			// Each term is rounded to a hundredth.
			if len(rows) < 3 || math.Abs(rest) > 0.025 {
				t.Errorf("the terms of %s do not add up: %q", table, rows)
			}
		}
	}
}

func dashboardLinksKeepState(tab *testbed.Tab, url string) {
	const state = `document.querySelectorAll(".heat .row").length === 2 && document.querySelectorAll(".heat .row:first-child i").length >= 168`
	tab.Go(url)
	tab.Click("Memory")
	tab.Click("7 days")
	tab.Fill("labels", "pool=office")
	tab.Until(state)
	tab.Go(tab.URL())
	tab.See("Memory of the cluster")
	tab.Until(state + ` && document.getElementsByName("labels")[0].value === "pool=office"`)
	tab.Click("simulated-4")
	tab.See("Memory history and forecast")
	tab.Until(`location.hash.includes("range=7d") && document.querySelector("nav a[href*=workloads]").href.endsWith("resource=memory&range=7d")`)
	testbed.Eval[bool](tab, "history.back(), true")
	tab.Until(state)
}

func dashboardSortsLists(tab *testbed.Tab, url string) {
	const lastColumnFalls = `(v => v.length > 2 && v[0] > v.at(-1) && v.every((x, i) => i === 0 || v[i - 1] >= x))
		([...document.querySelectorAll("td:last-child")].map(c => parseFloat(c.innerText.replaceAll(",", ""))).filter(isFinite))`
	for list, column := range map[string]string{"#/workloads": "Worth a month", "#/nodes": "Idle"} {
		tab.Go(url + list)
		tab.Click(column)
		tab.Until(lastColumnFalls + ` && document.querySelector("th:last-child").ariaSort === "descending"`)
	}
}

func dashboardWorksByKeyboard(tab *testbed.Tab, url string) {
	tab.Go(url)
	tab.TabTo("CPU of the cluster")
	tab.Press(kb.ArrowRight)
	tab.Until(`/Used\s+[\d.]+ cores/.test(document.querySelector(".readout")?.innerText)`)
	tab.Go(url)
	tab.TabTo("Dark mode")
	tab.Press(kb.Enter)
	tab.Go(url)
	tab.Until(isDark)
	tab.TabTo("Workloads")
	tab.Press(kb.Enter)
	tab.TabTo("deployment/reports")
	tab.Press(kb.Enter)
	tab.See("Namespace data")
}

func dashboardExportsSavings(t *testing.T, tab *testbed.Tab, url string) {
	tab.Go(url + "#/savings")
	tab.Click("Namespace")
	tab.Until(`document.querySelector("th").innerText === "Namespace"`)
	namespace := testbed.Eval[string](tab, `document.querySelector("td").innerText`)
	tab.Click("Download CSV")
	wantParts(t, readDownload(t, tab, "savings-by-namespace-*.csv"), "namespace,", namespace+",")
}

func readDownload(t *testing.T, tab *testbed.Tab, pattern string) string {
	t.Helper()
	data, err := os.ReadFile(tab.Downloaded(pattern))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}
