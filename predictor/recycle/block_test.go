package recycle

import (
	"slices"
	"testing"
)

func TestPartsOfABlockDoNotOverlap(t *testing.T) {
	var block Block[int]
	var parts [][]int
	for length := range 20 {
		part := block.Take(length)
		copy(part, slices.Repeat([]int{length}, length))
		parts = append(parts, part)
	}
	for length, part := range parts {
		if cap(part) != length || !slices.Equal(part, slices.Repeat([]int{length}, length)) {
			t.Errorf("part %d is %v, with room for %d", length, part, cap(part))
		}
	}
}

func TestAClearedBlockGivesTheSameMemoryAsZeros(t *testing.T) {
	var block Block[int]
	first := block.One()
	*first = 7
	block.Clear()
	if again := block.One(); again != first || *again != 0 {
		t.Errorf("got %d at %p, and before that %p", *again, again, first)
	}
}
