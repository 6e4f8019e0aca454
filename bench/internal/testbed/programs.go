// Package testbed runs real programs for end-to-end tests: Headroom, Prometheus, Chromium and a Kubernetes cluster.
// Everything that it starts ends with the test.
package testbed

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

// patience is how long anything may take. It only ends tests that would hang, so it suits a very busy machine.
const patience = 3 * time.Minute

// Path joins a path to the top of the repository.
func Path(t testing.TB, elem ...string) string {
	t.Helper()
	dir, err := os.Getwd()
	check(t, err)
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "cmd", "headroom")); err == nil {
			return filepath.Join(append([]string{dir}, elem...)...)
		}
	}
	t.Fatal("the working directory is outside the repository")
	return ""
}

// Lacks skips a test that cannot run here. In CI it fails the test, so that a broken install does not pass.
func Lacks(t testing.TB, format string, args ...any) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatalf(format, args...)
	}
	t.Skipf(format, args...)
}

// Program finds a program in bin/e2e/bin, in bin/tools/bin or else on the PATH.
func Program(t testing.TB, name string) string {
	t.Helper()
	for _, candidate := range []string{Path(t, "bin", "e2e", "bin", name), Path(t, "bin", "tools", "bin", name), name} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	Lacks(t, "%s is not installed: run .ci/install-e2e and make tools", name)
	return ""
}

// Traces is the folder of trace folders that "make e2e TRACES=DIR" names.
func Traces(t testing.TB) string {
	t.Helper()
	dir := os.Getenv("HEADROOM_TRACES")
	if dir == "" {
		Lacks(t, "no traces: run make e2e TRACES=DIR")
	}
	return dir
}

// Eventually waits until try returns nil. If it never does, the test fails with the last error.
func Eventually(t testing.TB, what string, try func() error) {
	t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(250 * time.Millisecond) {
		err := try()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s: %v", what, err)
		}
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// writeFile makes a file and its folders, and returns its path.
func writeFile(t testing.TB, path, content string) string {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(path), 0o755))
	check(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}
