package wire

import (
	"bytes"
	"io"
	"slices"
)

const maxPartBytes = 256 << 10

// Parts is an io.Writer that sends what it is given as messages of a stream. The function may keep its argument.
type Parts func([]byte) error

func (send Parts) Write(p []byte) (int, error) {
	for part := range slices.Chunk(p, maxPartBytes) {
		if err := send(bytes.Clone(part)); err != nil {
			return 0, err
		}
	}
	return len(p), nil
}

// Joined reads the messages of a stream, which ends with io.EOF, as one.
func Joined(receive func() ([]byte, error)) io.Reader { return &joined{receive: receive} }

type joined struct {
	receive func() ([]byte, error)
	rest    []byte
	err     error
}

func (j *joined) Read(p []byte) (int, error) {
	for len(j.rest) == 0 {
		if j.err != nil {
			return 0, j.err
		}
		j.rest, j.err = j.receive()
	}
	n := copy(p, j.rest)
	j.rest = j.rest[n:]
	return n, nil
}
