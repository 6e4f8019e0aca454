package testbed

import (
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// ModernNode is the name of a node as today's clusters have it: systemd, cgroup v2, and containerd 2 with NRI.
// It is emulated, so it shows behaviour and not speed. Its taint keeps out pods that are not meant for it.
const ModernNode = "modern"

const (
	modernIP      = "10.250.1.2"
	modernGateway = "10.250.1.1"
	// modernIndex picks modernPods in podNetwork.
	modernIndex = 1
	modernPods  = "10.244.1.0/24"
	modernShell = modernIP + ":2323"
)

// A Modern is the running ModernNode.
type Modern struct{ machine *Process }

// StartModernNode boots the node with the images of some archives, and does not wait for it. The cluster needs Services.
func (c *Cluster) StartModernNode(t testing.TB, images ...string) *Modern {
	t.Helper()
	base := Path(t, "bin", "e2e", "modern")
	if _, err := os.Stat(base); err != nil {
		Lacks(t, "the emulated node's system is not installed: run .ci/install-e2e")
	}
	disk := c.path("modern.img")
	Run(t, "mkfs.ext4", "-q", "-E", "lazy_itable_init=0", "-d", c.modernFiles(t, base, images), disk, "4G")

	Run(t, "ip", "tuntap", "add", "modern0", "mode", "tap")
	Run(t, "ip", "address", "add", modernGateway+"/24", "dev", "modern0")
	Run(t, "ip", "link", "set", "modern0", "up")
	Run(t, "ip", "route", "add", modernPods, "via", modernIP)
	// The machine gets a plain CPU, because the emulation of vector instructions is slower than doing without.
	// It has two NUMA nodes with two cores of two threads each. With fewer, the cost of emulation would leave it nothing to lend.
	return &Modern{Start(t, Program(t, "qemu-system-x86_64"), "-accel", "tcg", "-cpu", "Nehalem", "-smp", "sockets=2,cores=2,threads=2", "-m", "1536",
		"-object", "memory-backend-ram,id=first,size=768M", "-numa", "node,memdev=first,cpus=0-3",
		"-object", "memory-backend-ram,id=second,size=768M", "-numa", "node,memdev=second,cpus=4-7",
		"-nodefaults", "-no-reboot", "-display", "none", "-serial", "stdio",
		"-kernel", filepath.Join(base, "root", "vmlinuz"), "-initrd", filepath.Join(base, "root", "initrd.img"),
		"-append", "root=/dev/vda rw console=ttyS0 quiet psi=1 net.ifnames=0 mitigations=off cryptomgr.notests fsck.mode=skip",
		"-drive", "format=raw,if=virtio,cache=unsafe,file="+disk,
		"-nic", "tap,ifname=modern0,script=no,downscript=no,model=virtio-net-pci")}
}

// modernFiles lays the node's programs, settings and images over the installed system, and returns the folder.
func (c *Cluster) modernFiles(t testing.TB, base string, images []string) string {
	t.Helper()
	own, root := c.path("modern", "own"), c.path("modern", "root")
	for name, content := range c.modernSettings(t) {
		writeFile(t, filepath.Join(own, name), content)
	}
	programs := filepath.Join(own, "opt", "cni", "bin")
	for _, dir := range []string{programs, root} {
		check(t, os.MkdirAll(dir, 0o755))
	}
	Run(t, "cp", filepath.Join(base, "bin", "containerd"), filepath.Join(base, "bin", "containerd-shim-runc-v2"), programs)
	for _, name := range []string{"kubelet", "runc", "bridge", "host-local", "loopback"} {
		Run(t, "cp", Program(t, name), programs)
	}
	unpackImages(t, filepath.Join(base, "bin", "containerd"), filepath.Join(own, "var", "lib", "containerd"), images)
	Run(t, "mount", "-t", "overlay", "overlay", "-o", "lowerdir="+own+":"+filepath.Join(base, "root"), root)
	return root
}

// unpackImages fills a containerd's folder on this machine, in a small part of the time that the emulated one would take.
func unpackImages(t testing.TB, containerd, folder string, images []string) {
	t.Helper()
	const socket = "/run/unpack/containerd.sock"
	daemon := Start(t, containerd, "--root", folder, "--state", filepath.Dir(socket), "--address", socket,
		"--config", writeFile(t, "/run/unpack.toml", `
version = 3
disabled_plugins = ["io.containerd.grpc.v1.cri", "io.containerd.nri.v1.nri", "io.containerd.internal.v1.opt"]`))
	for _, image := range images {
		daemon.Await(t, "an image to be unpacked", func() error {
			_, _, err := output(exec.CommandContext(t.Context(), Program(t, "ctr"), "--address", socket, "--namespace=k8s.io", "images", "import", image))
			return err
		})
	}
	daemon.Stop(t)
}

// AwaitReady waits until the node can run pods.
func (m *Modern) AwaitReady(t testing.TB, c *Cluster) {
	t.Helper()
	t.Cleanup(func() {
		if t.Failed() {
			log, _ := m.try("journalctl --no-pager --lines=40")
			t.Log("the emulated node's log ends:\n", log)
		}
	})
	m.machine.Await(t, "the emulated node", func() error {
		_, err := c.TryKubectl(t, "", "wait", "--for=condition=Ready", "--timeout=30s", "node/"+ModernNode)
		return err
	})
}

// Run runs a script on the node, and returns all that it wrote.
func (m *Modern) Run(t testing.TB, script string) string {
	t.Helper()
	out, err := m.try(script)
	check(t, err)
	return out
}

func (m *Modern) try(script string) (string, error) {
	conn, err := net.DialTimeout("tcp", modernShell, 10*time.Second)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(patience)); err != nil {
		return "", err
	}
	if _, err := fmt.Fprintf(conn, "{ %s\n} </dev/null; exit\n", script); err != nil {
		return "", err
	}
	out, err := io.ReadAll(conn)
	return strings.TrimSpace(string(out)), err
}
