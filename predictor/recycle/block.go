package recycle

import "reflect"

// leastBytes spares a new block the many small steps of growing.
const leastBytes = 4 << 10

// A Block hands out parts of one piece of memory, and takes them all back at once. The zero value is ready.
type Block[T any] struct{ items []T }

// Take gives so many values. They are zero, unless Reset has taken them back before.
func (b *Block[T]) Take(length int) []T {
	if cap(b.items)-len(b.items) < length {
		// The memory that is full is left to those who have parts of it.
		least := leastBytes / int(reflect.TypeFor[T]().Size())
		b.items = make([]T, 0, max(2*cap(b.items)+length, least))
	}
	first, end := len(b.items), len(b.items)+length
	b.items = b.items[:end]
	return b.items[first:end:end]
}

// One is Take for a single value.
func (b *Block[T]) One() *T { return &b.Take(1)[0] }

// Reset ends the life of all that has been handed out.
func (b *Block[T]) Reset() { b.items = b.items[:0] }

// Clear is Reset, and also sets the values to zero.
func (b *Block[T]) Clear() {
	clear(b.items)
	b.Reset()
}
