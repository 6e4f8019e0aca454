package dashboard

import (
	"io/fs"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func get(t *testing.T, target, etag string) *httptest.ResponseRecorder {
	t.Helper()
	mux, w := http.NewServeMux(), httptest.NewRecorder()
	Register(mux)
	r := httptest.NewRequestWithContext(t.Context(), http.MethodGet, target, nil)
	r.Header.Set("If-None-Match", etag)
	mux.ServeHTTP(w, r)
	return w
}

func TestEveryFileIsServedWithItsTypeAndThePolicy(t *testing.T) {
	assets, err := fs.Glob(dist, "dist/assets/*")
	if err != nil || len(assets) == 0 {
		t.Fatalf("the bundle has %v (%v)", assets, err)
	}
	for _, name := range append(assets, "dist/") {
		target := strings.TrimPrefix(name, "dist")
		w := get(t, target, "")
		h := w.Header()
		if w.Code != http.StatusOK || w.Body.Len() == 0 || h.Get("Content-Type") == "" || h.Get("X-Content-Type-Options") != "nosniff" {
			t.Errorf("%s: status %d, %d bytes, headers %v", target, w.Code, w.Body.Len(), h)
		}
		if csp := h.Get("Content-Security-Policy"); !strings.Contains(csp, "frame-ancestors 'none'") || strings.Contains(csp, "unsafe") {
			t.Errorf("%s has the policy %q", target, csp)
		}
		if again := get(t, target, h.Get("ETag")); again.Code != http.StatusNotModified {
			t.Errorf("%s: status %d for a browser that has it", target, again.Code)
		}
		if other := get(t, target, `"older"`); other.Code != http.StatusOK {
			t.Errorf("%s: status %d for a browser that has another version", target, other.Code)
		}
	}
}

func TestOtherPathsAreNotFound(t *testing.T) {
	for _, target := range []string{"/nodes", "/assets/", "/assets/missing.js", "/assets/..%2Findex.html", "/assets/%2E"} {
		if w := get(t, target, ""); w.Code != http.StatusNotFound {
			t.Errorf("%s: status %d", target, w.Code)
		}
	}
}
