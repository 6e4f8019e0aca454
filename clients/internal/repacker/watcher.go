package repacker

import (
	"context"
	"errors"
	"log/slog"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"headroom.dev/headroom/clients/internal/steer"
	"headroom.dev/headroom/deploy/api/v1alpha1"
	"headroom.dev/headroom/internal/kube"
)

// A Watcher is what the webhook and the controller both run: it follows the Repacks, and sweeps their expired marks.
type Watcher struct {
	// Repacks lack their steps.
	Repacks *kube.Mirror[*v1alpha1.Repack]
	marker  steer.Marker
}

// NewWatcher does not connect.
func NewWatcher(config *rest.Config) (*Watcher, error) {
	core, coreErr := kube.NewClient(config, corev1.SchemeGroupVersion, corev1.AddToScheme)
	api, err := kube.NewClient(config, v1alpha1.SchemeGroupVersion, v1alpha1.AddToScheme)
	if err = errors.Join(coreErr, err); err != nil {
		return nil, err
	}
	return &Watcher{marker: steer.Marker{Core: core}, Repacks: kube.NewMirror[*v1alpha1.Repack](api, kube.MirrorOptions{
		Resource: resource, Example: &v1alpha1.Repack{},
		Trim: func(object any) (any, error) {
			o := object.(*v1alpha1.Repack)
			o.ManagedFields, o.Spec.Steps, o.Status.Replaced = nil, nil, nil
			return o, nil
		},
	})}, nil
}

// Run returns when ctx ends.
func (w *Watcher) Run(ctx context.Context, component string, dryRun bool, logger *slog.Logger) {
	if !dryRun {
		go w.Sweep(ctx, component, logger)
	}
	w.Repacks.Run(ctx)
}

// Sweep is the part of Run that changes the cluster.
func (w *Watcher) Sweep(ctx context.Context, component string, logger *slog.Logger) {
	w.marker.Sweep(ctx, component, logger)
}
