package api

import (
	"context"
	"maps"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/server/internal/live"
)

// resolve refuses a node or a workload that is misspelt, and completes the workload's name. Either may be empty.
func (m readModel) resolve(ctx context.Context, node string, w series.Workload) (series.Workload, error) {
	snapshot, err := m.snapshot(ctx)
	if err == nil && node != "" {
		_, err = findNode(ctx, snapshot, node)
	}
	if err != nil || w.Name == "" {
		return w, err
	}
	found, err := findWorkload(ctx, snapshot, w.Namespace, w.Name)
	if err != nil {
		return w, err
	}
	return found.Workload, nil
}

func findNode(ctx context.Context, snapshot *live.Snapshot, name string) (*live.Node, error) {
	if name == "" {
		return nil, invalid("name a node")
	}
	n, err := snapshot.NodeOrDeleted(ctx, name)
	if n != nil || err != nil {
		return n, failed(err)
	}
	return nil, status.Errorf(codes.NotFound, `there is no node %.80q; "headroom nodes" lists them`, name)
}

// isWorkload matches a workload's name with or without its kind.
func isWorkload(name, wanted string) bool {
	_, bare, hasKind := strings.Cut(name, "/")
	return name == wanted || hasKind && bare == wanted
}

// findWorkload looks among the listed workloads first, and then among the one-offs that are over.
func findWorkload(ctx context.Context, snapshot *live.Snapshot, namespace, name string) (*live.Workload, error) {
	if w := snapshot.Workload(series.Workload{Namespace: namespace, Name: name}); w != nil {
		return w, nil
	}
	var matches []series.Workload
	for _, w := range snapshot.Workloads {
		if (namespace == "" || w.Namespace == namespace) && isWorkload(w.Name, name) {
			matches = append(matches, w.Workload)
		}
	}
	if len(matches) == 0 {
		return recallWorkload(ctx, snapshot, namespace, name)
	}
	return snapshot.Workload(matches[0]), checkUnique(matches)
}

func recallWorkload(ctx context.Context, snapshot *live.Snapshot, namespace, name string) (*live.Workload, error) {
	stored, err := snapshot.StoredWorkloads(ctx, namespace, func(w series.Workload) bool { return w.MayBeOneOff() && isWorkload(w.Name, name) })
	if err != nil {
		return nil, failed(err)
	}
	matches := slices.SortedFunc(maps.Keys(stored), series.Workload.Compare)
	if err := checkUnique(matches); err != nil {
		return nil, err
	}
	for _, match := range matches {
		w, err := snapshot.Recall(ctx, match, stored[match])
		if w != nil || err != nil {
			return w, failed(err)
		}
	}
	return nil, status.Errorf(codes.NotFound, `there is no workload %.80q; "headroom workloads" lists them`, name)
}

func checkUnique(matches []series.Workload) error {
	if len(matches) <= 1 {
		return nil
	}
	return invalid("%d workloads match, such as %s in namespace %s and %s in namespace %s; give the kind and the namespace",
		len(matches), matches[0].Name, matches[0].Namespace, matches[1].Name, matches[1].Namespace)
}
