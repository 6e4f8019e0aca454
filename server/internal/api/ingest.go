package api

import (
	"context"
	"errors"
	"io"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"headroom.dev/headroom/predictor/series"
	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
	"headroom.dev/headroom/server/internal/ingest"
	"headroom.dev/headroom/server/internal/writes"
)

type importAligner interface {
	Align(fingerprint []byte, end, now time.Time) (shift time.Duration, repeated bool, err error)
}

type ingestService struct {
	headroomv1.UnimplementedIngestServiceServer
	ingester *ingest.Ingester
	store    importAligner
	notifier writes.Notifier
	clock    func() time.Time
	stopping <-chan struct{}
}

func (s ingestService) WriteSamples(_ context.Context, req *headroomv1.WriteSamplesRequest) (*headroomv1.WriteSamplesResponse, error) {
	receipt, err := s.ingester.WriteMessages(req.GetSamples(), s.clock())
	s.notifier.Wrote(writes.Write{Awaited: true})
	return &headroomv1.WriteSamplesResponse{Receipt: receiptMessage(receipt)}, failed(err)
}

func (s ingestService) StreamSamples(stream headroomv1.IngestService_StreamSamplesServer) error {
	// Receiving cannot be interrupted, so it runs apart. That also decodes one batch while another is stored.
	batches := make(chan *headroomv1.StreamSamplesRequest)
	var recvErr error
	go func() {
		defer close(batches)
		for recvErr == nil {
			var req *headroomv1.StreamSamplesRequest
			req, recvErr = stream.Recv()
			if recvErr != nil {
				return
			}
			select {
			case batches <- req:
			case <-stream.Context().Done():
				recvErr = failed(stream.Context().Err())
			}
		}
	}()
	for {
		select {
		case <-s.stopping:
			return errStopping
		case req, ok := <-batches:
			if !ok && errors.Is(recvErr, io.EOF) {
				// Only a stream that ends cleanly is awaited. An agent's breaks off now and then, which must not make every reader wait.
				s.notifier.Wrote(writes.Write{Awaited: true})
				return nil
			} else if !ok {
				return recvErr
			}
			// Storing takes a deep stack, which each of thousands of idle streams would keep.
			var storing errgroup.Group
			storing.Go(func() error { return s.storeBatch(stream, req.GetSamples()) })
			if err := storing.Wait(); err != nil {
				return err
			}
		}
	}
}

func (s ingestService) storeBatch(stream headroomv1.IngestService_StreamSamplesServer, batch []*headroomv1.Sample) error {
	receipt, err := s.ingester.WriteMessages(batch, s.clock())
	ingest.Recycle(batch)
	if err != nil {
		return failed(err)
	}
	return stream.Send(&headroomv1.StreamSamplesResponse{Receipt: receiptMessage(receipt)})
}

func (s ingestService) AlignImport(_ context.Context, req *headroomv1.AlignImportRequest) (*headroomv1.AlignImportResponse, error) {
	var args arguments
	n := len(req.GetFingerprint())
	end := args.time("end", req.GetEnd(), series.Earliest.Time())
	args.check(n >= 16 && n <= 64, "fingerprint must have 16 to 64 bytes, not %d", n)
	args.check(req.GetEnd() != nil && end.Year() >= 1900 && end.Year() < 2200, "end must be a time in the years 1900 to 2199")
	if args.err != nil {
		return nil, args.err
	}
	shift, repeated, err := s.store.Align(req.GetFingerprint(), end, s.clock())
	return &headroomv1.AlignImportResponse{Shift: durationpb.New(shift), Repeated: repeated}, failed(err)
}

func (s ingestService) ClaimCluster(_ context.Context, req *headroomv1.ClaimClusterRequest) (*headroomv1.ClaimClusterResponse, error) {
	return &headroomv1.ClaimClusterResponse{}, failed(s.ingester.ClaimCluster(req.GetLabels()))
}

func receiptMessage(r ingest.Receipt) *headroomv1.Receipt {
	return &headroomv1.Receipt{
		ServerTime: timestamppb.New(r.Time), Stored: uint32(r.Stored), Duplicate: uint32(r.Duplicate),
		Refusals: refusalMessages(r.Refusals), Warnings: r.Warnings,
	}
}

func refusalMessages(refusals []ingest.Refusal) (all []*headroomv1.Refusal) {
	for _, r := range refusals {
		all = append(all, &headroomv1.Refusal{Reason: r.Reason, Count: uint32(r.Count), Example: r.Example})
	}
	return all
}
