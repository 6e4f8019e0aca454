package e2e

import (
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

// dashboardProxy serves the dashboard over TLS below a path prefix. A request that answer handles does not reach the server.
func dashboardProxy(t *testing.T, server *testbed.Server, answer func(http.ResponseWriter, *http.Request) bool) string {
	t.Helper()
	forward := duplex.Handler(&httputil.ReverseProxy{
		Rewrite:      func(r *httputil.ProxyRequest) { r.SetURL(&url.URL{Scheme: "http", Host: server.HTTP}) },
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	})
	proxy := httptest.NewTLSServer(http.StripPrefix("/tools/headroom", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !answer(w, r) {
			forward.ServeHTTP(w, r)
		}
	})))
	t.Cleanup(proxy.Close)
	return proxy.URL + "/tools/headroom/"
}

func TestDashboardSignsIn(t *testing.T) {
	testbed.RunBesideOthers(t, 10*time.Second)
	const admin, viewer, agent = "admin-0123456789ab", "viewer-0123456789ab", "agent-0123456789ab"
	tokens := filepath.Join(t.TempDir(), "tokens.csv")
	if err := os.WriteFile(tokens, []byte(admin+",ada,admin\n"+viewer+",vic,viewer\n"+agent+",bot,agent,node-1\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	server := testbed.StartServer(t, "--token-file", tokens)
	var expired atomic.Bool
	home := dashboardProxy(t, server, func(_ http.ResponseWriter, r *http.Request) bool {
		if expired.Load() {
			r.Header.Set("Authorization", "Bearer expired-0123456789")
		}
		return false
	})
	testbed.MakePlanInBrowser(t, home, admin, "always", map[string]string{"gracePeriod": "3s", "watermarks.disk.critical": "99"})

	tab := testbed.OpenTab(t, home+"#/plans/always")
	wantStored := func(session, local int) {
		const tokensIn = `Object.values(%s).filter(value => value.includes("-0123456789ab")).length === %d`
		tab.Until(fmt.Sprintf(tokensIn+" && "+tokensIn+" && !document.cookie", "sessionStorage", session, "localStorage", local))
	}
	tab.See("kubectl headroom dashboard", "create token headroom-viewer")
	tab.SignIn("wrong-0123456789ab")
	tab.Until(`document.querySelector("[role=alert]")?.innerText.includes("token")`)
	screenshot(tab, "sign-in")
	wantStored(0, 0)
	tab.SignIn(agent)
	tab.See("bot may not read")
	tab.Click("Sign out")

	tab.SignIn(viewer)
	tab.See("Signed in as vic", "Only admins")
	tab.Until(`document.getElementsByName("watermarks.disk.critical")[0].value === "99"`)
	wantStored(1, 0)
	tab.Go(home + "#/plans")
	tab.See("always")
	dashboardOnlyDrafts(t, tab)
	tab.Click("Sign out")
	wantStored(0, 0)

	tab.Click("Stay signed in on this browser")
	tab.SignIn(admin)
	tab.See("Signed in as ada", "Create plan")
	wantStored(0, 1)
	expired.Store(true)
	tab.Click("Nodes")
	tab.See("The token is no longer accepted")
	wantStored(0, 0)
	expired.Store(false)
	tab.SignIn(admin)
	tab.See("No nodes yet")

	wantOnlyRequestsBelow(t, tab, home)
	if requests := strings.Join(tab.Requests(), "\n"); strings.Contains(requests, "0123456789") {
		t.Errorf("a token is in a URL:\n%s", requests)
	}
}
