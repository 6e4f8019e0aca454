package fleet

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/client-go/rest"
	clocktesting "k8s.io/utils/clock/testing"

	"headroom.dev/headroom/predictor/price"
	"headroom.dev/headroom/predictor/repack"
)

var noon = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

// clusterOf serves nodes of 4 cores that each run a pod of 1 core, and a summary of some age. It forbids one resource, if named.
func clusterOf(t *testing.T, name string, nodes int, summaryAge time.Duration, forbidden string) Cluster {
	items := map[string][]string{}
	for i := range nodes {
		items["nodes"] = append(items["nodes"], fmt.Sprintf(`{"metadata": {"name": "n%d"}, "status": {"allocatable": {"cpu": "4", "pods": "9"}}}`, i))
		items["pods"] = append(items["pods"], fmt.Sprintf(`{
			"metadata": {"name": "web-%d", "namespace": "shop", "ownerReferences": [{"kind": "ReplicaSet", "name": "web", "controller": true}]},
			"spec": {"nodeName": "n%[1]d", "containers": [{"name": "app", "resources": {"requests": {"cpu": "1"}}}]}}`, i))
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		last := path.Base(r.URL.Path)
		switch last {
		case forbidden:
			w.WriteHeader(http.StatusForbidden)
		case "headroom-summary":
			fmt.Fprintf(w, `{"data": {"summary": %q}}`, fmt.Sprintf(`{"time": %q}`, noon.Add(-summaryAge).Format(time.RFC3339)))
		default:
			fmt.Fprintf(w, `{"items": [%s]}`, strings.Join(items[last], ","))
		}
	}))
	t.Cleanup(server.Close)
	return Cluster{Name: name, Config: &rest.Config{Host: server.URL}}
}

func TestSurveyRanksByGainAndKeepsEachFailureInItsRow(t *testing.T) {
	report, err := Survey(t.Context(), []Cluster{
		{Name: "broken", Problem: errors.New("no such user")},
		clusterOf(t, "closed", 4, 0, "pods"),
		clusterOf(t, "small", 2, time.Hour, ""),
		clusterOf(t, "wasteful", 4, time.Minute, ""),
	}, Options{Namespace: "headroom", Plan: repack.DefaultOptions(), Parallel: 2, Timeout: time.Minute, Clock: clocktesting.NewFakePassiveClock(noon)})
	if err != nil {
		t.Fatal(err)
	}
	want := []string{
		"wasteful frees 3, summary true: []",
		"small frees 1, summary false: [its server has been silent",
		"closed frees 0, summary true: [no repack was planned: RBAC does not allow to list pods",
		"broken frees 0, summary false: no such user[]",
	}
	var got []string
	for _, c := range report.GetClusters() {
		got = append(got, fmt.Sprintf("%s frees %d, summary %v: %s%v", c.GetName(), c.GetGain().GetFreeableNodes(), c.GetSummary() != nil, c.GetUnreachable(), c.GetNotes()))
	}
	if !slices.EqualFunc(got, want, strings.HasPrefix) {
		t.Errorf("got %q", got)
	}
}

func TestSurveySaysWhatItsSavingsAreIn(t *testing.T) {
	opts := Options{Namespace: "headroom", Plan: repack.DefaultOptions(), Parallel: 1, Timeout: time.Minute, Clock: clocktesting.NewFakePassiveClock(noon)}
	opts.Plan.Prices = price.List{Currency: "USD", Period: "month"}
	if report, err := Survey(t.Context(), nil, opts); err != nil || report.GetSavingUnit() != "" {
		t.Errorf("without prices: %v, %v", report, err)
	}
	opts.Plan.Prices.Set("cpu", 20)
	if report, err := Survey(t.Context(), nil, opts); err != nil || report.GetSavingUnit() != "USD per month" {
		t.Errorf("with prices: %v, %v", report, err)
	}
}

func TestACallThatIgnoresItsContextIsGivenUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		signedIn := make(chan struct{})
		defer close(signedIn)
		_, err := within(t.Context(), time.Minute, func(context.Context) (int, error) {
			<-signedIn
			return 0, nil
		})
		if fmt.Sprint(err) != "no answer within 1m0s" {
			t.Errorf("got %v", err)
		}
	})
}

func TestNamed(t *testing.T) {
	for patterns, want := range map[string]string{
		"": "arn:cluster/prod prod.eu test", "*prod*": "arn:cluster/prod prod.eu", "test prod.eu": "prod.eu test",
		"test prod": `none of the 3 clusters is called "prod"`, "t.st": `none of the 3 clusters is called "t.st"`,
	} {
		clusters, err := Named([]Cluster{{Name: "arn:cluster/prod"}, {Name: "prod.eu"}, {Name: "test"}}, strings.Fields(patterns))
		var got []string
		for _, c := range clusters {
			got = append(got, c.Name)
		}
		if err != nil {
			got = append(got, err.Error())
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%q: got %q", patterns, got)
		}
	}
}
