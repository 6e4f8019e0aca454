package main

import (
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"
	"unicode/utf8"

	"headroom.dev/headroom/server/servertest"
)

func TestTables(t *testing.T) {
	s := start(t, cluster()...)
	for line, patterns := range map[string][]string{
		"nodes":                {`^NAME PODS CPU USED IDLE MEMORY USED IDLE LAST SAMPLE$`, `^day 1 \S+ / 16 \S+ 4Gi / 64Gi \S+ \d+[sm] ago$`, `^night`},
		"nodes -l shift=night": {`SAMPLE\nnight.*\n\z`},
		"workloads -n shop":    {`LAST OOM KILL\nshop deployment/web 1 8 16Gi protected main - - 0 - -\n\z`},
		"forecast":             {`BOUND \(24h\)`, `^day cpu 09:00-12:00 6 \S+ 1%`, `^night cpu 23:00-02:00`, `^day memory none \(flat\) 4Gi`},
		"forecast day --time-zone Asia/Tokyo --horizon 7d": {`PEAK HOURS \(Asia/Tokyo\)`, `BOUND \(7d\)`, `^day cpu 18:00-21:00`},
		"forecast -w etl -c main --horizon 60h":            {`^WORKLOAD`, `BOUND \(60h\)`, `^etl \(main\) cpu 23:00-02:00`},
		"forecast day --resource disk":                     {`\AThere is no chart of disk.*\n\nNODE`},
		"recommend -n shop": {
			`^shop deployment/web main 1 cpu 8000m \d+m - \S+ 3d of history gives \d+m$`, `^shop deployment/web main 1 memory 16384Mi \d+Mi`, `would free \S+Gi of memory`,
		},
		"totals -n shop --lead 20m --risk 5%": {`BOUND \(30m\)`, `^shop deployment/web 1 (1.25|6) \d\S* 5% 3d of history$`},
		"idle":                                {`^Idle capacity for 1h from`, `CAPACITY - RESERVE - BOUND \+ OVERSHOOT = IDLE`, `^day cpu 16 4.8 \d`, `^all nodes memory \d`},
		"idle day --start 8h --window 150m --risk 5%": {`for 2h30m from`, `^day cpu .* 5%`},
	} {
		t.Run(line, func(t *testing.T) { wantMatch(t, ask(t, s, strings.Fields(line)...), patterns...) })
	}

	out := ask(t, s, "forecast", "day", "--resource", "cpu")
	chart, _, _ := strings.Cut(out, "NODE")
	wantMatch(t, chart, `^day, cpu`, `│▒{24}█{48}$`, `└┬`, ` now `)
	for line := range strings.SplitSeq(chart, "\n") {
		if utf8.RuneCountInString(line) > 80 {
			t.Errorf("this is wider than a terminal: %s", line)
		}
	}
	if strings.Contains(out, "memory") {
		t.Errorf("--resource cpu shows memory:\n%s", out)
	}
}

func TestANewNodeLooksNeitherFlatNorIdle(t *testing.T) {
	s := start(t, nodeSample("new", time.Now()))
	wantMatch(t, ask(t, s, "forecast"), `^new cpu no typical day yet`)
	wantMatch(t, ask(t, s, "idle"), `^new cpu 16 4.8 - - - `, `^Note for new, cpu: `)
}

func TestScore(t *testing.T) {
	var elapsed atomic.Int64
	now, opts := time.Now(), servertest.Options(t)
	opts.Clock = func() time.Time { return now.Add(time.Duration(elapsed.Load())) }
	s := servertest.Start(t, opts)
	write(t, s, cluster()...)
	if out, errOut, err := run(t, "score", "--server", s.Options.GRPCListen); err != nil || out != "" || !strings.Contains(errOut, "headroom backtest") {
		t.Errorf("before any hour is over: got %q, %q, %v", out, errOut, err)
	}
	elapsed.Store(int64(70 * time.Minute))
	spike := nodeSample("day", now.Add(30*time.Minute))
	spike.Usage = resources(100, 4)
	write(t, s, spike, nodeSample("night", now.Add(30*time.Minute)))
	wantMatch(t, ask(t, s, "score"), `^cpu 1% 50% 1 2$`, `^memory 0.1% 0% 0 2$`)
	wantMatch(t, ask(t, s, "score", "night"), `^cpu 1% 0% 0 1$`)
}

func TestJSON(t *testing.T) {
	s := start(t, cluster()...)
	type amounts struct{ CPUCores float64 }
	for _, command := range []string{"nodes", "idle"} {
		var got struct {
			Nodes []struct {
				Name         string
				IdleCapacity struct{ Capacity, Bound amounts }
			}
		}
		decode(t, ask(t, s, command, "--output", "json"), &got)
		if len(got.Nodes) != 2 || got.Nodes[0].Name != "day" || got.Nodes[0].IdleCapacity.Capacity.CPUCores != 16 || got.Nodes[0].IdleCapacity.Bound.CPUCores < 1 {
			t.Errorf("%s: got %+v", command, got)
		}
	}
	var got struct {
		Forecasts []struct {
			Node      string
			Forecast  struct{ Points []struct{ Bound amounts } }
			PeakHours struct{ Peaks []struct{ BusiestHour int } }
		}
	}
	decode(t, ask(t, s, "forecast", "day", "-o", "json"), &got)
	if f := got.Forecasts[0]; f.Node != "day" || len(f.Forecast.Points) != 24 || f.Forecast.Points[0].Bound.CPUCores < 1 || f.PeakHours.Peaks[0].BusiestHour != 9 {
		t.Errorf("got %+v", f)
	}
}

func TestAnEmptyServerSaysWhatToDo(t *testing.T) {
	s := start(t)
	for command, hint := range map[string]string{
		"nodes": "headroom import", "forecast": "headroom import", "idle": "headroom import", "workloads": "name a pod",
		"recommend": "name a pod", "exclusions": "exclusions add",
	} {
		out, errOut, err := run(t, command, "--server", s.Options.GRPCListen)
		if err != nil || out != "" || !strings.Contains(errOut, hint) {
			t.Errorf("%s: got %q, %q, %v", command, out, errOut, err)
		}
		wantMatch(t, ask(t, s, command, "-o", "json"), `"(nodes|forecasts|workloads|recommendations|exclusions)": \[\]`)
	}
}

func TestErrorsSayWhatToDo(t *testing.T) {
	s := start(t, cluster()[:4]...)
	refuses := func(server, line, hint string) {
		t.Helper()
		out, _, err := run(t, append(strings.Fields(line), "--server", server)...)
		if err == nil || out != "" || !strings.Contains(err.Error(), hint) || strings.Contains(err.Error(), "rpc error") {
			t.Errorf("%s: got %q and the error %v, want only an error with %q", line, out, err, hint)
		}
	}
	for line, hint := range map[string]string{
		"nodes nope":                       `"headroom nodes"`,
		"nodes day -l a=b":                 "not both",
		"nodes -o yaml":                    "use table or json",
		"nodes --nope":                     `See "headroom nodes --help"`,
		"forecast day --horizon 8d":        "at most 7 days",
		"forecast day --horizon 7":         "such as 90m",
		"forecast day --resource gpu":      "cpu, memory or disk",
		"forecast day -w web":              "choose either",
		"forecast -w nope":                 `"headroom workloads"`,
		"idle --risk 5":                    "such as 0.01 or 1%",
		"idle --start tomorrow":            "--start",
		"recommend nope":                   `"headroom workloads"`,
		"score nope":                       `"headroom nodes"`,
		"exclusions add 3h":                "a START and an END",
		"exclusions add 1h 3h":             "earlier than the end",
		"exclusions remove nope":           `"headroom exclusions"`,
		"import a.csv b.csv":               "one at a time",
		"import http://127.0.0.1:1":        "--prometheus",
		"import a --prometheus-timeout 1s": "applies to --prometheus only",
		"export --node nope":               `"headroom nodes"`,
		"export --since -6h":               "--since",
		"export --since 1h --until 2h":     "--since 1h must be earlier than --until 2h",
		"export --only all":                "samples or rollups",
		"export --only rollups --pod web":  "--workload",
	} {
		refuses(s.Options.GRPCListen, line, hint)
	}
	refuses("http://"+s.Options.GRPCListen, "nodes", "host:port")
	refuses("", "nodes", "--server is empty")
	refuses(s.Options.HTTPListen, "nodes", "its gRPC address")
	refuses(hangUp(t), "export", `Start one with "headroom serve"`)
}

func TestTimeZoneIsAnIANAName(t *testing.T) {
	s := start(t, cluster()[:4]...)
	wantMatch(t, ask(t, s, "forecast", "--time-zone", "Asia/Tokyo"), `Asia/Tokyo`)
	for _, args := range [][]string{{"import", "usage.csv", "--dry-run"}, {"serve", "--data="}} {
		if _, _, err := run(t, append(args, "--time-zone", "Mars")...); err == nil || !strings.Contains(err.Error(), `--time-zone`) {
			t.Errorf("%s: got %v, want the zone refused", args[0], err)
		}
	}
}

func TestCompletion(t *testing.T) {
	t.Setenv("HEADROOM_SERVER", start(t, cluster()[:4]...).Options.GRPCListen)
	for line, pattern := range map[string]string{
		"completion bash":             `__start_headroom`,
		"__complete fore":             `^forecast\t`,
		"__complete idle ni":          `\Anight\n:4`,
		"__complete export --node d":  `\Aday\n:4`,
		"__complete forecast -w dep":  `^deployment/web$`,
		"__complete nodes --output j": `^json$`,
	} {
		out, _, err := run(t, strings.Fields(line)...)
		if err != nil {
			t.Fatal(err)
		}
		wantMatch(t, out, pattern)
	}
}

func TestVersion(t *testing.T) {
	text, _, _ := run(t, "version")
	wantMatch(t, text, `^headroom \S+ \(go`)
	var got struct{ Version string }
	out, _, _ := run(t, "version", "-o", "json")
	decode(t, out, &got)
	if got.Version != strings.Fields(text)[1] {
		t.Errorf("JSON has version %q, and text %q", got.Version, text)
	}
}

func TestDemoIsLabelledAndLeavesNothingBehind(t *testing.T) {
	tmp := t.TempDir()
	t.Setenv("TMPDIR", tmp)
	out, _, err := run(t, "demo", "--once")
	if err != nil {
		t.Fatal(err)
	}
	wantMatch(t, out, `\A.*SIMULATED`, `"this-machine" is real|This machine is left out`, `█`, `PEAK HOURS`, `^simulated-6 cpu 0[12]:00-0[345]:00`, `^all nodes cpu [1-9]`,
		`^The cluster costs [\d,]+ USD a month`, `^It could cost`)
	if left, err := os.ReadDir(tmp); err != nil || len(left) > 0 {
		t.Errorf("left behind: %v, %v", left, err)
	}
}

func TestSavings(t *testing.T) {
	opts := servertest.Options(t)
	opts.Prices.Prices, opts.Prices.Currency, opts.NodeGroupLabel = map[string]float64{"cpu": 2}, "EUR", "shift"
	s := servertest.Start(t, opts)
	_, note, _ := run(t, "savings", "--server", s.Options.GRPCListen)
	wantMatch(t, note, "No node had samples")
	samples := cluster()
	for _, sample := range samples[:4*12] {
		sample.Batch = sample.GetNamespace() == "data"
		sample.Usage = resources(3, 1)
	}
	write(t, s, samples...)
	wantMatch(t, ask(t, s, "savings", "--by", "namespace,group", "--since", "7d"), `^GROUP NAMESPACE CORE-HOURS`, `^night data 0.0 3.[0-2] 0.0 1.[0-2] 6.\d\d EUR`, "^total ")
	if got := rows(t, ask(t, s, "savings", "--by", "namespace", "-n", "data", "-o", "csv")); len(got) != 1 || got[0][2] != "data" {
		t.Errorf("got %q", got)
	}
}
