package ingest

import (
	"math"
	"unicode/utf8"
	"unsafe"

	"google.golang.org/grpc/encoding"
	grpcproto "google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
)

// Codec is gRPC's own, but for batches of samples. Those take it a dozen allocations each, and this one a few for the batch.
// Their names are cut from one string, so whoever keeps one has to copy it. entries.ServerOptions bound their number.
func Codec() encoding.CodecV2 { return codec{encoding.GetCodecV2(grpcproto.Name)} }

type codec struct{ encoding.CodecV2 }

func (c codec) Unmarshal(data mem.BufferSlice, message any) (err error) {
	switch m := message.(type) {
	case *headroomv1.StreamSamplesRequest:
		m.Samples, err = decodeBatch(data)
	case *headroomv1.WriteSamplesRequest:
		m.Samples, err = decodeBatch(data)
	default:
		err = c.CodecV2.Unmarshal(data, message)
	}
	return err
}

func decodeBatch(parts mem.BufferSlice) ([]*headroomv1.Sample, error) {
	d := decoder{memory: newMemory(parts)}
	data := d.encoded
	count, usual := 0, true
	for rest := data; len(rest) > 0; count++ {
		_, _, n := protowire.ConsumeField(rest)
		if n < 0 {
			return nil, protowire.ParseError(n)
		}
		usual = usual && rest[0] == 1<<3|delimited
		rest = rest[n:]
	}
	if !usual {
		var batch headroomv1.WriteSamplesRequest
		err := proto.Unmarshal(data, &batch)
		return batch.GetSamples(), err
	}
	if count == 0 {
		return nil, nil
	}
	samples, pointers := d.lend(count), make([]*headroomv1.Sample, count)
	for i := range pointers {
		var body []byte
		_, body, data = cut(data)
		if !d.sample(&samples[i], body) {
			if err := proto.Unmarshal(body, &samples[i]); err != nil {
				return nil, err
			}
		}
		pointers[i] = &samples[i]
	}
	return pointers, nil
}

// The wire types.
const varint, fixed64, delimited = 0, 1, 2

// cut takes a field off that has a tag of one byte, and a length. For any other, the tag is 0.
func cut(data []byte) (tag byte, body, rest []byte) {
	if len(data) < 2 || data[0]&0x87 != delimited {
		return 0, nil, nil
	}
	if n := int(data[1]); n < 0x80 && 2+n <= len(data) {
		return data[0], data[2 : 2+n], data[2+n:]
	}
	body, n := protowire.ConsumeBytes(data[1:])
	if n < 0 {
		return 0, nil, nil
	}
	return data[0], body, data[1+n:]
}

// A decoder reads what the usual encoders write. Its methods report false for anything else, which is then left to the library.
type decoder struct {
	*memory
	// The samples of a node mostly have one time.
	time     *timestamppb.Timestamp
	timeBody []byte
}

func text(to *string, body []byte) bool {
	*to = unsafe.String(unsafe.SliceData(body), len(body))
	return utf8.Valid(body)
}

func (d *decoder) sample(s *headroomv1.Sample, data []byte) bool {
	names := [...]*string{2: &s.Node, &s.Namespace, &s.Pod, &s.Container, &s.Workload}
	amounts := [...]**headroomv1.Resources{&s.Usage, &s.Requests, &s.Capacity, &s.Allocatable}
	for len(data) > 0 {
		if data[0] == 7<<3|varint || data[0] == 15<<3|varint {
			size := d.wholeNumber(s, data)
			if size < 0 {
				return false
			}
			data = data[size:]
			continue
		}
		// Tags from field 16 on have two bytes. Those fields are rare, and come last.
		if data[0] >= 0x80 {
			return mergeRest(s, data)
		}
		tag, body, rest := cut(data)
		var ok bool
		switch field := int(tag >> 3); {
		case field == 1:
			ok = d.timestamp(s, body)
		case field >= 2 && field <= 6:
			ok = text(names[field], body)
		case field >= 8 && field <= 11:
			ok = d.amounts(amounts[field-8], body)
		case field == 14:
			ok = d.amounts(&s.Limits, body)
		default:
			ok = field == 12 && label(s, body)
		}
		data = rest
		if !ok {
			return false
		}
	}
	return true
}

// wholeNumber reads the field batch or restarts, and gives its size with the tag. That is negative if it is damaged.
func (d *decoder) wholeNumber(s *headroomv1.Sample, data []byte) int {
	value, size := protowire.ConsumeVarint(data[1:])
	if size < 0 {
		return size
	}
	if data[0]>>3 == 7 {
		s.Batch = value != 0
	} else {
		s.Restarts = d.counts.One()
		*s.Restarts = uint32(value)
	}
	return 1 + size
}

// mergeRest leaves the rest of a sample to the library.
func mergeRest(s *headroomv1.Sample, data []byte) bool {
	// The time is shared with other samples, so nothing may be merged into it.
	shared := s.Time
	s.Time = nil
	err := proto.UnmarshalOptions{Merge: true}.Unmarshal(data, s)
	if err != nil || s.Time != nil {
		return false
	}
	s.Time = shared
	return true
}

func (d *decoder) timestamp(s *headroomv1.Sample, body []byte) bool {
	if s.Time != nil {
		return false
	}
	if d.time == nil || string(body) != string(d.timeBody) {
		d.time = new(timestamppb.Timestamp)
		d.timeBody = body
		if proto.Unmarshal(body, d.time) != nil {
			return false
		}
	}
	s.Time = d.time
	return true
}

func (d *decoder) amounts(to **headroomv1.Resources, body []byte) bool {
	if *to == nil {
		*to = d.resources.One()
	}
	fields := [...]**float64{&(*to).CpuCores, &(*to).MemoryBytes, &(*to).DiskBytes}
	for ; len(body) >= 9 && body[0]&7 == fixed64 && body[0]>>3-1 < 3; body = body[9:] {
		bits, _ := protowire.ConsumeFixed64(body[1:])
		v := d.values.One()
		*v, *fields[body[0]>>3-1] = math.Float64frombits(bits), v
	}
	return len(body) == 0
}

func label(s *headroomv1.Sample, body []byte) bool {
	var key, value string
	keyTag, keyBody, body := cut(body)
	valueTag, valueBody, body := cut(body)
	if keyTag != 1<<3|delimited || valueTag != 2<<3|delimited || len(body) > 0 || !text(&key, keyBody) || !text(&value, valueBody) {
		return false
	}
	if s.Labels == nil {
		s.Labels = map[string]string{}
	}
	s.Labels[key] = value
	return true
}
