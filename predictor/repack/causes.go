package repack

// A Cause is a kind of reason for which a node stays in use.
type Cause string

// The causes. All but the last three are of single pods.
const (
	CauseSingleReplica Cause = "singleReplica"
	CauseEmptyDir      Cause = "emptyDir"
	CauseGracePeriod   Cause = "gracePeriod"
	CauseHostPath      Cause = "hostPath"
	CauseOwner         Cause = "owner"
	CauseAnnotation    Cause = "annotation"
	CauseBudget        Cause = "budget"
	CauseQuota         Cause = "quota"
	CauseVolume        Cause = "volume"
	CauseStatic        Cause = "static"
	CauseNodeName      Cause = "nodeName"
	CauseOwnerless     Cause = "ownerless"
	CauseNotReady      Cause = "notReady"
	CauseUnknownRule   Cause = "unknownRule"
	CauseBatch         Cause = "batch"
	CauseOwnPart       Cause = "ownPart"
	CauseFailed        Cause = "failed"
	CauseNode          Cause = "node"
	CauseLimit         Cause = "limit"
	CauseRoom          Cause = "room"
)

// A Pin is one reason for which a pod must stay on its node.
type Pin struct {
	Cause  Cause
	Reason string
}

// A wording describes a cause to people.
type wording struct {
	cause Cause
	what  string
	// remedy lifts the cause, unless it is empty.
	remedy string
}

const markMovable = "the annotation " + MovableAnnotation + "=true"

// wordings start with the causes that are easiest to lift.
var wordings = []wording{
	{CauseSingleReplica, "single replicas that would go down", "--move-single-replicas"},
	{CauseEmptyDir, "emptyDir volumes", "--delete-emptydir-data"},
	{CauseGracePeriod, "long grace periods", "a longer --step-timeout"},
	{CauseHostPath, "hostPath volumes", markMovable},
	{CauseOwner, "Jobs and unknown owners", markMovable},
	{CauseAnnotation, "annotations that forbid a move", "removing those annotations"},
	{CauseBudget, "disruption budgets", "budgets that allow an eviction"},
	{CauseQuota, "resource quotas", "quotas that admit one more pod"},
	{CauseVolume, "local or unknown volumes", ""},
	{CauseStatic, "static pods", ""},
	{CauseNodeName, "Deployments that set nodeName", ""},
	{CauseOwnerless, "pods without an owner", ""},
	{CauseNotReady, "pods that are not ready", ""},
	{CauseUnknownRule, "unknown scheduling rules", ""},
	{CauseBatch, "batch pods", ""},
	{CauseOwnPart, "Headroom's own pods", ""},
	{CauseFailed, "workloads whose repack has failed", ""},
	{CauseNode, "nodes that are left alone", ""},
	{CauseLimit, "--max-moves, --max-moves-per-node or --min-gain", ""},
	{CauseRoom, "pods that fit on no other node", ""},
}
