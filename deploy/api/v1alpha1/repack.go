package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// A Repack is a plan of moves and swaps to carry out, and the record of that. Whoever may create one may have any pod evicted.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=headroom
// +kubebuilder:subresource:status
// +kubebuilder:metadata:annotations="helm.sh/resource-policy=keep"
// +kubebuilder:printcolumn:name="Phase",type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name="Done",type=integer,JSONPath=`.status.done`
// +kubebuilder:printcolumn:name="Steps",type=integer,JSONPath=`.status.steps`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.message`
type Repack struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	// +required
	Spec   RepackSpec   `json:"spec"`
	Status RepackStatus `json:"status,omitzero"`
}

// A RepackList is what the API server lists.
//
// +kubebuilder:object:root=true
type RepackList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`

	Items []Repack `json:"items"`
}

// A RepackSpec cannot be changed, but for Cancel and StepsAtOnce.
//
// +kubebuilder:validation:XValidation:rule="self.goal == oldSelf.goal && self.steps == oldSelf.steps",message="the plan cannot be changed; cancel it, and make another"
type RepackSpec struct {
	// Goal is "free" or "balance".
	// +kubebuilder:validation:Enum=free;balance
	// +kubebuilder:default=free
	Goal string `json:"goal"`
	// +required
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=1000
	Steps              []RepackStep `json:"steps"`
	MoveSingleReplicas bool         `json:"moveSingleReplicas,omitempty"`
	// DeleteEmptyDirData lets pods with emptyDir volumes move.
	DeleteEmptyDirData bool `json:"deleteEmptyDirData,omitempty"`
	// Threshold, by resource, is the share of a node that its forecast may reach. Without one, forecasts do not count.
	// +kubebuilder:validation:MaxProperties=3
	// +kubebuilder:validation:XValidation:rule="['cpu', 'memory', 'disk'].all(r, r in self && self[r] >= 0.0 && self[r] <= 1.0)",message="needs cpu, memory and disk, each from 0 to 1"
	Threshold map[string]float64 `json:"threshold,omitempty"`
	// Deadline is when no more steps start.
	// +required
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(Z|[+-](0\d|1[0-4]):[0-5]\d)$`
	Deadline metav1.Time `json:"deadline"`
	// StepTimeout is how long a step's replacements have to become ready.
	// +kubebuilder:default="10m"
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^(\d{1,4}[hms]){1,3}$`
	StepTimeout metav1.Duration `json:"stepTimeout"`
	// KeepEmpty is how long a freed node stays tainted.
	// +kubebuilder:default="30m"
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^(\d{1,4}[hms]){1,3}$`
	KeepEmpty metav1.Duration `json:"keepEmpty"`
	// StepsAtOnce is the most steps in a wave, which are made at the same time. It may be changed, and holds from the next wave.
	// +kubebuilder:default=8
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=32
	StepsAtOnce int32 `json:"stepsAtOnce,omitempty"`
	// Cancel ends the repack.
	Cancel  bool          `json:"cancel,omitempty"`
	Outcome RepackOutcome `json:"outcome,omitzero"`
}

// A RepackOutcome is what the plan was expected to do. It is only for people to look at.
type RepackOutcome struct {
	// NodesBefore and NodesAfter count the nodes in use.
	NodesBefore int32 `json:"nodesBefore"`
	NodesAfter  int32 `json:"nodesAfter"`
	// Nodes are those that lose or get pods.
	// +kubebuilder:validation:MaxItems=2000
	Nodes []RepackNode `json:"nodes,omitempty"`
}

// A RepackNode is a node before and after the plan.
type RepackNode struct {
	// +kubebuilder:validation:MaxLength=253
	Name   string     `json:"name"`
	Before RepackLoad `json:"before"`
	After  RepackLoad `json:"after"`
}

// A RepackLoad describes the pods that keep a node in use.
type RepackLoad struct {
	// +kubebuilder:validation:Format=int32
	Pods int `json:"pods"`
	// Requested and Bound are the highest shares of any resource that their requests and the node's forecast reach.
	Requested float64 `json:"requested"`
	Bound     float64 `json:"bound,omitempty"`
}

// A RepackStep is a move or a swap.
type RepackStep struct {
	// Moves are made together: all the pods leave, and then they arrive in order.
	// +required
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=8
	Moves []RepackMove `json:"moves"`
	// For is the node that it helps to free or relieve.
	// +required
	// +kubebuilder:validation:MaxLength=253
	For string `json:"for"`
}

// A RepackMove names a pod as "namespace/name", by the name that it had when the plan was made.
type RepackMove struct {
	// +required
	// +kubebuilder:validation:MaxLength=317
	// +kubebuilder:validation:Pattern=`^[a-z0-9-]+/[a-z0-9.-]+$`
	Pod string `json:"pod"`
	// +required
	// +kubebuilder:validation:MaxLength=253
	From string `json:"from"`
	// +required
	// +kubebuilder:validation:MaxLength=253
	To string `json:"to"`
	// StartsFirst has the pod run until its replacement is ready. Such a move must be alone in its step.
	StartsFirst bool `json:"startsFirst,omitempty"`
}

// A RepackPhase is empty until a repack is taken up.
type RepackPhase string

// The phases. All but the first are final.
const (
	RepackRunning   RepackPhase = "Running"
	RepackSucceeded RepackPhase = "Succeeded"
	// RepackEnded follows a cancellation, a pause or the deadline, and RepackStopped anything that was not as planned.
	RepackEnded   RepackPhase = "Ended"
	RepackStopped RepackPhase = "Stopped"
)

// Final reports whether nothing more will happen.
func (p RepackPhase) Final() bool { return p != "" && p != RepackRunning }

// A RepackStage is a part of a step.
type RepackStage string

// The stages. A step that evicts first goes through Checking, Gating, Evicting, Vacating, Placing, Terminating and Starting.
// One that starts the new pod first goes through Checking, Gating, SettingAside, Placing, Starting, Retiring and Terminating.
const (
	// StageChecking holds the nodes of a wave, and checks its steps against the cluster as it is now.
	StageChecking RepackStage = "Checking"
	// StageGating waits for the webhook to confirm that it will gate the replacements.
	StageGating RepackStage = "Gating"
	// StageEvicting evicts the step's pods.
	StageEvicting RepackStage = "Evicting"
	// StageVacating waits for the evicted pods that would be in the way of a replacement.
	StageVacating RepackStage = "Vacating"
	// StagePlacing sends each replacement to its node, and waits for the scheduler to bind it.
	StagePlacing RepackStage = "Placing"
	// StageTerminating waits for the other evicted pods to end.
	StageTerminating RepackStage = "Terminating"
	// StageStarting waits for the replacements to become ready.
	StageStarting RepackStage = "Starting"
	// StageSettingAside takes a pod from its ReplicaSet, which then makes another. The pod goes on serving.
	StageSettingAside RepackStage = "SettingAside"
	// StageRetiring evicts the pod that was set aside, once its replacement has been ready for a while.
	StageRetiring RepackStage = "Retiring"
)

// A RepackStatus has all that is needed to go on after a restart.
type RepackStatus struct {
	// +kubebuilder:validation:Enum=Running;Succeeded;Ended;Stopped
	Phase   RepackPhase `json:"phase,omitempty"`
	Message string      `json:"message,omitempty"`
	// Ending is the phase that it will have once its marks are removed.
	// +kubebuilder:validation:Enum=Succeeded;Ended;Stopped
	Ending RepackPhase `json:"ending,omitempty"`
	// Spoiled are the owners whose pods were evicted by the steps that were under way when it stopped.
	Spoiled []types.UID `json:"spoiled,omitempty"`
	// Steps is their number, and Done how many have finished. Moves counts the pods of those that have started.
	// +kubebuilder:validation:Minimum=0
	Steps int32 `json:"steps"`
	// +kubebuilder:validation:Minimum=0
	Done int32 `json:"done"`
	// +kubebuilder:validation:Minimum=0
	Moves int32 `json:"moves"`
	// Nodes have been freed or relieved.
	Nodes []string `json:"nodes,omitempty"`
	// Holder is the process that carries it out.
	Holder string `json:"holder,omitempty"`
	// Renewed is the holder's last write. The webhook stops gating pods for a repack that is no longer renewed.
	Renewed metav1.Time `json:"renewed,omitzero"`
	// Stage is how far the first step under way had got at the last write, which is at most about five seconds ago.
	Stage RepackStage `json:"stage,omitempty"`
	// Since is when the stage, or the ending, began.
	Since metav1.MicroTime `json:"since,omitzero"`
	// Current is the wave under way: the steps after those that are done, as far as it has their pods.
	Current *RepackProgress `json:"current,omitempty"`
	// Replaced gives the names of the pods that now stand for those of the plan, if a later step moves them again.
	Replaced map[string]string `json:"replaced,omitempty"`
}

// A RepackProgress tells the webhook whose new pods to gate.
type RepackProgress struct {
	Start metav1.Time `json:"start"`
	// Pods are in the order of the moves.
	Pods []RepackPod `json:"pods"`
	// Gating is set by the webhook, which shows that it can be reached and knows of these pods.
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
