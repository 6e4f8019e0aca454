package testbed

import (
	"errors"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"testing"

	"headroom.dev/headroom/clients/sdk"
	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
)

var serving = regexp.MustCompile(`msg=serving grpc="?([^\s"]+)"? http="?([^\s"]+)"?\s`)

// A Server is a running "headroom serve".
type Server struct {
	*Process
	// GRPC and HTTP are its addresses. They change when it restarts.
	GRPC, HTTP string
	// Data is its data folder.
	Data string
}

// Headroom is the path of the binary that "make build" makes.
func Headroom(t testing.TB) string {
	t.Helper()
	path := Path(t, "bin", "headroom")
	if _, err := os.Stat(path); err != nil {
		Lacks(t, "bin/headroom is missing: run make build")
	}
	return path
}

// RunHeadroom runs a command that needs no server and must succeed, and returns its standard output.
func RunHeadroom(t testing.TB, args ...string) string {
	t.Helper()
	stdout, _, err := output(exec.CommandContext(t.Context(), Headroom(t), args...))
	check(t, err)
	return stdout
}

// StartServer starts a server with no data on free loopback ports, and waits until it listens.
func StartServer(t testing.TB, flags ...string) *Server {
	t.Helper()
	return StartServerFrom(t, Headroom(t), flags...)
}

// StartServerFrom is StartServer for another program that has the command "serve".
func StartServerFrom(t testing.TB, program string, flags ...string) *Server {
	t.Helper()
	s := &Server{Data: t.TempDir()}
	args := []string{"serve", "--data", s.Data, "--grpc-listen", "127.0.0.1:0", "--http-listen", "127.0.0.1:0"}
	s.Process = Start(t, program, append(args, flags...)...)
	s.awaitAddresses(t)
	return s
}

// Restart kills the server if it runs, and starts it again on the same data.
func (s *Server) Restart(t testing.TB) {
	t.Helper()
	s.Process.Restart(t)
	s.awaitAddresses(t)
}

func (s *Server) awaitAddresses(t testing.TB) {
	t.Helper()
	s.Await(t, "the server to listen", func() error {
		m := serving.FindStringSubmatch(s.Log())
		if m == nil {
			return errors.New("it has not logged its addresses")
		}
		s.GRPC, s.HTTP = m[1], m[2]
		return nil
	})
}

// Write stores samples, and returns once forecasts would reflect them.
func (s *Server) Write(t testing.TB, samples []*headroomv1.Sample) {
	t.Helper()
	client, err := sdk.New(sdk.Options{Servers: []string{s.GRPC}})
	check(t, err)
	defer client.Close()
	w, err := client.NewWriter(t.Context(), nil)
	check(t, err)
	for batch := range slices.Chunk(samples, 10_000) {
		check(t, w.Send(batch))
	}
	check(t, w.Close())
}

// Command prepares a headroom command against the server.
func (s *Server) Command(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), Headroom(t), args...)
	cmd.Env = append(os.Environ(), "HEADROOM_SERVER="+s.GRPC)
	return cmd
}

// Try runs a headroom command against the server.
func (s *Server) Try(t testing.TB, args ...string) (stdout, stderr string, err error) {
	t.Helper()
	return output(s.Command(t, args...))
}

// Run runs a headroom command that must succeed, and returns its standard output.
func (s *Server) Run(t testing.TB, args ...string) string {
	t.Helper()
	stdout, _, err := s.Try(t, args...)
	check(t, err)
	return stdout
}

// Get fetches a path, such as "/readyz", from the server's HTTP address.
func (s *Server) Get(t testing.TB, path string) (status int, body string) {
	t.Helper()
	status, body, err := get("http://" + s.HTTP + path)
	check(t, err)
	return status, body
}

func get(url string) (status int, body string, err error) {
	resp, err := (&http.Client{Timeout: patience}).Get(url)
	if err != nil {
		return 0, "", err
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	return resp.StatusCode, string(data), err
}
