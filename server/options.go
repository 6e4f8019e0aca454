package server

import (
	"errors"
	"fmt"
	"log/slog"
	"time"

	"headroom.dev/headroom/internal/kube"
	"headroom.dev/headroom/predictor/forecast"
	"headroom.dev/headroom/predictor/idle"
	"headroom.dev/headroom/predictor/price"
	"headroom.dev/headroom/predictor/total"
	"headroom.dev/headroom/predictor/units"
	"headroom.dev/headroom/server/internal/ingest"
	"headroom.dev/headroom/storage"
)

// The places for share plans.
const (
	// PlansLocal is the server's own store.
	PlansLocal = "local"
	// PlansKubernetes is the SharePlan objects of the cluster in Kubeconfig, or of the one that the server runs in.
	PlansKubernetes = "kubernetes"
)

// Options configure a server. Start from DefaultOptions. Errors name them by their flags.
type Options struct {
	DataDir string
	// GRPCListen and HTTPListen are host:port addresses. Port 0 picks a free one.
	GRPCListen, HTTPListen string
	// Insecure allows addresses off loopback without TLS or without authentication.
	Insecure bool
	// TLSCertFile and TLSKeyFile, like the other files here, are read again when they change.
	TLSCertFile, TLSKeyFile string
	// TokenFile has lines of token,name,role[,node].
	TokenFile string
	// KubernetesAuth takes the cluster's tokens, and lets its RBAC decide.
	KubernetesAuth bool
	// ProxySecretFile has the secret of a sign-in proxy, which names people and their groups in these headers.
	ProxySecretFile, ProxyUserHeader, ProxyGroupsHeader string
	ProxyAdminGroups                                    []string
	// AllowedHosts are the names that HTTP requests may use, besides addresses and localhost.
	AllowedHosts []string

	// RawRetention and RollupRetention are zero to keep what the store had.
	RawRetention, RollupRetention time.Duration
	// MaxSeries limits the nodes and containers in one UTC day.
	MaxSeries int
	// ClusterLabels, if there are any, replace those that name the store's cluster.
	ClusterLabels map[string]string

	// Peers are the gRPC addresses of the replicas to catch up from. This one may be among them.
	Peers []string
	// PeerCAFile, PeerName and PeerTokenFile are for calling them: the authorities to trust, the name in their certificates, and an admin's token.
	PeerCAFile, PeerName, PeerTokenFile string

	// StorageURL, if set, is a VictoriaMetrics that keeps the series too, up to /api/v1. StorageReadURL is that for queries, if it differs.
	StorageURL, StorageReadURL, StorageTokenFile, StorageCAFile string
	// StorageCluster tells this cluster's series from others' there.
	StorageCluster string

	// TimeZone is the IANA name of the zone that daily and weekly cycles follow.
	TimeZone string
	// StaleAfter is the age at which a node's last sample is no longer trusted.
	StaleAfter time.Duration
	// Risk and TargetUtilisation are indexed by units.Resource.
	Risk, TargetUtilisation [3]float64
	// ScaleAheadLead is how long it takes until a new pod is ready. The total forecasts in /metrics cover that.
	ScaleAheadLead time.Duration
	// AdviceMetrics is the highest number of containers whose advice is in /metrics.
	AdviceMetrics int

	// Kubeconfig, if set, names a cluster to observe through its metrics-server.
	Kubeconfig, KubeContext string
	// PollInterval is zero to leave metrics-server alone.
	PollInterval time.Duration

	// Plans says where share plans are kept: PlansLocal or PlansKubernetes.
	Plans string
	// ReadOnlyPlans refuses every change to them.
	ReadOnlyPlans bool
	// SummaryNamespace, if set, has the ConfigMap in which the server sums its cluster up for "headroom fleet".
	SummaryNamespace string
	// QuotaTTL is how long a quota holds.
	QuotaTTL time.Duration

	// Prices may be empty. Savings are then not given in money.
	Prices price.List
	// NodeGroupLabel names a node's group in the savings. If it is empty, the labels of the common node pools do.
	NodeGroupLabel string

	// Simulated labels the data as simulated.
	Simulated bool
	Logger    *slog.Logger
	// Clock tells the time.
	Clock func() time.Time
	// Uptime measures the time that really passes, and cannot be set. History expires only by that.
	Uptime func() time.Duration
	// Stopwatch times the server's own work, so that it can do less of what is slow.
	Stopwatch func() time.Time
}

// DefaultOptions returns the options of "headroom serve" without flags.
func DefaultOptions() Options {
	started := time.Now()
	o := Options{
		DataDir: "headroom-data", GRPCListen: "127.0.0.1:9470", HTTPListen: "127.0.0.1:9471",
		MaxSeries: storage.DefaultMaxSeries,
		TimeZone:  "UTC", StaleAfter: forecast.DefaultStaleAfter, PollInterval: 15 * time.Second,
		ScaleAheadLead: total.DefaultLead, AdviceMetrics: 5000,
		StorageCluster: "default", Plans: PlansLocal, QuotaTTL: 5 * time.Minute,
		ProxyUserHeader: "X-Forwarded-User", ProxyGroupsHeader: "X-Forwarded-Groups",
		Logger: slog.Default(), Clock: time.Now, Stopwatch: time.Now, Uptime: func() time.Duration { return time.Since(started) },
	}
	for _, r := range units.Resources() {
		o.Risk[r] = forecast.DefaultRisk(r)
		o.TargetUtilisation[r] = idle.DefaultTarget(r)
	}
	return o
}

// validate returns all that is wrong at once.
func (o Options) validate() error {
	var errs []error
	check := func(ok bool, format string, args ...any) {
		if !ok {
			errs = append(errs, fmt.Errorf(format, args...))
		}
	}
	check(o.DataDir != "", "--data must name a directory")
	errs = append(errs, o.validateSecurity(), o.validateSavings())
	check(o.RawRetention >= 0, "--raw-retention must be above zero")
	check(o.RollupRetention == 0 || o.RollupRetention >= o.RawRetention, "--rollup-retention must be at least --raw-retention")
	check(ingest.CheckCluster(o.ClusterLabels) == nil, "--cluster-label: %v", ingest.ErrBadCluster)
	check(o.MaxSeries > 0, "--max-series must be above zero")
	_, err := time.LoadLocation(o.TimeZone)
	check(err == nil && o.TimeZone != "Local", "--time-zone %q is not an IANA name such as Europe/Berlin", o.TimeZone)
	check(o.StaleAfter > 0, "--stale-after must be above zero")
	for _, r := range units.Resources() {
		check(o.Risk[r] >= forecast.MinRisk && o.Risk[r] <= forecast.MaxRisk,
			"--risk of %s must be from %g to %g, not %g", r, forecast.MinRisk, forecast.MaxRisk, o.Risk[r])
		check(o.TargetUtilisation[r] > 0 && o.TargetUtilisation[r] <= 1,
			"--target-utilisation of %s must be above 0 and at most 1, not %g", r, o.TargetUtilisation[r])
	}
	check(o.ScaleAheadLead > 0 && o.ScaleAheadLead <= forecast.MaxHorizon, "--scale-ahead-lead must be above zero and at most 7d")
	check(o.AdviceMetrics >= 0, "--advice-metrics must not be negative")
	check(o.PollInterval == 0 || o.PollInterval >= time.Second, "--poll-interval must be at least 1s, or 0 for no polling")
	check(o.Plans == PlansLocal || o.Plans == PlansKubernetes, "--plans must be local or kubernetes, not %q", o.Plans)
	check(o.Plans != PlansKubernetes || o.Kubeconfig != "" || kube.InPod(), "--plans kubernetes needs --kubeconfig outside a pod")
	check(o.SummaryNamespace == "" || o.Plans == PlansKubernetes && kube.CheckNamespace(o.SummaryNamespace) == nil,
		"--summary-namespace must name a namespace, and needs --plans kubernetes")
	check(o.QuotaTTL >= 3*time.Second, "--quota-ttl must be at least 3s")
	check(o.KubeContext == "" || o.Kubeconfig != "", "--context needs --kubeconfig")
	return errors.Join(errs...)
}
