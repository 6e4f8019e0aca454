package testbed

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

const guestInit = `#!/bin/busybox sh
/bin/busybox --install -s /bin
export PATH=/bin HEADROOM_GUEST=1
mount -t proc none /proc && mount -t sysfs none /sys && mount -t devtmpfs none /dev && mount -t cgroup2 none /sys/fs/cgroup &&
	insmod /brd.ko rd_nr=1 rd_size=32768 && /test -test.v -test.run '^TestGuest' && echo GUEST PASSED
poweroff -f
`

// Build compiles a static program or, with "test -c", a test binary, and returns its path.
func Build(t testing.TB, module, name string, args ...string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	last := len(args) - 1
	cmd := exec.CommandContext(t.Context(), "go", append(args[:last:last], "-o", path, args[last])...)
	cmd.Dir = Path(t, module)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	_, _, err := output(cmd)
	check(t, err)
	return path
}

// RunInGuest runs a package's tests named TestGuest, built with the tag "guest", on a real kernel that has only
// cgroup v2. The emulated machine has two CPUs, the disk /dev/ram0 and no network.
func RunInGuest(t testing.TB, pkg string) {
	t.Helper()
	qemu, kernel := Program(t, "qemu-system-x86_64"), Path(t, "bin", "e2e", "kernel")
	files := t.TempDir()
	for _, dir := range []string{"bin", "dev", "proc", "sys", "tmp"} {
		check(t, os.Mkdir(filepath.Join(files, dir), 0o755))
	}
	Run(t, "cp", Program(t, "busybox"), filepath.Join(files, "bin"))
	Run(t, "cp", Build(t, "", "test", "test", "-c", "-tags", "guest", "-ldflags", "-s -w", pkg), filepath.Join(kernel, "brd.ko"), files)
	check(t, os.WriteFile(filepath.Join(files, "init"), []byte(guestInit), 0o755))
	initrd := filepath.Join(t.TempDir(), "initrd")
	Run(t, "sh", "-c", `cd "$1" && find . | "$2" cpio -o -H newc >"$3"`, "sh", files, Program(t, "busybox"), initrd)

	ctx, cancel := context.WithTimeout(t.Context(), 2*patience)
	defer cancel()
	console, _, err := output(exec.CommandContext(ctx, qemu, "-accel", "tcg", "-smp", "2", "-m", "512", "-nodefaults", "-no-reboot",
		"-nic", "none", "-display", "none", "-serial", "stdio", "-kernel", filepath.Join(kernel, "vmlinuz"), "-initrd", initrd,
		"-append", "console=ttyS0 loglevel=1 panic=-1 cgroup_no_v1=all psi=1"))
	t.Log(console)
	if err != nil || !strings.Contains(console, "GUEST PASSED") || !strings.Contains(console, "--- PASS: TestGuest") {
		t.Fatalf("the guest's tests did not pass: %v", err)
	}
}
