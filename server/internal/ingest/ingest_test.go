package ingest

import (
	"fmt"
	"log/slog"
	"testing"
	"time"

	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"headroom.dev/headroom/predictor/series"
	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
	"headroom.dev/headroom/storage"
)

func TestTheStoreKeepsNoNameOfABatchWhoseMemoryIsUsedAgain(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	store, err := storage.Open(t.TempDir(), storage.Options{Logger: slog.New(slog.DiscardHandler)})
	check(err)
	defer store.Close()
	now := time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)
	at, usage := timestamppb.New(now), &headroomv1.Resources{CpuCores: new(1.0)}
	data, err := proto.Marshal(&headroomv1.StreamSamplesRequest{Samples: []*headroomv1.Sample{
		{Time: at, Node: "node", Usage: usage, Labels: map[string]string{"zone": "east"}},
		{Time: at, Node: "node", Usage: usage, Namespace: "shop", Pod: "web-1", Container: "app"},
		{Time: at, Node: "node", Usage: usage, Namespace: "shop", Pod: "web-1", Container: "app", Workload: "deployment/web"},
	}})
	check(err)
	messages, err := decodeBatch(mem.BufferSlice{mem.SliceBuffer(data)})
	check(err)
	c, samples := checker{now: now, latest: now}, make([]series.Sample, len(messages))
	for i, m := range messages {
		c.convert(m, &samples[i])
	}
	_, err = store.Append(samples, now)
	check(err)
	clear(takeBack(messages).encoded)

	check(store.RollUp(t.Context(), now))
	node, _ := store.Node("node")
	h, err := store.NodeHistory("node", storage.Period{To: series.Latest})
	check(err)
	got := fmt.Sprintln(store.Nodes(), node.Name, node.Labels, h.Pods[0].Pod, h.Pods[0].Workload, h.Pods[0].Containers[0].Name)
	if want := "[node] node map[zone:east] web-1 shop/deployment/web app\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
