// Package chunk encodes the values that the store keeps. storage/doc.go describes the bytes.
package chunk

import (
	"encoding/binary"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/klauspost/compress/zstd"

	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/units"
)

// ErrCorrupt means that a value cannot be decoded.
var ErrCorrupt = errors.New("corrupt value")

// The first byte of a value says how the rest is compressed.
const (
	plain byte = iota
	compressed
	// arithmetic is for segments only.
	arithmetic
)

const (
	// Below this size, compression costs more than it saves.
	minCompressedBytes = 96
	maxDecodedBytes    = 1 << 30
)

// Badger checksums every block, so zstd need not. Neither constructor fails with fixed options.
var (
	zstdWriter, _ = zstd.NewWriter(nil, zstd.WithEncoderCRC(false), zstd.WithWindowSize(1<<18), zstd.WithAllLitEntropyCompression(true))
	zstdReader, _ = zstd.NewReader(nil, zstd.WithDecoderMaxMemory(maxDecodedBytes))
)

// A writer's bytes are a plain value at all times.
type writer struct{ buf []byte }

func newWriter(size int) writer { return writer{append(make([]byte, 0, size+1), plain)} }

func (w *writer) uint(v int)  { w.buf = binary.AppendUvarint(w.buf, uint64(v)) }
func (w *writer) int(v int64) { w.buf = binary.AppendVarint(w.buf, v) }

func (w *writer) bool(v bool) {
	w.uint(0)
	if v {
		w.buf[len(w.buf)-1] = 1
	}
}

func (w *writer) string(s string) {
	w.uint(len(s))
	w.buf = append(w.buf, s...)
}

func (w *writer) time(t time.Time) {
	if t.IsZero() {
		t = time.Unix(0, 0)
	}
	w.int(t.Unix())
}

func (w *writer) amounts(a units.Amounts) {
	for _, r := range units.Resources() {
		w.int(int64(a.Get(r)))
	}
}

func (w *writer) finish() []byte {
	if len(w.buf) > minCompressedBytes {
		if packed := zstdWriter.EncodeAll(w.buf[1:], append(make([]byte, 0, len(w.buf)*2/3), compressed)); len(packed) < len(w.buf) {
			return packed
		}
	}
	return w.buf
}

// A reader remembers its first error, and reads zeros from then on.
type reader struct {
	buf []byte
	err error
	// text, if not empty, ends with a copy of buf, from which strings are cut.
	text string
	// unpacked is the memory of a value that was compressed.
	unpacked *[]byte
	// cells, if not nil, is where those of curves go.
	cells *[]series.Cell
}

var buffers = sync.Pool{New: func() any { return new([]byte) }}

func newReader(value []byte) *reader {
	r := &reader{}
	r.open(value)
	return r
}

func (r *reader) open(value []byte) {
	switch {
	case len(value) > 0 && value[0] == plain:
		r.buf = value[1:]
	case len(value) > 0 && value[0] == compressed:
		var err error
		r.unpacked = buffers.Get().(*[]byte)
		r.buf, err = zstdReader.DecodeAll(value[1:], (*r.unpacked)[:0])
		if err != nil {
			r.fail(err.Error())
		}
		*r.unpacked = r.buf
	default:
		r.fail("unknown compression")
	}
}

func (r *reader) shareText() { r.text = string(r.buf) }

func (r *reader) release() {
	r.buf = nil
	if r.unpacked != nil {
		buffers.Put(r.unpacked)
		r.unpacked = nil
	}
}

func (r *reader) fail(cause string) {
	r.buf = nil
	if r.err == nil {
		r.err = corrupt(cause)
	}
}

func corrupt(cause string) error { return fmt.Errorf("%w: %s", ErrCorrupt, cause) }

// uint reads a number that must not pass limit.
func (r *reader) uint(limit int) int {
	v := r.varint()
	if v > uint64(limit) {
		r.fail("bad number")
		return 0
	}
	return int(v)
}

func (r *reader) varint() uint64 {
	if b := r.buf; len(b) > 0 && b[0] < 0x80 {
		r.buf = b[1:]
		return uint64(b[0])
	}
	v, n := binary.Uvarint(r.buf)
	if n <= 0 {
		r.fail("cut short")
		return 0
	}
	r.buf = r.buf[n:]
	return v
}

// count reads the length of a list. Every item takes a byte, so a bad length cannot exhaust memory.
func (r *reader) count() int { return r.uint(max(len(r.buf)-1, 0)) }

func (r *reader) int() int64 {
	v := r.varint()
	return int64(v>>1) ^ -int64(v&1)
}

func (r *reader) bool() bool { return r.uint(1) == 1 }

// bytes shares the reader's memory.
func (r *reader) bytes() []byte {
	n := r.count()
	if n > len(r.buf) {
		r.fail("cut short")
		return nil
	}
	b := r.buf[:n:n]
	r.buf = r.buf[n:]
	return b
}

func (r *reader) string() string {
	b := r.bytes()
	if r.text != "" {
		return r.text[len(r.text)-len(r.buf)-len(b):][:len(b)]
	}
	return string(b)
}

func (r *reader) time() time.Time {
	if unix := r.int(); unix != 0 {
		return time.Unix(unix, 0).UTC()
	}
	return time.Time{}
}

func (r *reader) amounts() (a units.Amounts) {
	for _, res := range units.Resources() {
		a = a.With(res, units.Amount(r.int()))
	}
	return a
}

func (r *reader) finish() error {
	if len(r.buf) > 0 {
		r.fail("bytes left over")
	}
	r.release()
	return r.err
}
