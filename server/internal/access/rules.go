package access

import (
	"slices"

	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/reflection/grpc_reflection_v1alpha"

	v1 "headroom.dev/headroom/proto/headroom/v1"
)

const (
	group = "headroom.dev"
	plans = "shareplans"
)

// A right is what RBAC is asked for. Share plans and repacks are real resources, so the server gives no more than Kubernetes would.
type right struct {
	verb, resource, name string
	// namespace is empty for the whole cluster.
	namespace string
}

var (
	read    = right{verb: "get", resource: "forecasts"}
	write   = right{verb: "create", resource: "samples"}
	ownNode = right{verb: "create", resource: "nodesamples"}
	// resizes lets the controller record its decisions, without the right to write samples.
	resizes = right{verb: "create", resource: "resizes"}
)

// A role stands for RBAC where there is none.
type role string

const (
	viewer role = "viewer"
	admin  role = "admin"
	agent  role = "agent"
	team   role = "team"
)

func (r role) has(wanted right) bool {
	return r == admin || r == viewer && (wanted.verb == "get" || wanted.verb == "list") || r == agent && wanted == ownNode
}

// A rule says who may make one kind of call. The zero value admits anyone with valid credentials.
type rule struct {
	right right
	// agents may also make it, for their own node.
	agents bool
	// teams may also make it, for a namespace of their own. Its answer must then hold nothing from outside the request's namespace.
	teams bool
	// public calls need no credentials, and logged ones leave a line with the caller's name.
	public, logged bool
}

// rules refuse a method that they do not list.
var rules = map[string]rule{
	grpc_health_v1.Health_Check_FullMethodName: {public: true},
	grpc_health_v1.Health_List_FullMethodName:  {public: true},
	grpc_health_v1.Health_Watch_FullMethodName: {public: true},

	grpc_reflection_v1.ServerReflection_ServerReflectionInfo_FullMethodName:      {},
	grpc_reflection_v1alpha.ServerReflection_ServerReflectionInfo_FullMethodName: {},
	v1.InventoryService_GetCaller_FullMethodName:                                 {},

	v1.IngestService_WriteSamples_FullMethodName:      {right: write, agents: true},
	v1.IngestService_StreamSamples_FullMethodName:     {right: write, agents: true},
	v1.IngestService_AlignImport_FullMethodName:       {right: write, logged: true},
	v1.IngestService_ClaimCluster_FullMethodName:      {right: write},
	v1.LendingService_RecordDecisions_FullMethodName:  {right: write, agents: true},
	v1.LendingService_GetQuota_FullMethodName:         {right: read, agents: true},
	v1.LendingService_ListDecisions_FullMethodName:    {right: read},
	v1.LendingService_ListSilentAgents_FullMethodName: {right: read},
	v1.LendingService_ListLastOffers_FullMethodName:   {right: read},

	v1.BackupService_Backup_FullMethodName:  {right: right{verb: "create", resource: "backups"}},
	v1.BackupService_Restore_FullMethodName: {right: right{verb: "create", resource: "restores"}},

	v1.DeletionService_DeleteHistory_FullMethodName:     {right: right{verb: "delete", resource: "samples"}, logged: true},
	v1.DeletionService_ExchangeDeletions_FullMethodName: {right: right{verb: "delete", resource: "samples"}},

	v1.PlanService_CreatePlan_FullMethodName:  {right: right{verb: "create", resource: plans}, logged: true},
	v1.PlanService_UpdatePlan_FullMethodName:  {right: right{verb: "update", resource: plans}, logged: true},
	v1.PlanService_DeletePlan_FullMethodName:  {right: right{verb: "delete", resource: plans}, logged: true},
	v1.PlanService_GetPlan_FullMethodName:     {right: right{verb: "get", resource: plans}},
	v1.PlanService_ListPlans_FullMethodName:   {right: right{verb: "list", resource: plans}},
	v1.PlanService_PreviewPlan_FullMethodName: {right: read},

	v1.ExclusionService_CreateExclusion_FullMethodName: {right: right{verb: "create", resource: "exclusions"}, logged: true},
	v1.ExclusionService_DeleteExclusion_FullMethodName: {right: right{verb: "delete", resource: "exclusions"}, logged: true},
	v1.ExclusionService_ListExclusions_FullMethodName:  {right: read},

	v1.RepackService_ListRepacks_FullMethodName:   {right: right{verb: "list", resource: "repacks"}},
	v1.RepackService_GetRepack_FullMethodName:     {right: right{verb: "get", resource: "repacks"}},
	v1.RepackService_ProposeRepack_FullMethodName: {right: right{verb: "create", resource: "repackproposals"}},
	v1.FleetService_ReportFleet_FullMethodName:    {right: right{verb: "create", resource: "fleetreports"}},
	v1.FleetService_GetFleet_FullMethodName:       {right: read},

	v1.AssessmentService_PublishAssessment_FullMethodName: {right: right{verb: "create", resource: "assessments"}, logged: true},
	v1.AssessmentService_GetAssessment_FullMethodName:     {right: read},

	v1.HistoryService_GetHistory_FullMethodName:           {right: read, teams: true},
	v1.HistoryService_ReadSamples_FullMethodName:          {right: read, teams: true},
	v1.HistoryService_ReadRollups_FullMethodName:          {right: read, teams: true},
	v1.ForecastService_GetForecast_FullMethodName:         {right: read, teams: true},
	v1.ForecastService_GetPeakHours_FullMethodName:        {right: read, teams: true},
	v1.ForecastService_GetIdleCapacity_FullMethodName:     {right: read},
	v1.ForecastService_GetScore_FullMethodName:            {right: read},
	v1.ForecastService_ListRecommendations_FullMethodName: {right: read, teams: true},
	v1.InventoryService_ListNodes_FullMethodName:          {right: read},
	v1.InventoryService_GetNode_FullMethodName:            {right: read},
	v1.InventoryService_WatchNodes_FullMethodName:         {right: read},
	v1.InventoryService_ListWorkloads_FullMethodName:      {right: read, teams: true},
	v1.InventoryService_GetWorkload_FullMethodName:        {right: read, teams: true},
	v1.InventoryService_GetServerInfo_FullMethodName:      {right: read},
	v1.PlacementService_WatchShapes_FullMethodName:        {right: read},
	v1.ScalingService_ListTotals_FullMethodName:           {right: read, teams: true},
	v1.OverviewService_GetOverview_FullMethodName:         {right: read},
	v1.OverviewService_GetHeatMap_FullMethodName:          {right: read},
	v1.SavingsService_GetSavings_FullMethodName:           {right: read, teams: true},
	v1.SavingsService_ExportSavings_FullMethodName:        {right: read, teams: true},

	v1.SavingsService_SetBaseline_FullMethodName: {right: right{verb: "create", resource: "baselines"}, logged: true},
}

// rights gives all that a request takes. It names a plan where Kubernetes would, so that resourceNames work.
func (r rule) rights(req any) []right {
	if r.right == (right{}) {
		return nil
	}
	if r.right.verb != "create" {
		r.right.name = planOf(req)
	}
	if update, ok := req.(*v1.UpdatePlanRequest); ok && update.GetAllowMissing() {
		return []right{r.right, {verb: "create", resource: plans}}
	}
	if record, ok := req.(*v1.RecordDecisionsRequest); ok && onlyResizes(record.GetDecisions()) {
		return []right{resizes}
	}
	return []right{r.right}
}

func onlyResizes(decisions []*v1.Decision) bool {
	isOther := func(d *v1.Decision) bool { return d.GetKind() != v1.DecisionKind_DECISION_KIND_RESIZE }
	return len(decisions) > 0 && !slices.ContainsFunc(decisions, isOther)
}

// planOf cuts the name short, since it is kept in a cache before it is checked.
func planOf(req any) (name string) {
	switch req := req.(type) {
	case interface{ GetPlan() *v1.Plan }:
		name = req.GetPlan().GetName()
	case *v1.GetPlanRequest:
		name = req.GetName()
	case *v1.DeletePlanRequest:
		name = req.GetName()
	}
	return string([]byte(name)[:min(len(name), 254)])
}

// nodesOf gives each node that a request speaks for.
func nodesOf(req any) (nodes []string) {
	switch req := req.(type) {
	case interface{ GetSamples() []*v1.Sample }:
		for _, s := range req.GetSamples() {
			nodes = append(nodes, s.GetNode())
		}
	case *v1.RecordDecisionsRequest:
		for _, d := range req.GetDecisions() {
			nodes = append(nodes, d.GetNode())
		}
	case *v1.GetQuotaRequest:
		nodes = append(nodes, req.GetNode())
	}
	return nodes
}
