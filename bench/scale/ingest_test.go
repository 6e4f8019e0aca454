package scale

import (
	"bytes"
	"io"
	"iter"
	"math"
	"net/http"
	"testing"
	"time"

	"github.com/klauspost/compress/snappy"
	"google.golang.org/protobuf/encoding/protowire"

	"headroom.dev/headroom/bench/internal/synthetic"
	"headroom.dev/headroom/bench/internal/testbed"
	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
)

const (
	// nodesPerBatch makes about 2,000 values, as Prometheus' remote write sends by default.
	nodesPerBatch = 16
	// The first rounds make the series, and are not counted.
	firstRounds, rounds = 2, 40
)

func batches(cluster synthetic.Cluster, at time.Time) iter.Seq[[]*headroomv1.Sample] {
	return func(yield func([]*headroomv1.Sample) bool) {
		var batch []*headroomv1.Sample
		for node := range cluster.Nodes {
			batch = append(batch, cluster.Samples(node, at)...)
			if (node+1)%nodesPerBatch == 0 || node+1 == cluster.Nodes {
				if !yield(batch) {
					return
				}
				batch = nil
			}
		}
	}
}

func feed(b *testing.B, server *testbed.Server, cluster synthetic.Cluster, from, to time.Time) {
	w, err := connect(b, server).NewWriter(b.Context(), nil)
	check(b, err)
	for at := from; at.Before(to); at = at.Add(interval) {
		for batch := range batches(cluster, at) {
			check(b, w.Send(batch))
		}
	}
	check(b, w.Close())
}

// BenchmarkIngest sends each store the same ten minutes of 615,000 series as fast as it takes them, and counts its CPU until it is idle again.
func BenchmarkIngest(b *testing.B) {
	cluster := synthetic.Cluster{Nodes: 5000, Life: podLife}
	start := time.Now().Add(-(firstRounds + rounds) * interval).Truncate(interval)
	middle, end := start.Add(firstRounds*interval), start.Add((firstRounds+rounds)*interval)
	values := float64(rounds * cluster.Nodes * (3 + 4*synthetic.PodsPerNode))
	measure := func(b *testing.B, p *testbed.Process, send func(from, to time.Time)) {
		send(start, middle)
		before := whenIdle(b, p.PID())
		send(middle, end)
		after := whenIdle(b, p.PID())
		b.ReportMetric(values/(after.CPUSeconds-before.CPUSeconds), "values/CPU-s")
		b.ReportMetric(after.MiB, "MiB")
		b.ReportMetric(0, "ns/op")
	}
	b.Run("headroom", func(b *testing.B) {
		server := testbed.StartServer(b)
		measure(b, server.Process, func(from, to time.Time) {
			feed(b, server, cluster, from, to)
			// The answer waits for the rollups and the forecasts.
			resp, err := connect(b, server).GetNode(b.Context(), &headroomv1.GetNodeRequest{Name: synthetic.NodeName(cluster.Nodes - 1)})
			check(b, err)
			if !resp.GetNode().GetLastSampleTime().AsTime().Equal(to.Add(-interval)) {
				b.Fatalf("the last node is %v", resp)
			}
		})
	})
	b.Run("victoriametrics", func(b *testing.B) {
		v := testbed.StartCurrentVictoria(b)
		measure(b, v.Process, func(from, to time.Time) { remoteWrite(b, v.URL, cluster, from, to) })
	})
}

// whenIdle also looks at the disk, since a compaction is spread so thinly that its CPU could pass for idle.
func whenIdle(b *testing.B, pid int) testbed.Usage {
	for before := testbed.UsageOf(b, pid); ; {
		time.Sleep(3 * time.Second)
		now := testbed.UsageOf(b, pid)
		if now.CPUSeconds-before.CPUSeconds < 0.3 && now.WrittenMiB-before.WrittenMiB < 4 {
			return now
		}
		before = now
	}
}

func remoteWrite(b *testing.B, url string, cluster synthetic.Cluster, from, to time.Time) {
	for at := from; at.Before(to); at = at.Add(interval) {
		for batch := range batches(cluster, at) {
			resp, err := http.Post(url+"/api/v1/write", "application/x-protobuf", bytes.NewReader(snappy.Encode(nil, asWriteRequest(batch))))
			check(b, err)
			answer, _ := io.ReadAll(resp.Body)
			check(b, resp.Body.Close())
			if resp.StatusCode != http.StatusNoContent {
				b.Fatalf("%s: %s", resp.Status, answer)
			}
		}
	}
}

// asWriteRequest has the usage alone. Headroom is also sent requests, capacity and the nodes' labels.
func asWriteRequest(batch []*headroomv1.Sample) (request []byte) {
	field := func(to []byte, number protowire.Number, body []byte) []byte {
		return protowire.AppendBytes(protowire.AppendTag(to, number, protowire.BytesType), body)
	}
	var series, part []byte
	for _, s := range batch {
		for i, v := range []*float64{s.Usage.CpuCores, s.Usage.MemoryBytes, s.Usage.DiskBytes} {
			series = series[:0]
			if v == nil {
				continue
			}
			for _, label := range [...][2]string{
				{"__name__", [...]string{"cpu_cores", "memory_bytes", "disk_bytes"}[i]},
				{"container", s.GetContainer()},
				{"namespace", s.GetNamespace()},
				{"node", s.GetNode()},
				{"pod", s.GetPod()},
				{"workload", s.GetWorkload()},
			} {
				if label[1] != "" {
					part = field(field(part[:0], 1, []byte(label[0])), 2, []byte(label[1]))
					series = field(series, 1, part)
				}
			}
			part = protowire.AppendFixed64(protowire.AppendTag(part[:0], 1, protowire.Fixed64Type), math.Float64bits(*v))
			part = protowire.AppendVarint(protowire.AppendTag(part, 2, protowire.VarintType), uint64(s.GetTime().AsTime().UnixMilli()))
			series = field(series, 2, part)
			request = field(request, 1, series)
		}
	}
	return request
}
