package server_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"sigs.k8s.io/yaml"

	"headroom.dev/headroom/predictor/units"
	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
	"headroom.dev/headroom/server"
)

func (s *service) plans() headroomv1.PlanServiceClient {
	return headroomv1.NewPlanServiceClient(s.Conn)
}

// sharePlan takes the fields of a spec as YAML.
func sharePlan(t *testing.T, name, spec string) *headroomv1.Plan {
	t.Helper()
	plan := &headroomv1.Plan{Name: name, Spec: &headroomv1.PlanSpec{}}
	must(0, protojson.Unmarshal(must(yaml.YAMLToJSON([]byte("{"+spec+"}")))(t), plan.GetSpec()))(t)
	return plan
}

func (s *service) putPlan(t *testing.T, name, spec string) {
	t.Helper()
	must(s.plans().UpdatePlan(t.Context(), &headroomv1.UpdatePlanRequest{Plan: sharePlan(t, name, spec), AllowMissing: true}))(t)
}

func TestPlansOverGRPC(t *testing.T) {
	s, ctx := start(t), t.Context()
	create := func(p *headroomv1.Plan) error {
		return errorOf(s.plans().CreatePlan(ctx, &headroomv1.CreatePlanRequest{Plan: p}))
	}
	update := func(version, spec string) error {
		p := sharePlan(t, "p", spec)
		p.Version = version
		return errorOf(s.plans().UpdatePlan(ctx, &headroomv1.UpdatePlanRequest{Plan: p}))
	}
	get := func() *headroomv1.Plan {
		return must(s.plans().GetPlan(ctx, &headroomv1.GetPlanRequest{Name: "p"}))(t).GetPlan()
	}
	remove := func(name string) error {
		return errorOf(s.plans().DeletePlan(ctx, &headroomv1.DeletePlanRequest{Name: name}))
	}

	wantStatus(t, update("", ""), codes.NotFound, `"p" does not exist`)
	wantStatus(t, create(&headroomv1.Plan{Name: "p"}), codes.InvalidArgument, "needs a name and a spec")
	wantStatus(t, create(sharePlan(t, "a/b", "")), codes.InvalidArgument, "lower-case letters")
	wantStatus(t, create(sharePlan(t, "p", "watermarks: {memory: {eviction: 85}}")), codes.InvalidArgument, "throttle (85 by default) must be below eviction (85)")
	for range 2 {
		wantStatus(t, create(sharePlan(t, "p", "max: {cpu: 50%}")), codes.OK, "")
	}
	wantStatus(t, create(sharePlan(t, "p", "")), codes.AlreadyExists, "exists already")

	first := get().GetVersion()
	for range 2 {
		wantStatus(t, update(first, "enabled: false, max: {cpu: 50%}"), codes.OK, "")
	}
	wantStatus(t, update(first, "max: {cpu: 60%}"), codes.Aborted, "has changed")
	wantStatus(t, update("", "enabled: false, leadTime: soon"), codes.InvalidArgument, "spec.leadTime")
	s.putPlan(t, "deleted", "")
	wantStatus(t, remove("deleted"), codes.OK, "")

	before := get()
	s = s.restart(t)
	if after := get(); !proto.Equal(before, after) || after.GetStatus().GetState() != "Disabled" || after.GetSpec().GetMax().GetCpu() != "50%" {
		t.Errorf("before a restart: %v\nafter it: %v", before, after)
	}
	wantStatus(t, remove("deleted"), codes.NotFound, "does not exist")
}

func TestPlansOverHTTP(t *testing.T) {
	s := start(t)
	s.write(t, dailyPeak("a", 1, 0)...)
	for _, c := range []struct {
		method, path, body string
		code               int
		text               string
	}{
		{http.MethodPost, "/v1/plans", `{"name": "p", "spec": {"slot": []}}`, 400, "unknown field"},
		{http.MethodPost, "/v1/plans", `{"name": "p", "spec": {"max": {"cpu": "2"}}}`, 200, `"lendingNodes":1`},
		{http.MethodPost, "/v1/plans", `{"name": "p", "spec": {}}`, 409, "exists already"},
		{http.MethodGet, "/v1/nodes/a/quota", "", 200, `"amount":{"cpuCores":2,`},
		{http.MethodGet, "/metrics", "", 200, `headroom_node_quota{node="a",resource="cpu",unit="core"} 2`},
		{http.MethodPut, "/v1/plans/p", `{"version": "old", "spec": {}}`, 409, "has changed"},
		{http.MethodPut, "/v1/plans/p", `{"spec": {"enabled": false}}`, 200, `"state":"Disabled"`},
		{http.MethodGet, "/v1/plans/p", "", 200, `"lendingNodes":0`},
		{http.MethodPut, "/v1/plans/q", `{"spec": {}}`, 404, "does not exist"},
		{http.MethodPut, "/v1/plans/q?allowMissing=true", `{"spec": {}}`, 200, `"name":"q"`},
		{http.MethodDelete, "/v1/plans/p?version=old", "", 409, "has changed"},
		{http.MethodDelete, "/v1/plans/p", "", 200, ""},
		{http.MethodGet, "/v1/plans", "", 200, `{"plans":[{"name":"q"`},
		{http.MethodGet, "/metrics", "", 200, "headroom_share_plans 1\n"},
	} {
		if code, body := send(t, s.request(t, c.method, c.path, strings.NewReader(c.body))); code != c.code || !strings.Contains(body, c.text) {
			t.Errorf("%s %s: got %d %.1000s, want %d with %q", c.method, c.path, code, body, c.code, c.text)
		}
	}
}

func TestPlansHaveALimit(t *testing.T) {
	s := start(t)
	for n := range 100 {
		s.putPlan(t, fmt.Sprint("p", n), "")
	}
	_, err := s.plans().CreatePlan(t.Context(), &headroomv1.CreatePlanRequest{Plan: sharePlan(t, "more", "")})
	wantStatus(t, err, codes.FailedPrecondition, "limit of 100 plans")
	s.putPlan(t, "p7", "enabled: false")
}

func TestAPlanThatHasBecomeInvalidCanBeDisabled(t *testing.T) {
	s := start(t)
	s.write(t, dailyPeak("a", 1, 0)...)
	s.putPlan(t, "low", "watermarks: {cpu: {throttle: 72}}")
	s.putPlan(t, "usual", "")
	s = s.restart(t, func(o *server.Options) { o.TargetUtilisation[units.CPU] = 0.75 })
	_, body := s.get(t, "/v1/plans/low")
	wantText(t, body, `"state":"Invalid"`, "target (75 by default) must be below throttle (72)")
	s.wantQuota(t, "a", "CLOSING", "low selects the node, and is not valid")
	s.putPlan(t, "usual", "enabled: false")
	s.wantQuota(t, "a", "CLOSING", "low selects the node, and is not valid")
	s.putPlan(t, "usual", "")
	s.putPlan(t, "low", "watermarks: {cpu: {throttle: 72}}, enabled: false")
	s.wantQuota(t, "a", "OPEN", "usual is open")
}
