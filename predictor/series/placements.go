package series

import (
	"slices"

	"headroom.dev/headroom/predictor/recycle"
)

// Placements is memory for placements and their containers, for those who make thousands a second and keep none.
// The zero value is ready. A nil one hands out new memory.
type Placements struct {
	pods       recycle.Block[Placement]
	containers recycle.Block[Container]
}

// Reset ends the life of all that has been handed out.
func (m *Placements) Reset() {
	m.pods.Reset()
	m.containers.Reset()
}

// List gives an empty one with room for so many.
func (m *Placements) List(room int) []Placement {
	if m == nil {
		return slices.Grow([]Placement(nil), room)
	}
	return m.pods.Take(room)[:0]
}

// Containers gives an empty list with room for so many.
func (m *Placements) Containers(room int) []Container {
	if m == nil {
		return make([]Container, 0, room)
	}
	return m.containers.Take(room)[:0]
}
