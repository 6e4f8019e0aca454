package agent

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.dev/headroom/clients/agent/internal/cgroup"
	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
)

const podUID = "2c1a4d7e-0000-4000-8000-000000000001"

// writeCounters lays a container's cgroup out as a version of cgroups does.
func writeCounters(t *testing.T, root string, version, kills, periods int) {
	t.Helper()
	const container = "kubepods/pod" + podUID + "/abc/"
	stat := fmt.Sprintf("usage_usec 9\nnr_periods %d\nnr_throttled %d\n", periods, periods/4)
	files := map[string]string{
		"cgroup.controllers": "", container + "cpu.stat": stat,
		container + "memory.events": fmt.Sprintf("oom 90\noom_kill %d\noom_group_kill 70\n", kills),
	}
	if version == 1 {
		files = map[string]string{
			"cpuacct/cpuacct.usage": "9", "cpu/" + container + "cpu.stat": stat,
			"memory/" + container + "memory.oom_control": fmt.Sprintf("oom_kill_disable 0\nunder_oom 0\noom_kill %d\n", kills),
		}
	}
	for name, content := range files {
		path := filepath.Join(root, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
}

func TestACgroupsKillsAndPeriodsAreReported(t *testing.T) {
	running := trimPod(&corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "p", UID: podUID},
		Spec: corev1.PodSpec{Containers: []corev1.Container{
			{Name: "app", Resources: corev1.ResourceRequirements{Limits: corev1.ResourceList{"memory": resource.MustParse("1Gi")}}},
		}},
		Status: corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{
			{Name: "app", ContainerID: "containerd://abc", RestartCount: 2, State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}},
		}},
	})
	start := time.Date(2026, 3, 2, 0, 0, 0, 0, time.UTC)
	for _, version := range []int{1, 2} {
		a, err := New(hostOptions(t))
		if err != nil {
			t.Fatal(err)
		}
		root := t.TempDir()
		writeCounters(t, root, version, 0, 0)
		a.tree, err = cgroup.Open(root)
		if err != nil {
			t.Fatal(err)
		}
		m := newMeter(a.opts.Node, a.meter.capacity, a.host, a.tree, a.status)
		m.setPods(nil, []*pod{running}, start, true)
		for _, step := range []struct {
			minute, kills int
			killed, read  bool
		}{
			// The kills from before the agent's start have no known time.
			{minute: 0, kills: 3, read: true},
			{minute: 1, kills: 4, killed: true, read: true},
			{minute: 5, kills: 4},
			{minute: 6, kills: 4, read: true},
		} {
			now := start.Add(time.Duration(step.minute) * time.Minute)
			writeCounters(t, root, version, step.kills, 400+400*step.minute)
			want := &headroomv1.Sample{}
			if step.read {
				want.CpuPeriods = &headroomv1.CPUPeriods{Total: uint32(400 + 400*step.minute), Throttled: uint32(100 + 100*step.minute)}
			}
			got := m.samples(now)[1]
			killed := got.GetOomKill().GetTime().AsTime().Equal(now) && got.GetOomKill().GetMemoryLimitBytes() == 1<<30
			if killed != step.killed || !proto.Equal(got.GetCpuPeriods(), want.GetCpuPeriods()) || got.GetRestarts() != 2 || got.GetLimits().GetMemoryBytes() != 1<<30 {
				t.Errorf("v%d, %+v: got %v", version, step, got)
			}
		}
		m.close()
	}
}

func TestNoIntervalOfTheClockGetsTwoSamples(t *testing.T) {
	const interval = 15 * time.Second
	start := time.Unix(1e9, 0).Truncate(interval)
	for phase := time.Duration(0); phase < interval; phase += 50 * time.Millisecond {
		last := start.Add(phase)
		next := nextSample(last, interval)
		if next.Truncate(interval).Equal(start) || (next.Sub(last)-interval).Abs() > tick/2 {
			t.Errorf("%v into an interval, the next sample is due after %v", phase, next.Sub(last))
		}
	}
}
