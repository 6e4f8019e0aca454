package ingest

import (
	"slices"
	"testing"
	"time"

	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
)

func aBatch(t testing.TB) []byte {
	at, amounts := timestamppb.New(time.Date(2026, 3, 2, 0, 0, 0, 5, time.UTC)), &headroomv1.Resources{CpuCores: new(0.0), DiskBytes: new(3e9)}
	samples := []*headroomv1.Sample{{Time: at, Node: "a", Capacity: amounts, Allocatable: amounts, Labels: map[string]string{"zone": "öst"}}, {}}
	for range 30 {
		samples = append(samples, &headroomv1.Sample{
			Time: at, Node: "a", Namespace: "shop", Pod: "web-1", Container: "app", Workload: "job/web", Batch: true, Usage: amounts, Requests: amounts,
			Limits: amounts, Restarts: new(uint32(300)),
		})
	}
	data, err := proto.Marshal(&headroomv1.StreamSamplesRequest{Samples: samples})
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func FuzzTheCodecAgreesWithTheLibrary(f *testing.F) {
	f.Add(aBatch(f)[:220])
	f.Add(aBatch(f))
	at := timestamppb.New(time.Unix(1772409600, 0))
	killed := &headroomv1.Sample{Time: at, Node: "a", OomKill: &headroomv1.OOMKill{Time: at}, CpuPeriods: &headroomv1.CPUPeriods{Total: 9, Throttled: 2}}
	data, _ := proto.Marshal(&headroomv1.StreamSamplesRequest{Samples: []*headroomv1.Sample{killed, killed}})
	f.Add(data)
	// The second sample has its time again, after a field that is left to the library.
	f.Add([]byte("\x0a\x04\x0a\x02\x08\x01\x0a\x0b\x0a\x02\x08\x01\x8a\x01\x00\x0a\x02\x08\x02"))
	f.Add([]byte("\x0a\x08\x0a\x02\x08\x01\x0a\x02\x10\x02\x10\x01"))
	f.Fuzz(func(t *testing.T, data []byte) {
		var want headroomv1.StreamSamplesRequest
		wantErr := proto.Unmarshal(data, &want)
		samples, err := decodeBatch(mem.BufferSlice{mem.SliceBuffer(data)})
		if (err == nil) != (wantErr == nil) {
			t.Fatalf("got %v, and the library %v", err, wantErr)
		}
		got := &headroomv1.StreamSamplesRequest{Samples: samples}
		want.ProtoReflect().SetUnknown(nil)
		if err == nil && !proto.Equal(got, &want) {
			t.Fatalf("got  %v\nwant %v", got, &want)
		}
	})
}

func TestRecycledMemoryLeavesNothingInTheNextBatch(t *testing.T) {
	full := &headroomv1.Sample{Node: "a", Pod: "p", Batch: true, Restarts: new(uint32(2)), Usage: &headroomv1.Resources{CpuCores: new(1.0), DiskBytes: new(2.0)}}
	bare := &headroomv1.Sample{Node: "b", Usage: &headroomv1.Resources{MemoryBytes: new(3.0)}}
	for i := range 200 {
		sent := &headroomv1.WriteSamplesRequest{Samples: slices.Repeat([]*headroomv1.Sample{[]*headroomv1.Sample{full, bare}[i%2]}, 1+i*3)}
		data, _ := proto.Marshal(sent)
		got, err := decodeBatch(mem.BufferSlice{mem.SliceBuffer(data)})
		if err != nil || !proto.Equal(&headroomv1.WriteSamplesRequest{Samples: got}, sent) {
			t.Fatalf("batch %d is %v, with %v", i, got, err)
		}
		Recycle(got)
	}
}

func TestAUsualBatchTakesTheQuickWay(t *testing.T) {
	data := aBatch(t)
	if allocations := testing.AllocsPerRun(10, func() { _, _ = decodeBatch(mem.BufferSlice{mem.SliceBuffer(data)}) }); allocations > 15 {
		t.Errorf("32 samples take %v allocations", allocations)
	}
}
