package disk

import (
	"fmt"
	"testing"
	"time"

	"golang.org/x/time/rate"
)

// A new version of Badger may word its line differently, and compactions would then go at full speed.
func TestACompactionTakesTurnsUnlessItIsFallingBehind(t *testing.T) {
	for firstLevel, wantTurn := range map[int]bool{1: true, hurryFrom: false} {
		t.Run(fmt.Sprint(firstLevel, " tables"), func(t *testing.T) {
			db := open(t, t.TempDir())
			defer db.Close()
			db.pacer.firstLevelTables.Store(new(func() int { return firstLevel }))
			// No turn has to be waited for, and none that is taken comes back.
			const turns = 100
			db.pacer.turns = rate.NewLimiter(rate.Every(time.Hour), turns)
			for _, key := range []string{"dropped", "kept"} {
				if err := set(db, key, key); err != nil {
					t.Fatal(err)
				}
			}
			if err := db.Drop([]byte("dropped")); err != nil {
				t.Fatal(err)
			}
			if tookTurn := db.pacer.turns.Tokens() < turns; tookTurn != wantTurn {
				t.Errorf("it took a turn: %t", tookTurn)
			}
		})
	}
}
