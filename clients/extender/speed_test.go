package extender

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	extenderv1 "k8s.io/kube-scheduler/extender/v1"

	"headroom.dev/headroom/clients/internal/loadcache"
	"headroom.dev/headroom/clients/sdk"
	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
)

// noisyDays has CPU and memory, each hour of which is up to a fifth above a level.
func noisyDays(random *rand.Rand, cores float64) []*headroomv1.Day {
	cpu, memory := days(0)[0], days(0)[0]
	memory.Resource = headroomv1.Resource_RESOURCE_MEMORY
	for h := range cpu.Hours {
		cpu.Hours[h] = cores * (1 + random.Float64()/5)
		memory.Hours[h] = cores * (1 + random.Float64()/5) * (1 << 30)
	}
	return []*headroomv1.Day{cpu, memory}
}

// BenchmarkCalls times the extender's own work in a filter and a prioritize call, without a network. About a tenth of the nodes are refused.
func BenchmarkCalls(b *testing.B) {
	for _, count := range []int{5000, 50_000} {
		b.Run(fmt.Sprint(count, "-nodes"), func(b *testing.B) {
			random := rand.New(rand.NewPCG(1, 2))
			update := sdk.ShapeUpdate{Workloads: []*headroomv1.WorkloadShape{{Namespace: "shop", Name: "statefulset/web", Days: noisyDays(random, 0.2)}}}
			var names []string
			for i := range count {
				shape := nodeShape(fmt.Sprintf("ip-10-0-%d-%d.internal", i/250, i%250), 0)
				shape.Capacity.MemoryBytes = new(40.0 * (1 << 30))
				shape.Days = noisyDays(random, 1+6*random.Float64())
				update.Nodes = append(update.Nodes, shape)
				names = append(names, shape.Name)
			}
			loads := loadcache.New(time.Hour)
			loads.SetShapes(update, time.Now())
			routes := newVerbs(DefaultOptions(), loads, &bed{}, newMetrics(loads)).routes()
			var answer bytes.Buffer
			send := func(path string, body []byte) {
				answer.Reset()
				w := &httptest.ResponseRecorder{Body: &answer}
				routes.ServeHTTP(w, httptest.NewRequest(http.MethodPost, path, bytes.NewReader(body)))
				if w.Code != http.StatusOK {
					b.Fatal(answer.String())
				}
			}
			filter, _ := json.Marshal(extenderv1.ExtenderArgs{Pod: web("a"), NodeNames: &names})
			send("/filter", filter)
			var passed extenderv1.ExtenderFilterResult
			if err := json.Unmarshal(answer.Bytes(), &passed); err != nil || len(passed.FailedAndUnresolvableNodes) == 0 {
				b.Fatalf("no node was refused: %v", err)
			}
			prioritize, _ := json.Marshal(extenderv1.ExtenderArgs{Pod: web("a"), NodeNames: passed.NodeNames})
			for b.Loop() {
				send("/filter", filter)
				send("/prioritize", prioritize)
			}
		})
	}
}
