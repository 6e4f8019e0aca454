package server_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
)

func TestFaultASlowWatcherHoldsNoOneUpAndGetsNoQueue(t *testing.T) {
	const nodes, changes = 20, 30
	s := start(t)
	change := func(round int) {
		var samples []*headroomv1.Sample
		for i := range nodes {
			sample := nodeSample(fmt.Sprint("node-", i), now.Add(time.Duration(round)*time.Second), cores(1))
			// One round fills the connection's window.
			sample.Labels = map[string]string{"round": fmt.Sprint(round)}
			for j := range 40 {
				sample.Labels[fmt.Sprint(j)] = strings.Repeat("x", 300)
			}
			samples = append(samples, sample)
		}
		s.write(t, samples...)
	}
	change(0)
	conn := must(grpc.NewClient(s.Options.GRPCListen, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithStaticStreamWindowSize(64<<10)))(t)
	defer conn.Close()
	slow := must(headroomv1.NewInventoryServiceClient(conn).WatchNodes(t.Context(), &headroomv1.WatchNodesRequest{}))(t)
	must(slow.Recv())(t)
	quick := must(s.WatchNodes(t.Context(), &headroomv1.WatchNodesRequest{Name: "node-0"}))(t)
	await := func(watch headroomv1.InventoryService_WatchNodesClient, round int) (messages int) {
		for messages = 1; must(watch.Recv())(t).GetNodes()[0].GetLabels()["round"] != fmt.Sprint(round); {
			messages++
		}
		return messages
	}
	for round := 1; round <= changes; round++ {
		change(round)
		s.node(t, "node-0")
		await(quick, round)
	}
	if messages := await(slow, changes); messages > changes/3 {
		t.Errorf("%d messages were kept for the slow watcher", messages)
	}
}
