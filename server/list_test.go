package server_test

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"headroom.dev/headroom/predictor/price"
	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
	"headroom.dev/headroom/server"
)

func withPrices(o *server.Options) {
	o.Prices = price.List{Currency: "EUR", Prices: map[string]float64{price.Core: 0.01}}
}

// nodeNames reads a list in pages of two.
func (s *service) nodeNames(t *testing.T, req *headroomv1.ListNodesRequest) string {
	t.Helper()
	req.PageSize = 2
	var names []string
	for {
		resp := must(s.ListNodes(t.Context(), req))(t)
		for _, n := range resp.GetNodes() {
			names = append(names, n.GetName())
		}
		req.PageToken = resp.GetNextPageToken()
		if req.GetPageToken() == "" {
			return strings.Join(names, " ")
		}
	}
}

func TestNodesAreSortedAndFilteredOverAllPages(t *testing.T) {
	s := start(t)
	small := nodeSample("Small", now, cores(3))
	small.Capacity = cores(4)
	s.write(t, small, nodeSample("a", now, cores(2)), nodeSample("b", now, cores(9)), nodeSample("c", now, cores(2)),
		nodeSample("old", now.Add(-time.Hour), cores(5)), nodeSample("silent", now, nil), nodeSample("mute", now, nil))
	for want, req := range map[string]*headroomv1.ListNodesRequest{
		"Small b old a c mute silent": {OrderBy: "used", Descending: true},
		"a c old b Small mute silent": {OrderBy: "used"},
		"silent old mute c b a Small": {Descending: true},
		"a b c mute old silent Small": {OrderBy: "capacity", OrderResource: headroomv1.Resource_RESOURCE_MEMORY},
		"mute old silent":             {Stale: new(true)},
		"Small a b c":                 {Stale: new(false)},
		"Small":                       {NameContains: "sMA"},
	} {
		if got := s.nodeNames(t, req); got != want {
			t.Errorf("%v: got %s, want %s", req, got, want)
		}
	}
	token := must(s.ListNodes(t.Context(), &headroomv1.ListNodesRequest{OrderBy: "used", PageSize: 1}))(t).GetNextPageToken()
	wantStatus(t, errorOf(s.ListNodes(t.Context(), &headroomv1.ListNodesRequest{PageToken: token})), codes.InvalidArgument, "in this order")
	wantStatus(t, errorOf(s.ListNodes(t.Context(), &headroomv1.ListNodesRequest{OrderBy: "size"})), codes.InvalidArgument, "one of name, pods")
	s.write(t, nodeSample("new", now, cores(1)))
	wantText(t, s.nodeNames(t, &headroomv1.ListNodesRequest{Stale: new(false)}), "c new")
}

func TestWorkloadsComeWithUsageAndAdvice(t *testing.T) {
	s := start(t, withPrices)
	samples := dailyPeak("a", 3, 1)
	for at := now.Add(-3 * day); !at.After(now); at = at.Add(5 * time.Minute) {
		samples = append(samples, podSample("a", "wiki", at, cores(0.5)))
		if now.Sub(at) <= 5*time.Hour {
			samples = append(samples, podSample("a", "new", at, cores(0.1)))
		}
	}
	s.write(t, samples...)
	req := &headroomv1.ListWorkloadsRequest{OrderBy: "saving", Descending: true, WithAdvice: true, PageSize: 1}
	var all []*headroomv1.Workload
	var names []string
	for range 4 {
		resp := must(s.ListWorkloads(t.Context(), req))(t)
		all = append(all, resp.GetWorkloads()...)
		names = append(names, resp.GetWorkloads()[0].GetName())
		req.PageToken = resp.GetNextPageToken()
	}
	if got, want := fmt.Sprint(names), "[deployment/wiki deployment/web deployment/new deployment/job]"; got != want || req.GetPageToken() != "" {
		t.Fatalf("got %s, want %s", got, want)
	}
	wiki := all[0]
	full := must(s.ListRecommendations(t.Context(), &headroomv1.ListRecommendationsRequest{Workload: "wiki"}))(t).GetRecommendations()[0]
	saving := full.GetFreed().GetCpuCores() * 0.01 * price.HoursInMonth
	if wiki.GetUsage().GetCpuCores() != 0.5 || wiki.GetAdvice().GetRecommended().GetCpuCores() != full.GetRecommended().GetCpuCores() ||
		math.Abs(wiki.GetAdvice().GetSaving()-saving) > 1e-6 {
		t.Errorf("got %v, want a saving of %v by %v", wiki, saving, full)
	}
	if young, batch := all[2].GetAdvice(), all[3].GetAdvice(); len(young.GetHeld()) != 3 || young.GetSaving() != 0 || batch != nil {
		t.Errorf("with 5 hours of history %v, and for batch %v", young, batch)
	}
}

func TestARolloutCountsEachReplicaOnce(t *testing.T) {
	s := start(t)
	for ago := 10 * time.Minute; ago >= 0; ago -= 15 * time.Second {
		at := now.Add(-ago)
		generation := "old"
		if ago <= time.Minute {
			generation = "new"
		}
		samples := []*headroomv1.Sample{nodeSample("a", at, cores(2))}
		for i := range 2 {
			pod := podSample("a", fmt.Sprint(generation, i), at, cores(1))
			pod.Workload = "deployment/web"
			samples = append(samples, pod)
		}
		// This one has no successor, so it may only be late.
		if ago > time.Minute {
			samples = append(samples, podSample("a", "late", at, cores(0)))
		}
		s.write(t, samples...)
	}
	web := must(s.GetWorkload(t.Context(), &headroomv1.GetWorkloadRequest{Workload: "web"}))(t)
	if web.GetWorkload().GetReplicas() != 2 || web.GetPods()[1].GetEnd() != nil || web.GetPods()[2].GetEnd() == nil {
		t.Errorf("got %v", web)
	}
	if n := s.node(t, "a"); n.GetPods() != 3 || n.GetRequests().GetCpuCores() != 24 {
		t.Errorf("the node has %d pods, which request %v", n.GetPods(), n.GetRequests())
	}
}
