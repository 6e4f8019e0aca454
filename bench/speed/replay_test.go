package speed

import (
	"bufio"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"

	"headroom.dev/headroom/bench/internal/testbed"
)

const (
	podsPerNode = 30
	history     = 14 * 24 * time.Hour
)

var now = time.Date(2026, 3, 18, 0, 0, 0, 0, time.UTC)

const (
	replayStep  = 5 * time.Minute
	stepsPerDay = int(24 * time.Hour / replayStep)
	// shortPodSteps is the number of samples of a short pod.
	shortPodSteps = 3
)

// BenchmarkReplayCost measures the peak memory and the CPU time of the commands that replay a file.
// The second case has ten times the nodes of the first, and the third has ten times its short pods.
func BenchmarkReplayCost(b *testing.B) {
	for _, c := range []struct{ nodes, shortPodsPerDay int }{{10, 200}, {100, 2000}, {10, 2000}} {
		b.Run(fmt.Sprintf("%d-nodes-%d-short-pods", c.nodes, c.shortPodsPerDay), func(b *testing.B) {
			path := filepath.Join(b.TempDir(), "usage.csv")
			values := writeUsage(b, path, c.nodes, c.shortPodsPerDay)
			for _, args := range [][]string{
				{"backtest", path, "--capacity=cpu=64,memory=256Gi"},
				{"simulate", path, "--node-size=cpu=64,memory=256Gi"},
			} {
				b.Run(args[0], func(b *testing.B) {
					cmd := exec.CommandContext(b.Context(), testbed.Headroom(b), args...)
					must(cmd.Output())(b)
					b.ReportMetric(reportCost(b, cmd)/float64(values), "bytes/value")
				})
			}
		})
	}
}

// reportCost reports what a command that has ended took, and gives its peak resident memory in bytes.
func reportCost(b *testing.B, cmd *exec.Cmd) float64 {
	peak := float64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss) * 1024
	b.ReportMetric(peak/(1<<20), "MiB")
	b.ReportMetric((cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds(), "own-cpu-seconds")
	return peak
}

// An inventedPod uses CPU in a noisy daily wave, and memory with a little noise.
type inventedPod struct {
	// names are the start of its rows, after the time.
	names                  string
	millicores, mib, phase float64
}

func (p *inventedPod) rename(workload, pod string, node int) {
	p.names = fmt.Sprintf(",node-%d,shop,%s,%s,%.0f,%.0f,", node, workload, pod, 3*p.millicores, 2*p.mib)
}

func newInventedPod(random *rand.Rand) inventedPod {
	return inventedPod{millicores: 50 + 950*random.Float64(), mib: 100 + 3900*random.Float64(), phase: 2 * math.Pi * random.Float64()}
}

func (p *inventedPod) appendRow(row []byte, step int, random *rand.Rand) []byte {
	wave := math.Sin(p.phase + 2*math.Pi*float64(step)/float64(stepsPerDay))
	row = strconv.AppendInt(row, now.Add(-history+time.Duration(step)*replayStep).Unix(), 10)
	row = append(row, p.names...)
	row = strconv.AppendInt(row, int64(p.millicores*(0.8+0.4*wave+0.4*random.Float64())), 10)
	row = append(row, ',')
	row = strconv.AppendInt(row, int64(p.mib*(1+0.1*wave+0.04*random.Float64())), 10)
	return append(row, '\n')
}

// writeUsage writes a history with a row for each pod and step, and gives the number of values.
// Each pod is a workload of its own, which takes the most memory. A tenth of the lasting pods move to another node each day.
func writeUsage(b *testing.B, path string, nodes, shortPodsPerDay int) (values int) {
	file := must(os.Create(path))(b)
	defer file.Close()
	out := bufio.NewWriterSize(file, 1<<20)
	must(out.WriteString("timestamp,node,namespace,workload,pod,cpu_request [millicores],memory_request [MiB],cpu [millicores],memory [MiB]\n"))(b)
	random := rand.New(rand.NewPCG(1, 2))
	lasting := make([]inventedPod, nodes*podsPerNode)
	for i := range lasting {
		lasting[i] = newInventedPod(random)
		lasting[i].rename(fmt.Sprint("deployment/app", i), fmt.Sprint("app", i), i%nodes)
	}
	// short has the pods that started in each of the last steps.
	var short [shortPodSteps][]inventedPod
	started := 0
	for step := range int(history / replayStep) {
		for i := range lasting {
			if random.IntN(10*stepsPerDay) == 0 {
				lasting[i].rename(fmt.Sprint("deployment/app", i), fmt.Sprint("app", i, "x", step), random.IntN(nodes))
			}
		}
		var newest []inventedPod
		for ; started < step*shortPodsPerDay/stepsPerDay; started++ {
			pod := newInventedPod(random)
			pod.rename(fmt.Sprint("job/run", started), fmt.Sprint("run", started), random.IntN(nodes))
			newest = append(newest, pod)
		}
		short[step%shortPodSteps] = newest
		for _, pods := range append(short[:], lasting) {
			for i := range pods {
				// The writer keeps its first error.
				_, _ = out.Write(pods[i].appendRow(out.AvailableBuffer(), step, random))
			}
			values += 2 * len(pods)
		}
	}
	must(0, out.Flush())(b)
	return values
}
