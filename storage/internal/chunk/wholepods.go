package chunk

import "headroom.dev/headroom/predictor/series"

// AppendWholePods adds one workload's usage of one day to the content of a file, in the form that it has in memory.
func AppendWholePods(content []byte, workload series.Workload, usage [3]series.Packed) []byte {
	w := writer{content}
	w.string(workload.Namespace)
	w.string(workload.Name)
	for _, p := range usage {
		w.uint(len(p.DayBytes()))
		w.buf = append(w.buf, p.DayBytes()...)
	}
	return w.buf
}

// ReadWholePods reverses AppendWholePods. The curves share the content's memory.
func ReadWholePods(content []byte, f func(series.Workload, [3]series.Packed)) error {
	r := reader{buf: content}
	for len(r.buf) > 0 {
		workload := series.Workload{Namespace: r.string(), Name: r.string()}
		var usage [3]series.Packed
		for i := range usage {
			usage[i] = series.PackedDay(r.bytes())
		}
		f(workload, usage)
	}
	return r.err
}
