package assess

import (
	"strings"
	"testing"
)

// commandsOf gives a step's actions as text.
func commandsOf(step Step) string {
	var lines []string
	for _, action := range step.Actions {
		lines = append(lines, action.What, action.Command)
	}
	return strings.Join(lines, "\n")
}

func wantActions(t *testing.T, step Step, parts ...string) {
	t.Helper()
	rest := commandsOf(step)
	for _, part := range parts {
		_, after, found := strings.Cut(rest, part)
		if !found {
			t.Fatalf("want %q, in this order, in:\n%s", parts, commandsOf(step))
		}
		rest = after
	}
}

func TestTheStepsNameTheNodesToRemoveAndToKeep(t *testing.T) {
	w := padded(app{name: "report", kind: "CronJob", atNight: []int{4}, cores: 1, uses: 1, spec: "nodeSelector: {pool: jobs}"})
	w.apps[0].spec = "nodeSelector: {pool: web}"
	w.nodes = 5
	w.nodeLabels = map[int]string{0: "pool: web", 1: "pool: web", 2: "pool: web", 3: "pool: web", 4: "pool: jobs"}
	wantActions(t, w.assess(t).Repack.Step, "--apply", ": 3 × 16 cores/64 GiB", "nodes like node-4\n", "repack cleanup")
}

func TestTheStepsNameTheNodesToAdd(t *testing.T) {
	r := world{nodes: 1, apps: []app{{name: "web", nodes: []int{0, 0, 0}, cores: 1, uses: 5.2}}}.assess(t)
	wantActions(t, r.Repack.Step, "add 1 × 16 cores/64 GiB")
}

func TestTheWebhookGetsTheHistoryBeforeItFits(t *testing.T) {
	w := padded(app{name: "canary", kind: "Rollout", nodes: []int{0}, cores: 2, uses: 0.1})
	r := w.assess(t, func(o *Options) { o.FromFile = true })
	wantActions(t, r.Fit.Step, "in place of --dump", "fitting.enabled", "import PATH", "label namespace shop")
	if repack := commandsOf(r.Repack.Step); strings.Contains(repack, "import") {
		t.Errorf("the history is imported twice:\n%s", repack)
	}
}

func TestNoRepackIsNamedThatLetsNoNodeGo(t *testing.T) {
	w := padded()
	w.nodeResources = map[int]string{0: "nvidia.com/gpu: 1", 1: "nvidia.com/gpu: 1", 2: "nvidia.com/gpu: 1", 3: "nvidia.com/gpu: 1"}
	if step := w.assess(t).Repack.Step; len(step.Actions) > 0 {
		t.Errorf("it would empty nodes with GPUs:\n%s", commandsOf(step))
	}
}
