package wire

import (
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"

	"headroom.dev/headroom/predictor/price"
	"headroom.dev/headroom/predictor/repack"
	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
)

func TestAProposalHasWhatTheCLIPrints(t *testing.T) {
	got := Repack(&repack.Plan{
		Goal: repack.Free, NodesBefore: 3, NodesAfter: 2, NodesFreed: 1, FreedCores: 8, Moves: 1, Pods: 4, MovablePods: 3,
		Saving: new(0.5), Currency: "USD", Period: price.Hour,
		Steps:    []repack.Step{{For: "c", Moves: []repack.Move{{Pod: "ns/web", From: "c", To: "a", StartsFirst: true}}}},
		Nodes:    []repack.Change{{Name: "a"}, {Name: "b"}, {Name: "c"}},
		Blockers: []repack.Blocker{{What: "emptyDir volumes", Nodes: 1, Pods: 2, Example: "ns/job", Remedy: "a flag", Gain: &repack.Gain{Nodes: 1, Saving: 2}}},
		Together: []repack.Together{{Remedy: "all of these", Gain: &repack.Gain{Nodes: 2}}},
		Gathered: []repack.Gathered{{Owner: "ns/ReplicaSet/web", Node: "a", Pods: 2}},
		Smaller:  []repack.Smaller{{Node: "b", Type: "small", Saving: 0.1}},
		Notes:    []string{"A note."},
	})
	want := &headroomv1.RepackReport{
		Summary: []string{
			"Frees 1 of 3 nodes and 8 cores: 1 move in 1 step, with 0 swaps.",
			"It saves 0.5 USD an hour, or 365.00 USD a month.",
			"3 of 4 pods may move, not counting static pods and those of DaemonSets.",
		},
		Notes: []string{"A note."},
		Blockers: []*headroomv1.RepackBlocker{
			{What: "emptyDir volumes", Nodes: 1, Pods: 2, Example: "ns/job", Remedy: "a flag", Gain: "1 more node, for 1,460.00 USD a month"},
		},
		Together: []string{"Together, all of these free 2 more nodes."},
		Gathered: []*headroomv1.GatheredWorkload{{Owner: "ns/ReplicaSet/web", Node: "a", Pods: 2}},
		Smaller:  []*headroomv1.SmallerNode{{Node: "b", Type: "small", Saving: "73.00 USD a month"}},
	}
	if !proto.Equal(got.GetReport(), want) {
		t.Errorf("got %v", got.GetReport())
	}
	if nodes := got.GetNodes(); len(nodes) != 2 || nodes[0].GetName() != "c" {
		t.Errorf("the freed node is not first of the two that are touched: %v", nodes)
	}
	if !got.GetSteps()[0].GetMoves()[0].GetStartsFirst() {
		t.Error("the move does not start the new pod first")
	}
}

func TestAProposalSaysThatItsListsAreCut(t *testing.T) {
	report := Repack(&repack.Plan{Gathered: slices.Repeat([]repack.Gathered{{}}, maxProposedRows+1)}).GetReport()
	if len(report.GetGathered()) != maxProposedRows || len(report.GetNotes()) != 1 {
		t.Errorf("got %d rows, and the notes %q", len(report.GetGathered()), report.GetNotes())
	}
}
