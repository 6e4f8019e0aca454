// Package recycle lets the work on one node use the memory of the work on the node before.
// A large cluster would otherwise leave gigabytes of garbage each minute, and calls are slow while that is collected.
package recycle

import "sync"

// Slices keeps those that are no longer needed. The zero value is ready, and safe for concurrent use.
type Slices[T any] struct{ spare sync.Pool }

// Get gives so many zero values. The caller need not put them back.
func (s *Slices[T]) Get(length int) []T {
	spare, _ := s.spare.Get().(*[]T)
	if spare == nil || cap(*spare) < length {
		// Histories grow, so the next request is often a little longer.
		return make([]T, length, length+length/16)
	}
	items := (*spare)[:length]
	clear(items)
	return items
}

// Put takes a slice that nothing will use again, up to its capacity.
func (s *Slices[T]) Put(items []T) {
	if cap(items) > 0 {
		s.spare.Put(&items)
	}
}
