package sourceflags

import (
	"errors"
	"time"

	"github.com/spf13/cobra"

	"headroom.dev/headroom/clients/cli/internal/backfill"
	"headroom.dev/headroom/internal/flagtype"
	"headroom.dev/headroom/internal/source"
)

// prometheusFlags are the flags of "import --prometheus". They are plain strings until open,
// because the flag parser repeats a value that it refuses, and some of these are secret.
type prometheusFlags struct {
	url          string
	since, until string
	step         time.Duration
	coarse       bool
	headers      []string
	selector     string
	tokenFile    string
	caFile       string
	timeout      time.Duration
}

func (p *prometheusFlags) addFlags(cmd *cobra.Command) {
	f := cmd.Flags()
	f.StringVar(&p.url, "prometheus", "", "read from the Prometheus at this `URL`, which ends before /api/v1 and may hold user:password@")
	f.StringVar(&p.since, "since", "14d", "with --prometheus: the `start`, as an age (36h, 14d, 2w), a UTC date or an RFC 3339 time")
	f.StringVar(&p.until, "until", "", "with --prometheus: the `end`, written like --since (default now)")
	f.DurationVar(&p.step, "step", time.Minute, "with --prometheus: the time between samples, from 5s to 5m; a longer one is faster, but flattens CPU peaks")
	f.StringArrayVar(&p.headers, "header", nil, "with --prometheus: send this `'Name: value'` with each request, such as 'X-Scope-OrgID: team' (repeatable)")
	f.StringVar(&p.selector, "selector", "", "with --prometheus: label `matchers` for every series, such as 'cluster=\"prod\"'")
	f.StringVar(&p.tokenFile, "prometheus-token-file", "", "a `file` with a bearer token, which is read again for each request; unlike a header or a password, it does not show in ps")
	f.StringVar(&p.caFile, "prometheus-ca-file", "", "a PEM `file` with the certificate authorities to trust in place of the system's")
	f.DurationVar(&p.timeout, "prometheus-timeout", 2*time.Minute, "how long to wait for a query before splitting it into smaller ones")
}

func (p *prometheusFlags) open(now time.Time) (source.Source, error) {
	opts, err := p.options(now)
	if err != nil {
		return nil, err
	}
	return backfill.New(opts)
}

func (p *prometheusFlags) options(now time.Time) (backfill.Options, error) {
	start, startErr := flagtype.ParseTime("--since", p.since, now, -1)
	end := now
	endErr := error(nil)
	if p.until != "" {
		end, endErr = flagtype.ParseTime("--until", p.until, now, -1)
	}
	if err := errors.Join(startErr, endErr); err != nil {
		return backfill.Options{}, err
	}
	// The last minute may not have been scraped yet, and would read differently in a second import.
	if settled := now.Add(-time.Minute); end.After(settled) {
		end = settled
	}
	return backfill.Options{
		URL: p.url, Start: start, End: end, Step: p.step, Coarse: p.coarse && p.step == 0, Selector: p.selector,
		Headers: p.headers, TokenFile: p.tokenFile, CAFile: p.caFile, Timeout: p.timeout,
	}, nil
}
