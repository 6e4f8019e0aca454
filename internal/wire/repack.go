package wire

import (
	"fmt"
	"slices"

	"headroom.dev/headroom/predictor/repack"
	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
)

// These keep a proposal for the largest cluster within MaxMessageBytes.
const maxProposedMoves, maxProposedRows = 20_000, 1000

// Repack converts a plan. Of a very long one, it keeps the first steps and says so.
func Repack(plan *repack.Plan) *headroomv1.Repack {
	m := &headroomv1.Repack{Goal: string(plan.Goal), Message: plan.Dropped, NodesBefore: int32(plan.NodesBefore), NodesAfter: int32(plan.NodesAfter)}
	m.Report = reportOf(plan)
	moves := 0
	for _, s := range plan.Steps {
		moves += len(s.Moves)
		if moves > maxProposedMoves {
			m.Message = "The plan is longer than the steps that are shown."
			break
		}
		step := &headroomv1.RepackStep{Node: s.For}
		for _, v := range s.Moves {
			step.Moves = append(step.Moves, &headroomv1.RepackMove{Pod: v.Pod, From: v.From, To: v.To, StartsFirst: v.StartsFirst})
		}
		m.Steps = append(m.Steps, step)
	}
	load := func(l repack.Load) *headroomv1.RepackLoad {
		return &headroomv1.RepackLoad{Pods: int32(l.Pods), Requested: l.Requested, Bound: l.Bound}
	}
	for _, n := range plan.Touched() {
		m.Nodes = append(m.Nodes, &headroomv1.RepackNode{Name: n.Name, Before: load(n.Before), After: load(n.After)})
	}
	for _, s := range firstRows(plan.Stuck) {
		m.Stuck = append(m.Stuck, &headroomv1.StuckNode{Node: s.Node, Pod: s.Pod, Reason: s.Reason})
	}
	return m
}

func reportOf(plan *repack.Plan) *headroomv1.RepackReport {
	m := &headroomv1.RepackReport{Summary: plan.Summary(), Notes: slices.Clone(plan.Notes), Together: plan.DescribeTogether()}
	for _, b := range plan.Blockers {
		m.Blockers = append(m.Blockers, &headroomv1.RepackBlocker{
			What: b.What, Nodes: int32(b.Nodes), Pods: int32(b.Pods), Example: b.Example, Remedy: b.Remedy, Gain: plan.DescribeGain(b.Gain),
		})
	}
	for _, g := range firstRows(plan.Gathered) {
		m.Gathered = append(m.Gathered, &headroomv1.GatheredWorkload{Owner: g.Owner, Node: g.Node, Pods: int32(g.Pods)})
	}
	for _, s := range firstRows(plan.Smaller) {
		m.Smaller = append(m.Smaller, &headroomv1.SmallerNode{Node: s.Node, Type: s.Type, Saving: plan.Monthly(s.Saving)})
	}
	if max(len(plan.Stuck), len(plan.Gathered), len(plan.Smaller)) > maxProposedRows {
		m.Notes = append(m.Notes, fmt.Sprintf(`The lists of what stays, ends on one node or could be smaller end after %d rows. "headroom repack --top 0" prints all.`, maxProposedRows))
	}
	return m
}

func firstRows[T any](rows []T) []T { return rows[:min(len(rows), maxProposedRows)] }
