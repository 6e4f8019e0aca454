package plans

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"headroom.dev/headroom/deploy/api/v1alpha1"
	"headroom.dev/headroom/internal/kube"
	"headroom.dev/headroom/internal/kubeclient"
)

const callTimeout = 10 * time.Second

// A Cluster keeps plans as SharePlan objects.
type Cluster struct {
	client  client.Client
	cache   *kubeclient.Cache
	changed chan struct{}
}

// NewCluster makes the store, which has yet to be run.
func NewCluster(config *rest.Config) (*Cluster, error) {
	scheme := kubeclient.NewScheme(v1alpha1.AddToScheme)
	cached, err := kubeclient.NewCache(config, scheme, kubeclient.Kinds{&v1alpha1.SharePlan{}: {}})
	if err != nil {
		return nil, err
	}
	config = rest.CopyConfig(config)
	config.Timeout = callTimeout
	direct, err := kubeclient.New(config, scheme)
	if err != nil {
		return nil, err
	}
	c := &Cluster{client: direct, cache: cached, changed: make(chan struct{}, 1)}
	return c, kubeclient.OnChange(cached, &v1alpha1.SharePlan{}, c.signalChange, c.signalChange)
}

func (c *Cluster) signalChange(*v1alpha1.SharePlan) {
	select {
	case c.changed <- struct{}{}:
	default:
	}
}

// Run follows the cluster until ctx ends.
func (c *Cluster) Run(ctx context.Context) { c.cache.Run(ctx) }

// Changes delivers a value after each change, or after several.
func (c *Cluster) Changes() <-chan struct{} { return c.changed }

var errNoCRD = errors.New("the cluster does not know share plans; install the chart, which has their CRD")

func (c *Cluster) cached() ([]*v1alpha1.SharePlan, error) {
	if err := c.cache.Problem(); apierrors.IsNotFound(err) {
		return nil, errNoCRD
	} else if err != nil {
		return nil, err
	}
	return kubeclient.All[*v1alpha1.SharePlan](c.cache, &v1alpha1.SharePlan{}), nil
}

func (c *Cluster) list(ctx context.Context) (all []*v1alpha1.SharePlan, err error) {
	var list v1alpha1.SharePlanList
	if err = c.client.List(ctx, &list); apierrors.IsNotFound(err) {
		return nil, errNoCRD
	}
	for i := range list.Items {
		all = append(all, &list.Items[i])
	}
	return all, kube.Explain("list shareplans", err)
}

func (c *Cluster) save(ctx context.Context, plan *v1alpha1.SharePlan) error {
	var err error
	if plan.ResourceVersion == "" {
		err = c.client.Create(ctx, plan.DeepCopyObject().(client.Object))
	} else {
		err = c.client.Update(ctx, plan.DeepCopyObject().(client.Object))
	}
	switch {
	case apierrors.IsConflict(err), apierrors.IsAlreadyExists(err), apierrors.IsNotFound(err):
		return ErrChanged
	case apierrors.IsInvalid(err):
		return Named(plan.Name, fmt.Errorf("%w: %w", ErrInvalid, err))
	default:
		return kube.Explain("write shareplans", err)
	}
}

func (c *Cluster) remove(ctx context.Context, plan *v1alpha1.SharePlan) error {
	named := &v1alpha1.SharePlan{ObjectMeta: metav1.ObjectMeta{Name: plan.Name}}
	err := c.client.Delete(ctx, named, client.Preconditions{ResourceVersion: &plan.ResourceVersion})
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return ErrChanged
	}
	return kube.Explain("delete shareplans", err)
}

// SaveStatus reports false if the plan has changed or gone meanwhile.
func (c *Cluster) SaveStatus(ctx context.Context, plan v1alpha1.SharePlan, status v1alpha1.SharePlanStatus) (bool, error) {
	plan.Status = status
	// The answer is decoded into the object, whose maps and slices are the cache's.
	err := c.client.Status().Update(ctx, plan.DeepCopyObject().(client.Object))
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return false, nil
	}
	return err == nil, kube.Explain("update shareplans/status", err)
}
