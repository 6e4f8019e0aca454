package main

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestExplainPlacement(t *testing.T) {
	s := start(t, cluster()...)
	wantMatch(t, ask(t, s, "explain", "placement", "--workload", "web", "--threshold", "cpu=70%"),
		`^night 10 \S+ cpu 38% 45% \d\d:00 .* passes$`, `^day - \S+ cpu 38% 75% 09:00 .* refused: cpu above 70%$`, `^ memory 6% 12% `, "hours are in UTC")
	wantMatch(t, ask(t, s, "explain", "placement", "--requests", "cpu=9", "--top", "1"), "let through: cpu above 80%", "And 1 more", "no history of cpu or memory")

	var out struct {
		Nodes []struct {
			Cost  float64
			Terms []struct{ Demand, Load, Scarcity float64 }
		}
	}
	decode(t, ask(t, s, "explain", "placement", "-w", "etl", "--strategy", "pack", "-o", "json"), &out)
	for _, n := range out.Nodes[:2] {
		var sum float64
		for _, term := range n.Terms {
			sum += term.Demand * term.Load * term.Scarcity
		}
		if sum == 0 || math.Abs(sum/n.Cost-1) > 1e-4 {
			t.Errorf("the terms of %+v add up to %g", n, sum)
		}
	}
	for args, want := range map[string]string{"": "either", "-w nope": "no workload", "-w web --strategy best": "spread or pack", "--requests 2": "name each resource"} {
		if _, _, err := run(t, strings.Fields("explain placement --server "+s.Options.GRPCListen+" "+args)...); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v", args, err)
		}
	}
}

// shifts has 5 days of 24 pods that request 4 cores. Each uses 0.1, and 2 in one of four hours of the day.
func shifts(t *testing.T, name string) string {
	var text strings.Builder
	text.WriteString("time,node,pod,cpu,cpu_request\n")
	for step := range 5 * 288 {
		at := time.Date(2026, 3, 2, 0, 5*step, 0, 0, time.UTC)
		for pod := range 24 {
			// A peak of two hours is over 5% of the day, so the advice covers it.
			cores := 0.1
			if start := 3 + 5*(pod%4); at.Hour() == start || at.Hour() == start+1 {
				cores = 2
			}
			fmt.Fprintf(&text, "%s,node,pod-%d,%g,4\n", at.Format(time.RFC3339), pod, cores)
		}
	}
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text.String()), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestSimulatePairsPodsThatPeakAtDifferentHours(t *testing.T) {
	path, report := shifts(t, "<b>.csv"), filepath.Join(t.TempDir(), "report.html")
	args := []string{"simulate", path, "--node-size", "cpu=10,memory=16Gi", "--history", "4d"}
	text, _, err := run(t, append(args, "--output", "json", "--report", report)...)
	if err != nil {
		t.Fatal(err)
	}
	var out struct {
		NodesByRequests int
		Strategies      []struct {
			Name                           string
			FewestNodes, FewestNodesFitted int
		}
	}
	decode(t, text, &out)
	// Two nodes hold three pods of each hour. Fitted to a little over 2 cores, four pods fill a node.
	if own := out.Strategies[4]; out.NodesByRequests != 10 || own.Name != "dynamic" || own.FewestNodes != 2 || own.FewestNodesFitted != 6 || out.Strategies[0].FewestNodes < 3 {
		t.Errorf("got %+v", out)
	}
	if again, _, _ := run(t, append(args, "--output", "json")...); again != text {
		t.Errorf("a second run gave %s", again)
	}
	page, _ := os.ReadFile(report)
	wantMatch(t, string(page), "simulation: &lt;b&gt;.csv</h1>", `<path d="M[\d.]+ 280v-`)

	text, _, _ = run(t, append(args, "--nodes", "1", "--max-pods", "20")...)
	wantMatch(t, text, `^dynamic 5 2 0.0% \d\d\.\d\d%$`, `\A24 pods .* A random 20 of them`, `they need about 6\. That is for all 24 pods`, "Left out memory", "Replayed only 24 hours")
	text, _, _ = run(t, "simulate", path, "--node-size", "cpu=2", "--history", "4d")
	wantMatch(t, text, "No number of nodes", "^dynamic - - ")

	for flags, want := range map[string]string{
		"": "--node-size", "--node-size cpu=8": "shorten", "--node-size memory=256": "256Gi", "--node-size gpu=1": "not cpu",
		"--node-size disk=1Ti --history 1d": "no usage of any", "--node-size cpu=8 --nodes 99999": "--nodes", "--max-ratio 0.5": "from 1 to 100",
	} {
		if _, _, err := run(t, append([]string{"simulate", path}, strings.Fields(flags)...)...); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v", flags, err)
		}
	}
}
