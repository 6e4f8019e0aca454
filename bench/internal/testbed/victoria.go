package testbed

import (
	"net"
	"testing"
)

// A Victoria is a running single-node VictoriaMetrics.
type Victoria struct {
	*Process
	URL string
}

// FreeAddress gives a loopback address that nothing listens on, for a program that cannot tell which port it has picked.
func FreeAddress(t testing.TB) string {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer l.Close()
	return l.Addr().String()
}

// StartVictoria starts one with no data, and waits until it answers.
func StartVictoria(t testing.TB, flags ...string) *Victoria {
	t.Helper()
	return startVictoria(t, "victoria-metrics", flags...)
}

// StartCurrentVictoria is StartVictoria for a version that is much newer than Debian's.
func StartCurrentVictoria(t testing.TB) *Victoria {
	t.Helper()
	return startVictoria(t, "victoria-metrics-current")
}

func startVictoria(t testing.TB, program string, flags ...string) *Victoria {
	t.Helper()
	address := FreeAddress(t)
	flags = append(flags, "-httpListenAddr="+address, "-storageDataPath="+t.TempDir(), "-retentionPeriod=2")
	v := &Victoria{Start(t, Program(t, program), flags...), "http://" + address}
	v.AwaitPage(t, address+"/health", "OK")
	return v
}

// Flush makes all that it has taken visible to queries.
func (v *Victoria) Flush(t testing.TB) {
	t.Helper()
	_, _, err := get(v.URL + "/internal/force_flush")
	check(t, err)
}
