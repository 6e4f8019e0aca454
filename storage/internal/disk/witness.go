package disk

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
)

const witnessFile = "WITNESS"

// witnessKey is part of every commit, so that its version is the last commit's whatever else is dropped.
var witnessKey = []byte{0}

// A witness is a file outside Badger with the number of the last commit. Badger alone would silently cut a damaged log short.
// It is not synced. After a power cut it may name an earlier commit, which is harmless, but never a later one.
type witness struct{ file *os.File }

func openWitness(dir string, fresh bool) (*witness, error) {
	f, err := os.OpenFile(filepath.Join(dir, witnessFile), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	w := &witness{file: f}
	if fresh {
		if err := errors.Join(w.note(0), f.Sync()); err != nil {
			return nil, errors.Join(err, f.Close())
		}
	}
	return w, nil
}

func (w *witness) note(version uint64) error {
	record := binary.BigEndian.AppendUint64(nil, version)
	_, err := w.file.WriteAt(binary.BigEndian.AppendUint32(record, crc32.ChecksumIEEE(record)), 0)
	return err
}

func readWitness(dir string) (uint64, error) {
	record, err := os.ReadFile(filepath.Join(dir, witnessFile))
	if err != nil {
		return 0, err
	}
	if len(record) != 12 || crc32.ChecksumIEEE(record[:8]) != binary.BigEndian.Uint32(record[8:]) {
		return 0, fmt.Errorf("%s fails its checksum", witnessFile)
	}
	return binary.BigEndian.Uint64(record), nil
}
