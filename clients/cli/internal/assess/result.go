package assess

import (
	"fmt"
	"slices"
	"time"

	"headroom.dev/headroom/clients/cli/internal/backtest"
	"headroom.dev/headroom/predictor/price"
	"headroom.dev/headroom/predictor/repack"
)

// A Result is an assessment. All money is for a month of 730 hours, in Currency, and absent without prices.
type Result struct {
	// Headline says what the cluster costs, what it could cost, and how sure that is.
	Headline [3]string `json:"headline"`
	// Start and End are the times of the history's first and last samples.
	Start    time.Time `json:"start"`
	End      time.Time `json:"end"`
	Currency string    `json:"currency,omitempty"`

	Now        Nodes      `json:"now"`
	After      Nodes      `json:"after"`
	Saving     *float64   `json:"saving,omitempty"`
	Confidence Confidence `json:"confidence"`

	// The steps, in their order. Their savings add up to Saving.
	Fit    FitStep    `json:"fit"`
	Repack RepackStep `json:"repack"`
	Lend   LendStep   `json:"lend"`

	// Teams, Shared and Idle add up to the whole cluster. Teams and Workloads start with the largest saving.
	Teams     []Share    `json:"teams"`
	Shared    Share      `json:"shared"`
	Idle      Share      `json:"idle"`
	Workloads []Workload `json:"workloads"`

	// Backtest is absent if the history is too short for one.
	Backtest *backtest.Summary `json:"backtest,omitempty"`
	// Assumptions stand in for what could not be read. Notes say what else the figures leave out.
	Assumptions []string `json:"assumptions"`
	Notes       []string `json:"notes"`

	// Courses has the hours of CPU and of memory, with the capacity after the steps. Either may have no points.
	Courses [2]backtest.Course `json:"-"`
}

func newResult(recording *backtest.Recording) *Result {
	start, end := recording.Span()
	return &Result{Start: start.UTC(), End: end.UTC(), Teams: []Share{}, Workloads: []Workload{}, Assumptions: []string{}, Notes: append([]string{}, recording.Notes()...)}
}

// Priced reports whether the result has money.
func (r *Result) Priced() bool { return r.Saving != nil }

// Steps gives what the steps have in common.
func (r *Result) Steps() []Step { return []Step{r.Fit.Step, r.Repack.Step, r.Lend.Step} }

func (r *Result) note(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(r.Notes, note) {
		r.Notes = append(r.Notes, note)
	}
}

// Amounts are of CPU and memory.
type Amounts struct {
	Cores float64 `json:"cores"`
	GiB   float64 `json:"gib"`
}

func amountsOf(s price.Size) Amounts { return Amounts{Cores: s.Cores, GiB: s.GiB} }

// Nodes add up some of them.
type Nodes struct {
	Count int `json:"nodes"`
	Amounts
	Cost *float64 `json:"cost,omitempty"`
	// Types starts with the most numerous.
	Types []NodeType `json:"types"`
}

// OfType gives those of the same instance type and capacity type as another's. It is zero if there are none.
func (n Nodes) OfType(like NodeType) NodeType {
	for _, t := range n.Types {
		if t.Type == like.Type && t.CapacityType == like.CapacityType {
			return t
		}
	}
	return NodeType{}
}

// A NodeType counts the nodes of one instance type and capacity type. Nodes without an instance type are named by their size.
type NodeType struct {
	Type         string   `json:"type"`
	CapacityType string   `json:"capacityType"`
	Count        int      `json:"nodes"`
	Cost         *float64 `json:"cost,omitempty"`
}

// A Level says how far the saving can be relied on.
type Level string

// The levels.
const (
	High   Level = "high"
	Medium Level = "medium"
	Low    Level = "low"
)

// Confidence has a level and its reasons: what lowers it or, if it is high, what it rests on.
type Confidence struct {
	Level   Level    `json:"level"`
	Reasons []string `json:"reasons"`
}

// A Step is one thing to do.
type Step struct {
	Name    string `json:"name"`
	Summary string `json:"summary"`
	// Saving is what it takes off the bill, once the steps before it are taken.
	Saving  *float64 `json:"saving,omitempty"`
	Actions []Action `json:"actions"`
}

// An Action is part of taking a step. Command is empty if a person has to do it.
type Action struct {
	What    string `json:"what"`
	Command string `json:"command,omitempty"`
}

// A FitStep brings requests to what the pods need.
type FitStep struct {
	Step
	// Workloads counts all. One may be both lowered and raised.
	Workloads int `json:"workloads"`
	Lowered   int `json:"lowered"`
	Raised    int `json:"raised"`
	// Before and After are the requests of the mean number of replicas.
	Before Amounts `json:"requestsBefore"`
	After  Amounts `json:"requestsAfter"`
	// PatchFiles counts those in the folder of patches.
	PatchFiles int `json:"patchFiles,omitempty"`
}

// A RepackStep moves the fitted pods onto fewer nodes.
type RepackStep struct {
	Step
	Moves int `json:"moves"`
	// The nodes after it are those that hold pods, those that the busiest time needs as well, and those that stay although they are empty.
	NodesInUse    int `json:"nodesInUse"`
	NodesForPeaks int `json:"nodesForPeaks"`
	NodesKept     int `json:"nodesKept"`
	// WithoutFitting is where a repack alone would end.
	WithoutFitting Nodes `json:"withoutFitting"`
	// Blockers keep nodes in use. Their gains are in nodes only.
	Blockers []repack.Blocker `json:"blockers"`
}

// A LendStep lends what is idle on the nodes that stay.
type LendStep struct {
	Step
	// Idle is the mean that is safe to lend, and absent without a backtest.
	Idle *Amounts `json:"idle,omitempty"`
	// Worth is what that costs at the nodes' prices. It is no part of the saving, since it lowers another bill than this cluster's.
	Worth *float64 `json:"worth,omitempty"`
}

// A Share is a part of the cluster, now and after the steps.
type Share struct {
	Name string `json:"name"`
	// Now and After are what it holds: its requests, or its mean usage where that is more.
	Now       Amounts  `json:"now"`
	After     Amounts  `json:"after"`
	Cost      *float64 `json:"cost,omitempty"`
	CostAfter *float64 `json:"costAfter,omitempty"`
	Saving    *float64 `json:"saving,omitempty"`
}

// A Workload is one's share. Its name is "namespace/kind/name".
type Workload struct {
	Share
	// Team is empty if the workload is shared.
	Team string `json:"team"`
	// Replicas is the mean of the last week, if their number changes by itself.
	Replicas float64 `json:"replicas"`
	// Changes are to one pod, as in "app cpu from 2 to 400m". By says how they are made: "patch" or "webhook".
	Changes []string `json:"changes"`
	By      string   `json:"by,omitempty"`
	// Reason says why a request is not simply the advice, if so.
	Reason string `json:"reason,omitempty"`
}
