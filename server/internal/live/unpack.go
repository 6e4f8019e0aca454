package live

import (
	"slices"
	"sync"

	"headroom.dev/headroom/predictor/series"
)

// An unpacker reverses packStay, in memory that lasts until it is released.
type unpacker struct {
	pods       []series.Placement
	containers []series.Container
}

var unpackers = sync.Pool{New: func() any { return new(unpacker) }}

func newUnpacker() *unpacker { return unpackers.Get().(*unpacker) }

func (u *unpacker) release() {
	u.pods = u.pods[:0]
	u.containers = u.containers[:0]
	unpackers.Put(u)
}

// unpack is for placements that are kept.
func unpack(stays []stay) []series.Placement { return new(unpacker).unpack(stays) }

func (u *unpacker) unpack(stays []stay) []series.Placement {
	pods := u.withoutStrain(stays)
	for i := range pods {
		p := &pods[i]
		if len(stays[i].text) == len(p.Pod) {
			continue
		}
		p.Containers = u.containersOf(stays[i].kind.Value())
		strain := []byte(stays[i].text[len(p.Pod)+1:])
		for j := range p.Containers {
			strain, _ = p.Containers[j].ReadStrain(strain) // packStay has written it.
		}
	}
	return pods
}

// withoutStrain is enough for a node's forecast. Neighbours with the same containers share one list.
func (u *unpacker) withoutStrain(stays []stay) []series.Placement {
	first := len(u.pods)
	u.pods = slices.Grow(u.pods, len(stays))
	var previous kind
	var containers []series.Container
	for i := range stays {
		k := stays[i].kind.Value()
		if k.containers != previous.containers {
			containers = u.containersOf(k)
		}
		previous = k
		p := stays[i].outline()
		p.Containers = containers
		u.pods = append(u.pods, p)
	}
	return slices.Clip(u.pods[first:])
}

// spare gives an empty list with room for so many placements.
func (u *unpacker) spare(count int) []series.Placement {
	first := len(u.pods)
	u.pods = slices.Grow(u.pods, count)[:first+count]
	return u.pods[first:first:len(u.pods)]
}

func (u *unpacker) containersOf(k kind) []series.Container {
	first := len(u.containers)
	u.containers = slices.Grow(u.containers, k.count)
	c := container{next: k.containers}
	for range k.count {
		c = c.next.Value()
		u.containers = append(u.containers, series.Container{Name: c.name, Requests: c.requests, Limits: c.limits, Ended: c.ended})
	}
	return slices.Clip(u.containers[first:])
}
