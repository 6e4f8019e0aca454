package plans

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"headroom.dev/headroom/deploy/api/v1alpha1"
	"headroom.dev/headroom/internal/kube"
)

const (
	plural      = "shareplans"
	callTimeout = 10 * time.Second
)

// A Cluster keeps plans as SharePlan objects.
type Cluster struct {
	client  rest.Interface
	mirror  *kube.Mirror[*v1alpha1.SharePlan]
	changed chan struct{}
}

// NewCluster makes the shelf, which has yet to be run.
func NewCluster(config *rest.Config) (*Cluster, error) {
	client, err := kube.NewClient(config, v1alpha1.SchemeGroupVersion, v1alpha1.AddToScheme)
	if err != nil {
		return nil, err
	}
	c := &Cluster{client: client, changed: make(chan struct{}, 1)}
	c.mirror = kube.NewMirror[*v1alpha1.SharePlan](client, kube.MirrorOptions{Resource: plural, Example: &v1alpha1.SharePlan{}, Changed: func() {
		select {
		case c.changed <- struct{}{}:
		default:
		}
	}})
	return c, nil
}

// Run follows the cluster until ctx ends.
func (c *Cluster) Run(ctx context.Context) { c.mirror.Run(ctx) }

// Changes delivers a value after each change, or after several.
func (c *Cluster) Changes() <-chan struct{} { return c.changed }

var errNoCRD = errors.New("the cluster does not know share plans; install the chart, which has their CRD")

func (c *Cluster) seen() ([]*v1alpha1.SharePlan, error) {
	if err := c.mirror.Current(); apierrors.IsNotFound(err) {
		return nil, errNoCRD
	} else if err != nil {
		return nil, err
	}
	return c.mirror.Items(), nil
}

func (c *Cluster) list(ctx context.Context) (all []*v1alpha1.SharePlan, err error) {
	var list v1alpha1.SharePlanList
	if err = c.client.Get().Resource(plural).Timeout(callTimeout).Do(ctx).Into(&list); apierrors.IsNotFound(err) {
		return nil, errNoCRD
	}
	for i := range list.Items {
		all = append(all, &list.Items[i])
	}
	return all, kube.Explain("list "+plural, err)
}

func (c *Cluster) save(ctx context.Context, plan *v1alpha1.SharePlan) error {
	request := c.client.Post()
	if plan.ResourceVersion != "" {
		request = c.client.Put().Name(plan.Name)
	}
	switch err := request.Resource(plural).Body(plan).Timeout(callTimeout).Do(ctx).Error(); {
	case apierrors.IsConflict(err), apierrors.IsAlreadyExists(err), apierrors.IsNotFound(err):
		return ErrChanged
	case apierrors.IsInvalid(err):
		return Named(plan.Name, fmt.Errorf("%w: %w", ErrInvalid, err))
	default:
		return kube.Explain("write "+plural, err)
	}
}

func (c *Cluster) remove(ctx context.Context, name string) error {
	err := c.client.Delete().Resource(plural).Name(name).Timeout(callTimeout).Do(ctx).Error()
	if apierrors.IsNotFound(err) {
		return Named(name, ErrNotFound)
	}
	return kube.Explain("delete "+plural, err)
}

// SaveStatus reports false if the plan has changed or gone meanwhile.
func (c *Cluster) SaveStatus(ctx context.Context, plan v1alpha1.SharePlan, status v1alpha1.SharePlanStatus) (bool, error) {
	plan.Status = status
	err := c.client.Put().Resource(plural).Name(plan.Name).SubResource("status").Body(&plan).Timeout(callTimeout).Do(ctx).Error()
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return false, nil
	}
	return err == nil, kube.Explain("update "+plural+"/status", err)
}
