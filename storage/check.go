package storage

import (
	"bytes"

	"headroom.dev/headroom/internal/backupfile"
	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/storage/internal/chunk"
)

// shapes has the parts of each key that a backup may hold: 4 for a number, 8 for a time, s for a name, and * for any bytes.
var shapes = map[byte]string{
	tagAlignment: "4*", tagBound: "4s4", tagSeries: "44s4", tagDay: "4", tagDecision: "4s8", tagProfile: "4ss4", tagPodIndex: "4ss8s",
	tagPlan: "s", tagNode: "s", tagPending: "4s", tagSegment: "44s4444", tagSavings: "4", tagHistory: "4s4", tagRows: "444s",
	tagBatch: "4sss4", tagExclusion: "s", tagTerm: "s", tagSetting: "s", backupfile.SummaryKey: "", tagWholeShard: "", tagPartShard: "",
}

func (k key) wellFormed() bool {
	shape, ok := shapes[k[0]]
	rest := k[1:]
	for _, part := range shape {
		n := int(part - '0')
		switch part {
		case 's':
			n = bytes.IndexByte(rest, 0) + 1
		case '*':
			n = len(rest)
		}
		if n < 1 || n > len(rest) {
			return false
		}
		rest = rest[n:]
	}
	return ok && len(rest) == 0 && len(k) < 4096
}

// checkValue keeps out of the store what would make later reads fail. Segments are too many for that, and rest on their checksum.
func checkValue(k key, d day, value []byte) (err error) {
	var all []series.Curves
	inDay := true
	switch _, rest := k.cutDay(); k[0] {
	case tagSeries:
		_, err = chunk.DecodeSeries(value)
	case tagBound:
		_, err = chunk.DecodePastBound(value)
	case tagPending:
		var bucket int64
		bucket, err = chunk.DecodeNumber(value)
		inDay = series.Bucket(bucket) >= d.start() && series.Bucket(bucket) < d.end()
	case tagRows:
		at, _ := rest[4:].cutNumber()
		err = chunk.DecodeRows(value, func(*chunk.Row) {})
		inDay = hour(at).day() == d
	case tagHistory:
		var h series.NodeHistory
		h, err = chunk.DecodeHistory(value)
		all = append(all, h.Protected, h.Batch)
	case tagProfile, tagBatch:
		var profile series.Profile
		profile, err = chunk.DecodeProfile(value)
		for _, curves := range profile {
			all = append(all, curves)
		}
	}
	if err == nil && (!inDay || !d.holds(all)) {
		return chunk.ErrCorrupt
	}
	return err
}

func (d day) holds(all []series.Curves) bool {
	for _, curves := range all {
		for _, c := range curves {
			if len(c.Cells) > 0 && (c.Start < d.start() || c.Start >= d.end() || c.End() > d.end()) {
				return false
			}
		}
	}
	return true
}
