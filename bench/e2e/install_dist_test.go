package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"headroom.dev/headroom/bench/internal/testbed"
)

func TestInstallFromTheArchive(t *testing.T) {
	dir := unpackDist(t)
	testbed.Run(t, "sh", "-c", `cd "$1" && sha256sum --check --strict SHA256SUMS`, "sh", testbed.Path(t, "bin", "dist"))
	if _, err := os.Stat(filepath.Join(dir, "LICENSE")); err != nil {
		t.Error(err)
	}
	for _, tc := range []struct {
		command []string
		want    string
	}{
		{[]string{"./headroom", "demo", "--once"}, `(?is)peak.*idle`},
		{[]string{"./kubectl-headroom", "version"}, `^headroom v\d+\.\d+\.\d+\S* \(go`},
	} {
		cmd := exec.CommandContext(t.Context(), tc.command[0], tc.command[1:]...)
		cmd.Dir, cmd.Env = dir, []string{"TMPDIR=" + t.TempDir()}
		if out, err := cmd.CombinedOutput(); err != nil || !regexp.MustCompile(tc.want).Match(out) {
			t.Errorf("%s: %v\n%s", cmd, err, out)
		}
	}
}
