package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"headroom.dev/headroom/bench/internal/testbed"
	"headroom.dev/headroom/internal/duplex"
)

// dashboardBed has two replicas with TLS behind one address, which keep their plans in a real API server.
type dashboardBed struct {
	*testbed.Cluster
	replicas [2]*testbed.Server
	address  string
	tab      *testbed.Tab
}

func TestDashboardInACluster(t *testing.T) {
	testbed.WithCluster(t, testbed.ClusterOptions{NoNode: true, Takes: 50 * time.Second}, func(c *testbed.Cluster) {
		b := newDashboardBed(t, c)
		b.createsASharePlan(t)
		b.exportsForKubectl(t)
		b.keepsKubectlsChange(t)
		b.signsOutEveryTab(t)
		b.keepsADraftPastItsToken(t)
		b.outlivesAReplica(t)
		b.signsInThroughAProxy(t)
	})
}

func newDashboardBed(t *testing.T, c *testbed.Cluster) *dashboardBed {
	c.Install(t, testbed.Everything, "crds/shareplans.yaml", "crds/repacks.yaml", "server.yaml", "people.yaml")
	c.Kubectl(t, "create", "clusterrolebinding", "ops", "--clusterrole=headroom-admin", "--group=ops")
	b := &dashboardBed{Cluster: c}
	secretFile := filepath.Join(t.TempDir(), "secret")
	replaceFile(t, secretFile, proxySecret)
	kubeconfig := c.Kubeconfig(t, "headroom", "headroom-server")
	for i := range b.replicas {
		b.replicas[i] = testbed.StartServer(t, "--plans=kubernetes", "--poll-interval=0", "--kubeconfig", kubeconfig, "--kubernetes-auth",
			"--tls-cert-file", c.CertFile, "--tls-key-file", c.KeyFile, "--proxy-secret-file", secretFile)
	}
	b.address = testbed.StartProxy(t, "127.0.0.1:0", b.replicas[0].HTTP, b.replicas[1].HTTP).Address
	b.tab = testbed.OpenTab(t, b.home()+"#/plans")
	return b
}

// replaceFile never shows a reader half a file.
func replaceFile(t *testing.T, path, content string) {
	t.Helper()
	if err := os.WriteFile(path+".new", []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := os.Rename(path+".new", path); err != nil {
		t.Fatal(err)
	}
}

func (b *dashboardBed) home() string { return "https://" + b.address + "/" }

func (b *dashboardBed) adminToken(t *testing.T) string {
	return strings.TrimSpace(b.Kubectl(t, "--namespace=headroom", "create", "token", "headroom-admin", "--audience=headroom"))
}

func (b *dashboardBed) wantMax(t *testing.T, want string) {
	t.Helper()
	if got := b.Kubectl(t, "get", "shareplan", "nights", "--output=jsonpath={.spec.max.cpu},{.spec.max.memory}"); got != want {
		t.Fatalf("the SharePlan's max is %s, not %s", got, want)
	}
}

func (b *dashboardBed) createsASharePlan(t *testing.T) {
	b.tab.SignIn(b.adminToken(t))
	b.tab.Click("New plan")
	b.tab.Fill("name", "nights")
	b.tab.Fill("max.cpu", "10%")
	b.tab.Click("In time slots")
	b.tab.Click("Add a slot")
	b.tab.Click("Create plan")
	b.tab.See("Saved nights")
	b.wantMax(t, "10%,")
}

func (b *dashboardBed) exportsForKubectl(t *testing.T) {
	b.tab.Click("Edit nights")
	b.tab.Fill("max.cpu", "4")
	b.tab.Click("Export YAML")
	b.Kubectl(t, "apply", "--filename", b.tab.Downloaded("nights.yaml"))
	b.tab.Click("Cancel")
	b.tab.See("4 CPU", "22:00–06:00")
}

func (b *dashboardBed) keepsKubectlsChange(t *testing.T) {
	t.Setenv("HEADROOM_TOKEN", b.adminToken(t))
	trust := "--server-ca-file=" + b.CertFile
	file := filepath.Join(t.TempDir(), "nights.yaml")
	replaceFile(t, file, b.replicas[0].Run(t, "plan", "get", "nights", "--output=yaml", trust))
	b.tab.Click("Delete nights")
	b.Kubectl(t, "patch", "shareplan", "nights", "--type=merge", "--patch", `{"spec": {"max": {"memory": "8Gi"}}}`)

	b.tab.Click("Delete plan")
	b.tab.See("Someone else has changed nights", "8Gi memory")
	_, refusal, _ := b.replicas[1].Try(t, "plan", "edit", "--filename", file, trust)
	wantParts(t, refusal, "has changed since this manifest was written")
	_, refusal, _ = b.replicas[1].Try(t, "plan", "delete", "--filename", file, trust)
	wantParts(t, refusal, "so it was kept")
	b.wantMax(t, "4,8Gi")
}

func (b *dashboardBed) signsOutEveryTab(t *testing.T) {
	token := b.adminToken(t)
	editing := b.tab.OpenBeside(b.home() + "#/plans/nights")
	editing.SignIn(token)
	editing.Fill("max.cpu", "5")
	away := b.tab.OpenBeside(b.home() + "#/plans")
	away.SignIn(token)
	away.See("Disable")
	away.Go("about:blank")

	b.tab.Click("Sign out")
	editing.See("Where to get a token")
	editing.Until(`!Object.values(sessionStorage).join().includes("nights")`)
	away.Go(b.home() + "#/plans")
	away.See("Where to get a token")
}

// signInBriefly gives the token, which lasts for seconds. On a busy machine one may run out before it is used, and the next then gets longer.
func (b *dashboardBed) signInBriefly(t *testing.T) (token string) {
	lasts := 4 * time.Second
	testbed.Eventually(t, "the sign-in with a short token", func() error {
		lasts *= 2
		token = b.ShortToken(t, b.adminToken(t), lasts)
		b.tab.SignIn(token)
		b.tab.Until(`/This is your draft from earlier|Where to get a token/.test(document.body.innerText)`)
		return lacksPart(testbed.Eval[string](b.tab, "document.body.innerText"), "This is your draft from earlier")
	})
	return token
}

func (b *dashboardBed) keepsADraftPastItsToken(t *testing.T) {
	// The draft is typed under a long token, which the tab then loses, so that typing does not race the short one.
	long := b.adminToken(t)
	b.tab.SignIn(long)
	b.tab.Click("Edit nights")
	b.tab.Fill("max.cpu", "6")
	b.tab.See("It selects no node")
	testbed.Eval[bool](b.tab, fmt.Sprintf(`sessionStorage.removeItem(Object.keys(sessionStorage).find(key => sessionStorage[key] === %q)), true`, long))
	b.tab.Go(b.tab.URL())

	t.Setenv("HEADROOM_TOKEN", b.signInBriefly(t))
	for _, replica := range b.replicas {
		replica.Await(t, "the token to expire", func() error {
			_, refusal, _ := replica.Try(t, "plan", "--server-ca-file", b.CertFile)
			time.Sleep(time.Second) // Commands without a pause would take a core from other tests.
			return lacksPart(refusal, "the token is wrong or has expired")
		})
	}
	// A preview that was still due may have been refused already, and taken the button away.
	testbed.Eval[bool](b.tab, `[...document.querySelectorAll("button")].find(b => b.innerText === "Save plan")?.click(), true`)
	b.tab.See("The token is no longer accepted")
	b.wantMax(t, "4,8Gi")
	b.tab.SignIn(long)
	b.tab.See("This is your draft from earlier")
	screenshot(b.tab, "plan-restored")
}

// outlivesAReplica saves the draft on another replica than the one that gave its version.
func (b *dashboardBed) outlivesAReplica(t *testing.T) {
	b.replicas[0].Kill()
	b.tab.Click("Save plan")
	b.tab.See("Saved nights")
	b.wantMax(t, "6,8Gi")
}

// signInProxy does what oauth2-proxy does. It has a form for the group, and takes only the cookies of the current session.
func (b *dashboardBed) signInProxy(t *testing.T, session *atomic.Int32) string {
	certificate, err := os.ReadFile(b.CertFile)
	if err != nil {
		t.Fatal(err)
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(certificate)
	forward := duplex.Handler(&httputil.ReverseProxy{
		Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}},
		Rewrite:   func(r *httputil.ProxyRequest) { r.SetURL(&url.URL{Scheme: "https", Host: b.address}) },
	})
	cookieName := func() string { return fmt.Sprint("session-", session.Load()) }
	routes := http.NewServeMux()
	routes.HandleFunc("GET /login", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `<html><form method="post"><input name="group"><button>Log in</button></form>`)
	})
	routes.HandleFunc("POST /login", func(w http.ResponseWriter, r *http.Request) {
		http.SetCookie(w, &http.Cookie{Name: cookieName(), Value: r.FormValue("group")})
		http.Redirect(w, r, "/#/plans", http.StatusSeeOther)
	})
	routes.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		group, err := r.Cookie(cookieName())
		if err != nil {
			http.Redirect(w, r, "/login", http.StatusSeeOther)
			return
		}
		r.Header.Set("X-Headroom-Proxy-Secret", proxySecret)
		r.Header.Set("X-Forwarded-User", "pat-of-"+group.Value)
		r.Header.Set("X-Forwarded-Groups", group.Value)
		forward.ServeHTTP(w, r)
	})
	proxy := httptest.NewTLSServer(routes)
	t.Cleanup(proxy.Close)
	return proxy.URL + "/"
}

func (b *dashboardBed) signsInThroughAProxy(t *testing.T) {
	var session atomic.Int32
	home := b.signInProxy(t, &session)
	logIn := func(group string) {
		b.tab.Go(home)
		b.tab.Fill("group", group)
		b.tab.Click("Log in")
	}
	logIn("guests")
	b.tab.See("pat-of-guests may not read")
	session.Add(1)
	logIn("ops")
	b.tab.Click("Edit nights")
	b.tab.Fill("max.cpu", "7")
	session.Add(1)
	b.tab.Click("Save plan")
	b.tab.See("Behind a sign-in proxy, reload the page")

	logIn("ops")
	b.tab.See("Signed in as pat-of-ops", "Unsaved draft")
	b.tab.Click("Edit nights")
	b.tab.Click("Save plan")
	b.tab.See("Saved nights")
	b.wantMax(t, "7,8Gi")
	b.tab.Click("Delete nights")
	b.tab.Click("Delete plan")
	b.tab.See("Deleted nights")
	if left := b.Kubectl(t, "get", "shareplans", "--output=name"); left != "" {
		t.Errorf("these are left: %s", left)
	}
}
