# The HTTP route of each RPC. StreamSamples has none: over HTTP, call WriteSamples for each batch.
type: google.api.Service
config_version: 3
http:
  rules:
    - selector: headroom.v1.IngestService.WriteSamples
      post: /v1/samples
      body: "*"
    - selector: headroom.v1.IngestService.AlignImport
      post: /v1/imports
      body: "*"
    - selector: headroom.v1.IngestService.ClaimCluster
      post: /v1/cluster-claims
      body: "*"

    - selector: headroom.v1.DeletionService.DeleteHistory
      post: /v1/deletions
      body: "*"

    - selector: headroom.v1.HistoryService.ReadSamples
      get: /v1/samples
    - selector: headroom.v1.HistoryService.ReadRollups
      get: /v1/rollups
    - selector: headroom.v1.HistoryService.GetHistory
      get: /v1/nodes/{node}/history
      additional_bindings:
        - get: /v1/namespaces/{namespace}/workloads/{workload}/history

    - selector: headroom.v1.ForecastService.GetForecast
      get: /v1/nodes/{node}/forecast
      additional_bindings:
        - get: /v1/namespaces/{namespace}/workloads/{workload}/forecast
    - selector: headroom.v1.ForecastService.GetPeakHours
      get: /v1/nodes/{node}/peak-hours
      additional_bindings:
        - get: /v1/namespaces/{namespace}/workloads/{workload}/peak-hours
    - selector: headroom.v1.ForecastService.GetIdleCapacity
      get: /v1/nodes/{node}/idle-capacity
    - selector: headroom.v1.ForecastService.GetScore
      get: /v1/score
    - selector: headroom.v1.ForecastService.ListRecommendations
      get: /v1/recommendations

    - selector: headroom.v1.ExclusionService.CreateExclusion
      post: /v1/exclusions
      body: exclusion
    - selector: headroom.v1.ExclusionService.ListExclusions
      get: /v1/exclusions
    - selector: headroom.v1.ExclusionService.DeleteExclusion
      delete: /v1/exclusions/{id}

    - selector: headroom.v1.PlanService.CreatePlan
      post: /v1/plans
      body: plan
    - selector: headroom.v1.PlanService.GetPlan
      get: /v1/plans/{name}
    - selector: headroom.v1.PlanService.ListPlans
      get: /v1/plans
    - selector: headroom.v1.PlanService.UpdatePlan
      put: /v1/plans/{plan.name}
      body: plan
    - selector: headroom.v1.PlanService.DeletePlan
      delete: /v1/plans/{name}
    - selector: headroom.v1.PlanService.PreviewPlan
      post: /v1/plan-previews
      body: spec

    - selector: headroom.v1.LendingService.GetQuota
      get: /v1/nodes/{node}/quota
    - selector: headroom.v1.LendingService.RecordDecisions
      post: /v1/decisions
      body: "*"
    - selector: headroom.v1.LendingService.ListDecisions
      get: /v1/decisions
    - selector: headroom.v1.LendingService.ListLastOffers
      get: /v1/offers
    - selector: headroom.v1.LendingService.ListSilentAgents
      get: /v1/silent-agents

    - selector: headroom.v1.InventoryService.ListNodes
      get: /v1/nodes
    - selector: headroom.v1.InventoryService.GetNode
      get: /v1/nodes/{name}
    - selector: headroom.v1.InventoryService.WatchNodes
      get: /v1/watch/nodes
    - selector: headroom.v1.InventoryService.ListWorkloads
      get: /v1/workloads
    - selector: headroom.v1.InventoryService.GetWorkload
      get: /v1/namespaces/{namespace}/workloads/{workload}
    - selector: headroom.v1.InventoryService.GetServerInfo
      get: /v1/server
    - selector: headroom.v1.InventoryService.GetCaller
      get: /v1/caller

    - selector: headroom.v1.PlacementService.WatchShapes
      get: /v1/watch/shapes

    - selector: headroom.v1.ScalingService.ListTotals
      get: /v1/totals

    - selector: headroom.v1.OverviewService.GetOverview
      get: /v1/overview
    - selector: headroom.v1.OverviewService.GetHeatMap
      get: /v1/heat-map

    - selector: headroom.v1.SavingsService.GetSavings
      get: /v1/savings
    - selector: headroom.v1.SavingsService.ExportSavings
      get: /v1/savings.csv
    - selector: headroom.v1.SavingsService.SetBaseline
      put: /v1/savings/baseline
      body: "*"

    - selector: headroom.v1.AssessmentService.GetAssessment
      get: /v1/assessment
    - selector: headroom.v1.AssessmentService.PublishAssessment
      put: /v1/assessment
      body: assessment

    - selector: headroom.v1.RepackService.ListRepacks
      get: /v1/repacks
    - selector: headroom.v1.RepackService.GetRepack
      get: /v1/repacks/{name}
    - selector: headroom.v1.RepackService.ProposeRepack
      put: /v1/repack-proposal
      body: repack

    - selector: headroom.v1.FleetService.GetFleet
      get: /v1/fleet
    - selector: headroom.v1.FleetService.ReportFleet
      put: /v1/fleet
      body: fleet
