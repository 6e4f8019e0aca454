package e2e

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/dynamicpb"

	"headroom.dev/headroom/bench/internal/testbed"
	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
)

// teamCalls are all that a team may make, once it names its namespace.
var teamCalls = strings.Fields("ListWorkloads GetWorkload ListRecommendations ListTotals GetHistory GetForecast GetPeakHours ReadSamples ReadRollups GetSavings ExportSavings")

func TestInstallKeepsATeamToItsNamespaces(t *testing.T) {
	testbed.WithCluster(t, testbed.ClusterOptions{FakeNodes: true, Takes: 20 * time.Second}, func(c *testbed.Cluster) {
		c.Install(t, "teams.enabled=true", "server.yaml", "people.yaml", "teams.yaml")
		tokenOf := func(namespace, account string) string {
			return c.Kubectl(t, "create", "token", "--namespace="+namespace, account, "--audience=headroom")
		}
		c.Kubectl(t, "create", "serviceaccount", "member")
		c.Kubectl(t, "create", "serviceaccount", "auditor")
		c.Kubectl(t, "create", "clusterrolebinding", "auditor", "--clusterrole=view", "--serviceaccount=default:auditor")
		for namespace, role := range map[string]string{"shop": "view", "billing": "edit"} {
			c.Kubectl(t, "create", "namespace", namespace)
			c.Kubectl(t, "create", "rolebinding", "team", "--namespace="+namespace, "--clusterrole="+role, "--serviceaccount=default:member")
		}
		testbed.Eventually(t, "the roles to be aggregated", func() error {
			if rules := c.Kubectl(t, "get", "clusterrole/edit", "--output=jsonpath={.rules}"); !strings.Contains(rules, `"workloads"`) {
				return errors.New("edit lacks the right")
			}
			return nil
		})
		server := testbed.StartServer(t, "--kubeconfig", c.Kubeconfig(t, "headroom", "headroom-server"), "--kubernetes-auth", "--plans=local",
			"--poll-interval=0", "--price=cpu=0.03", "--currency=EUR")
		writeTeams(t, server, tokenOf("headroom", "headroom-admin"), "shop", "billing", "hidden")

		member := tokenOf("default", "member")
		tryEveryRPC(t, server, member)
		// The ClusterRole view shows no nodes, so it makes no one a viewer.
		for route, want := range map[string]int{"GET /v1/workloads?namespace=hidden": http.StatusOK, "GET /v1/nodes": http.StatusForbidden} {
			if code, body := callAs(t, server, bearer(tokenOf("default", "auditor")), route, ""); code != want {
				t.Errorf("%s with view in the whole cluster: %d %s", route, code, body)
			}
		}
		if code, body := callAs(t, server, bearer(member), "GET /metrics?namespace=shop", ""); code != http.StatusForbidden {
			t.Errorf("/metrics: %d %.300s", code, body)
		}
		browseAsTeam(t, server, member)
	})
}

// writeTeams gives each namespace the workload "web", all on one node.
func writeTeams(t *testing.T, server *testbed.Server, adminToken string, namespaces ...string) {
	req := &headroomv1.WriteSamplesRequest{Samples: testbed.Daily{Node: "a", Cores: 4}.Samples(50*time.Hour, 5*time.Minute)}
	for _, namespace := range namespaces {
		for _, s := range (testbed.Daily{Node: "a", Deployment: "web", Cores: 1}).Samples(50*time.Hour, 5*time.Minute) {
			s.Namespace = namespace
			s.Requests = &headroomv1.Resources{CpuCores: new(4.0)}
			req.Samples = append(req.Samples, s)
		}
	}
	if code, body := callAs(t, server, bearer(adminToken), "POST /v1/samples", protojson.Format(req)); code != http.StatusOK {
		t.Fatal(code, body)
	}
}

func everyRPC() (all []protoreflect.MethodDescriptor) {
	protoregistry.GlobalFiles.RangeFilesByPackage("headroom.v1", func(file protoreflect.FileDescriptor) bool {
		for i := range file.Services().Len() {
			methods := file.Services().Get(i).Methods()
			for j := range methods.Len() {
				all = append(all, methods.Get(j))
			}
		}
		return true
	})
	return all
}

func tryEveryRPC(t *testing.T, server *testbed.Server, token string) {
	conn, err := grpc.NewClient(server.GRPC, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	answered := 0
	for _, method := range everyRPC() {
		for _, namespace := range []string{"shop", "hidden", ""} {
			want := codes.PermissionDenied
			if method.Name() == "GetCaller" || namespace == "shop" && slices.Contains(teamCalls, string(method.Name())) {
				want = codes.OK
				answered++
			}
			answer, err := invokeAbout(t, conn, method, token, namespace)
			if status.Code(err) != want || strings.Contains(answer, "hidden") || want == codes.OK && len(answer) < 50 {
				t.Errorf("%s about %q: got %v and %.300s, want %v", method.Name(), namespace, err, answer, want)
			}
		}
	}
	if answered != len(teamCalls)+3 {
		t.Errorf("%d calls were answered", answered)
	}
}

// invokeAbout names the namespace and the workload "web" where the request can, and gives all answers as JSON.
func invokeAbout(t *testing.T, conn *grpc.ClientConn, method protoreflect.MethodDescriptor, token, namespace string) (answers string, _ error) {
	req := dynamicpb.NewMessage(method.Input())
	for name, value := range map[protoreflect.Name]string{"namespace": namespace, "workload": "web"} {
		if field := method.Input().Fields().ByName(name); field != nil {
			req.Set(field, protoreflect.ValueOfString(value))
		}
	}
	ctx := metadata.AppendToOutgoingContext(t.Context(), "authorization", "Bearer "+token)
	stream, err := conn.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, fmt.Sprintf("/%s/%s", method.Parent().FullName(), method.Name()))
	if err != nil {
		return "", err
	}
	_, _ = stream.SendMsg(req), stream.CloseSend() // A refusal is told to the receiving side.
	for {
		answer := dynamicpb.NewMessage(method.Output())
		if err := stream.RecvMsg(answer); errors.Is(err, io.EOF) {
			return answers, nil
		} else if err != nil {
			return answers, err
		}
		answers += protojson.Format(answer)
	}
}

func browseAsTeam(t *testing.T, server *testbed.Server, token string) {
	home := "http://" + server.HTTP + "/"
	tab := testbed.OpenTab(t, home)
	tab.SignIn(token)
	tab.See("Signed in as", "deployment/web", "billing")
	tab.Until(`[...document.querySelectorAll("nav a")].map(a => a.innerText.trim()).join() === "Workloads,Savings"`)
	tab.Until(`[...document.querySelectorAll("option")].map(o => o.value).join() === "billing,shop"`)
	tab.Go(home + "#/workloads?namespace=shop")
	tab.Click("deployment/web")
	tab.See("Namespace shop", "Bound", "app · CPU", "web-0")
	tab.Until(`!document.querySelector("a[href*=nodes]")`)
	tab.Go(home + "#/workloads?namespace=shop")
	tab.Click("Savings")
	tab.See("the namespace shop", "EUR by fitting", "The baseline is")
	screenshot(tab, "team-savings")
	tab.Go(home + "#/nodes")
	tab.See("This page is about the whole cluster")
	// Only the first call, which was made before signing in, may have failed.
	if failed := tab.Console(); len(failed) > 1 {
		t.Errorf("calls failed: %q", failed)
	}
}

func (r *release) aTeamReachesItsNamespace() {
	r.tell("with only view in a namespace, a token and a certificate each reach the server, and borrow no account")
	r.Kubectl(r, "create", "serviceaccount", "member")
	r.Kubectl(r, "create", "rolebinding", "team", "--clusterrole=view", "--serviceaccount=default:member", "--group=shoppers")
	person := r.KubeconfigOfPerson(r, "pat", "shoppers")
	out, err := r.plugin(person, "savings", "--namespace=default")
	r.refusal(out, err, "teams.groups")
	r.upgrade("teams.groups={shoppers,system:serviceaccounts:default}")
	for name, kubeconfig := range map[string]string{"system:serviceaccount:default:member": r.Kubeconfig(r, "default", "member"), "pat": person} {
		testbed.Eventually(r, "the team to read", func() error {
			_, savingsErr := r.plugin(kubeconfig, "savings", "--namespace=default")
			_, adviceErr := r.plugin(kubeconfig, "recommend", "--namespace=default")
			return errors.Join(savingsErr, adviceErr)
		})
		out, err := r.plugin(kubeconfig, "workloads", "--namespace="+home)
		r.refusal(out, err, name+" may not read the namespace "+home)
		out, err = r.plugin(kubeconfig, "savings")
		r.refusal(out, err, "as with -n")
	}
	dashboard := testbed.Start(r, filepath.Join(r.cli, "headroom"), "dashboard", "--listen=127.0.0.1:0", "--kubeconfig", person, "--headroom-namespace", home)
	defer dashboard.Stop(r)
	r.await("the dashboard", dashboard.Log, `http://\S+`)
	relay := &testbed.Server{HTTP: regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(dashboard.Log())}
	_, caller := relay.Get(r, "/v1/caller")
	wantParts(r.T, strings.ReplaceAll(caller, " ", ""), `"name":"pat"`, `"mayRead":false`)
}
