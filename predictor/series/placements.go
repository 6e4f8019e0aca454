package series

import (
	"slices"
)

// Placements is memory for placements and their containers, for those who make thousands a second and keep none.
// The zero value is ready. A nil one hands out new memory.
type Placements struct {
	pods       []Placement
	containers []Container
}

// Reset ends the life of all that has been handed out.
func (m *Placements) Reset() {
	m.pods = m.pods[:0]
	m.containers = m.containers[:0]
}

// List gives an empty one with room for so many.
func (m *Placements) List(room int) []Placement {
	if m == nil {
		return slices.Grow([]Placement(nil), room)
	}
	return carve(&m.pods, room)
}

// Containers gives an empty list with room for so many.
func (m *Placements) Containers(room int) []Container {
	if m == nil {
		return make([]Container, 0, room)
	}
	return carve(&m.containers, room)
}

// carve leaves a block that is full to those who have parts of it, and starts a larger one.
func carve[T any](block *[]T, room int) []T {
	if cap(*block)-len(*block) < room {
		*block = make([]T, 0, 2*cap(*block)+room)
	}
	first := len(*block)
	*block = (*block)[:first+room]
	return (*block)[first : first : first+room]
}
