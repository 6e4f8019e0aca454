package disk

import (
	"bytes"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestScrubFindsWhatOpenHasPassedOver(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	dir, logger := t.TempDir(), slog.New(slog.DiscardHandler)
	// Each close leaves a table, and only the newer is read at once.
	defer func(before int64) { checkedAtOnce = before }(checkedAtOnce)
	checkedAtOnce = 1
	for range 2 {
		db, err := Open(dir, logger, noStamp)
		check(err)
		var b Batch
		for i := range 100 {
			b.Set([]byte{1, byte(i)}, bytes.Repeat([]byte{byte(i)}, 1000))
		}
		check(errors.Join(db.Commit(&b), db.Scrub(), db.Close()))
	}
	tables, _ := filepath.Glob(filepath.Join(dir, "badger", "*.sst"))
	data, err := os.ReadFile(tables[0])
	check(err)
	data[len(data)/2] ^= 1
	check(os.WriteFile(tables[0], data, 0o600))

	db, err := Open(dir, logger, noStamp)
	check(err)
	defer db.Close()
	for range 2 {
		if err := db.Scrub(); !errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), filepath.Base(tables[0])) {
			t.Errorf("got %v", err)
		}
	}
}

func noStamp([]byte) []byte { return nil }
