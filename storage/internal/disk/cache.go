package disk

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/dgraph-io/ristretto/v2/z"
)

// The folder cache holds files that are made from the database, and can be made again. Each is a label, which says what it was made from,
// its content, and a CRC-32C of both. They are not synced, since a damaged one is only passed over.

const draftCache = "draft"

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func (db *DB) cachePath(name string) string {
	return filepath.Join(filepath.Dir(db.Opts().Dir), "cache", name)
}

// WriteCache replaces a file. It is refused like new data while the disk is nearly full.
func (db *DB) WriteCache(name, label string, write func(io.Writer) error) error {
	path := db.cachePath(name)
	if err := errors.Join(db.CheckSpace(), os.MkdirAll(filepath.Dir(path), 0o700)); err != nil {
		return err
	}
	// The old file may be mapped, so it must not be written to.
	f, err := os.CreateTemp(filepath.Dir(path), draftCache)
	if err != nil {
		return err
	}
	defer os.Remove(f.Name())
	sum := crc32.New(castagnoli)
	w := bufio.NewWriterSize(io.MultiWriter(f, sum), 1<<16)
	_, _ = w.WriteString(label) // Flush repeats any error.
	err = errors.Join(write(w), w.Flush())
	if err := errors.Join(err, binary.Write(f, binary.BigEndian, sum.Sum32()), f.Close()); err != nil {
		return err
	}
	return os.Rename(f.Name(), path)
}

// A Mapping is the content of a file, in memory that the kernel takes back when it needs to. It lasts for as long as the Mapping can be reached.
type Mapping struct{ Content []byte }

// unmapAfter lets a reader finish that has the content, and no further use for the Mapping.
const unmapAfter = time.Minute

// MapCache returns nil if the file is missing, is damaged or has another label.
func (db *DB) MapCache(name, label string) *Mapping {
	f, err := os.Open(db.cachePath(name))
	if err != nil {
		return nil
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil || info.Size() < crc32.Size {
		return nil
	}
	data, err := z.Mmap(f, false, info.Size())
	if err != nil {
		return nil
	}
	body, sum := data[:len(data)-crc32.Size], data[len(data)-crc32.Size:]
	content, labelled := bytes.CutPrefix(body, []byte(label))
	if !labelled || crc32.Checksum(body, castagnoli) != binary.BigEndian.Uint32(sum) {
		_ = z.Munmap(data)
		return nil
	}
	m := &Mapping{content}
	runtime.AddCleanup(m, func(data []byte) { time.AfterFunc(unmapAfter, func() { _ = z.Munmap(data) }) }, data)
	return m
}

// RemoveCache does nothing if there is no such file.
func (db *DB) RemoveCache(name string) error { return os.RemoveAll(db.cachePath(name)) }

// RemoveCaches removes the files whose names match a pattern of filepath.Match.
func (db *DB) RemoveCaches(pattern string) error {
	entries, err := os.ReadDir(db.cachePath(""))
	if missing(err) {
		return nil
	}
	for _, e := range entries {
		if matches, _ := filepath.Match(pattern, e.Name()); matches {
			err = errors.Join(err, db.RemoveCache(e.Name()))
		}
	}
	return err
}
