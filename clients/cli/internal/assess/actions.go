package assess

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"headroom.dev/headroom/clients/cli/internal/display"
	"headroom.dev/headroom/internal/workload"
	"headroom.dev/headroom/predictor/units"
)

// This file names the commands and chart values that take each step.

func (a *assessment) turnOn(feature string) Action {
	return Action{
		What:    fmt.Sprintf("Turn %s on, after installing the chart", feature),
		Command: command("helm", "upgrade", "headroom", "deploy/chart", "-n", a.cluster.own, "--reset-then-reuse-values", "--set", feature+".enabled=true", "--wait"),
	}
}

func (a *assessment) fitActions() []Action {
	actions, namespaces, patched := []Action{}, map[string]bool{}, false
	for _, w := range a.workloads {
		switch {
		case len(w.fitted.Changes()) == 0:
		case w.by == byPatch:
			patched = true
		default:
			namespaces[w.Namespace] = true
		}
	}
	switch {
	case !patched:
	case a.opts.PatchFolder != "":
		actions = append(actions, Action{What: fmt.Sprintf("Commit the %s in %s, and list each namespace's folder under components in its kustomization.yaml",
			units.Counted(a.result.Fit.PatchFiles, "file"), a.opts.PatchFolder)})
	case a.cluster.assumed:
		actions = append(actions, Action{What: "Write the pull request: run this command again with --kubeconfig FILE --patches DIR"})
	case a.cluster.CheckPatchable() != nil:
		actions = append(actions, Action{What: "Write the pull request: run this command again with --patches DIR, and with --kubeconfig FILE in place of --dump"})
	default:
		actions = append(actions, Action{What: "Write the pull request: run this command again with --patches DIR"})
	}
	if stuck := a.patchedWithoutRollout(); len(stuck) > 0 {
		actions = append(actions, Action{What: "Replace the pods that a patch leaves running, as in a paused Deployment or with OnDelete: those of " + display.FewNames(stuck)})
	}
	if len(namespaces) == 0 {
		return actions
	}
	label := slices.Concat([]string{"kubectl", "label", "namespace"}, slices.Sorted(maps.Keys(namespaces)), []string{workload.FitLabel + "=" + workload.FitNewPods})
	return append(actions,
		a.turnOn("fitting"),
		a.importHistory(),
		Action{What: "Have the workloads fitted that no patch can reach, and replace their pods", Command: command(label...)})
}

func (a *assessment) patchedWithoutRollout() (names []string) {
	for _, w := range a.workloads {
		template, err := a.cluster.fitting.TemplateOf(w.Workload)
		if err == nil && template.NoRollout() && len(w.fitted.Changes()) > 0 {
			names = append(names, w.String())
		}
	}
	return names
}

// importHistory leaves the address out, since it may hold a password and the result is made to be forwarded.
func (a *assessment) importHistory() Action {
	source := "--prometheus URL"
	if a.opts.FromFile {
		source = "PATH"
	}
	return Action{What: "Give the server this history", Command: "kubectl headroom import " + source}
}

func (a *assessment) repackActions(after *outcome) []Action {
	r := a.result
	actions := []Action{}
	if added := typesBeyond(r.After, r.Now); added != "" {
		actions = append(actions, Action{What: "Before requests rise, add " + added})
	}
	if r.Repack.Moves > 0 {
		actions = append(actions, a.turnOn("repacking"))
		if !slices.Contains(r.Fit.Actions, a.importHistory()) {
			actions = append(actions, a.importHistory())
		}
		actions = append(actions, Action{What: "Once the pods have their new requests, move them, and repeat that until it frees no more", Command: command(a.repackCommand()...)})
	}
	if gone := typesBeyond(r.Now, r.After); gone != "" {
		actions = append(actions, Action{What: "Remove these empty nodes, or let your autoscaler do that: " + gone})
		if len(after.reserves) > 0 {
			actions = append(actions, Action{What: "Keep room for the busiest time, on empty nodes like " + display.FewNames(after.reserves)})
		}
	}
	if r.Repack.Moves > 0 && len(after.reserves) > 0 {
		actions = append(actions, Action{What: "Open the empty nodes that stay to pods again", Command: "kubectl headroom repack cleanup"})
	}
	return actions
}

// typesBeyond names the nodes of each type that some have more than others. It is empty if there are none.
func typesBeyond(some, others Nodes) string {
	var beyond Nodes
	for _, t := range some.Types {
		t.Count -= others.OfType(t).Count
		if t.Count > 0 {
			beyond.Types = append(beyond.Types, t)
		}
	}
	return beyond.types()
}

// repackCommand has the options that the assessment planned with.
func (a *assessment) repackCommand() []string {
	words := slices.Concat([]string{"kubectl", "headroom", "repack", "--in-cluster", "--apply"}, a.opts.RepackFlags)
	list := a.planningPrices()
	if list.Empty() {
		return words
	}
	var prices []string
	for _, name := range slices.Sorted(maps.Keys(list.Prices)) {
		prices = append(prices, fmt.Sprintf("%s=%g", name, list.Prices[name]))
	}
	return append(words, "--price="+strings.Join(prices, ","))
}

func (a *assessment) lendActions() []Action {
	if idle := a.result.Lend.Idle; idle == nil || idle.Cores == 0 {
		return []Action{}
	}
	return []Action{
		a.turnOn("lending"),
		{What: "Say which nodes lend", Command: "kubectl headroom plan create all-nodes"},
		{What: "Let a namespace borrow, and label its Jobs " + workload.ClassLabel + "=" + workload.ClassBatch, Command: "kubectl label namespace NAME " + workload.MayBorrowLabel + "=true"},
	}
}

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// command quotes each word that a shell would not take as it is.
func command(words ...string) string {
	quoted := slices.Clone(words)
	for i, word := range words {
		if !plainWord.MatchString(word) {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}
