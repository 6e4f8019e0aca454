package server_test

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"headroom.dev/headroom/server/servertest"
)

// FuzzRoutes checks that no name, query, page token or body is the server's fault.
func FuzzRoutes(f *testing.F) {
	s := servertest.Start(f, servertest.Options(f))
	call := func(tb testing.TB, method, path, query, body string) (int, []byte) {
		req, err := http.NewRequestWithContext(tb.Context(), method, "http://"+s.Options.HTTPListen+path, strings.NewReader(body))
		if err != nil {
			tb.Fatal(err)
		}
		req.URL.RawQuery = query
		resp, err := http.DefaultClient.Do(req)
		if err != nil {
			tb.Fatal(err)
		}
		defer resp.Body.Close()
		var first json.RawMessage // A watch has no end.
		_ = json.NewDecoder(resp.Body).Decode(&first)
		return resp.StatusCode, first
	}
	recent := strings.Replace(samples, "2026-03-11T12:00:00Z", time.Now().Format(time.RFC3339), 1)
	if code, answer := call(f, "POST", "/v1/samples", "", recent); code != http.StatusOK {
		f.Fatalf("%d %s", code, answer)
	}
	var spec struct {
		Paths map[string]map[string]struct{ Parameters []struct{ Name, In string } }
	}
	if _, document := call(f, "GET", "/openapi.json", "", ""); json.Unmarshal(document, &spec) != nil || len(spec.Paths) < 30 {
		f.Fatalf("the document has %d routes", len(spec.Paths))
	}
	examples := map[string]string{
		"node": "a", "risk": "1%", "window": "2h", "horizon": "1d", "step": "5m", "pageSize": "1", "selector": "pool in (db)", "by": "day,node",
		"start": "2026-03-11T12:00:00Z", "until": "2026-03-11T12:00:00Z", "pageToken": base64.RawURLEncoding.EncodeToString([]byte("1:a")),
	}
	var routes [][2]string
	for _, path := range slices.Sorted(maps.Keys(spec.Paths)) {
		for _, method := range slices.Sorted(maps.Keys(spec.Paths[path])) {
			f.Add(uint8(len(routes)), "a", "", `{"name": "a", "spec": {}}`)
			f.Add(uint8(len(routes)), "\xff", "", "{\"\xff\": 1}")
			for _, p := range spec.Paths[path][method].Parameters {
				switch p.In {
				case "query":
					f.Add(uint8(len(routes)), "a", url.Values{p.Name: {cmp.Or(examples[p.Name], "2026-03-11")}}.Encode(), "")
				case "body":
					f.Add(uint8(len(routes)), "a", "", recent)
				}
			}
			routes = append(routes, [2]string{strings.ToUpper(method), path})
		}
	}
	variable := regexp.MustCompile(`\{.*?\}`)
	f.Fuzz(func(t *testing.T, route uint8, name, query, body string) {
		if strings.ContainsFunc(query, func(r rune) bool { return r <= ' ' || r == 0x7f }) {
			return // No client can send it.
		}
		r := routes[int(route)%len(routes)]
		if code, answer := call(t, r[0], variable.ReplaceAllLiteralString(r[1], url.PathEscape(name)), query, body); code >= 500 {
			t.Errorf("%s: got %d %s", r, code, answer)
		}
	})
}
