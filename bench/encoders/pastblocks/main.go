// Command pastblocks writes the history of a simulated cluster as Prometheus' blocks, up to now. promtool would take hours for as much.
// It is in this module because that has Prometheus' library.
package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"log"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/storage"
	"github.com/prometheus/prometheus/tsdb/chunkenc"
	"github.com/prometheus/prometheus/tsdb/chunks"
	"github.com/prometheus/prometheus/tsdb/index"
)

const (
	day = 24 * 60 * 60
	// samplesPerChunk is as in Prometheus.
	samplesPerChunk = 120
)

// A series has samples in the Unix times [from, to). If value is nil, all are the constant.
type series struct {
	labels   labels.Labels
	from, to int64
	constant float64
	value    func(at int64) float64
}

func main() {
	nodes := flag.Int("nodes", 100, "the number of nodes, each with 30 pods")
	days := flag.Int64("days", 14, "the length of the history")
	scrape := flag.Duration("scrape", 30*time.Second, "the time between samples")
	flag.Parse()
	end := time.Now().Unix()
	all := newCluster(*nodes, end-*days*day, end).series
	slices.SortFunc(all, func(a, b series) int { return labels.Compare(a.labels, b.labels) })
	for i := range *days {
		b := block{from: end - (*days-i)*day, step: int64(scrape.Seconds()), constants: map[constantChunk]chunkenc.Chunk{}}
		// Any 26 digits are a block's name.
		if err := b.write(filepath.Join(flag.Arg(0), fmt.Sprintf("%026d", i+1)), all); err != nil {
			log.Fatal(err)
		}
	}
}

// A block holds one day.
type block struct {
	from, step int64
	// constants saves encoding the same chunk for many series.
	constants map[constantChunk]chunkenc.Chunk
}

type constantChunk struct {
	from, to int64
	value    float64
}

func (b block) write(dir string, all []series) error {
	all = slices.DeleteFunc(slices.Clone(all), func(s series) bool { return s.to <= b.from || s.from >= b.from+day })
	chunkWriter, err := chunks.NewWriter(filepath.Join(dir, "chunks"))
	if err != nil {
		return err
	}
	indexWriter, err := index.NewWriter(context.Background(), filepath.Join(dir, "index"))
	if err != nil {
		return err
	}
	for _, symbol := range symbolsOf(all) {
		if err := indexWriter.AddSymbol(symbol); err != nil {
			return err
		}
	}
	for i, s := range all {
		metas := b.chunksOf(s)
		if err := chunkWriter.WriteChunks(metas...); err != nil {
			return err
		}
		if err := indexWriter.AddSeries(storage.SeriesRef(i), s.labels, metas...); err != nil {
			return err
		}
	}
	meta := fmt.Appendf(nil, `{"version": 1, "ulid": %q, "minTime": %d, "maxTime": %d, "compaction": {"level": 3}}`, filepath.Base(dir), b.from*1000, (b.from+day)*1000)
	return cmp.Or(chunkWriter.Close(), indexWriter.Close(), os.WriteFile(filepath.Join(dir, "meta.json"), meta, 0o600))
}

func symbolsOf(all []series) []string {
	symbols := map[string]bool{}
	for _, s := range all {
		s.labels.Range(func(l labels.Label) {
			symbols[l.Name] = true
			symbols[l.Value] = true
		})
	}
	return slices.Sorted(maps.Keys(symbols))
}

func (b block) chunksOf(s series) (metas []chunks.Meta) {
	end := min(s.to, b.from+day)
	for from := max(s.from, b.from); from < end; from += samplesPerChunk * b.step {
		key := constantChunk{from, min(from+samplesPerChunk*b.step, end), s.constant}
		chunk := b.constants[key]
		if chunk == nil || s.value != nil {
			chunk = b.encode(s, key.from, key.to)
		}
		if s.value == nil {
			b.constants[key] = chunk
		}
		metas = append(metas, chunks.Meta{Chunk: chunk, MinTime: from * 1000, MaxTime: (from + int64(chunk.NumSamples()-1)*b.step) * 1000})
	}
	return metas
}

func (b block) encode(s series, from, to int64) chunkenc.Chunk {
	chunk := chunkenc.NewXORChunk()
	appender, _ := chunk.Appender() // An empty chunk has one.
	for at := from; at < to; at += b.step {
		value := s.constant
		if s.value != nil {
			value = s.value(at)
		}
		appender.Append(0, at*1000, value)
	}
	return chunk
}
