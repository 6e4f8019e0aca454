package recycle

import (
	"slices"
	"testing"
)

func TestASliceHasNothingOfItsLastUse(t *testing.T) {
	var numbers Slices[int]
	for _, length := range []int{5, 3, 5, 0, 200, 204, 1} {
		got := numbers.Get(length)
		if !slices.Equal(got, make([]int, length)) {
			t.Fatalf("asked for %d, and got %v", length, got)
		}
		got = got[:cap(got)]
		for i := range got {
			got[i] = 7
		}
		numbers.Put(got[:0])
	}
}
