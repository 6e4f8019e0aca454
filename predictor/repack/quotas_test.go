package repack_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.dev/headroom/predictor/repack"
)

// underQuota has a single replica that requests 1 core with a limit of 2, and a quota that counts only that pod's priority class.
func underQuota(hard, used corev1.ResourceList) (*world, *corev1.ResourceQuota) {
	w, p := lonely()
	w.deployment("web")
	p.Spec.PriorityClassName = "high"
	p.Spec.Containers[0].Resources = corev1.ResourceRequirements{Requests: list("cpu", 1), Limits: list("cpu", 2)}
	quota := &corev1.ResourceQuota{
		ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "team"},
		Spec:       corev1.ResourceQuotaSpec{Hard: hard, Scopes: []corev1.ResourceQuotaScope{corev1.ResourceQuotaScopePriorityClass}},
		Status:     corev1.ResourceQuotaStatus{Used: used},
	}
	w.others = append(w.others, quota)
	return w, quota
}

func TestAPodStaysIfAQuotaWouldRefuseItsReplacement(t *testing.T) {
	for _, c := range []struct {
		name       string
		hard, used corev1.ResourceList
		// stays is the reason by default. goesDown says that the pod moves if it may be evicted first.
		stays    string
		goesDown bool
	}{
		{"room for exactly one", list("pods", 5, "cpu", 4, "limits.cpu", 8), list("pods", 4, "cpu", 3, "limits.cpu", 6), "", false},
		{"full of other things", list("secrets", 1, "requests."+gpu, 1), list("secrets", 2, "requests."+gpu, 2), "", false},
		{"full of pods", list("pods", 5), list("pods", 5), "no room for that in pods", true},
		{"full of objects", list("count/pods", 5), list("count/pods", 5), "no room for that in count/pods", true},
		{"nearly full of requests", list("requests.cpu", 4), list("requests.cpu", "3001m"), "no room for that in requests.cpu", true},
		{"nearly full of limits", list("limits.cpu", 8), list("limits.cpu", 7), "no room for that in limits.cpu", true},
		{"full, without a status", list("cpu", 1), nil, "no room for that in cpu", true},
		{"exceeded", list("pods", 5), list("pods", 6), "is over its pods", false},
		{"demanding", list("limits.memory", 100), list("limits.memory", 0), "states no limits.memory", false},
	} {
		w, _ := underQuota(c.hard, c.used)
		plan := w.plan(t, careful)
		if c.stays == "" {
			if plan.Moves != 1 || !plan.Steps[0].Moves[0].StartsFirst {
				t.Errorf("%s: got %+v", c.name, plan)
			}
			continue
		}
		if plan.Moves > 0 || !strings.Contains(fmt.Sprint(plan.Stuck), c.stays) {
			t.Errorf("%s: got %+v", c.name, plan)
		}
		withLeave := w.plan(t)
		if (withLeave.Moves == 1) != c.goesDown || c.goesDown && withLeave.Steps[0].Moves[0].StartsFirst {
			t.Errorf("%s, with leave for downtime: got %+v", c.name, withLeave)
		}
	}
}

func TestAQuotaHoldsOnlyThePodsThatItCounts(t *testing.T) {
	for name, change := range map[string]func(*corev1.ResourceQuota){
		"another namespace": func(q *corev1.ResourceQuota) { q.Namespace = "other" },
		"another scope":     func(q *corev1.ResourceQuota) { q.Spec.Scopes[0] = corev1.ResourceQuotaScopeBestEffort },
	} {
		w, quota := underQuota(list("pods", 1), list("pods", 1))
		change(quota)
		if plan := w.plan(t, careful); plan.Moves != 1 {
			t.Errorf("%s: got %+v", name, plan)
		}
	}
}

func TestAPlanSaysWhatRoomInAQuotaWouldFree(t *testing.T) {
	w, _ := underQuota(list("pods", 1), list("pods", 1))
	plan := w.plan(t, careful, func(o *repack.Options) { o.FindGains = true })
	i := slices.IndexFunc(plan.Blockers, func(b repack.Blocker) bool { return b.Cause == repack.CauseQuota })
	if i < 0 || plan.Blockers[i].Pods != 1 || plan.Blockers[i].Gain.Nodes != 1 {
		t.Errorf("got %+v", plan.Blockers)
	}
}

func TestCheckRefusesAStepWhoseQuotaHasFilledUp(t *testing.T) {
	w, quota := underQuota(list("pods", 2), list("pods", 1))
	steps := w.plan(t, careful).Steps
	quota.Status.Used = list("pods", 2)
	if err := w.snapshot().Check(steps, w.options(careful)); !strings.Contains(fmt.Sprint(err), "ResourceQuota team") {
		t.Errorf("got %v", err)
	}
}
