package extender

import (
	"bytes"
	"encoding/binary"
	"math/bits"
)

// This file reads the node names of a call in the form that kube-scheduler writes, several times as fast as a JSON decoder does.

const namesMember = `,"NodeNames":[`

// cutNames appends the names of an object that ends in a list of them without spaces or escapes, and gives the object without that list.
// Any other text is given back whole, with no names added.
func cutNames(names [][]byte, object []byte) (_ [][]byte, rest []byte) {
	head, tail, _ := bytes.Cut(object, []byte(namesMember))
	list, isLast := bytes.CutSuffix(bytes.TrimSuffix(tail, []byte("\n")), []byte("]}"))
	more := names
	for isLast {
		length := plainLength(list)
		if length == 0 {
			break
		}
		more = append(more, list[1:length-1])
		if length == len(list) {
			return more, append(bytes.Clone(head), '}')
		}
		if list[length] != ',' {
			break
		}
		list = list[length+1:]
	}
	return names, object
}

// plainLength is that of the string at the start of some JSON, with its quotes. It is 0 unless there is one of plain bytes only.
func plainLength(text []byte) int {
	if len(text) == 0 || text[0] != '"' {
		return 0
	}
	end := 1 + countPlain(text[1:])
	if end == len(text) || text[end] != '"' {
		return 0
	}
	return end + 1
}

// countPlain counts the bytes before the first quote, backslash, control character or byte outside ASCII. It tests eight at a time.
func countPlain(text []byte) (count int) {
	const ones, highBits = 0x0101010101010101, 0x8080808080808080
	for {
		var word uint64
		if rest := text[count:]; len(rest) >= 8 {
			word = binary.LittleEndian.Uint64(rest)
		} else {
			// The zeros after the text end the count.
			var last [8]byte
			copy(last[:], rest)
			word = binary.LittleEndian.Uint64(last[:])
		}
		// An ASCII byte gets its high bit only from subtracting more than it holds. That may spoil later bytes, but no earlier one.
		others := (word | (word - ' '*ones) | ((word ^ '"'*ones) - ones) | ((word ^ '\\'*ones) - ones)) & highBits
		if others != 0 {
			return count + bits.TrailingZeros64(others)/8
		}
		count += 8
	}
}
