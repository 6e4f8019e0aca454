package api

import (
	"context"
	"iter"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"headroom.dev/headroom/internal/wire"
	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/units"
	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
	"headroom.dev/headroom/storage"
)

// partBytes keeps each message of a stream well under the 4 MiB that gRPC clients take by default.
const partBytes = 1 << 20

type historyStore interface {
	profileReader
	NodeHistory(name string, p storage.Period) (series.NodeHistory, error)
	Nodes() []string
	Samples(sel storage.Selection) iter.Seq2[series.Sample, error]
}

type historyService struct {
	headroomv1.UnimplementedHistoryServiceServer
	model readModel
	store historyStore
	clock func() time.Time
	reads *readLimits
}

func (s historyService) GetHistory(ctx context.Context, req *headroomv1.GetHistoryRequest) (*headroomv1.GetHistoryResponse, error) {
	var args arguments
	end := args.time("end", req.GetEnd(), s.clock().Add(time.Second))
	start := args.time("start", req.GetStart(), end.Add(-24*time.Hour))
	step := args.step(req.GetStep(), series.BucketLength)
	args.check(start.Before(end), "start must be before end")
	if args.err != nil {
		return nil, args.err
	}
	subject, err := s.model.subject(ctx, req)
	if err != nil {
		return nil, err
	}
	from, to := series.BucketOf(start), series.BucketFrom(end)
	points := historyPoints(subject.usage.Slice(from, to), subject.batch.Slice(from, to), series.Bucket(step/series.BucketLength))
	if req.GetNode() != "" {
		for _, p := range points {
			p.Replicas = min(p.GetReplicas(), 1)
		}
	}
	return &headroomv1.GetHistoryResponse{Points: points}, nil
}

// nodeRollups has a point for each bucket.
func nodeRollups(h series.NodeHistory) []*headroomv1.HistoryPoint {
	points := historyPoints(h.Protected, h.Batch, 1)
	for _, p := range points {
		if p.GetReplicas() <= 1 {
			continue
		}
		p.Replicas = 1
		for _, c := range h.Protected {
			p.MeasuredPods = append(p.MeasuredPods, uint32(c.At(series.BucketOf(p.GetTime().AsTime())).Pods()))
		}
	}
	return points
}

// historyPoints aligns steps to the epoch, so that they do not depend on the period asked for.
func historyPoints(usage, batch series.Curves, step series.Bucket) []*headroomv1.HistoryPoint {
	from, to := series.Latest, series.Earliest
	for _, c := range append(usage[:], batch[:]...) {
		if len(c.Cells) > 0 {
			from = min(from, c.Start)
			to = max(to, c.End())
		}
	}
	var points []*headroomv1.HistoryPoint
	for b := from - from%step; b < to; b += step {
		var mean, peak, batchMean units.Amounts
		var replicas int32
		for _, r := range units.Resources() {
			if cell := usage[r].Summary(b, b+step); cell.Known() {
				mean = mean.With(r, r.FromSteps(cell.Mean))
				peak = peak.With(r, r.FromSteps(cell.Max))
			}
			for _, cell := range usage[r].Slice(b, b+step).Cells {
				replicas = max(replicas, cell.Count)
			}
			if cell := batch[r].Summary(b, b+step); cell.Known() {
				batchMean = batchMean.With(r, r.FromSteps(cell.Mean))
			}
		}
		if mean.Count()+batchMean.Count() > 0 {
			points = append(points, &headroomv1.HistoryPoint{
				Time: timestamppb.New(b.Time()), Mean: wire.Resources(mean), Max: wire.Resources(peak), BatchMean: wire.Resources(batchMean),
				Replicas: uint32(replicas),
			})
		}
	}
	return points
}

type workloadFilter interface {
	GetNamespace() string
	GetWorkload() string
}

func selects(f workloadFilter, w series.Workload) bool {
	return (f.GetNamespace() == "" || w.Namespace == f.GetNamespace()) && (f.GetWorkload() == "" || isWorkload(w.Name, f.GetWorkload()))
}

func (s historyService) ReadRollups(req *headroomv1.ReadRollupsRequest, stream headroomv1.HistoryService_ReadRollupsServer) error {
	var args arguments
	start, end := args.period(req.GetStart(), req.GetEnd())
	if args.err != nil {
		return args.err
	}
	if err := s.reads.openStream(rollupsWeight); err != nil {
		return err
	}
	defer s.reads.closeStream(rollupsWeight)
	nodes, workloads, err := s.rollupSubjects(stream.Context(), req)
	if err != nil {
		return err
	}
	period := storage.Period{From: series.BucketFrom(start), To: series.BucketFrom(end), OnlyFinal: req.GetOnlyFinal()}
	for _, node := range nodes {
		h, err := s.store.NodeHistory(node, period)
		if err != nil {
			return failed(err)
		}
		if err := sendRollups(stream, node, series.Workload{}, nodeRollups(h)); err != nil {
			return err
		}
		if err := sendPods(stream, node, h.Pods); err != nil {
			return err
		}
	}
	for _, w := range workloads {
		profile, err := s.store.Profile(w, period)
		if err != nil {
			return failed(err)
		}
		if err := sendRollups(stream, "", w, historyPoints(profile[series.WholePod], series.Curves{}, 1)); err != nil {
			return err
		}
	}
	return nil
}

// rollupSubjects copies the names out of the snapshot, or each reader that stalls would hold one in memory.
func (s historyService) rollupSubjects(ctx context.Context, req *headroomv1.ReadRollupsRequest) (nodes []string, workloads []series.Workload, _ error) {
	snapshot, err := s.model.snapshot(ctx)
	if err != nil {
		return nil, nil, err
	}
	for _, name := range snapshot.NamesWithDeleted() {
		if (req.GetNode() == "" || name == req.GetNode()) && selects(req, series.Workload{}) {
			nodes = append(nodes, name)
		}
	}
	if req.GetNode() != "" {
		return nodes, nil, nil
	}
	stored, err := snapshot.StoredWorkloads(ctx, req.GetNamespace(), func(w series.Workload) bool { return selects(req, w) })
	return nodes, slices.SortedFunc(maps.Keys(stored), series.Workload.Compare), failed(err)
}

func sendRollups(stream headroomv1.HistoryService_ReadRollupsServer, node string, w series.Workload, points []*headroomv1.HistoryPoint) error {
	const pointBytes = 100
	for part := range slices.Chunk(points, partBytes/pointBytes) {
		if err := stream.Send(&headroomv1.ReadRollupsResponse{Node: node, Namespace: w.Namespace, Workload: w.Name, Points: part}); err != nil {
			return err
		}
	}
	return nil
}

func sendPods(stream headroomv1.HistoryService_ReadRollupsServer, node string, pods []series.Placement) error {
	for len(pods) > 0 {
		part := &headroomv1.ReadRollupsResponse{Node: node}
		for size := 0; len(pods) > 0 && size < partBytes; pods = pods[1:] {
			m := wire.Placement(pods[0])
			part.Pods = append(part.Pods, m)
			size += proto.Size(m)
		}
		if err := stream.Send(part); err != nil {
			return err
		}
	}
	return nil
}
