package cgroup

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// FuzzFiles checks that a key is found only as a whole word, and that no file names a process that a kill would take for a group.
func FuzzFiles(f *testing.F) {
	for _, name := range []string{"memory.stat", "cpu.stat", "cpu.pressure"} {
		f.Add(files[true][name])
	}
	f.Add("7\n0\n-1\n4294967295")
	f.Add("xinactive_file inactive_file 3")
	g := (&Tree{root: f.TempDir(), v2: true}).Root()
	f.Fuzz(func(t *testing.T, content string) {
		defer g.Close()
		for _, name := range []string{"memory.stat", "cpu.pressure", "cgroup.procs"} {
			put(t, g, name, content)
		}
		if n, err := g.number("memory.stat", "inactive_file ", false); err == nil && len(content) < 4000 {
			want := regexp.MustCompile(`(?:^|[\x00- ])inactive_file ([-+]?\d+)`).FindStringSubmatch(strings.TrimSpace(content))
			if want == nil || must(strconv.ParseInt(want[1], 10, 64))(t) != n {
				t.Errorf("got %d, want %q", n, want)
			}
		}
		if stalled, err := g.Stalled("cpu"); err == nil && stalled != 0 && !strings.ContainsAny(content, "123456789") {
			t.Errorf("it has stalled for %s", stalled)
		}
		if pids := g.Processes(); slices.ContainsFunc(pids, func(pid int) bool { return int32(pid) <= 0 }) {
			t.Errorf("the processes are %v", pids)
		}
	})
}
