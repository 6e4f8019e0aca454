package ingest

import (
	"strings"
	"testing"
)

func TestEachByteIsJudgedAlikeAtEveryPlaceInAName(t *testing.T) {
	for b := range 256 {
		for place := range 20 {
			name := []byte(strings.Repeat("~ ", 10))
			name[place] = byte(b)
			if got, want := IsText(string(name), len(name)), b >= ' ' && b <= '~'; got != want {
				t.Errorf("%q: got %t", name, got)
			}
		}
	}
}
