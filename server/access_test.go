package server_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/dynamicpb"

	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
	"headroom.dev/headroom/server"
	"headroom.dev/headroom/server/servertest"
)

const (
	viewerToken = "the-secret-of-the-viewer"
	adminToken  = "the-secret-of-the-admin"
	agentToken  = "the-secret-of-the-agent-of-a"
	otherToken  = "the-secret-of-the-agent-of-b"
	teamToken   = "the-secret-of-the-team"
	proxySecret = "the-secret-of-the-proxy"
	tokenFile   = viewerToken + ",vera,viewer\n" + adminToken + ",adam,admin\n" + agentToken + ",agent-a,agent,a\n" + otherToken + ",agent-b,agent,b\n" +
		teamToken + ",tess,team,shop billing\n"
)

func fileWith(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	replace(t, path, content)
	return path
}

func replace(t *testing.T, path, content string) {
	t.Helper()
	if err := errors.Join(os.WriteFile(path+".new", []byte(content), 0o600), os.Rename(path+".new", path)); err != nil {
		t.Fatal(err)
	}
}

type lockedBuffer struct {
	sync.Mutex
	text bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.Lock()
	defer b.Unlock()
	return b.text.Write(p)
}

func (b *lockedBuffer) String() string {
	b.Lock()
	defer b.Unlock()
	return b.text.String()
}

// startGuarded fails the test if a secret reaches the log.
func startGuarded(t *testing.T) (*service, *lockedBuffer) {
	t.Helper()
	log := &lockedBuffer{}
	t.Cleanup(func() {
		if strings.Contains(log.String(), "the-secret") {
			t.Errorf("a secret is in the log:\n%s", log)
		}
	})
	return start(t, func(o *server.Options) {
		o.TokenFile, o.ProxySecretFile, o.ProxyAdminGroups = fileWith(t, tokenFile), fileWith(t, proxySecret+"\n"), []string{"platform"}
		o.Logger = slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	}), log
}

func bearer(token string) []string { return []string{"Authorization", "Bearer " + token} }

func proxied(secret, groups string) []string {
	return []string{"X-Headroom-Proxy-Secret", secret, "X-Forwarded-User", "pat", "X-Forwarded-Groups", groups}
}

// A caller without a role is a stranger.
var callers = []struct {
	name, role string
	headers    []string
}{
	{"no one", "", nil},
	{"a wrong token", "", bearer("the-secret-of-no-one-at-all")},
	{"the proxy's secret as a token", "", bearer(proxySecret)},
	{"a proxy with a wrong secret", "", proxied("the-secret-of-no-one-at-all", "platform")},
	{"a proxy's headers alone", "", proxied("", "platform")[2:]},
	{"a viewer", "viewer", bearer(viewerToken)},
	{"a viewer with a proxy's headers", "viewer", append(bearer(viewerToken), proxied("", "platform")[2:]...)},
	{"a viewer through the proxy", "viewer", proxied(proxySecret, "sales")},
	{"the node's agent", "agent", bearer(agentToken)},
	{"another node's agent", "other", bearer(otherToken)},
	{"a team that names no namespace of its own", "team", bearer(teamToken)},
	{"an admin", "admin", bearer(adminToken)},
	{"an admin through the proxy", "admin", proxied(proxySecret, "sales, platform")},
}

const (
	readers = "viewer admin"
	writers = "agent admin"
	samples = `{"samples": [{"time": "2026-03-11T12:00:00Z", "node": "a", "usage": {"cpuCores": 1}}]}`
)

// calls has every RPC, with the roles that may make it. A request that names a node names "a".
var calls = map[string]struct{ roles, request string }{
	"WriteSamples": {writers, samples}, "StreamSamples": {writers, samples},
	"RecordDecisions": {writers, `{"decisions": [{"time": "2026-03-11T12:00:00Z", "node": "a", "kind": "DECISION_KIND_THROTTLE"}]}`},
	"GetQuota":        {"agent " + readers, `{"node": "a"}`},
	"GetCaller":       {"agent other team " + readers, ""},

	"AlignImport": {"admin", ""}, "CreateExclusion": {"admin", ""}, "DeleteExclusion": {"admin", ""}, "ReportFleet": {"admin", ""},
	"PublishAssessment": {"admin", ""},
	"CreatePlan":        {"admin", ""}, "UpdatePlan": {"admin", ""}, "DeletePlan": {"admin", ""}, "ProposeRepack": {"admin", ""},
	"SetBaseline": {"admin", ""}, "Backup": {"admin", ""}, "Restore": {"admin", ""}, "ClaimCluster": {"admin", ""}, "DeleteHistory": {"admin", ""}, "ExchangeDeletions": {"admin", ""},

	"GetHistory": {readers, ""}, "ReadSamples": {readers, ""}, "ReadRollups": {readers, ""},
	"GetForecast": {readers, ""}, "GetPeakHours": {readers, ""}, "GetIdleCapacity": {readers, ""}, "GetScore": {readers, ""},
	"ListRecommendations": {readers, ""}, "ListExclusions": {readers, ""}, "ListDecisions": {readers, ""},
	"GetPlan": {readers, ""}, "ListPlans": {readers, ""}, "PreviewPlan": {readers, ""},
	"ListNodes": {readers, ""}, "GetNode": {readers, ""}, "WatchNodes": {readers, ""}, "WatchShapes": {readers, ""},
	"ListWorkloads": {readers, ""}, "GetWorkload": {readers, ""}, "GetServerInfo": {readers, ""},
	"ListTotals":  {readers, ""},
	"GetOverview": {readers, ""}, "GetAssessment": {readers, ""}, "GetHeatMap": {readers, ""}, "GetSavings": {readers, ""}, "ExportSavings": {readers, ""},
	"ListRepacks": {readers, ""}, "GetRepack": {readers, ""}, "GetFleet": {readers, ""}, "ListSilentAgents": {readers, ""}, "ListLastOffers": {readers, ""},
}

// verdict is OK for a call that passes the check, whatever becomes of it then.
func verdict(t *testing.T, call, role string) codes.Code {
	t.Helper()
	switch c, ok := calls[call]; {
	case !ok:
		t.Fatalf("the table has no row for %s", call)
	case role == "":
		return codes.Unauthenticated
	case !slices.Contains(strings.Fields(c.roles), role):
		return codes.PermissionDenied
	}
	return codes.OK
}

func TestEveryRPCAsEachRole(t *testing.T) {
	s, _ := startGuarded(t)
	tried := 0
	protoregistry.GlobalFiles.RangeFilesByPackage("headroom.v1", func(file protoreflect.FileDescriptor) bool {
		for i := range file.Services().Len() {
			for methods, j := file.Services().Get(i).Methods(), 0; j < methods.Len(); j, tried = j+1, tried+1 {
				for _, c := range callers {
					got := status.Code(s.invoke(t, methods.Get(j), c.headers))
					if got == codes.InvalidArgument || got == codes.NotFound {
						got = codes.OK
					}
					if want := verdict(t, string(methods.Get(j).Name()), c.role); got != want {
						t.Errorf("%s as %s: got %v, want %v", methods.Get(j).Name(), c.name, got, want)
					}
				}
			}
		}
		return true
	})
	if tried != len(calls) {
		t.Errorf("tried %d RPCs of %d", tried, len(calls))
	}
}

func (s *service) invoke(t *testing.T, method protoreflect.MethodDescriptor, headers []string) error {
	t.Helper()
	ctx, cancel := context.WithCancel(metadata.AppendToOutgoingContext(t.Context(), headers...))
	defer cancel()
	req := dynamicpb.NewMessage(method.Input())
	if text := calls[string(method.Name())].request; text != "" {
		if err := protojson.Unmarshal([]byte(text), req); err != nil {
			t.Fatal(err)
		}
	}
	stream := must(s.Conn.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, fmt.Sprintf("/%s/%s", method.Parent().FullName(), method.Name())))(t)
	_, _ = stream.SendMsg(req), stream.CloseSend() // A refusal is told to the receiving side.
	if err := stream.RecvMsg(dynamicpb.NewMessage(method.Output())); !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}

// try gives only the first part of the body, as that of a stream has no end.
func (s *service) try(t *testing.T, method, path, body string, headers ...string) (code int, start string) {
	t.Helper()
	req := s.request(t, method, path, strings.NewReader(body))
	for pair := range slices.Chunk(headers, 2) {
		req.Header.Add(pair[0], pair[1])
		if pair[0] == "Host" {
			req.Host = pair[1]
		}
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	part := make([]byte, 1000)
	n, _ := resp.Body.Read(part)
	if challenge := resp.Header.Get("WWW-Authenticate"); resp.StatusCode == http.StatusUnauthorized && challenge != "Bearer" {
		t.Errorf("%s: the challenge is %q", path, challenge)
	}
	return resp.StatusCode, string(part[:n])
}

func TestEveryRouteAsEachRole(t *testing.T) {
	s, _ := startGuarded(t)
	type operation struct{ OperationID string }
	var spec struct {
		Paths map[string]map[string]operation
	}
	if _, document := s.get(t, "/openapi.json"); json.Unmarshal([]byte(document), &spec) != nil || len(spec.Paths) < 30 {
		t.Fatalf("the document has %d routes", len(spec.Paths))
	}
	spec.Paths["/metrics"] = map[string]operation{"get": {"_ListNodes"}}
	spec.Paths["/api/v1/write"] = map[string]operation{"post": {"_AlignImport"}} // It takes the same right.
	fill := strings.NewReplacer("{node}", "a", "{name}", "a", "{plan.name}", "a", "{id}", "a", "{namespace}", "other", "{workload}", "web")
	asCode := map[int]codes.Code{200: codes.OK, 400: codes.OK, 404: codes.OK, 401: codes.Unauthenticated, 403: codes.PermissionDenied}
	for path, methods := range spec.Paths {
		for method, o := range methods {
			_, call, _ := strings.Cut(strings.TrimSuffix(o.OperationID, "2"), "_")
			for _, c := range callers {
				code, body := s.try(t, strings.ToUpper(method), fill.Replace(path), calls[call].request, c.headers...)
				if got, ok := asCode[code]; !ok || got != verdict(t, call, c.role) || strings.Contains(body, "there is no route") {
					t.Errorf("%s %s as %s: got %d %s, want %v", method, path, c.name, code, body, verdict(t, call, c.role))
				}
			}
		}
	}
	req := s.request(t, http.MethodGet, "/metrics", nil)
	req.Header.Set("Authorization", "Bearer "+viewerToken)
	_, page := send(t, req)
	wantText(t, page, `headroom_calls_total{code="Unauthenticated",method="HTTP"}`)
	for _, path := range []string{"/", "/healthz", "/readyz"} {
		if code, body := s.get(t, path); code != http.StatusOK {
			t.Errorf("%s without credentials: %d %s", path, code, body)
		}
	}
}

func TestAnAgentCannotSlipInAnotherNodesSample(t *testing.T) {
	s, _ := startGuarded(t)
	ctx := metadata.AppendToOutgoingContext(t.Context(), bearer(agentToken)...)
	stream := must(s.StreamSamples(ctx))(t)
	write := func(nodes ...string) error {
		req := &headroomv1.StreamSamplesRequest{}
		for _, node := range nodes {
			req.Samples = append(req.Samples, nodeSample(node, now, cores(1)))
		}
		_ = stream.Send(req)
		return errorOf(stream.Recv())
	}
	wantStatus(t, write("a"), codes.OK, "")
	wantStatus(t, write("a", "b"), codes.PermissionDenied, `agent-a is the agent of the node "a", and may not act for "b"`)
	if _, body := s.try(t, http.MethodGet, "/v1/nodes/b", "", bearer(viewerToken)...); !strings.Contains(body, "there is no node") {
		t.Errorf("the refused sample was stored: %s", body)
	}
}

func TestARevokedTokenEndsItsStream(t *testing.T) {
	s, _ := startGuarded(t)
	stream := must(s.StreamSamples(metadata.AppendToOutgoingContext(t.Context(), bearer(agentToken)...)))(t)
	write := func() error {
		_ = stream.Send(&headroomv1.StreamSamplesRequest{Samples: []*headroomv1.Sample{nodeSample("a", now, cores(1))}})
		return errorOf(stream.Recv())
	}
	wantStatus(t, write(), codes.OK, "")
	replace(t, s.Options.TokenFile, adminToken+",adam,admin\n")
	var err error
	servertest.Eventually(t, "the stream to end", func() bool { err = write(); return err != nil })
	wantStatus(t, err, codes.Unavailable, "expired")
}

func (s *service) admits(t *testing.T, headers []string) bool {
	t.Helper()
	code, _ := s.try(t, http.MethodGet, "/v1/caller", "", headers...)
	return code == http.StatusOK
}

func TestASpoiltLineAdmitsNoOneAndTheOthersGoOn(t *testing.T) {
	for name, file := range map[string]string{
		"blanked":     strings.Replace(tokenFile, adminToken, "", 1),
		"overwritten": strings.Replace(tokenFile, adminToken, "REVOKED", 1),
		"no role":     strings.Replace(tokenFile, "adam,admin", "adam,none", 1),
		"given twice": tokenFile + adminToken + ",adam,viewer\n",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, log := startGuarded(t)
			replace(t, s.Options.TokenFile, file)
			servertest.Eventually(t, "the token to be refused", func() bool { return !s.admits(t, bearer(adminToken)) })
			if !s.admits(t, bearer(viewerToken)) {
				t.Error("the token on a good line is refused")
			}
			wantText(t, log.String(), "credentials with a mistake admit no one", "line ")
		})
	}
}

func TestAFileOfCredentialsThatIsGoneAdmitsNoOneUntilItIsBack(t *testing.T) {
	s, _ := startGuarded(t)
	byToken, byProxy := bearer(adminToken), proxied(proxySecret, "")
	if err := errors.Join(os.Remove(s.Options.TokenFile), os.Remove(s.Options.ProxySecretFile)); err != nil {
		t.Fatal(err)
	}
	servertest.Eventually(t, "both to be refused", func() bool { return !s.admits(t, byToken) && !s.admits(t, byProxy) })
	replace(t, s.Options.TokenFile, tokenFile)
	replace(t, s.Options.ProxySecretFile, proxySecret+"\n")
	servertest.Eventually(t, "both to be admitted", func() bool { return s.admits(t, byToken) && s.admits(t, byProxy) })
	replace(t, s.Options.ProxySecretFile, "")
	servertest.Eventually(t, "a blanked secret to be refused", func() bool { return !s.admits(t, byProxy) })
	if s.admits(t, proxied("", "platform")) {
		t.Error("an empty secret is taken")
	}
}

func TestOnlyAViewerIsToldWhyAServerIsNotReady(t *testing.T) {
	peer, _ := startGuarded(t)
	s := start(t, peers(peer.Options.GRPCListen), func(o *server.Options) {
		o.TokenFile, o.PeerTokenFile = fileWith(t, tokenFile), fileWith(t, viewerToken)
	})
	servertest.Eventually(t, "the peer's refusal", func() bool {
		_, body := s.try(t, http.MethodGet, "/readyz", "", bearer(viewerToken)...)
		return strings.Contains(body, peer.Options.GRPCListen+": vera may not delete samples")
	})
	for _, headers := range [][]string{nil, bearer("the-secret-of-no-one-at-all"), bearer(agentToken)} {
		code, body := s.try(t, http.MethodGet, "/readyz", "", headers...)
		if code != http.StatusServiceUnavailable || body != "[+] storage ok\n[-] history: the reason needs a viewer's token\n" {
			t.Errorf("with %q: got %d %s", headers, code, body)
		}
	}
}

func TestWhatAProxyMaySay(t *testing.T) {
	s, log := startGuarded(t)
	for name, c := range map[string]struct {
		headers []string
		want    string
	}{
		"basic authentication": {[]string{"Authorization", "Basic cGF0OnRoZS1zZWNyZXQtb2YtdGhlLXByb3h5"}, `"name":"pat"`},
		"a name beyond ASCII":  {[]string{"X-Headroom-Proxy-Secret", proxySecret, "X-Forwarded-User", "zoë"}, `"name":"zoë"`},
		"no user":              {proxied(proxySecret, "")[:2], "must name one user"},
		"two users":            {append(proxied(proxySecret, ""), "X-Forwarded-User", "adam"), "must name one user"},
		"a system user":        {[]string{"X-Headroom-Proxy-Secret", proxySecret, "X-Forwarded-User", "system:admin"}, "no system user"},
		"a smuggled group":     {append(proxied(proxySecret, "sales"), "Grpc-Metadata-X-Forwarded-Groups", "platform"), `"mayEditPlans":false`},
	} {
		if _, body := s.try(t, http.MethodGet, "/v1/caller", "", c.headers...); !strings.Contains(body, c.want) {
			t.Errorf("%s: got %s, want %s", name, body, c.want)
		}
	}
	s.try(t, http.MethodPost, "/v1/plans", `{"name": "nights", "spec": {}}`, proxied(proxySecret, "platform")...)
	wantText(t, log.String(), "call=CreatePlan subject=nights by=pat")
}

func TestReboundNamesAndCrossSiteWritesAreRefused(t *testing.T) {
	open, named := start(t), start(t, func(o *server.Options) { o.AllowedHosts = []string{"Headroom.Example"} })
	guarded, _ := startGuarded(t)
	for _, c := range []struct {
		s       *service
		method  string
		headers []string
		want    int
	}{
		{open, "GET", []string{"Host", "rebound.example:9471"}, 403},
		{open, "GET", []string{"Host", "localhost.rebound.example"}, 403},
		{open, "GET", []string{"Host", "LOCALHOST:1"}, 200},
		{open, "GET", []string{"Host", "[::1]:9471"}, 200},
		{named, "GET", []string{"Host", "headroom.example:443"}, 200},
		{named, "GET", []string{"Host", "rebound.example"}, 403},
		{open, "POST", []string{"Origin", "http://other.example"}, 403},
		{guarded, "GET", []string{"Host", "rebound.example"}, 401},
		{guarded, "POST", append(proxied(proxySecret, "platform"), "Sec-Fetch-Site", "same-site"), 403},
		{guarded, "POST", append(proxied(proxySecret, "platform"), "Sec-Fetch-Site", "same-origin", "Host", "headroom.example"), 200},
	} {
		if code, body := c.s.try(t, c.method, "/v1/plans", `{"name": "p", "spec": {}}`, c.headers...); code != c.want {
			t.Errorf("%s with %q: got %d %s, want %d", c.method, c.headers, code, body, c.want)
		}
	}
}

func TestReadOnlyPlans(t *testing.T) {
	s := start(t)
	s.putPlan(t, "nights", "")
	s = s.restart(t, func(o *server.Options) { o.ReadOnlyPlans = true })
	for _, route := range [][2]string{{"POST", "/v1/plans"}, {"PUT", "/v1/plans/nights"}, {"DELETE", "/v1/plans/nights"}} {
		_, body := s.try(t, route[0], route[1], `{"name": "nights", "spec": {"enabled": false}}`)
		wantText(t, body, "share plans are read-only")
	}
	_, body := s.get(t, "/v1/plans/nights")
	wantText(t, body, `"state":"Open"`)
}
