package simulate

import (
	"fmt"
	"slices"
	"time"

	"headroom.dev/headroom/predictor/series"
)

// censusTimes is how many moments a census looks at.
const censusTimes = 50

// A census finds out how many pods usually run after the replay starts. Each moment is weighted by its pods,
// so that a long period in which the history has few of them does not pass for the usual state.
type census struct {
	times []time.Time
	pods  []map[podName]bool
}

func newCensus(start, end time.Time) *census {
	c := &census{}
	for i := range time.Duration(censusTimes) {
		c.times = append(c.times, start.Add(end.Sub(start)/censusTimes*(i+1)))
		c.pods = append(c.pods, map[podName]bool{})
	}
	return c
}

func isPlaceable(raw series.Raw) bool {
	return !raw.Batch && !raw.Owner().IsDaemonSet()
}

func (c *census) add(raw series.Raw) {
	for i, at := range c.times {
		if isPlaceable(raw) && runsAt(raw, at) {
			c.pods[i][podName{raw.Namespace, raw.Pod}] = true
		}
	}
}

// usual is the weighted median of the number of pods.
func (c *census) usual() int {
	var counts []int
	total := 0
	for _, pods := range c.pods {
		counts = append(counts, len(pods))
		total += len(pods)
	}
	slices.Sort(counts)
	sum := 0
	for _, n := range counts {
		sum += n
		if 2*sum >= total {
			return n
		}
	}
	return 0
}

// check fails if the pods to place are only a small part of those that usually run.
func (c *census) check(running int, start time.Time) error {
	if usual := c.usual(); 4*running < usual {
		return fmt.Errorf("only %d pods run when --history ends, at %s, and later %d usually do; "+
			"choose a --history that ends while they run, or remove the samples from before they start", running, start.Format(time.RFC3339), usual)
	}
	return nil
}
