package api

import (
	"context"
	"errors"
	"strings"
	"time"

	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
	"headroom.dev/headroom/server/internal/savings"
)

type savingsService struct {
	headroomv1.UnimplementedSavingsServiceServer
	ledger *savings.Ledger
	clock  func() time.Time
}

func (s savingsService) GetSavings(ctx context.Context, req *headroomv1.GetSavingsRequest) (*headroomv1.GetSavingsResponse, error) {
	var args arguments
	q := savings.Query{Namespace: req.GetNamespace(), ByDay: len(req.GetBy()) == 0}
	for by := range strings.SplitSeq(strings.Join(req.GetBy(), ","), ",") {
		switch by {
		case "day":
			q.ByDay = true
		case "month":
			q.ByMonth = true
		case "group":
			q.ByGroup = true
		case "namespace":
			q.ByNamespace = true
		default:
			args.check(len(req.GetBy()) == 0, "savings are split by day, month, group or namespace, not by %.80q", by)
		}
	}
	q.Last = args.day("last_day", req.GetLastDay(), s.today())
	usualFirst := q.Last.AddDate(0, 0, -29)
	if q.ByMonth {
		usualFirst = time.Date(q.Last.Year(), q.Last.Month()-11, 1, 0, 0, 0, 0, time.UTC)
	}
	q.First = args.day("first_day", req.GetFirstDay(), usualFirst)
	args.check(!q.First.After(q.Last), "first_day must not be after last_day")
	if args.err != nil {
		return nil, args.err
	}
	return s.ledger.Report(ctx, q), nil
}

func (s savingsService) ExportSavings(ctx context.Context, req *headroomv1.ExportSavingsRequest) (*headroomv1.ExportSavingsResponse, error) {
	report, err := s.GetSavings(ctx, &headroomv1.GetSavingsRequest{
		FirstDay: req.GetFirstDay(), LastDay: req.GetLastDay(), By: req.GetBy(), Namespace: req.GetNamespace(),
	})
	if err != nil {
		return nil, err
	}
	return &headroomv1.ExportSavingsResponse{Csv: savings.CSV(report)}, nil
}

func (s savingsService) SetBaseline(ctx context.Context, req *headroomv1.SetBaselineRequest) (*headroomv1.SetBaselineResponse, error) {
	var args arguments
	args.check(req.GetFirstDay() != "" && req.GetLastDay() != "", "a baseline needs a first_day and a last_day")
	first := args.day("first_day", req.GetFirstDay(), time.Time{})
	last := args.day("last_day", req.GetLastDay(), time.Time{})
	args.check(!first.After(last), "first_day must not be after last_day")
	args.check(last.Before(s.today()), "a baseline's last day must have ended, in UTC")
	args.check(last.Sub(first) < savings.MaxBaselineDays*utcDay, "a baseline may have %d days", savings.MaxBaselineDays)
	if args.err != nil {
		return nil, args.err
	}
	baseline, err := s.ledger.SetBaseline(ctx, first, last)
	if errors.Is(err, savings.ErrNoHistory) {
		return nil, invalid("%v", err)
	}
	return &headroomv1.SetBaselineResponse{Baseline: baseline}, failed(err)
}

func (s savingsService) today() time.Time { return s.clock().UTC().Truncate(utcDay) }
