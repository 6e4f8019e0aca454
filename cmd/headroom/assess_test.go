package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
	"headroom.dev/headroom/server/servertest"
)

func TestAssessAnswersInEachFormat(t *testing.T) {
	t.Setenv("KUBECONFIG", os.DevNull)
	report := filepath.Join(t.TempDir(), "savings.html")
	args := []string{"assess", shifts(t, "<b>.csv"), "--capacity", "cpu=200", "--price", "cpu=0.5", "--price-period", "month", "--currency", "EUR"}
	text, _, err := run(t, append(args, "--report", report)...)
	if err != nil {
		t.Fatal(err)
	}
	wantMatch(t, text, `\AThe cluster costs [\d,.]+ EUR a month.*\n.+\nConfidence is low`, `^Assumed:`, `objects were not read`, `^koordinator `)
	page, _ := os.ReadFile(report)
	wantMatch(t, string(page), "What &lt;b&gt;.csv could save", "<svg")

	var result struct{ Headline []string }
	out, _, _ := run(t, append(args, "-o", "json")...)
	decode(t, out, &result)
	if !strings.HasPrefix(text, strings.Join(result.Headline, "\n")+"\n") {
		t.Errorf("JSON says %q, and the table:\n%s", result.Headline, text)
	}
	sheet, _, _ := run(t, append(args, "-o", "csv")...)
	wantMatch(t, sheet, `\Akind,name,team,`, `^step,Repack,.*,EUR,`, `^idle,`)
}

func TestAssessPublishesToEveryServer(t *testing.T) {
	t.Setenv("KUBECONFIG", os.DevNull)
	first, second := start(t), start(t)
	text, _, err := run(t, "assess", shifts(t, "usage.csv"), "--capacity", "cpu=200", "--publish", "--server", first.Options.GRPCListen+","+second.Options.GRPCListen)
	if err != nil {
		t.Fatal(err)
	}
	for _, s := range []*servertest.Server{first, second} {
		resp, err := headroomv1.NewAssessmentServiceClient(s.Conn).GetAssessment(t.Context(), &headroomv1.GetAssessmentRequest{})
		headline := resp.GetAssessment().GetSummary().GetHeadline()
		if err != nil || len(headline) != 3 || !strings.HasPrefix(text, strings.Join(headline, "\n")) {
			t.Errorf("the server has %q and %v, but it printed:\n%s", headline, err, text)
		}
	}
}

func TestAssessRefuses(t *testing.T) {
	t.Setenv("KUBECONFIG", os.DevNull)
	path := shifts(t, "usage.csv")
	for flags, want := range map[string]string{
		"":                                "--capacity",
		"--prometheus http://127.0.0.1:1": "either a PATH",
		"--patches " + t.TempDir():        "--patches needs the cluster",
		"--publish":                       "needs a --server",
		"--in-cluster":                    "add --publish",
		"--team-label team":               "--team-label needs the cluster",
		"--team-label a=b":                "not the key of a label",
		"--dump a --kubeconfig b":         "either --dump",
		"--dump missing":                  "--dump: missing",
		"--report " + path:                "would overwrite",
		"--price cpu=-1":                  "from 0",
		"--capacity cpu=200 --price m5=1": "--price has none for the node",
	} {
		if _, _, err := run(t, append([]string{"assess", path}, strings.Fields(flags)...)...); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", flags, err, want)
		}
	}
}
