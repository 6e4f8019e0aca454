package testbed

import (
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/crypto/bcrypt"
)

var listening = regexp.MustCompile(`msg="Listening on".* address=(\S+)\s`)

// PrometheusOptions say what a Prometheus holds, and how it is set up.
type PrometheusOptions struct {
	// History is OpenMetrics text with timestamps, without the closing "# EOF".
	History string
	// WriteBlocks, if not nil, fills the data folder.
	WriteBlocks func(dir string)
	// Config is the content of prometheus.yml.
	Config string
	// User, if not nil, is the only one that basic auth admits.
	User  *url.Userinfo
	Flags []string
}

// StartPrometheus starts Prometheus on a free loopback port, and returns its URL, without the user.
func StartPrometheus(t testing.TB, opts PrometheusOptions) *url.URL {
	t.Helper()
	dir := t.TempDir()
	data := filepath.Join(dir, "data")
	if opts.History != "" {
		history := writeFile(t, filepath.Join(dir, "history"), opts.History+"# EOF\n")
		// promtool reads the whole text once for each block.
		Run(t, "promtool", "tsdb", "create-blocks-from", "--max-block-duration=200h", "openmetrics", history, data)
	}
	if opts.WriteBlocks != nil {
		opts.WriteBlocks(data)
	}
	flags := []string{
		"--web.listen-address=127.0.0.1:0", "--storage.tsdb.path=" + data,
		"--config.file=" + writeFile(t, filepath.Join(dir, "prometheus.yml"), opts.Config),
	}
	if password, ok := opts.User.Password(); ok {
		hash, err := bcrypt.GenerateFromPassword([]byte(password), bcrypt.MinCost)
		check(t, err)
		users := fmt.Sprintf("basic_auth_users: {%q: %q}", opts.User.Username(), hash)
		flags = append(flags, "--web.config.file="+writeFile(t, filepath.Join(dir, "web.yml"), users))
	}
	p := Start(t, Program(t, "prometheus"), append(flags, opts.Flags...)...)
	address := &url.URL{Scheme: "http"}
	p.Await(t, "Prometheus", func() error {
		log := p.Log()
		m := listening.FindStringSubmatch(log)
		if m == nil || !strings.Contains(log, "Server is ready") {
			return errors.New("it has not logged that it is ready")
		}
		address.Host = m[1]
		return nil
	})
	return address
}
