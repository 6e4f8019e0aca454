package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// A Repack is a plan of moves and swaps to carry out, and the record of that.
type Repack struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec   RepackSpec   `json:"spec"`
	Status RepackStatus `json:"status,omitzero"`
}

// A RepackList is what the API server lists.
type RepackList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`

	Items []Repack `json:"items"`
}

// A RepackSpec cannot be changed, but for Cancel.
type RepackSpec struct {
	// Goal is "free" or "balance".
	Goal               string       `json:"goal"`
	Steps              []RepackStep `json:"steps"`
	MoveSingleReplicas bool         `json:"moveSingleReplicas,omitempty"`
	// Threshold, by resource, is the share of a node that its forecast may reach. Without one, forecasts do not count.
	Threshold map[string]float64 `json:"threshold,omitempty"`
	// Deadline is when no more steps start.
	Deadline metav1.Time `json:"deadline"`
	// StepTimeout is how long a step's replacements have to become ready.
	StepTimeout metav1.Duration `json:"stepTimeout"`
	// KeepEmpty is how long a freed node stays tainted.
	KeepEmpty metav1.Duration `json:"keepEmpty"`
	Cancel    bool            `json:"cancel,omitempty"`
	Outcome   RepackOutcome   `json:"outcome,omitzero"`
}

// A RepackOutcome is what the plan was expected to do. It is only for people to look at.
type RepackOutcome struct {
	// NodesBefore and NodesAfter count the nodes in use.
	NodesBefore int32 `json:"nodesBefore"`
	NodesAfter  int32 `json:"nodesAfter"`
	// Nodes are those that lose or get pods.
	Nodes []RepackNode `json:"nodes,omitempty"`
}

// A RepackNode is a node before and after the plan.
type RepackNode struct {
	Name   string     `json:"name"`
	Before RepackLoad `json:"before"`
	After  RepackLoad `json:"after"`
}

// A RepackLoad describes the pods that keep a node in use.
type RepackLoad struct {
	Pods int `json:"pods"`
	// Requested and Bound are the highest shares of any resource that their requests and the node's forecast reach.
	Requested float64 `json:"requested"`
	Bound     float64 `json:"bound,omitempty"`
}

// A RepackStep is a move or a swap.
type RepackStep struct {
	Moves []RepackMove `json:"moves"`
	// For is the node that it helps to free or relieve.
	For string `json:"for"`
}

// A RepackMove names a pod as "namespace/name", by the name that it had when the plan was made.
type RepackMove struct {
	Pod  string `json:"pod"`
	From string `json:"from"`
	To   string `json:"to"`
}

// A RepackPhase is empty until a repack is taken up.
type RepackPhase string

// The phases. All but the first are final.
const (
	RepackRunning   RepackPhase = "Running"
	RepackSucceeded RepackPhase = "Succeeded"
	// RepackEnded follows a cancellation, a pause or the deadline, and RepackStopped a surprise.
	RepackEnded   RepackPhase = "Ended"
	RepackStopped RepackPhase = "Stopped"
)

// Final reports whether nothing more will happen.
func (p RepackPhase) Final() bool { return p != "" && p != RepackRunning }

// A RepackStatus has all that is needed to go on after a restart.
type RepackStatus struct {
	Phase   RepackPhase `json:"phase,omitempty"`
	Message string      `json:"message,omitempty"`
	// Ending is the phase that it will have once its marks are removed.
	Ending RepackPhase `json:"ending,omitempty"`
	// Spoiled are the owners whose pods were evicted by the step that stopped it.
	Spoiled []types.UID `json:"spoiled,omitempty"`
	// Steps is their number, and Done how many have finished. Moves counts the pods of those that have started.
	Steps int32 `json:"steps"`
	Done  int32 `json:"done"`
	Moves int32 `json:"moves"`
	// Nodes have been freed or relieved.
	Nodes []string `json:"nodes,omitempty"`
	// Holder carries it out. Another may take over once Renewed is old.
	Holder  string      `json:"holder,omitempty"`
	Renewed metav1.Time `json:"renewed,omitzero"`
	// Current is the step under way.
	Current *RepackProgress `json:"current,omitempty"`
	// Replaced gives the names of the pods that now stand for those of the plan.
	Replaced map[string]string `json:"replaced,omitempty"`
}

// A RepackProgress tells the webhook whose new pods to gate.
type RepackProgress struct {
	Start metav1.Time `json:"start"`
	// Pods are in the order of the moves.
	Pods []RepackPod `json:"pods"`
	// Gating is set by the webhook, which shows that it can be reached and knows of this step.
	Gating bool `json:"gating,omitempty"`
}

// A RepackPod is a pod that is to be evicted.
type RepackPod struct {
	Namespace string    `json:"namespace"`
	Name      string    `json:"name"`
	UID       types.UID `json:"uid"`
	// Owner is its controller.
	Owner types.UID `json:"owner"`
}
