package plans

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"headroom.dev/headroom/deploy/api/v1alpha1"
	"headroom.dev/headroom/predictor/share"
)

// The reasons why a call fails. They are wrapped with the plan's name.
var (
	ErrNotFound = errors.New(`does not exist; "headroom plan list" lists the plans`)
	ErrExists   = errors.New("exists already; edit it, or choose another name")
	ErrChanged  = errors.New("has changed since it was read; read it again")
	ErrInvalid  = errors.New("is not valid")
	ErrTooMany  = fmt.Errorf("is over the limit of %d plans", maxPlans)
)

// A Store is where plans are kept. The objects that it gives must not be changed.
type Store interface {
	// cached is quick, and may lag a moment behind list. It gives the same pointers for as long as nothing changes.
	cached() ([]*v1alpha1.SharePlan, error)
	list(ctx context.Context) ([]*v1alpha1.SharePlan, error)
	// save creates a plan that has no resource version. It gives ErrChanged if someone else was quicker.
	save(ctx context.Context, plan *v1alpha1.SharePlan) error
	// remove gives ErrChanged if the plan is no longer as it was listed.
	remove(ctx context.Context, plan *v1alpha1.SharePlan) error
}

// storeAttempts allows for writes of a plan's status, which also count as changes to Kubernetes.
const storeAttempts = 5

// A Service reads and changes the plans in a store.
type Service struct {
	store    Store
	defaults share.Safety

	// writing makes a change, and the check that comes before it, one step.
	writing sync.Mutex

	mu      sync.Mutex
	objects map[*v1alpha1.SharePlan]bool
	current *Set
}

// NewService makes a service. The defaults stand in for what a plan leaves out.
func NewService(store Store, defaults share.Safety) *Service {
	return &Service{store: store, defaults: defaults}
}

// Shared reports whether every replica has the same store.
func (s *Service) Shared() bool {
	_, shared := s.store.(*Cluster)
	return shared
}

// Current gives the plans without waiting, or says why they may be out of date.
func (s *Service) Current() (*Set, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	objects, err := s.store.cached()
	if err != nil {
		return nil, err
	}
	if s.current == nil || len(objects) != len(s.objects) || slices.ContainsFunc(objects, func(o *v1alpha1.SharePlan) bool { return !s.objects[o] }) {
		s.current = s.newSet(objects)
		s.objects = map[*v1alpha1.SharePlan]bool{}
		for _, o := range objects {
			s.objects[o] = true
		}
	}
	return s.current, nil
}

// Read gives the plans with every change made so far.
func (s *Service) Read(ctx context.Context) (*Set, error) {
	objects, err := s.store.list(ctx)
	if err != nil {
		return nil, err
	}
	return s.newSet(objects), nil
}

func (s *Service) newSet(objects []*v1alpha1.SharePlan) *Set {
	set := &Set{}
	// Kubernetes does not limit the number of plans. Past Headroom's limit, the newest ones are invalid.
	for i, o := range slices.SortedFunc(slices.Values(objects), func(a, b *v1alpha1.SharePlan) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	}) {
		p := compile(o, s.defaults)
		if i >= maxPlans {
			p.Rules = nil
			p.Problem = fmt.Errorf("it %w", ErrTooMany)
		}
		set.Plans = append(set.Plans, p)
	}
	slices.SortFunc(set.Plans, func(a, b *Plan) int { return cmp.Compare(a.Object.Name, b.Object.Name) })
	return set
}

// Draft checks a spec, and makes a plan of it that is not stored.
func (s *Service) Draft(spec v1alpha1.SharePlanSpec) (*Plan, error) {
	p := compile(&v1alpha1.SharePlan{Spec: spec}, s.defaults)
	if p.Problem != nil {
		return nil, fmt.Errorf("the share plan %w: %w", ErrInvalid, p.Problem)
	}
	return p, nil
}

// Version is a digest of a spec. Unlike a counter, it is the same on replicas that keep their own plans.
func Version(spec v1alpha1.SharePlanSpec) string {
	// The API server fills this default in.
	spec.Enabled = cmp.Or(spec.Enabled, new(true))
	data, _ := json.Marshal(spec) // It has only texts and whole numbers.
	return fmt.Sprintf("%.8x", sha256.Sum256(data))
}

// A Change creates a plan, replaces its spec, or does whichever is needed.
type Change struct {
	Name            string
	Spec            v1alpha1.SharePlanSpec
	Create, Replace bool
	// Version, if not empty, is the only one to replace.
	Version string
}

// Named puts a plan's name before one of this package's errors.
func Named(name string, err error) error { return fmt.Errorf("the share plan %.80q %w", name, err) }

// Write makes a change. One that is made already succeeds, so that trying again is safe.
func (s *Service) Write(ctx context.Context, c Change) (err error) {
	if validation.IsDNS1123Subdomain(c.Name) != nil {
		return Named(c.Name, fmt.Errorf("%w: a name has up to 253 lower-case letters, digits, dashes and dots, such as weekday-nights", ErrInvalid))
	}
	c.Spec.Enabled = cmp.Or(c.Spec.Enabled, new(true))
	s.writing.Lock()
	defer s.writing.Unlock()
	for range storeAttempts {
		var plan *v1alpha1.SharePlan
		plan, err = s.prepare(ctx, c)
		if plan == nil {
			return err
		}
		if err = s.store.save(ctx, plan); !errors.Is(err, ErrChanged) {
			return err
		}
	}
	return Named(c.Name, err)
}

// prepare gives the object to save, if there is one.
func (s *Service) prepare(ctx context.Context, c Change) (*v1alpha1.SharePlan, error) {
	all, err := s.store.list(ctx)
	i := slices.IndexFunc(all, func(o *v1alpha1.SharePlan) bool { return o.Name == c.Name })
	switch problem := compile(&v1alpha1.SharePlan{Spec: c.Spec}, s.defaults).Problem; {
	case err != nil:
		return nil, err
	case problem != nil && (i < 0 || !switchesOff(all[i].Spec, c.Spec)):
		return nil, Named(c.Name, fmt.Errorf("%w: %w", ErrInvalid, problem))
	case i < 0 && !c.Create:
		return nil, Named(c.Name, ErrNotFound)
	case i < 0 && len(all) >= maxPlans:
		return nil, Named(c.Name, ErrTooMany)
	case i < 0:
		return &v1alpha1.SharePlan{ObjectMeta: metav1.ObjectMeta{Name: c.Name}, Spec: c.Spec}, nil
	case Version(all[i].Spec) == Version(c.Spec):
		return nil, nil
	case !c.Replace:
		return nil, Named(c.Name, ErrExists)
	case c.Version != "" && c.Version != Version(all[i].Spec):
		return nil, Named(c.Name, ErrChanged)
	}
	plan := *all[i]
	plan.Spec = c.Spec
	return &plan, nil
}

// switchesOff reports whether that is all that a change does. It is allowed even for a plan that is not valid.
func switchesOff(from, to v1alpha1.SharePlanSpec) bool {
	from.Enabled = new(false)
	return Version(from) == Version(to)
}

// Delete removes a plan. A version that is not empty is the only one to remove.
func (s *Service) Delete(ctx context.Context, name, version string) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	for range storeAttempts {
		all, err := s.store.list(ctx)
		i := slices.IndexFunc(all, func(o *v1alpha1.SharePlan) bool { return o.Name == name })
		switch {
		case err != nil:
			return err
		case i < 0:
			return Named(name, ErrNotFound)
		case version != "" && version != Version(all[i].Spec):
			return Named(name, ErrChanged)
		}
		if err := s.store.remove(ctx, all[i]); !errors.Is(err, ErrChanged) {
			return err
		}
	}
	return Named(name, ErrChanged)
}
