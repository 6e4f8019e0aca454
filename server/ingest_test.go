package server_test

import (
	"errors"
	"fmt"
	"io"
	"math"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"headroom.dev/headroom/internal/wire"
	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
	"headroom.dev/headroom/server"
)

func TestBadValuesAreRefusedAndCountedWithoutLosingTheRest(t *testing.T) {
	s := start(t)
	long := podSample("a", "web", now, cores(1))
	long.Workload = strings.Repeat("w", 318)
	counts := map[string]int{}
	for i, c := range []struct {
		sample          *headroomv1.Sample
		reason, example string
	}{
		{nodeSample("a", now, cores(math.NaN())), "not_a_number", "cpu usage NaN is not a number"},
		{nodeSample("a", now, cores(math.Inf(1))), "not_a_number", "+Inf"},
		{nodeSample("a", now, cores(-1)), "negative", `node "a" at 2026-03-11T12:00:00Z: cpu usage -1 is negative`},
		{nodeSample("a", now, cores(2e9)), "too_large", "a million cores"},
		{nodeSample("a", now.Add(11*time.Minute), cores(1)), "bad_time", "ahead of the server's clock"},
		{&headroomv1.Sample{Node: "a", Usage: cores(1)}, "bad_time", "time is missing"},
		{nodeSample("a", now.Add(-36*day), cores(1)), "too_old", "35 days, --rollup-retention"},
		{nodeSample("", now, cores(1)), "bad_name", "names no node"},
		{nodeSample("a\nb", now, cores(1)), "bad_name", "not printable"},
		{nodeSample(strings.Repeat("n", 254), now, cores(1)), "bad_name", "253 bytes"},
		{long, "bad_name", "317 bytes"},
		{podSample("a", "", now, cores(1)), "bad_name", "names no pod"},
	} {
		receipt := s.write(t, c.sample, nodeSample("good", now.Add(-time.Duration(i)*time.Second), cores(1)))
		if receipt.GetStored() != 1 || len(receipt.GetRefusals()) != 1 {
			t.Fatalf("%s: got %v, want one value stored and one refusal", c.example, receipt)
		}
		refusal := receipt.GetRefusals()[0]
		if refusal.GetCount() != 1 || refusal.GetReason().String() != "REFUSAL_REASON_"+strings.ToUpper(c.reason) {
			t.Errorf("got %v, want one value refused as %s", refusal, c.reason)
		}
		wantText(t, refusal.GetExample(), c.example)
		counts[c.reason]++
		counts["stored"]++
	}
	_, metrics := s.get(t, "/metrics")
	for outcome, n := range counts {
		wantText(t, metrics, fmt.Sprintf("headroom_ingested_values_total{outcome=%q} %d\n", outcome, n))
	}
	if n := s.node(t, "a"); n.GetUsage() != nil || n.GetIdleCapacity().GetIdle() != nil {
		t.Errorf("a node with only refused values has usage or idle capacity: %v", n)
	}
}

func TestSamplesReadBackRoundedUp(t *testing.T) {
	s := start(t)
	sample := podSample("a", "web", now.Add(10*time.Minute), resources(0.0101, 1<<20+1, math.NaN()))
	sample.Workload = strings.Repeat("w", 317)
	if receipt := s.write(t, sample); receipt.GetStored() != 2 {
		t.Errorf("got %v, want the two good values stored", receipt)
	}
	sample.Usage = &headroomv1.Resources{CpuCores: new(0.011), MemoryBytes: new(float64(2 << 20))}
	if got := s.samples(t, &headroomv1.ReadSamplesRequest{}); len(got) != 1 || !proto.Equal(got[0], sample) {
		t.Errorf("read %v, want %v", got, sample)
	}
}

func TestSampleWithoutUsageIsKeptButNotCounted(t *testing.T) {
	s := start(t)
	if receipt := s.write(t, podSample("a", "web", now, nil)); !proto.Equal(receipt, &headroomv1.Receipt{ServerTime: timestamppb.New(now)}) {
		t.Errorf("got %v, want an empty receipt", receipt)
	}
	if n := s.node(t, "a"); n.GetPods() != 1 || n.GetRequests().GetCpuCores() != 8 {
		t.Errorf("got %v, want the pod and its requests", n)
	}
}

func TestStreamAnswersEachBatchAndRepeatsAreSafe(t *testing.T) {
	s := start(t)
	stream := must(s.StreamSamples(t.Context()))(t)
	for _, c := range []struct {
		sample *headroomv1.Sample
		want   *headroomv1.Receipt
	}{
		{nodeSample("a", now, cores(2)), &headroomv1.Receipt{Stored: 1}},
		{nodeSample("a", now, cores(2)), &headroomv1.Receipt{Duplicate: 1}},
		{nodeSample("a", now, cores(3)), &headroomv1.Receipt{Stored: 1}},
		{nodeSample("a", now, cores(1)), &headroomv1.Receipt{Duplicate: 1}},
		{nodeSample("a", now.Add(-time.Hour), cores(9)), &headroomv1.Receipt{Stored: 1}},
	} {
		if err := stream.Send(&headroomv1.StreamSamplesRequest{Samples: []*headroomv1.Sample{c.sample}}); err != nil {
			t.Fatal(err)
		}
		c.want.ServerTime = timestamppb.New(now)
		if got := must(stream.Recv())(t).GetReceipt(); !proto.Equal(got, c.want) {
			t.Errorf("%v: got %v, want %v", c.sample, got, c.want)
		}
	}
	if err := stream.CloseSend(); err != nil || !errors.Is(errorOf(stream.Recv()), io.EOF) {
		t.Fatalf("the stream did not end cleanly: %v", err)
	}
	if got := s.node(t, "a").GetUsage().GetCpuCores(); got != 3 {
		t.Errorf("usage is %v cores, want the largest value of the latest time, 3", got)
	}
}

func TestSeriesLimitRefusesOnlyNewSeries(t *testing.T) {
	s := start(t, func(o *server.Options) { o.MaxSeries = 2 })
	s.write(t, nodeSample("a", now, cores(1)), podSample("a", "web", now, cores(1)))
	receipt := s.write(t, nodeSample("b", now, cores(1)), nodeSample("a", now.Add(time.Second), cores(1)))
	if receipt.GetStored() != 1 {
		t.Errorf("got %v, want the known series stored", receipt)
	}
	wantText(t, receipt.String(), "SERIES_LIMIT", "(2, --max-series)")
	wantStatus(t, errorOf(s.GetNode(t.Context(), &headroomv1.GetNodeRequest{Name: "b"})), codes.NotFound, `no node "b"`)
}

func TestMessageLimit(t *testing.T) {
	s := start(t)
	sized := func(n int) *headroomv1.WriteSamplesRequest {
		return &headroomv1.WriteSamplesRequest{Samples: []*headroomv1.Sample{nodeSample(strings.Repeat("n", n), now, cores(1))}}
	}
	wantStatus(t, errorOf(s.WriteSamples(t.Context(), sized(wire.MaxMessageBytes))), codes.ResourceExhausted, "8388608")
	if resp := must(s.WriteSamples(t.Context(), sized(wire.MaxMessageBytes-100)))(t); proto.Size(resp) > 500 {
		t.Errorf("the answer repeats the long name: it has %d bytes", proto.Size(resp))
	}
}

func TestTheSameImportGetsTheSameShift(t *testing.T) {
	s := start(t)
	req := &headroomv1.AlignImportRequest{Fingerprint: make([]byte, 32), End: timestamppb.New(now.Add(-400 * day))}
	first := must(s.AlignImport(t.Context(), req))(t)
	s.advance(time.Hour)
	again := must(s.AlignImport(t.Context(), req))(t)
	if first.GetShift().AsDuration() != 400*day || first.GetRepeated() || !proto.Equal(again.GetShift(), first.GetShift()) || !again.GetRepeated() {
		t.Errorf("got %v, then %v; want 400 days twice", first, again)
	}
	wantStatus(t, errorOf(s.AlignImport(t.Context(), &headroomv1.AlignImportRequest{})), codes.InvalidArgument, "fingerprint")
}
