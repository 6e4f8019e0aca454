package controller

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"headroom.dev/headroom/clients/controller/internal/resize"
	"headroom.dev/headroom/clients/internal/repackstore"
	"headroom.dev/headroom/clients/internal/slots"
	"headroom.dev/headroom/clients/sdk"
	"headroom.dev/headroom/internal/kube"
	"headroom.dev/headroom/predictor/place"
	"headroom.dev/headroom/predictor/repack"
	"headroom.dev/headroom/predictor/share"
)

// The features that a controller can serve. They are named as in the chart.
const (
	// Lending has Jobs fall back, and takes back the offers of dead agents.
	Lending = "lending"
	// Repacking carries Repacks out, and removes their expired marks.
	Repacking = "repacking"
	// Fitting keeps the records of fitted workloads, and resizes pods in place.
	Fitting = "fitting"
)

// Options configure a controller. Start from DefaultOptions. Errors name them by their flags.
type Options struct {
	// Kubeconfig and KubeContext may be empty, to find the cluster as kubectl does.
	Kubeconfig, KubeContext string
	// Namespace is where Headroom is installed.
	Namespace string
	// HTTPListen is the address for probes and metrics.
	HTTPListen string
	// Servers are the gRPC addresses of the replicas. With none, plans go by requests alone.
	Servers     []string
	Credentials sdk.Credentials
	// Threshold is the share of each resource that a node's bound may reach, indexed by units.Resource.
	Threshold [3]float64

	// Features has any of Lending, Repacking and Fitting.
	Features []string
	// ResizeStep is how long one replica runs with a cut before the others follow.
	ResizeStep time.Duration

	// Repack has it make plans of its own. Without that, it only carries out those that others create.
	Repack bool
	Plan   repack.Options
	// Windows are when it does, such as "Mon-Fri 22:00-06:00" in TimeZone. With none, that is always.
	Windows      []string
	TimeZone     string
	Every        time.Duration
	MovesPerHour int
	// StepTimeout is how long a step's replacements have to become ready, and KeepEmpty how long a freed node stays tainted.
	StepTimeout, KeepEmpty time.Duration
	// StepsAtOnce is the most independent steps that are made at the same time.
	StepsAtOnce int

	// Propose shows on the servers' dashboards what a repack would do, without the windows and the hourly limit.
	Propose bool

	// DryRun logs what it would do, and changes nothing.
	DryRun bool
	Logger *slog.Logger
}

// DefaultOptions listen on loopback, and only carry out the Repacks that others create.
func DefaultOptions() Options {
	terms := repackstore.DefaultTerms()
	return Options{
		Namespace: kube.DefaultNamespace, HTTPListen: "127.0.0.1:9475", Threshold: place.DefaultPolicy().Threshold,
		Features: []string{Repacking}, ResizeStep: resize.DefaultStep,
		Plan: repack.DefaultOptions(), TimeZone: "UTC", Every: 10 * time.Minute, MovesPerHour: 60,
		StepTimeout: terms.StepTimeout, KeepEmpty: terms.KeepEmpty, StepsAtOnce: terms.StepsAtOnce, Logger: slog.Default(),
	}
}

func (o Options) terms() repackstore.Terms {
	return repackstore.Terms{StepTimeout: o.StepTimeout, KeepEmpty: o.KeepEmpty, StepsAtOnce: o.StepsAtOnce}
}

func (o Options) has(feature string) bool { return slices.Contains(o.Features, feature) }

func (o Options) carriesOutRepacks() bool { return o.has(Repacking) && !o.DryRun }

func (o Options) validateFeatures() error {
	var errs []error
	for _, feature := range o.Features {
		if feature != Lending && feature != Repacking && feature != Fitting {
			errs = append(errs, fmt.Errorf("--features: %q is none of %s, %s and %s", feature, Lending, Repacking, Fitting))
		}
	}
	if o.has(Lending) && len(o.Servers) == 0 {
		errs = append(errs, errors.New("--features lending needs a --server, to learn which agents are silent"))
	}
	if o.has(Fitting) && len(o.Servers) == 0 {
		errs = append(errs, errors.New("--features fitting needs a --server, for its advice"))
	}
	if o.ResizeStep < 2*time.Second {
		errs = append(errs, errors.New("--resize-step must be at least 2s"))
	}
	if o.Repack && !o.has(Repacking) && !o.DryRun {
		errs = append(errs, errors.New("--repack needs repacking in --features, or its plans would not be carried out"))
	}
	return errors.Join(errs...)
}

// validate gives the windows in the form of a share plan, which knows about changes of the clocks.
func (o Options) validate() (*share.Plan, error) {
	errs := []error{o.Plan.Validate(), o.terms().Validate(), o.validateFeatures(), kube.CheckNamespace(o.Namespace)}
	if o.Every < time.Second || o.MovesPerHour < 1 {
		errs = append(errs, errors.New("--every must be at least 1s, and --moves-per-hour at least 1"))
	}
	if o.Plan.Goal == repack.Balance && len(o.Servers) == 0 {
		errs = append(errs, errors.New("--goal balance needs forecasts; give a --server"))
	}
	if o.Propose && len(o.Servers) == 0 {
		errs = append(errs, errors.New("--propose needs a --server"))
	}
	zone, err := time.LoadLocation(o.TimeZone)
	if err != nil {
		errs = append(errs, fmt.Errorf("--time-zone %q is not an IANA name such as Europe/Berlin", o.TimeZone))
	}
	windows := &share.Plan{Enabled: true, Zone: zone}
	for _, text := range o.Windows {
		slot, err := slots.Period(text)
		windows.Slots = append(windows.Slots, slot)
		if err != nil {
			errs = append(errs, fmt.Errorf("--window %q: %w", text, err))
		}
	}
	return windows, errors.Join(errs...)
}
