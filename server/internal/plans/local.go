package plans

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync/atomic"

	"headroom.dev/headroom/deploy/api/v1alpha1"
	"headroom.dev/headroom/storage"
)

// local keeps plans in the server's store. Its service lets one change through at a time.
type local struct {
	store storage.Records
	plans atomic.Pointer[[]*v1alpha1.SharePlan]
}

// Local reads the plans in a store.
func Local(store storage.Records) (Store, error) {
	saved, err := store.Plans()
	if err != nil {
		return nil, err
	}
	var all []*v1alpha1.SharePlan
	for name, data := range saved {
		plan := &v1alpha1.SharePlan{}
		if err := json.Unmarshal(data, &plan.Spec); err != nil {
			return nil, Named(name, fmt.Errorf("is %w: %w", storage.ErrDamaged, err))
		}
		plan.Name = name
		all = append(all, plan)
	}
	l := &local{store: store}
	l.plans.Store(&all)
	return l, nil
}

func (l *local) cached() ([]*v1alpha1.SharePlan, error)              { return *l.plans.Load(), nil }
func (l *local) list(context.Context) ([]*v1alpha1.SharePlan, error) { return l.cached() }

func (l *local) remove(_ context.Context, plan *v1alpha1.SharePlan) error {
	return l.replace(plan.Name, nil)
}

func (l *local) save(_ context.Context, plan *v1alpha1.SharePlan) error {
	data, err := json.Marshal(plan.Spec)
	if err != nil {
		return err
	}
	return l.replace(plan.Name, data, plan)
}

func (l *local) replace(name string, data []byte, with ...*v1alpha1.SharePlan) error {
	if err := l.store.SavePlan(name, data); err != nil {
		return fmt.Errorf("storage: %w", err)
	}
	others := slices.DeleteFunc(slices.Clone(*l.plans.Load()), func(p *v1alpha1.SharePlan) bool { return p.Name == name })
	l.plans.Store(new(append(others, with...)))
	return nil
}
