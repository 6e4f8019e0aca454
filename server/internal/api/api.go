// Package api implements the gRPC services.
package api

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/semaphore"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"headroom.dev/headroom/predictor/price"
	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
	"headroom.dev/headroom/server/internal/access"
	"headroom.dev/headroom/server/internal/ingest"
	"headroom.dev/headroom/server/internal/lending"
	"headroom.dev/headroom/server/internal/live"
	"headroom.dev/headroom/server/internal/overview"
	"headroom.dev/headroom/server/internal/plans"
	"headroom.dev/headroom/server/internal/repackreader"
	"headroom.dev/headroom/server/internal/replica"
	"headroom.dev/headroom/server/internal/savings"
	"headroom.dev/headroom/server/internal/writes"
	"headroom.dev/headroom/storage"
)

// Parts are those of the server. Register gives each service the ones that it needs.
type Parts struct {
	Notifier writes.Notifier
	Store    *storage.Store
	Ingester *ingest.Ingester
	State    *live.State
	Plans    *plans.Service
	Lender   *lending.Lender
	Ledger   *savings.Ledger
	Days     *overview.Days
	Repacks  *repackreader.Reader
	Guard    *access.Guard
	Replica  *replica.Replica
	Prices   price.List
	Clock    func() time.Time
	// Stopwatch times the server's own work.
	Stopwatch func() time.Time
	Info      *headroomv1.GetServerInfoResponse
	// Lead is that of total forecasts, unless a call names its own.
	Lead time.Duration
	// Stopping is closed when the server shuts down, so that endless streams end.
	Stopping <-chan struct{}
}

// Register adds every service to a server.
func Register(server grpc.ServiceRegistrar, p Parts) {
	model := readModel{state: p.State, profiles: p.Store, listings: new(listings), stopping: p.Stopping}
	retention := p.Info.GetRollupRetention().AsDuration()
	headroomv1.RegisterIngestServiceServer(server, ingestService{
		ingester: p.Ingester, store: p.Store, notifier: p.Notifier, clock: p.Clock, stopping: p.Stopping,
	})
	headroomv1.RegisterHistoryServiceServer(server, historyService{model: model, store: p.Store, clock: p.Clock, reads: newReadLimits()})
	headroomv1.RegisterForecastServiceServer(server, forecastService{model: model, clock: p.Clock})
	headroomv1.RegisterExclusionServiceServer(server, exclusionService{
		model: model, store: p.Store, notifier: p.Notifier, clock: p.Clock, retention: retention,
	})
	headroomv1.RegisterDeletionServiceServer(server, deletionService{model: model, store: p.Store, replica: p.Replica, clock: p.Clock})
	headroomv1.RegisterPlanServiceServer(server, planService{
		model: model, plans: p.Plans, lender: p.Lender, readOnly: p.Info.GetReadOnlyPlans(), previews: semaphore.NewWeighted(1),
	})
	headroomv1.RegisterLendingServiceServer(server, lendingService{
		lender: p.Lender, store: p.Store, notifier: p.Notifier, clock: p.Clock, retention: retention,
	})
	headroomv1.RegisterPlacementServiceServer(server, placementService{model: model, timeZone: p.Info.GetTimeZone(), shaper: new(live.Shaper)})
	headroomv1.RegisterScalingServiceServer(server, scalingService{model: model, lead: p.Lead})
	headroomv1.RegisterInventoryServiceServer(server, inventoryService{
		model: model, store: p.Store, guard: p.Guard, info: p.Info, prices: p.Prices, briefs: &briefs{model: model, stopwatch: p.Stopwatch},
	})
	headroomv1.RegisterOverviewServiceServer(server, overviewService{
		model: model, lender: p.Lender, records: p.Store.Records(), prices: p.Prices,
		present: newTrends(p.Days, p.Stopwatch), rewound: newTrends(p.Days, p.Stopwatch),
	})
	headroomv1.RegisterSavingsServiceServer(server, savingsService{ledger: p.Ledger, clock: p.Clock})
	headroomv1.RegisterAssessmentServiceServer(server, assessmentService{records: p.Store.Records(), clock: p.Clock})
	headroomv1.RegisterRepackServiceServer(server, repackService{repacks: p.Repacks, clock: p.Clock})
	headroomv1.RegisterFleetServiceServer(server, &fleetService{})
	headroomv1.RegisterBackupServiceServer(server, backupService{
		store: p.Store, replica: p.Replica, ingester: p.Ingester, clock: p.Clock, stopping: p.Stopping,
	})
}

var errStopping = status.Error(codes.Unavailable, "the server is shutting down")

// failed turns an error of the store into a status.
func failed(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		return status.FromContextError(err).Err()
	case errors.Is(err, ingest.ErrOverloaded), errors.Is(err, ingest.ErrCatchingUp):
		return status.Error(codes.Unavailable, err.Error())
	case errors.Is(err, storage.ErrFull):
		return status.Error(codes.ResourceExhausted, err.Error())
	case errors.Is(err, ingest.ErrBadCluster):
		return invalid("%v", err)
	case errors.Is(err, storage.ErrOtherCluster):
		return status.Error(codes.FailedPrecondition, err.Error())
	default:
		return status.Errorf(codes.Internal, "storage: %v", err)
	}
}

func invalid(format string, args ...any) error {
	return status.Errorf(codes.InvalidArgument, format, args...)
}
