package ingest

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/units"
	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
)

const (
	// MaxAhead allows for clocks that are a little off.
	MaxAhead = 10 * time.Minute
	// MaxNameBytes and the next are Kubernetes' own limits. A workload's name has room for its kind, and a label's key for its prefix.
	MaxNameBytes     = 253
	maxPrefixedBytes = 317
	maxLabels        = 512
)

// A checker checks samples, and notes in the receipt what it leaves out.
type checker struct {
	// latest is as far ahead as a sample may be.
	now, latest time.Time
	receipt     Receipt
	// These are the latest good names. The next sample mostly shares some.
	node, namespace, pod, container, workload string
}

// convert fills a zero sample in, and reports whether it is to be stored.
func (c *checker) convert(m *headroomv1.Sample, s *series.Sample) bool {
	s.Time = m.GetTime().AsTime()
	s.Node = m.GetNode()
	s.Namespace = m.GetNamespace()
	s.Pod = m.GetPod()
	s.Container = m.GetContainer()
	s.Workload = m.GetWorkload()
	s.Batch = m.GetBatch()
	s.Labels = m.GetLabels()
	s.Shifted = m.GetShifted()
	if !c.checkNamesAndTime(s, countValues(m.GetUsage()), m.GetTime().IsValid()) {
		return false
	}
	c.convertAmounts(m.GetUsage(), &s.Usage, "usage", s)
	c.convertAmounts(m.GetRequests(), &s.Requests, "request", s)
	c.convertAmounts(m.GetCapacity(), &s.Capacity, "capacity", s)
	c.convertAmounts(m.GetAllocatable(), &s.Allocatable, "allocatable", s)
	c.convertAmounts(m.GetLimits(), &s.Limits, "limit", s)
	if m.Restarts != nil {
		s.Restarts = series.CountOf(int64(m.GetRestarts()))
	}
	if m.GetOomKill() != nil {
		s.Kill = c.kill(m.GetOomKill(), s)
	}
	if m.GetCpuPeriods() != nil {
		s.Periods = c.periods(m.GetCpuPeriods(), s)
	}
	return true
}

func countValues(m *headroomv1.Resources) (count int) {
	if m == nil {
		return 0
	}
	for _, v := range [...]*float64{m.CpuCores, m.MemoryBytes, m.DiskBytes} {
		if v != nil {
			count++
		}
	}
	return count
}

// checkSample drops the amounts that are out of range, and reports whether the sample is to be stored.
func (c *checker) checkSample(s *series.Sample) bool {
	if !c.checkNamesAndTime(s, s.Usage.Count(), true) {
		return false
	}
	s.Usage = c.inRange(s.Usage, "usage", s)
	s.Requests = c.inRange(s.Requests, "request", s)
	s.Capacity = c.inRange(s.Capacity, "capacity", s)
	s.Allocatable = c.inRange(s.Allocatable, "allocatable", s)
	s.Limits = c.inRange(s.Limits, "limit", s)
	return true
}

func (c *checker) inRange(amounts units.Amounts, what string, s *series.Sample) units.Amounts {
	for _, r := range units.Resources() {
		if v := amounts.Get(r); v.Known() {
			amounts = amounts.With(r, c.amount(r, r.ToBase(v), what, s))
		}
	}
	return amounts
}

// checkNamesAndTime counts so many values as refused if it refuses the sample.
func (c *checker) checkNamesAndTime(s *series.Sample, values int, hasTime bool) bool {
	rule := c.badName(s)
	switch {
	case rule != "":
		c.refuse(headroomv1.RefusalReason_REFUSAL_REASON_BAD_NAME, values, s, func() string { return rule })
	case !hasTime:
		c.refuse(headroomv1.RefusalReason_REFUSAL_REASON_BAD_TIME, values, s, func() string { return "its time is missing or invalid" })
	case s.Time.After(c.latest):
		c.refuse(headroomv1.RefusalReason_REFUSAL_REASON_BAD_TIME, values, s, func() string {
			return "more than 10 minutes ahead of the server's clock, " + c.now.UTC().Format(time.RFC3339)
		})
	default:
		return true
	}
	return false
}

func (c *checker) kill(m *headroomv1.OOMKill, s *series.Sample) series.Kill {
	if !m.GetTime().IsValid() || m.GetTime().GetSeconds() <= 0 {
		c.refuse(headroomv1.RefusalReason_REFUSAL_REASON_BAD_TIME, 1, s, func() string { return "the time of its OOM kill is missing or invalid" })
		return series.Kill{}
	}
	var limits units.Amounts
	c.convertAmounts(&headroomv1.Resources{MemoryBytes: m.MemoryLimitBytes}, &limits, "limit at the OOM kill", s)
	return series.KillUnder(m.GetTime().AsTime(), limits)
}

func (c *checker) periods(m *headroomv1.CPUPeriods, s *series.Sample) series.Periods {
	if m.GetTotal() > math.MaxInt32 {
		c.refuse(headroomv1.RefusalReason_REFUSAL_REASON_TOO_LARGE, 1, s, func() string {
			return fmt.Sprintf("it has more than %d CPU periods", math.MaxInt32)
		})
	}
	return series.PeriodsOf(float64(m.GetTotal()), float64(m.GetThrottled()))
}

// convertAmounts sets those that the message has. Copying them whole would take longer than converting them.
func (c *checker) convertAmounts(m *headroomv1.Resources, to *units.Amounts, what string, s *series.Sample) {
	if m == nil {
		return
	}
	if m.CpuCores != nil {
		to.Set(units.CPU, c.amount(units.CPU, *m.CpuCores, what, s))
	}
	if m.MemoryBytes != nil {
		to.Set(units.Memory, c.amount(units.Memory, *m.MemoryBytes, what, s))
	}
	if m.DiskBytes != nil {
		to.Set(units.Disk, c.amount(units.Disk, *m.DiskBytes, what, s))
	}
}

// amount converts cores or bytes. It is unknown if they are refused.
func (c *checker) amount(r units.Resource, value float64, what string, s *series.Sample) units.Amount {
	amount, err := r.FromBase(value)
	if err == nil {
		return amount
	}
	reason := headroomv1.RefusalReason_REFUSAL_REASON_NOT_A_NUMBER
	if errors.Is(err, units.ErrNegative) {
		reason = headroomv1.RefusalReason_REFUSAL_REASON_NEGATIVE
	} else if errors.Is(err, units.ErrTooLarge) {
		reason = headroomv1.RefusalReason_REFUSAL_REASON_TOO_LARGE
	}
	c.refuse(reason, 1, s, func() string { return fmt.Sprintf("%s %s %g is %v", r, what, value, err) })
	return units.Unknown
}

// badName returns the rule that the sample's names break, if any.
func (c *checker) badName(s *series.Sample) string {
	switch {
	case s.Node == "":
		return "it names no node"
	case s.IsNode() && s.Identity != series.Identity{}:
		return "it has a namespace, container, workload or batch mark, but names no pod"
	case len(s.Labels) > maxLabels:
		return fmt.Sprintf("it has more than %d labels", maxLabels)
	case !acceptName(&c.node, s.Node, MaxNameBytes):
		return notText("node", MaxNameBytes)
	case !acceptName(&c.namespace, s.Namespace, MaxNameBytes):
		return notText("namespace", MaxNameBytes)
	case !acceptName(&c.pod, s.Pod, MaxNameBytes):
		return notText("pod", MaxNameBytes)
	case !acceptName(&c.container, s.Container, MaxNameBytes):
		return notText("container", MaxNameBytes)
	case !acceptName(&c.workload, s.Workload, maxPrefixedBytes):
		return notText("workload", maxPrefixedBytes)
	case len(s.Labels) == 0:
		return ""
	}
	for key, value := range s.Labels {
		if key == "" || !IsText(key, maxPrefixedBytes) || !IsText(value, maxPrefixedBytes) {
			return notText("label", maxPrefixedBytes)
		}
	}
	return ""
}

// acceptName reports whether a name is text, and if so keeps it as the latest good one.
func acceptName(latest *string, name string, limit int) bool {
	if name != *latest && !IsText(name, limit) {
		return false
	}
	*latest = name
	return true
}

// IsText reports whether s is printable, and at most limit bytes long.
func IsText(s string, limit int) bool {
	if len(s) > limit {
		return false
	}
	return isPrintableASCII(s) || utf8.ValidString(s) && !strings.ContainsFunc(s, func(r rune) bool { return !unicode.IsGraphic(r) })
}

// isPrintableASCII tests eight bytes at a time.
func isPrintableASCII(s string) bool {
	const ones, highBits = 0x0101010101010101, 0x8080808080808080
	for ; len(s) >= 8; s = s[8:] {
		word := binary.LittleEndian.Uint64([]byte(s[:8]))
		// A byte below the space gets its high bit from the subtraction, and DEL from the addition.
		if (word|(word-' '*ones)|(word+ones))&highBits != 0 {
			return false
		}
	}
	for i := range len(s) {
		if s[i] < ' ' || s[i] > '~' {
			return false
		}
	}
	return true
}

func notText(what string, limit int) string {
	return fmt.Sprintf("its %s is not printable text of at most %d bytes", what, limit)
}

func (c *checker) refuse(reason headroomv1.RefusalReason, values int, s *series.Sample, rule func() string) {
	refusals := &c.receipt.Refusals
	i := slices.IndexFunc(*refusals, func(r Refusal) bool { return r.Reason == reason })
	if i < 0 {
		i = len(*refusals)
		*refusals = append(*refusals, Refusal{Reason: reason, Example: whereAndWhen(s) + ": " + rule()})
	}
	(*refusals)[i].Count += max(values, 1)
}

func whereAndWhen(s *series.Sample) string {
	text := fmt.Sprintf("node %.64q", s.Node)
	if !s.IsNode() {
		text += fmt.Sprintf(", pod %.64q", s.Pod)
	}
	if s.Time.Unix() != 0 {
		text += " at " + s.Time.Format(time.RFC3339)
	}
	return text
}
