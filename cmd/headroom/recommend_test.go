package main

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
)

// threeWorkloads each use a core and a GiB. The one that requests most is Guaranteed.
func threeWorkloads() (samples []*headroomv1.Sample) {
	for ago := 72 * time.Hour; ago >= 0; ago -= 5 * time.Minute {
		for _, w := range []struct {
			namespace, name  string
			requests, limits *headroomv1.Resources
		}{{"data", "=small", resources(2, 2), nil}, {"shop", "large", resources(16, 16), resources(16, 16)}, {"shop", "middle", resources(8, 8), nil}} {
			samples = append(samples, &headroomv1.Sample{
				Time: timestamppb.New(time.Now().Add(-ago)), Node: "a", Namespace: w.namespace, Pod: w.name + "-0", Container: "main", Workload: w.name,
				Usage: resources(1, 1), Requests: w.requests, Limits: w.limits,
			})
		}
	}
	return samples
}

func TestTheServerAndTheCommandAgreeOnFitting(t *testing.T) {
	samples := threeWorkloads()
	for _, m := range threeWorkloads() {
		m.Namespace = strings.Replace(m.GetNamespace(), "data", "kube-system", 1)
		if m.GetNamespace() == "shop" {
			m.Namespace = "changed"
			if time.Since(m.GetTime().AsTime()) < time.Hour {
				m.Pod += "-new"
				m.Requests = resources(6, 6)
			}
		}
		samples = append(samples, m)
	}
	s := start(t, samples...)
	var want, got []string
	for _, row := range rows(t, ask(t, s, "recommend", "-o", "csv")) {
		want = append(want, fmt.Sprint(row[0], "/", strings.TrimPrefix(row[1], "'"), " ", row[13], " ", row[15]))
	}
	resp, err := headroomv1.NewForecastServiceClient(s.Conn).ListRecommendations(t.Context(), &headroomv1.ListRecommendationsRequest{WithFitting: true})
	if err != nil {
		t.Fatal(err)
	}
	for _, m := range resp.GetRecommendations() {
		for _, f := range m.GetContainers()[0].GetFitting() {
			request := strconv.FormatFloat(f.GetRequest(), 'f', -1, 64)
			got = append(got, fmt.Sprint(m.GetNamespace(), "/", m.GetWorkload(), " ", request, " ", strings.Join(f.GetReasons(), "; ")))
		}
	}
	slices.Sort(got)
	slices.Sort(want)
	if !slices.Equal(got, want) {
		t.Errorf("the server has:\n%s\nand the command:\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
	wantMatch(t, strings.Join(got, "\n"), "cannot opt in", "Guaranteed", "less than 60 hours ago", "divided by at most 4")
}

func TestRecommendSortsAndSaysWhatFittingWouldDo(t *testing.T) {
	s := start(t, threeWorkloads()...)
	wantMatch(t, ask(t, s, "recommend"),
		`(?s)large main 1 cpu 16000m 1040m - 15 3d of history no change: it is Guaranteed.*middle main 1 cpu 8000m 1040m - 6.96 3d of history gives 2000m: .* at most 4.*=small`,
		`^shop 2 21.9 21.8Gi 6 4Gi\ndata 1 960m 926Mi 960m 926Mi$`, "^Lowering requests would free 22.9 cores", "^Fitting would free 6.96 cores and free 4.9Gi of memory")
	top := ask(t, s, "recommend", "--top", "1", "--max-ratio", "100")
	wantMatch(t, top, "1 of 3 workloads", "^Lowering requests would free 22.9 cores", "^Fitting would free 7.92 cores")
	if strings.Contains(top, "middle") {
		t.Errorf("--top 1 gave %s", top)
	}

	last := rows(t, ask(t, s, "recommend", "-o", "csv"))[4]
	if got := strings.Join(last, ","); got != "data,'=small,main,1,cpu,cores,2,,1.04,,0.96,3d of history,,1.04,0.96," {
		t.Errorf("the row is %s", got)
	}
	var out struct {
		Recommendations []struct{ Workload string }
		Fitting         []struct{ Fitted, Frees float64 }
		Total           struct{ FreedByFitting map[string]float64 }
	}
	decode(t, ask(t, s, "recommend", "-n", "shop", "-o", "json"), &out)
	if out.Recommendations[1].Workload != "middle" || out.Fitting[2].Fitted != 2 || out.Total.FreedByFitting["cpu"] != 6 {
		t.Errorf("got %+v", out)
	}

	for flags, want := range map[string]string{
		"--patches " + t.TempDir(): "--patches needs the cluster", "-l team=a": "--selector needs the cluster", "-l ==": "--selector:", "--top -1": "negative", "-o xml": "json or csv",
	} {
		if _, _, err := run(t, strings.Fields("recommend --server "+s.Options.GRPCListen+" "+flags)...); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v", flags, err)
		}
	}
}
