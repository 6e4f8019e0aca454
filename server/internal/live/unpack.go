package live

import (
	"sync"

	"headroom.dev/headroom/predictor/series"
)

var spareMemory = sync.Pool{New: func() any { return new(series.Placements) }}

// borrowMemory gives some for placements that are not kept.
func borrowMemory() *series.Placements { return spareMemory.Get().(*series.Placements) }

func returnMemory(memory *series.Placements) {
	memory.Reset()
	spareMemory.Put(memory)
}

// unpack reverses packStay. memory may be nil.
func unpack(stays []stay, memory *series.Placements) []series.Placement {
	pods := unpackWithoutStrain(stays, memory)
	for i := range pods {
		p := &pods[i]
		if len(stays[i].text) == len(p.Pod) {
			continue
		}
		p.Containers = stays[i].kind.Value().unpackContainers(memory)
		strain := []byte(stays[i].text[len(p.Pod)+1:])
		for j := range p.Containers {
			strain, _ = p.Containers[j].ReadStrain(strain) // packStay has written it.
		}
	}
	return pods
}

// unpackWithoutStrain is enough for a node's forecast. Neighbours with the same containers share one list.
func unpackWithoutStrain(stays []stay, memory *series.Placements) []series.Placement {
	pods := memory.List(len(stays))
	var previous kind
	var containers []series.Container
	for i := range stays {
		k := stays[i].kind.Value()
		if k.containers != previous.containers {
			containers = k.unpackContainers(memory)
		}
		previous = k
		p := stays[i].outline()
		p.Containers = containers
		pods = append(pods, p)
	}
	return pods
}

func (k kind) unpackContainers(memory *series.Placements) []series.Container {
	all := memory.Containers(k.count)
	c := container{next: k.containers}
	for range k.count {
		c = c.next.Value()
		all = append(all, series.Container{Name: c.name, Requests: c.requests, Limits: c.limits, Ended: c.ended})
	}
	return all
}
