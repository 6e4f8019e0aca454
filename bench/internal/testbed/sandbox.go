package testbed

import (
	"bytes"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"
)

// These tell the test binary that it runs in a sandbox.
const (
	stateEnv   = "HEADROOM_TESTBED_STATE"
	outsideEnv = "HEADROOM_TESTBED_OUTSIDE"
)

// sandboxInit is process 1 of the sandbox. It waits until it has been moved to the new cgroups, which
// then become the root of the cgroup namespace. It stays to reap orphans, and all processes end with it.
const sandboxInit = `read -r _ && unshare --cgroup --mount --propagation private --mount-proc "$@"; exit`

// kubeletSysctls are those that a kubelet sets for the whole machine, unless it finds them set.
var kubeletSysctls = map[string]string{
	"vm/overcommit_memory":      "1",
	"vm/panic_on_oom":           "0",
	"kernel/panic":              "10",
	"kernel/panic_on_oops":      "1",
	"kernel/keys/root_maxkeys":  "1000000",
	"kernel/keys/root_maxbytes": "25000000",
}

// inSandbox runs the test again in a process with namespaces and cgroups of its own and no route out,
// and calls body there, with a folder that is removed afterwards.
func inSandbox(t testing.TB, body func(state string)) {
	t.Helper()
	state := os.Getenv(stateEnv)
	if state == "" {
		runSandbox(t)
		return
	}
	furnishSandbox(t)
	body(state)
}

func runSandbox(t testing.TB) {
	t.Helper()
	if os.Geteuid() != 0 {
		Lacks(t, "a kubelet needs root")
	}
	Program(t, "unshare")
	// Not t.TempDir, whose names are too long for the sockets below it.
	state, err := os.MkdirTemp("", "testbed") //nolint:usetesting // See above.
	check(t, err)
	t.Cleanup(func() { check(t, os.RemoveAll(state)) })
	cgroups := makeCgroups(t)
	self, err := os.Executable()
	check(t, err)

	pattern := "^" + strings.ReplaceAll(regexp.QuoteMeta(t.Name()), "/", "$/^") + "$"
	args, passed := []string{"-test.run", pattern}, "--- PASS: "+t.Name()+" "
	if _, benchmark := t.(*testing.B); benchmark {
		args, passed = []string{"-test.run", "^$", "-test.bench", pattern, "-test.benchtime", "1x"}, "\nPASS\n"
	}
	cmd := exec.Command("sh", append([]string{"-c", sandboxInit, "sh", self, "-test.v"}, args...)...)
	cmd.Env = append(os.Environ(), stateEnv+"="+state, outsideEnv+"="+strings.Join(namespaces(t), " "), "TMPDIR="+state,
		// Containerd looks for runc and its shim on the PATH.
		"PATH="+Path(t, "bin", "e2e", "bin")+":"+os.Getenv("PATH"))
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWPID | syscall.CLONE_NEWNET | syscall.CLONE_NEWUTS | syscall.CLONE_NEWIPC,
		Pdeathsig:  syscall.SIGKILL,
	}
	var log bytes.Buffer
	cmd.Stdout = io.MultiWriter(t.Output(), &log)
	cmd.Stderr = cmd.Stdout
	proceed, err := cmd.StdinPipe()
	check(t, err)
	if err := cmd.Start(); err != nil {
		Lacks(t, "cannot make namespaces: %v", err)
	}
	if err = cgroups.add(cmd.Process.Pid); err == nil {
		_, err = io.WriteString(proceed, "\n")
	}
	proceed.Close()
	outcome := cmd.Wait()
	check(t, err)
	switch {
	case outcome == nil && strings.Contains(log.String(), "--- SKIP: "+t.Name()+" "):
		t.Skip("skipped in the sandbox")
	case outcome != nil || !strings.Contains(log.String(), passed):
		// Tests run side by side, so the cause may be thousands of lines up.
		complaints := testMessage.FindAllString(log.String(), -1)
		t.Fatalf("failed in the sandbox: %v\n%s", outcome, strings.Join(complaints[max(len(complaints)-5, 0):], "\n"))
	}
}

// testMessage matches the first line of what a test has logged.
var testMessage = regexp.MustCompile(`\w+_test\.go:\d+: .*`)

func namespaces(t testing.TB) []string {
	t.Helper()
	var ids []string
	for _, kind := range []string{"mnt", "net", "cgroup", "pid"} {
		id, err := os.Readlink("/proc/self/ns/" + kind)
		check(t, err)
		ids = append(ids, id)
	}
	return ids
}

// furnishSandbox hides all that a node's programs would change on the machine.
func furnishSandbox(t testing.TB) {
	t.Helper()
	outside := os.Getenv(outsideEnv)
	for _, id := range namespaces(t) {
		if outside == "" || strings.Contains(outside, id) {
			t.Fatalf("%s is set, but this is no sandbox", stateEnv)
		}
	}
	for _, dir := range []string{"/run", "/var/lib", "/var/log"} {
		check(t, syscall.Mount("tmpfs", dir, "tmpfs", 0, ""))
	}
	for name, value := range kubeletSysctls {
		check(t, syscall.Mount(writeFile(t, "/run/sysctl/"+name, value), "/proc/sys/"+name, "", syscall.MS_BIND, ""))
	}
	remountCgroups(t)
	Run(t, "ip", "link", "set", "lo", "up")
	Run(t, "ip", "address", "add", NodeIP+"/32", "dev", "lo")
}
