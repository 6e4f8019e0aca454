// Package version says which build of Headroom this is.
package version

import "runtime/debug"

// stamped is set by the linker, in "make dist", "make image" and the Dockerfile.
var stamped string

// String is the release's version, or the module's as Go stamped it, or "devel" in a build with neither.
func String() string {
	if stamped != "" {
		return stamped
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}
