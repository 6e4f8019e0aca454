package v1alpha1

import (
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The markers repeat the rules of server/internal/plans. Both are tested with testdata/bad-plans.txt there.
// "Next change" is a string, since a column of type date shows a time to come as invalid.

// A SharePlan says which nodes lend, how much at most, and when. docs/reference/share-plans.md describes every field.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=headroom
// +kubebuilder:subresource:status
// +kubebuilder:metadata:annotations="helm.sh/resource-policy=keep"
// +kubebuilder:printcolumn:name="State",type=string,JSONPath=`.status.state`
// +kubebuilder:printcolumn:name="Selected",type=integer,JSONPath=`.status.selectedNodes`
// +kubebuilder:printcolumn:name="Lending",type=integer,JSONPath=`.status.lendingNodes`
// +kubebuilder:printcolumn:name="Next change",type=string,JSONPath=`.status.nextChange`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Open")].message`,priority=1
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type SharePlan struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	// +required
	Spec   SharePlanSpec   `json:"spec"`
	Status SharePlanStatus `json:"status,omitzero"`
}

// A SharePlanList is the answer to a list call.
//
// +kubebuilder:object:root=true
type SharePlanList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`

	Items []SharePlan `json:"items"`
}

// A SharePlanSpec has only optional fields.
type SharePlanSpec struct {
	// Enabled says whether the plan counts. It is true if left out.
	// +kubebuilder:default=true
	Enabled *bool `json:"enabled,omitempty"`
	// NodeSelector chooses the nodes; all if left out.
	NodeSelector metav1.LabelSelector `json:"nodeSelector,omitzero"`
	// Max is the most that each node lends.
	Max Resources `json:"max,omitzero"`
	// TimeZone is the IANA time zone of slots and blackouts; UTC if left out.
	// +kubebuilder:validation:MaxLength=64
	TimeZone string `json:"timeZone,omitempty"`
	// Slots are when the plan is open, each week; always if there are none.
	// +kubebuilder:validation:MaxItems=50
	Slots []Slot `json:"slots,omitempty"`
	// Blackouts are when the plan's nodes lend nothing, whatever other plans say.
	// +kubebuilder:validation:MaxItems=100
	Blackouts []Blackout `json:"blackouts,omitempty"`
	// Risk is the probability that a peak exceeds its bound, such as 1%; the server's if left out.
	Risk       Resources  `json:"risk,omitzero"`
	Watermarks Watermarks `json:"watermarks,omitzero"`
	Pressure   Pressure   `json:"pressure,omitzero"`
	IOLimit    IOLimit    `json:"ioLimit,omitzero"`
	// PageCacheReserve is the idle memory to keep for page cache, as an amount or a share of capacity.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:Pattern=`^([0-9]{1,16}(\.[0-9]{1,9})?([kMGT]|[KMGT]i)?|(100|[0-9]{1,2}(\.[0-9]{1,6})?)%)$`
	PageCacheReserve Value `json:"pageCacheReserve,omitempty"`
	// LeadTime is how long before lending closes new batch pods stop coming, such as "1h30m"; 15m if left out.
	// +kubebuilder:validation:MaxLength=18
	// +kubebuilder:validation:Pattern=`^([0-9]{1,5}[hms]){1,3}$`
	// +kubebuilder:validation:XValidation:rule="duration(self) <= duration('24h')",message="must be at most 24h"
	LeadTime string `json:"leadTime,omitempty"`
	// GracePeriod is how long batch pods run on once lending has closed; 5m if left out.
	// +kubebuilder:validation:MaxLength=18
	// +kubebuilder:validation:Pattern=`^([0-9]{1,5}[hms]){1,3}$`
	// +kubebuilder:validation:XValidation:rule="duration(self) <= duration('24h')",message="must be at most 24h"
	GracePeriod string `json:"gracePeriod,omitempty"`
	// PaidFor says that the nodes are paid for anyway, so they lend even when an autoscaler could remove them as empty.
	// A node that is marked for removal, or has drifted, stops lending all the same.
	PaidFor bool `json:"paidFor,omitempty"`
}

// A Value is an amount such as "2", "500m" or "64Gi", or a percentage such as "50%". It may be written as a number.
type Value string

// UnmarshalJSON implements json.Unmarshaler.
func (v *Value) UnmarshalJSON(data []byte) error {
	if len(data) > 0 && (data[0] == '-' || data[0] >= '0' && data[0] <= '9') {
		*v = Value(data)
		return nil
	}
	return json.Unmarshal(data, (*string)(v))
}

// Resources has a value for each resource that is lent.
type Resources struct {
	// CPU is an amount such as 2 or 500m, or a share of capacity such as 50%.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:Pattern=`^([0-9]{1,16}(\.[0-9]{1,9})?m?|(100|[0-9]{1,2}(\.[0-9]{1,6})?)%)$`
	CPU Value `json:"cpu,omitempty"`
	// Memory is an amount such as 64Gi, or a share of capacity such as 50%.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:Pattern=`^([0-9]{1,16}(\.[0-9]{1,9})?([kMGT]|[KMGT]i)?|(100|[0-9]{1,2}(\.[0-9]{1,6})?)%)$`
	Memory Value `json:"memory,omitempty"`
}

// A Slot is a weekly period, such as from "22:00" on "Mon" to "06:00" on the day after.
//
// +kubebuilder:validation:XValidation:rule="self.start != self.end",message="start and end must differ; a whole day is 00:00 to 24:00"
type Slot struct {
	// Days are those on which the slot starts; all if there are none.
	// +kubebuilder:validation:MaxItems=7
	// +kubebuilder:validation:items:Enum=Mon;Tue;Wed;Thu;Fri;Sat;Sun
	Days []string `json:"days,omitempty"`
	// Start is a time of day such as "22:00".
	// +required
	// +kubebuilder:validation:MaxLength=5
	// +kubebuilder:validation:Pattern=`^([01][0-9]|2[0-3]):[0-5][0-9]$`
	Start string `json:"start"`
	// End is a time of day up to "24:00". One before the start is on the next day.
	// +required
	// +kubebuilder:validation:MaxLength=5
	// +kubebuilder:validation:Pattern=`^(([01][0-9]|2[0-3]):[0-5][0-9]|24:00)$`
	End string `json:"end"`
}

// A Blackout runs from a date or time, such as "2026-11-27T18:00", to a time or through a date.
//
// +kubebuilder:validation:XValidation:rule="!has(self.end) || (size(self.start) == 10 ? self.start + 'T00:00' : self.start) < (size(self.end) == 10 ? self.end + 'T24:00' : self.end)",message="must end after its start"
type Blackout struct {
	// Start is a date such as 2026-11-27, or a time such as 2026-11-27T18:00.
	// +required
	// +kubebuilder:validation:MaxLength=16
	// +kubebuilder:validation:Pattern=`^2[0-9]{3}-[0-9]{2}-[0-9]{2}(T([01][0-9]|2[0-3]):[0-5][0-9])?$`
	// +kubebuilder:validation:XValidation:rule="timestamp(self.substring(0, 10) + 'T00:00:00Z') > timestamp('1999-01-01T00:00:00Z')",message="must be a date of the calendar"
	Start string `json:"start"`
	// End is a time, or the last date that is included; the date of the start if left out.
	// +kubebuilder:validation:MaxLength=16
	// +kubebuilder:validation:Pattern=`^2[0-9]{3}-[0-9]{2}-[0-9]{2}(T([01][0-9]|2[0-3]):[0-5][0-9])?$`
	// +kubebuilder:validation:XValidation:rule="timestamp(self.substring(0, 10) + 'T00:00:00Z') > timestamp('1999-01-01T00:00:00Z')",message="must be a date of the calendar"
	End string `json:"end,omitempty"`
	// +kubebuilder:validation:MaxLength=200
	// +kubebuilder:validation:Pattern=`^[^\p{Cc}]*$`
	Reason string `json:"reason,omitempty"`
}

// Watermarks are percentages of capacity. Usage may fill the target. Batch is squeezed at throttle, evicted at eviction,
// and removed by any means at critical. The default target is the server's.
type Watermarks struct {
	// CPU has the levels 70, 80, 90 and 95 by default.
	// +kubebuilder:validation:XValidation:rule="self.?target.orValue(70) < self.?throttle.orValue(80)",message="target must be below throttle; they are 70 and 80 if left out"
	// +kubebuilder:validation:XValidation:rule="self.?throttle.orValue(80) < self.?eviction.orValue(90)",message="throttle must be below eviction; they are 80 and 90 if left out"
	// +kubebuilder:validation:XValidation:rule="self.?eviction.orValue(90) < self.?critical.orValue(95)",message="eviction must be below critical; they are 90 and 95 if left out"
	CPU Levels `json:"cpu,omitzero"`
	// Memory has the levels 80, 85, 90 and 95 by default.
	// +kubebuilder:validation:XValidation:rule="self.?target.orValue(80) < self.?throttle.orValue(85)",message="target must be below throttle; they are 80 and 85 if left out"
	// +kubebuilder:validation:XValidation:rule="self.?throttle.orValue(85) < self.?eviction.orValue(90)",message="throttle must be below eviction; they are 85 and 90 if left out"
	// +kubebuilder:validation:XValidation:rule="self.?eviction.orValue(90) < self.?critical.orValue(95)",message="eviction must be below critical; they are 90 and 95 if left out"
	Memory Levels `json:"memory,omitzero"`
	// Disk has the levels 75, 78, 81 and 84 by default.
	// +kubebuilder:validation:XValidation:rule="self.?target.orValue(75) < self.?throttle.orValue(78)",message="target must be below throttle; they are 75 and 78 if left out"
	// +kubebuilder:validation:XValidation:rule="self.?throttle.orValue(78) < self.?eviction.orValue(81)",message="throttle must be below eviction; they are 78 and 81 if left out"
	// +kubebuilder:validation:XValidation:rule="self.?eviction.orValue(81) < self.?critical.orValue(84)",message="eviction must be below critical; they are 81 and 84 if left out"
	Disk Levels `json:"disk,omitzero"`
}

// Levels are percentages of capacity, each above the one before.
type Levels struct {
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=99
	Target *int32 `json:"target,omitempty"`
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=99
	Throttle *int32 `json:"throttle,omitempty"`
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=99
	Eviction *int32 `json:"eviction,omitempty"`
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=99
	Critical *int32 `json:"critical,omitempty"`
}

// Pressure is the percentage of time that a protected pod may wait for each resource before the agent acts; 10 by default.
type Pressure struct {
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=99
	CPU *int32 `json:"cpu,omitempty"`
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=99
	Memory *int32 `json:"memory,omitempty"`
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=99
	IO *int32 `json:"io,omitempty"`
}

// An IOLimit applies to all batch pods of a node together, for each disk and direction.
type IOLimit struct {
	// BytesPerSecond is an amount such as 50Mi.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:Pattern=`^[1-9][0-9]{0,15}(\.[0-9]{1,9})?([kMGT]|[KMGT]i)?$`
	BytesPerSecond Value `json:"bytesPerSecond,omitempty"`
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=2147483647
	OperationsPerSecond *int32 `json:"operationsPerSecond,omitempty"`
}

// The types of a share plan's conditions.
const (
	// ConditionValid is false for a plan with a mistake that the API server could not see.
	ConditionValid = "Valid"
	// ConditionOpen is true while the plan lets new batch pods start.
	ConditionOpen = "Open"
)

// A SharePlanStatus is written by the server.
type SharePlanStatus struct {
	// State is Open, Closing, Closed, Disabled or Invalid, by this plan alone.
	State         string `json:"state,omitempty"`
	SelectedNodes int32  `json:"selectedNodes"`
	// LendingNodes counts the nodes that have an open quota above zero through this plan.
	LendingNodes int32 `json:"lendingNodes"`
	// NextChange is when the state next changes, if it ever does.
	NextChange *metav1.Time `json:"nextChange,omitempty"`
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}
