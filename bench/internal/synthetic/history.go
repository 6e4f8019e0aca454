package synthetic

import (
	"errors"
	"log/slog"
	"time"

	"golang.org/x/sync/errgroup"

	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/units"
	"headroom.dev/headroom/storage"
)

const day = 24 * time.Hour

func open(dir string) (*storage.Store, error) {
	return storage.Open(dir, storage.Options{Logger: slog.New(slog.DiscardHandler)})
}

// Store adds the rollups and the hourly bounds of a period to a store, or makes one.
func (c Cluster) Store(dir string, from, to time.Time) error {
	store, err := open(dir)
	if err != nil {
		return err
	}
	var days errgroup.Group
	days.SetLimit(2)
	for start := from.Truncate(day); start.Before(to); start = start.Add(day) {
		first := max(series.BucketOf(start), series.BucketOf(from))
		end := min(series.BucketOf(start.Add(day)), series.BucketOf(to))
		days.Go(func() error {
			return errors.Join(store.AddRollups(start, c.rollups(first, end)), c.saveBounds(store, first, end))
		})
	}
	return errors.Join(days.Wait(), store.Close())
}

func (c Cluster) saveBounds(store *storage.Store, from, to series.Bucket) (err error) {
	for at := from.Time(); at.Before(to.Time()) && err == nil; at = at.Add(time.Hour) {
		bounds := map[string]storage.PastBound{}
		for slot := range c.Nodes {
			bounds[c.Node(slot, at).Name] = storage.PastBound{Start: at, Bound: amounts(20_000, 50_000), Risk: [...]float64{0.01, 0.001, 0.001}}
		}
		err = store.SaveBounds(bounds)
	}
	return err
}

func (c Cluster) rollups(from, to series.Bucket) storage.Rollups {
	all := storage.Rollups{Nodes: map[string]series.Node{}, Histories: map[string]series.NodeHistory{}, Profiles: map[series.Workload]series.Profile{}}
	for w, replicas := range c.Workloads() {
		profile := series.Profile{series.WholePod: curves(size(w, 0)+size(w, 1), w, replicas, from, to)}
		for i, name := range containers {
			profile[name] = curves(size(w, i), w, replicas, from, to)
		}
		all.Profiles[WorkloadName(w)] = profile
	}
	for slot := range c.Nodes {
		// A slot's node is replaced at most once a day.
		before, after := c.Node(slot, from.Time()), c.Node(slot, to.Time().Add(-time.Second))
		replaced := max(series.BucketOf(after.Born), from)
		c.addNode(all, before, from, replaced)
		c.addNode(all, after, replaced, to)
	}
	return all
}

func curves(size float64, seed, replicas int, from, to series.Bucket) (all series.Curves) {
	cpu, memory := make([]series.Cell, to-from), make([]series.Cell, to-from)
	for i := range cpu {
		noise := hash(seed, int(from)+i)
		millicores, mib := usage(size, seed, from+series.Bucket(i), 0.4+float64(noise%256)/1280)
		peak := 1.1 + float64(noise>>8%256)/2560
		cpu[i] = series.Cell{Mean: units.Steps(millicores), Max: units.Steps(millicores * peak), Count: int32(replicas)}
		memory[i] = series.Cell{Mean: units.Steps(mib), Max: units.Steps(mib * (0.9 + peak/10)), Count: int32(replicas)}
	}
	return series.Curves{{Start: from, Cells: cpu}, {Start: from, Cells: memory}}
}

// addNode adds a node's history, and the profiles of its short pods.
func (c Cluster) addNode(all storage.Rollups, n Node, from, to series.Bucket) {
	if from == to {
		return
	}
	last := to.Time().Add(-15 * time.Second)
	h := series.NodeHistory{Measured: [...]time.Time{last, last, last}, Reported: last}
	var total float64
	for _, p := range c.pods(n, from.Time(), to.Time()) {
		stay := p.stay(from.Time(), to.Time())
		h.Pods = append(h.Pods, stay)
		short := len(p.containers) == 1
		if short {
			usage := curves(size(p.seed, 0), p.seed, 1, series.BucketOf(stay.First), series.BucketFrom(stay.Until))
			all.Profiles[p.owner] = series.CombineProfiles(all.Profiles[p.owner], series.Profile{series.WholePod: usage, p.containers[0]: usage})
		} else if !p.until.Before(to.Time()) {
			total += size(p.seed, 0) + size(p.seed, 1)
		}
	}
	h.Protected = curves(total, 72*n.id+36, 1, from, to)
	h.Protected[units.Disk] = h.Protected[units.Memory]
	all.Nodes[n.Name] = n.describe()
	all.Histories[n.Name] = series.Join(h)
}

// stay is the part of the pod's life that lies in some period.
func (p pod) stay(from, to time.Time) series.Placement {
	stay := series.Placement{Pod: p.name, Workload: p.owner, First: p.first, Until: p.until, Measured: [...]bool{true, true, false}}
	if stay.First.Before(from) {
		stay.First = from
	}
	if stay.Until.After(to) {
		stay.Until = to
	}
	for i, name := range p.containers {
		stay.Containers = append(stay.Containers, series.Container{Name: name, Requests: requests(p.seed, i)})
	}
	return stay
}
