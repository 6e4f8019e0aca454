package repack

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"headroom.dev/headroom/predictor/quotascope"
)

// This file finds the pods whose replacements a ResourceQuota would refuse. A finished move leaves a quota as it was,
// so the answer holds for a whole plan.

// demandedByQuota are the amounts that a new pod must state, if a quota limits them.
var demandedByQuota = []corev1.ResourceName{
	corev1.ResourceCPU, corev1.ResourceMemory,
	corev1.ResourceRequestsCPU, corev1.ResourceRequestsMemory, corev1.ResourceLimitsCPU, corev1.ResourceLimitsMemory,
}

func (m *model) addQuotas() {
	if len(m.quotas) == 0 || slices.Contains(m.opts.supposed, CauseQuota) {
		return
	}
	byNamespace := map[string][]*class{}
	for _, c := range m.classes {
		byNamespace[c.first.namespace] = append(byNamespace[c.first.namespace], c)
	}
	for _, key := range slices.Sorted(maps.Keys(m.quotas)) {
		quota := m.quotas[key]
		covered := slices.DeleteFunc(slices.Clone(byNamespace[namespaceOf(quota)]), func(c *class) bool { return !c.scope().In(quota.Spec) })
		for _, name := range slices.Sorted(maps.Keys(quota.Spec.Hard)) {
			left := quota.Spec.Hard[name].DeepCopy()
			left.Sub(usedOf(quota, name, covered))
			for _, c := range covered {
				c.checkQuota(quota.Name, name, left)
			}
		}
	}
}

// usedOf goes by the status, as the API server does. A quota that was written by hand has none.
func usedOf(quota *corev1.ResourceQuota, name corev1.ResourceName, covered []*class) resource.Quantity {
	used, counted := quota.Status.Used[name]
	if counted {
		return used
	}
	for _, c := range covered {
		charge, _ := c.charge(name)
		for range c.pods {
			used.Add(charge)
		}
	}
	return used
}

// checkQuota records what it means for the class that a quota has so much left of one of its amounts.
func (c *class) checkQuota(quota string, name corev1.ResourceName, left resource.Quantity) {
	charge, stated := c.charge(name)
	switch {
	case !stated && slices.Contains(demandedByQuota, name):
		c.refusedByQuota = fmt.Sprintf("the ResourceQuota %s would refuse its replacement, which states no %s", quota, name)
	case charge.Sign() <= 0:
	case left.Sign() < 0:
		c.refusedByQuota = fmt.Sprintf("the ResourceQuota %s is over its %s, and would refuse its replacement", quota, name)
	case left.Cmp(charge) < 0:
		c.fullQuota = fmt.Sprintf("its replacement has to start first, and the ResourceQuota %s has no room for that in %s", quota, name)
	}
}

// charge gives what one pod of the class counts for, under a name that a quota has.
func (c *class) charge(name corev1.ResourceName) (amount resource.Quantity, stated bool) {
	if name == corev1.ResourcePods || name == "count/pods" {
		return *resource.NewQuantity(1, resource.DecimalSI), true
	}
	own := c.first.spec.Containers[0].Resources
	if limited, isLimit := strings.CutPrefix(string(name), "limits."); isLimit {
		amount, stated = own.Limits[corev1.ResourceName(limited)]
		return amount, stated
	}
	amount, stated = own.Requests[corev1.ResourceName(strings.TrimPrefix(string(name), corev1.DefaultResourceRequestsPrefix))]
	return amount, stated
}

func (c *class) scope() quotascope.Pod {
	own := c.first.spec.Containers[0].Resources
	bestEffort := true
	for _, list := range []corev1.ResourceList{own.Requests, own.Limits} {
		bestEffort = bestEffort && list.Cpu().IsZero() && list.Memory().IsZero()
	}
	return quotascope.Of(c.first.spec, bestEffort)
}

// settleQuota keeps a replacement from starting first if a quota has no room for it. That pins a pod which may move in no other way.
func (p *pod) settleQuota(all *pins) {
	all.add(CauseQuota, p.refusedByQuota)
	if p.fullQuota == "" {
		return
	}
	p.mayStartFirst = false
	if p.mustStartFirst {
		all.add(CauseQuota, p.fullQuota)
	}
}
