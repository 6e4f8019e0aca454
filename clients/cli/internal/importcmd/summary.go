package importcmd

import (
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"headroom.dev/headroom/clients/cli/internal/display"
	"headroom.dev/headroom/internal/source"
	"headroom.dev/headroom/predictor/units"
	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
)

// An importSummary says what was taken, what was not, and why. Apart from samples, it counts values:
// a sample with CPU and memory usage has two.
type importSummary struct {
	DryRun      bool   `json:"dryRun"`
	Fingerprint string `json:"fingerprint"`
	Samples     int64  `json:"samples"`
	Nodes       int    `json:"nodes"`
	// Start and End are the source's own times, before any shift.
	Start        time.Time       `json:"start,omitzero"`
	End          time.Time       `json:"end,omitzero"`
	Resources    []importedUsage `json:"resources"`
	ShiftSeconds int64           `json:"shiftSeconds"`
	Repeated     bool            `json:"repeated"`
	Stored       int64           `json:"stored"`
	Duplicate    int64           `json:"duplicate"`
	// Skipped values were left out while reading, and refused ones by the server.
	Skipped []notTaken `json:"skipped"`
	Refused []notTaken `json:"refused"`
	Notes   []string   `json:"notes"`

	report, refusals source.Report
	refusedFor       map[headroomv1.RefusalReason]bool
	peaks            units.Amounts
	// warning is the first that the server gave.
	warning string
}

type importedUsage struct {
	Resource string `json:"resource"`
	Values   int64  `json:"values"`
	// Peak is the largest value, in cores or bytes.
	Peak float64 `json:"peak"`

	shownPeak string
}

type notTaken struct {
	Reason  string `json:"reason"`
	Count   int64  `json:"count"`
	Example string `json:"example"`
}

func (s *importSummary) addReceipt(r *headroomv1.Receipt) {
	s.Stored += int64(r.GetStored())
	s.Duplicate += int64(r.GetDuplicate())
	if s.warning == "" && len(r.GetWarnings()) > 0 {
		s.warning = display.Plain(r.GetWarnings()[0])
	}
	for _, refusal := range r.GetRefusals() {
		if s.refusedFor == nil {
			s.refusedFor = map[headroomv1.RefusalReason]bool{}
		}
		s.refusedFor[refusal.GetReason()] = true
		reason := strings.ToLower(strings.TrimPrefix(refusal.GetReason().String(), "REFUSAL_REASON_"))
		s.refusals.Skip(strings.ReplaceAll(reason, "_", " "), int64(refusal.GetCount()), refusal.GetExample)
	}
}

// describe fills in what was read. Lists are never nil, so that scripts need not handle null.
func (s *importSummary) describe(v *importSurvey, nodePrefix string, now time.Time) {
	s.Fingerprint = hex.EncodeToString(v.fingerprint(nodePrefix))
	s.Samples = v.samples
	s.Nodes = len(v.nodes)
	s.peaks = v.peaks
	s.Start, s.End = v.span.Bounds(now)
	s.Resources = []importedUsage{}
	for _, r := range units.Resources() {
		if peak := v.peaks.Get(r); peak.Known() {
			s.Resources = append(s.Resources, importedUsage{r.String(), v.values[r], r.ToBase(peak), r.Format(peak)})
		}
	}
	convert := func(from []source.Skipped) []notTaken {
		to := []notTaken{}
		for _, skipped := range from {
			to = append(to, notTaken(skipped))
		}
		return to
	}
	s.Skipped = convert(s.report.Skipped)
	s.Refused = convert(s.refusals.Skipped)
	s.Notes = append([]string{}, s.report.Notes...)
	if strays := v.span.Strays(now); strays > 0 {
		s.Notes = append(s.Notes, fmt.Sprintf("%d samples are dated far from the rest, so they do not count for the start and the end.", strays))
	}
}

// advise adds notes on what to do next.
func (s *importSummary) advise(now time.Time, fromFile, shifted bool) {
	canShift := fromFile && !shifted
	note := func(when bool, text string) {
		if when {
			s.Notes = append(s.Notes, text)
		}
	}
	for _, r := range []units.Resource{units.Memory, units.Disk} {
		peak := s.peaks.Get(r)
		note(peak > 0 && peak < units.MiB, fmt.Sprintf("No value of %s reaches 1 MiB. If they are not bytes, set --unit %[1]s=UNIT.", r))
	}
	stale := s.Samples > 0 && now.Sub(s.End) > 24*time.Hour
	tooOld := s.refusedFor[headroomv1.RefusalReason_REFUSAL_REASON_TOO_OLD]
	note(tooOld, "Some values are older than the server keeps history.")
	note(canShift && (stale || tooOld), "To forecast from old data as if it were current, use --end-now.")
	note(canShift && s.End.After(now.Add(10*time.Minute)), "The data ends in the future. Check --time-zone, or use --end-now.")
	note(s.warning != "", "The server doubts "+s.warning+".")
	note(s.Duplicate > 0 && !s.Repeated, `Of two values for one time, the larger stays. To replace a wrong import, run "headroom delete" first.`)
	note(shifted && !s.DryRun && s.Samples > 0,
		`No samples follow these, so their nodes soon go stale. The dashboard then shows the cluster as of its last sample. `+
			`To keep the commands' answers too, start the server with "headroom serve --stale-after 7d".`)
	note(s.Repeated, "This data was imported before, so it got the same shift as then.")
}

// failure is the error that the command ends with, if the import fell short.
// That is so if nothing was taken, or the server reached its limit on series.
func (s *importSummary) failure() error {
	switch {
	case s.refusedFor[headroomv1.RefusalReason_REFUSAL_REASON_SERIES_LIMIT]:
		return errors.New("the server reached its limit on series, so the import is incomplete; restart it with a higher --max-series, and import again")
	case s.refusedFor[headroomv1.RefusalReason_REFUSAL_REASON_OTHER_CAPACITY]:
		return errors.New("the server has real nodes of these names with other capacities, and has left them as they are; keep the import apart with --node-prefix")
	case s.Samples == 0 && len(s.Skipped) == 0:
		return errors.New("nothing was imported: the source holds no values")
	case s.Samples == 0, !s.DryRun && s.Stored+s.Duplicate == 0 && (len(s.Resources) > 0 || len(s.Refused) > 0):
		return errors.New("nothing was imported; the summary says why")
	}
	return nil
}

func (s *importSummary) print(w io.Writer) error {
	count := func(n int64) string { return strconv.FormatInt(n, 10) }
	rows := [][]string{{"Samples", count(s.Samples)}, {"Nodes", strconv.Itoa(s.Nodes)}}
	if s.Samples > 0 {
		rows = append(rows, []string{"Time", s.Start.Format(time.RFC3339) + " to " + s.End.Format(time.RFC3339)})
	}
	if s.ShiftSeconds != 0 {
		rows = append(rows, []string{"Shifted to end", time.Unix(s.End.Unix()+s.ShiftSeconds, 0).UTC().Format(time.RFC3339)})
	}
	for _, r := range s.Resources {
		rows = append(rows, []string{"Values of " + r.Resource, count(r.Values) + ", up to " + r.shownPeak})
	}
	if s.DryRun {
		rows = append(rows, []string{"Fingerprint", s.Fingerprint}, []string{"Stored", "nothing, in a dry run"})
	} else {
		rows = append(rows, []string{"Stored", count(s.Stored)}, []string{"Already there", count(s.Duplicate)})
	}
	if len(s.Skipped)+len(s.Refused) > 0 {
		rows = append(rows, nil, []string{"NOT TAKEN", "REASON", "FIRST"})
	}
	for _, n := range s.Skipped {
		rows = append(rows, []string{count(n.Count), n.Reason, n.Example})
	}
	for _, n := range s.Refused {
		rows = append(rows, []string{count(n.Count), "refused by the server: " + n.Reason, n.Example})
	}
	if err := display.PrintTable(w, rows); err != nil || len(s.Notes) == 0 {
		return err
	}
	_, err := fmt.Fprintf(w, "\n%s\n", strings.Join(s.Notes, "\n"))
	return err
}
