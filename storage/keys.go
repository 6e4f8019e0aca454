package storage

import (
	"bytes"
	"encoding/binary"
	"math"
	"time"

	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/storage/internal/chunk"
)

// The first byte of a key. Most keys go on with the day, so that a day expires as a few prefixes.
const (
	tagAlignment  = 'a' // day, fingerprint
	tagBound      = 'b' // day, node, time
	tagSeries     = 'c' // day, generation, node, series number
	tagDay        = 'd' // day
	tagDecision   = 'e' // day, node, time backwards
	tagTerm       = 'f' // name
	tagProfile    = 'g' // day, namespace, workload, generation
	tagUnpooled   = 'h' // hour
	tagPodIndex   = 'i' // day, namespace, pod, time backwards, node
	tagDeletion   = 'j' // ID
	tagSetting    = 'k' // name
	tagPlan       = 'l' // name
	tagMark       = 'm' // name
	tagNode       = 'n' // node
	tagUnsent     = 'o' // number, day, generation, node
	tagPending    = 'p' // day, node
	tagAssessment = 'q' // nothing
	tagSegment    = 'r' // day, generation, node, last time, first time, level, sequence number
	tagSavings    = 's' // day
	tagLate       = 't' // day, generation, node
	tagHistory    = 'u' // day, node, generation
	tagRows       = 'v' // day, generation, hour, node
	tagBatch      = 'w' // day, namespace, workload, node, generation
	tagExclusion  = 'x' // ID
	tagStamp      = 'y' // day, tag
)

const (
	secondsPerDay = 24 * 60 * 60
	bucketsPerDay = series.Bucket(24 * time.Hour / series.BucketLength)
)

// A day is a UTC day, counted from the Unix epoch.
type day uint32

func dayOf(unix int64) day { return day(unix / secondsPerDay) }

func (d day) String() string       { return d.start().Time().Format(time.DateOnly) }
func (d day) unix() int64          { return int64(d) * secondsPerDay }
func (d day) start() series.Bucket { return series.Bucket(d) * bucketsPerDay }
func (d day) end() series.Bucket   { return (d + 1).start() }

// An hour is counted from the Unix epoch.
type hour uint32

func hourOf(b series.Bucket) hour { return hour(b / chunk.Hour) }

func (h hour) day() day             { return day(h / 24) }
func (h hour) start() series.Bucket { return series.Bucket(h) * chunk.Hour }
func (h hour) end() series.Bucket   { return (h + 1).start() }

// restored is the generation of the rollups that came from elsewhere without their samples. They are final.
const restored = math.MaxUint32

// A key is built from big-endian numbers and NUL-terminated names, so that keys sort as their parts do.
// Its methods copy, so a prefix can be extended more than once.
type key []byte

func (k key) number(v uint32) key { return binary.BigEndian.AppendUint32(k[:len(k):len(k)], v) }
func (k key) name(s string) key   { return append(append(k[:len(k):len(k)], s...), 0) }

func (k key) cutNumber() (uint32, key) { return binary.BigEndian.Uint32(k), k[4:] }

func (k key) cutName() (string, key) {
	name, rest, _ := bytes.Cut(k, []byte{0})
	return string(name), rest
}

func (k key) firstName() string {
	name, _ := k.cutName()
	return name
}

// workload is the one that follows the tag and the day.
func (k key) workload() (w series.Workload) {
	_, rest := k.cutDay()
	w.Namespace, rest = rest.cutName()
	w.Name = rest.firstName()
	return w
}

// cutDay takes the tag and the day off.
func (k key) cutDay() (day, key) {
	d, rest := k[1:].cutNumber()
	return day(d), rest
}

func (k key) lastNumber() uint32 { return binary.BigEndian.Uint32(k[len(k)-4:]) }

func dayKey(tag byte, d day) key { return key{tag}.number(uint32(d)) }

func nodeKey(node string) key { return key{tagNode}.name(node) }

func workloadKey(tag byte, d day, w series.Workload) key {
	return dayKey(tag, d).name(w.Namespace).name(w.Name)
}

func rowsKey(h hour, generation uint32) key {
	return dayKey(tagRows, h.day()).number(generation).number(uint32(h))
}

// A shard is one generation of one node's day: the unit that is locked, rolled up and merged.
type shard struct {
	node       string
	day        day
	generation uint32
}

func (s shard) rawKey(tag byte) key { return dayKey(tag, s.day).number(s.generation).name(s.node) }
func (s shard) pendingKey() key     { return dayKey(tagPending, s.day).name(s.node) }
func (s shard) historyKey() key     { return dayKey(tagHistory, s.day).name(s.node).number(s.generation) }

func (s shard) rowsKey(h hour) key { return rowsKey(h, s.generation).name(s.node) }

func (s shard) batchKey(w series.Workload) key {
	return workloadKey(tagBatch, s.day, w).name(s.node).number(s.generation)
}
