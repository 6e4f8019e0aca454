package testbed

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/prometheus/procfs"
)

const cgroupRoot = "/sys/fs/cgroup"

// hierarchies lists the cgroup mounts: one for cgroup v2, and one for each group of controllers for v1.
func hierarchies(t testing.TB) []*procfs.MountInfo {
	t.Helper()
	mounts, err := procfs.GetMounts()
	check(t, err)
	return slices.DeleteFunc(mounts, func(m *procfs.MountInfo) bool {
		return !strings.HasPrefix(m.FSType, "cgroup") || !strings.HasPrefix(m.MountPoint, cgroupRoot)
	})
}

// cgroups are the folders of a sandbox's cgroup in each hierarchy.
type cgroups []string

func makeCgroups(t testing.TB) cgroups {
	t.Helper()
	var made cgroups
	for _, m := range hierarchies(t) {
		parent := parentCgroup(t, m)
		dir, err := os.MkdirTemp(parent, "headroom-testbed-") //nolint:usetesting // It is a cgroup.
		if err != nil {
			Lacks(t, "cannot make a cgroup: %v", err)
		}
		removeAtEnd(t, dir)
		check(t, os.Chmod(dir, 0o755))
		made = append(made, dir)
		inheritCPUs(t, m, dir)
	}
	if len(made) == 0 {
		Lacks(t, "no cgroups are mounted at %s", cgroupRoot)
	}
	return made
}

// parentCgroup is this process's cgroup on v1, so that its limits also hold for the sandbox.
// On v2 it is the root, since a cgroup with processes cannot pass controllers on.
func parentCgroup(t testing.TB, m *procfs.MountInfo) string {
	t.Helper()
	self, err := procfs.Self()
	check(t, err)
	own, err := self.Cgroups()
	check(t, err)
	for _, c := range own {
		if m.FSType == "cgroup" && len(c.Controllers) > 0 {
			option, name, _ := strings.Cut(c.Controllers[0], "=")
			if value, ok := m.SuperOptions[option]; ok && value == name {
				return filepath.Join(m.MountPoint, strings.TrimPrefix(c.Path, m.Root))
			}
		}
	}
	return m.MountPoint
}

func (c cgroups) add(pid int) error {
	var errs []error
	for _, dir := range c {
		errs = append(errs, os.WriteFile(filepath.Join(dir, "cgroup.procs"), []byte(strconv.Itoa(pid)), 0))
	}
	return errors.Join(errs...)
}

// janitor waits for the end of its input, and then tries for three minutes to remove a cgroup with those below it.
const janitor = `read -r _; for try in $(seq 720); do find "$1" -depth -type d -delete && exit; sleep 0.25; done; exit 1`

// removeAtEnd leaves the removal to another process, since a test that times out or is killed runs no cleanup.
func removeAtEnd(t testing.TB, cgroup string) {
	t.Helper()
	cmd := exec.Command("sh", "-c", janitor, "sh", cgroup)
	// In a session of its own, it does not get the signal that ends the test's process group.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	alive, err := cmd.StdinPipe()
	check(t, err)
	check(t, cmd.Start())
	t.Cleanup(func() {
		alive.Close()
		if err := cmd.Wait(); err != nil {
			t.Errorf("the cgroup %s cannot be removed: %v", cgroup, err)
		}
	})
}

// remountCgroups replaces each mount with one that shows only the sandbox's cgroup.
func remountCgroups(t testing.TB) {
	t.Helper()
	mounts := hierarchies(t)
	for _, m := range mounts {
		check(t, syscall.Unmount(m.MountPoint, syscall.MNT_DETACH))
	}
	if mounts[0].MountPoint != cgroupRoot {
		copyCgroupFolder(t)
	}
	for _, m := range mounts {
		var options []string
		for option, value := range m.SuperOptions {
			if m.FSType == "cgroup" && option != "release_agent" {
				options = append(options, strings.TrimSuffix(option+"="+value, "="))
			}
		}
		check(t, syscall.Mount(m.FSType, m.MountPoint, m.FSType, 0, strings.Join(options, ",")))
		if m.MountPoint == cgroupRoot {
			vacateRoot(t)
		}
	}
}

// copyCgroupFolder gives the sandbox its own copy of the folder in which the v1 hierarchies are mounted, so that it can add to it.
func copyCgroupFolder(t testing.TB) {
	t.Helper()
	entries, err := os.ReadDir(cgroupRoot)
	check(t, err)
	targets := map[string]string{}
	for _, e := range entries {
		path := filepath.Join(cgroupRoot, e.Name())
		targets[path], _ = os.Readlink(path) // A folder has none.
	}
	check(t, syscall.Mount("tmpfs", cgroupRoot, "tmpfs", 0, "mode=755"))
	for path, target := range targets {
		if target == "" {
			check(t, os.Mkdir(path, 0o755))
		} else {
			check(t, os.Symlink(target, path))
		}
	}
}

// vacateRoot moves the sandbox's two processes to a leaf, so that the kubelet can enable v2 controllers.
func vacateRoot(t testing.TB) {
	t.Helper()
	leaf := filepath.Join(cgroupRoot, "system")
	check(t, os.Mkdir(leaf, 0o755))
	check(t, errors.Join(cgroups{leaf}.add(1), cgroups{leaf}.add(os.Getpid())))
}

// inheritCPUs fills a new v1 cpuset, which is empty and admits no process.
func inheritCPUs(t testing.TB, m *procfs.MountInfo, dir string) {
	t.Helper()
	if _, ok := m.SuperOptions["cpuset"]; !ok {
		return
	}
	for _, name := range []string{"cpuset.cpus", "cpuset.mems"} {
		value, err := os.ReadFile(filepath.Join(filepath.Dir(dir), name))
		check(t, err)
		check(t, os.WriteFile(filepath.Join(dir, name), value, 0))
	}
}

// makeCgroup makes one in each of the sandbox's hierarchies.
func makeCgroup(t testing.TB, path string) (made cgroups) {
	t.Helper()
	for _, m := range hierarchies(t) {
		dir := filepath.Join(m.MountPoint, path)
		if slices.Contains(made, dir) {
			continue
		}
		if m.MountPoint == cgroupRoot {
			check(t, os.WriteFile(filepath.Join(filepath.Dir(dir), "cgroup.subtree_control"), []byte("+cpu +cpuset +memory +io +pids"), 0))
		}
		check(t, os.MkdirAll(dir, 0o755))
		inheritCPUs(t, m, dir)
		made = append(made, dir)
	}
	return made
}

// makeNodeCgroup returns a folder that shows the cgroup "node" as if it were the root.
// On v1 it holds links to each hierarchy. They are relative, so that they also work where a pod has mounted the cgroups.
func makeNodeCgroup(t testing.TB) string {
	t.Helper()
	folder := filepath.Join(cgroupRoot, "node")
	if makeCgroup(t, "node")[0] == folder {
		return folder
	}
	entries, err := os.ReadDir(cgroupRoot)
	check(t, errors.Join(err, os.Mkdir(folder, 0o755)))
	for _, e := range entries {
		check(t, os.Symlink(filepath.Join("..", e.Name(), "node"), filepath.Join(folder, e.Name())))
	}
	return folder
}

// ServiceCommand prefixes a command line so that it runs on the node but in no pod, as a service of systemd does.
func (c *Cluster) ServiceCommand(t testing.TB, args ...string) []string {
	t.Helper()
	var steps []string
	for _, dir := range makeCgroup(t, "node/system.slice") {
		steps = append(steps, "echo $$ >'"+dir+"/cgroup.procs'")
	}
	return append([]string{"-c", strings.Join(append(steps, `exec "$@"`), " && "), "sh"}, args...)
}
