package server_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/metadata"

	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
)

func TestATeamSeesItsNamespaceAndNothingElse(t *testing.T) {
	s, _ := startGuarded(t)
	asAdmin := metadata.AppendToOutgoingContext(t.Context(), bearer(adminToken)...)
	samples := dailyPeak("a", 2, 0)
	for _, other := range dailyPeak("a", 2, 1) {
		if other.GetPod() != "" {
			other.Namespace = "hidden"
			samples = append(samples, other)
		}
	}
	must(s.WriteSamples(asAdmin, &headroomv1.WriteSamplesRequest{Samples: samples}))(t)
	both := decision("a", time.Hour, headroomv1.DecisionKind_DECISION_KIND_THROTTLE, "hidden/job is busy", "web")
	both.Pods = []*headroomv1.DecisionPod{{Namespace: "shop", Name: "web"}, {Namespace: "hidden", Name: "job"}}
	both.Usage = cores(7)
	must(headroomv1.NewLendingServiceClient(s.Conn).RecordDecisions(asAdmin, &headroomv1.RecordDecisionsRequest{Decisions: []*headroomv1.Decision{both}}))(t)
	get := func(token, path string) (int, string) {
		req := s.request(t, http.MethodGet, path, nil)
		req.Header.Set("Authorization", "Bearer "+token)
		return send(t, req)
	}

	const web = "/v1/namespaces/shop/workloads/web"
	for path, want := range map[string]string{
		web: "THROTTLE", web + "/history": "points", web + "/forecast": "bound", web + "/peak-hours": "busiestHour",
		"/v1/workloads?namespace=shop": "deployment/web", "/v1/recommendations?namespace=shop": "deployment/web", "/v1/totals?namespace=shop": "deployment/web",
		"/v1/workloads?namespace=shop&withAdvice=true&orderBy=saving": "recommended",
		"/v1/samples?namespace=shop":                                  "deployment/web", "/v1/rollups?namespace=shop": "deployment/web",
		"/v1/savings?namespace=shop&by=namespace": "nodeHours", "/v1/savings.csv?namespace=shop&by=namespace": ",shop,",
	} {
		code, body := get(teamToken, path)
		if code != http.StatusOK || !strings.Contains(body, want) {
			t.Errorf("%s: got %d %.300s", path, code, body)
		}
		for _, foreign := range []string{"hidden", "(idle)", `"nodes"`, `"capacity":{`, `"cpuCores":7`} {
			if strings.Contains(strings.ReplaceAll(body, " ", ""), foreign) {
				t.Errorf("%s shows %s: %.600s", path, foreign, body)
			}
		}
		_, refusal := get(teamToken, strings.ReplaceAll(path, "shop", "hidden"))
		_, unknown := get(teamToken, strings.ReplaceAll(path, "shop", "absent"))
		if !strings.Contains(refusal, "may not read the namespace hidden") || strings.ReplaceAll(refusal, "hidden", "absent") != unknown {
			t.Errorf("%s in other namespaces: got %.300s and %.300s", path, refusal, unknown)
		}
	}
	for _, path := range []string{
		"/v1/samples?namespace=shop&node=a", "/v1/rollups?namespace=shop&node=a", "/v1/nodes/a/history?namespace=shop", "/v1/savings?namespace=(idle)",
		"/v1/assessment?namespace=shop",
	} {
		if code, body := get(teamToken, path); code != http.StatusForbidden {
			t.Errorf("%s: got %d %.300s", path, code, body)
		}
	}
	_, body := get(viewerToken, web)
	wantText(t, body, "hidden/job is busy")
	_, body = get(teamToken, "/v1/caller")
	wantText(t, strings.ReplaceAll(body, " ", ""), `"namespaces":["billing","shop"]`)
}
