package karmada

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strconv"
	"time"

	"headroom.dev/headroom/clients/karmada/internal/mover"
	"headroom.dev/headroom/internal/browser"
	"headroom.dev/headroom/internal/kube"
)

// Options configure the fleet controller and the estimator. Start from DefaultOptions. Errors name them by their flags.
type Options struct {
	// Kubeconfig and KubeContext name Karmada's API server.
	Kubeconfig, KubeContext string
	// Namespace, in Karmada, has the pause switch and the estimator's Services.
	Namespace string
	// Listen is the estimator's address, and HTTPListen that of probes and metrics.
	Listen, HTTPListen string
	// Advertise is the host:port at which Karmada's scheduler reaches the estimator. If it is empty, no Services are made.
	Advertise string
	// TLSCertFile and TLSKeyFile are the estimator's, and ClientCAFile verifies the scheduler. They are read again when they change.
	TLSCertFile, TLSKeyFile, ClientCAFile string
	// Insecure allows the estimator off loopback without them.
	Insecure bool

	// SlotMargin is how long a slot must go on taking new pods to count as open.
	SlotMargin time.Duration
	// Settle is how long a cluster must have started or stopped lending before its label says so.
	Settle time.Duration
	// StrandedAfter is how long work may wait before it moves.
	StrandedAfter time.Duration
	// ReturnAfter is how long the lenders must have had room before work leaves the fallback cluster. With zero, it never does.
	ReturnAfter time.Duration
	// LeaveUnreachable moves work from a member that is out of reach, where it may go on running.
	LeaveUnreachable bool

	// DryRun logs labels and moves, and changes nothing. The estimator still answers.
	DryRun bool
	Logger *slog.Logger
}

// DefaultOptions listen on loopback.
func DefaultOptions() Options {
	return Options{
		Namespace: kube.DefaultNamespace, Listen: "127.0.0.1:10352", HTTPListen: "127.0.0.1:9476",
		SlotMargin: 5 * time.Minute, Settle: 30 * time.Second, StrandedAfter: 10 * time.Minute, ReturnAfter: 30 * time.Minute, Logger: slog.Default(),
	}
}

func (o Options) validate() error {
	errs := []error{kube.CheckNamespace(o.Namespace)}
	check := func(ok bool, format string, args ...any) {
		if !ok {
			errs = append(errs, fmt.Errorf(format, args...))
		}
	}
	check((o.TLSCertFile == "") == (o.TLSKeyFile == ""), "--tls-cert-file and --tls-key-file need each other")
	check(o.ClientCAFile == "" || o.TLSCertFile != "", "--client-ca-file needs --tls-cert-file")
	check(o.ClientCAFile != "" || o.Insecure || browser.OnLoopback(o.Listen),
		"--listen %s is not on loopback, so it needs --tls-cert-file and --client-ca-file; or accept the risk with --insecure", o.Listen)
	host, port := o.advertised()
	check(o.Advertise == "" || host != "" && port > 0, "--advertise %q is not a host:port address such as headroom-karmada.headroom.svc:10352", o.Advertise)
	check(o.StrandedAfter >= mover.MinStrandedAfter, "--stranded-after must be at least %v", mover.MinStrandedAfter)
	check(min(o.SlotMargin, o.Settle, o.ReturnAfter) >= 0, "--slot-margin, --settle and --return-after must not be negative")
	return errors.Join(errs...)
}

// advertised gives zeros for an address that is none.
func (o Options) advertised() (host string, port int32) {
	host, text, _ := net.SplitHostPort(o.Advertise)
	n, err := strconv.ParseUint(text, 10, 16)
	if err != nil {
		return "", 0
	}
	return host, int32(n)
}
