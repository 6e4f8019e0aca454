package testbed

import (
	"maps"
	"slices"
	"testing"
)

// SignIn gives a token to the dashboard's sign-in form.
func (tab *Tab) SignIn(token string) {
	tab.t.Helper()
	tab.Fill("token", token)
	tab.Click("Sign in")
}

// MakePlanInBrowser opens the dashboard at a loopback URL, signs in if there is a token, and creates a share plan by clicking and typing.
// The plan is always open, for all nodes. Fields are named by their path in the spec, as in
// {"gracePeriod": "3s", "watermarks.disk.target": "96", "ioLimit.bytesPerSecond": "100Mi"}.
func MakePlanInBrowser(t testing.TB, url, token, name string, fields map[string]string) {
	t.Helper()
	tab := OpenTab(t, url)
	if token != "" {
		tab.SignIn(token)
	}
	tab.Click("Share plans")
	tab.Click("New plan")
	tab.Fill("name", name)
	tab.Click("Advanced")
	for _, path := range slices.Sorted(maps.Keys(fields)) {
		tab.Fill(path, fields[path])
	}
	tab.Click("Create plan")
	tab.Until(`location.hash === "#/plans" || document.querySelector("form [role=alert]")`)
	if refusal := Eval[string](tab, `document.querySelector("form [role=alert]")?.innerText ?? ""`); refusal != "" {
		t.Fatalf("the dashboard did not create the plan: %s", refusal)
	}
	tab.See("Saved " + name)
	// An open page would go on polling the server for the rest of the test.
	tab.Go("about:blank")
}
