package main

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"headroom.dev/headroom/server/servertest"
)

// cpuFile is a wide CSV file with an hour of one node's CPU, which ends some time ago.
func cpuFile(t *testing.T, node string, cores float64, ago time.Duration) string {
	t.Helper()
	text := []byte("time," + node + "\n")
	end := time.Now().Add(-ago).UTC().Truncate(time.Hour)
	for at := end.Add(-time.Hour); at.Before(end); at = at.Add(5 * time.Minute) {
		text = fmt.Appendf(text, "%s,%g\n", at.Format(time.RFC3339), cores)
	}
	name := filepath.Join(t.TempDir(), "cpu.csv")
	if err := os.WriteFile(name, text, 0o600); err != nil {
		t.Fatal(err)
	}
	return name
}

func wantFailure(t *testing.T, s *servertest.Server, pattern string, args ...string) {
	t.Helper()
	_, _, err := run(t, append(args, "--server", s.Options.GRPCListen)...)
	wantMatch(t, fmt.Sprint(err), pattern)
}

func TestDeleteLetsAWrongImportBeCorrectedOnEveryServer(t *testing.T) {
	first, second := start(t, nodeSample("other", time.Now())), start(t)
	both := func(args ...string) string {
		t.Helper()
		out, _, err := run(t, append(args, "--server", first.Options.GRPCListen+","+second.Options.GRPCListen)...)
		if err != nil {
			t.Fatal(err)
		}
		return out
	}
	wrong, right := cpuFile(t, "a", 7, 2*time.Hour), cpuFile(t, "a", 0.7, 2*time.Hour)
	both("import", wrong, "--resource", "cpu")
	wantMatch(t, both("import", right, "--resource", "cpu"), "Already there 12", `run "headroom delete" first`)

	wantFailure(t, first, "--node is empty", "delete", "--node", "", "--since", "1d")
	wantFailure(t, first, "name a node, a workload or a period", "delete")
	wantMatch(t, both("delete", "--node", "a", "--dry-run"), "^Would delete the history of node a up to 2", "values of samples: 12")
	wantMatch(t, both("delete", "--node", "a", "--since", "1d"), "^Deleted the history of node a from 2")
	wantMatch(t, both("delete", "--until", "1h"), "^There is no history of all nodes")

	wantMatch(t, both("import", right, "--resource", "cpu"), "Stored 12")
	for _, s := range []*servertest.Server{first, second} {
		if got := ask(t, s, "export", "--node", "a"); strings.Count(got, ",0.7,") != 12 {
			t.Errorf("a server has:\n%s", got)
		}
	}
	wantMatch(t, ask(t, first, "nodes"), "^other ")
}

func TestDeleteSaysThatItWasCarriedOutWhenAReplicaIsAway(t *testing.T) {
	s := start(t, nodeSample("a", time.Now()))
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil || listener.Close() != nil {
		t.Fatal(err)
	}
	away := listener.Addr().String()
	_, _, err = run(t, "delete", "--node", "a", "--server", s.Options.GRPCListen+","+away)
	wantMatch(t, fmt.Sprint(err), "^the history is deleted, but not yet on every replica.*"+away)
}

func TestAShiftedImportLeavesALiveNodeAsItIs(t *testing.T) {
	s := start(t, nodeSample("a", time.Now().Add(-time.Hour)))
	before := ask(t, s, "export")
	args := []string{"import", cpuFile(t, "a", 40, 100*24*time.Hour), "--resource", "cpu", "--end-now", "--capacity", "cpu=64"}
	wantFailure(t, s, "other capacities.*--node-prefix", args...)
	if after := ask(t, s, "export"); after != before {
		t.Errorf("the node changed from\n%s\nto\n%s", before, after)
	}
	wantMatch(t, ask(t, s, append(args, "--node-prefix", "old-")...), "Stored 12", "serve --stale-after")
}

func TestAShiftedImportOfPodsLeavesALiveNodeAsItIsOnEveryDay(t *testing.T) {
	s := start(t, nodeSample("a", time.Now().Add(-time.Hour)))
	before := ask(t, s, "export")
	text := []byte("time,web,db\n")
	for ago := 100 * 24 * time.Hour; ago > 97*24*time.Hour; ago -= 5 * time.Minute {
		text = fmt.Appendf(text, "%d,20,10\n", time.Now().Add(-ago).Unix())
	}
	name := filepath.Join(t.TempDir(), "pods.csv")
	if err := os.WriteFile(name, text, 0o600); err != nil {
		t.Fatal(err)
	}
	wantFailure(t, s, "other capacities", "import", name, "--node", "a", "--resource", "cpu", "--end-now", "--capacity", "cpu=64")
	if after := ask(t, s, "export"); after != before {
		t.Errorf("the export grew from %d to %d bytes", len(before), len(after))
	}
}

func TestAnImportOfAnotherClusterIsRefused(t *testing.T) {
	s := start(t)
	fileOf := func(cluster string, cores int) string {
		name := filepath.Join(t.TempDir(), "cpu.csv")
		text := fmt.Appendf(nil, "time,Cluster,node,cpu\n%d,%s,a,%d\n", time.Now().Unix(), cluster, cores)
		if err := os.WriteFile(name, text, 0o600); err != nil {
			t.Fatal(err)
		}
		return name
	}
	ask(t, s, "import", fileOf("east", 1))
	before := ask(t, s, "export")
	wantFailure(t, s, `this one has cluster="east", and the data has cluster="west"`, "import", fileOf("west", 2))
	if after := ask(t, s, "export"); after != before {
		t.Errorf("the server has\n%s", after)
	}
	wantMatch(t, ask(t, s, "import", fileOf("west", 2), "--node-prefix", "west-"), "Stored 1")
}

func TestABackupNeverReplacesOneWithHistoryThatTheServerHasLost(t *testing.T) {
	full, name := start(t, cluster()...), filepath.Join(t.TempDir(), "headroom.backup")
	for range 2 {
		ask(t, full, "backup", name)
	}
	good, _ := os.ReadFile(name)
	wantFailure(t, start(t), `lacks \(days: 4, .*--force`, "backup", name)
	restarted := start(t, cluster()[len(cluster())-2:]...)
	wantFailure(t, restarted, `lacks \(days: 3, `, "backup", name)
	if kept, _ := os.ReadFile(name); string(kept) != string(good) {
		t.Fatal("the good backup has changed")
	}
	ask(t, restarted, "backup", name, "--force")

	released, err := os.ReadFile("../../storage/testdata/format-3.backup")
	if err != nil || os.WriteFile(name, released, 0o600) != nil {
		t.Fatal(err)
	}
	wantFailure(t, start(t), "more than twice as large", "backup", name)
}
