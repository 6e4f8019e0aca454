package backfill

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"time"

	promv1 "github.com/prometheus/client_golang/api/prometheus/v1"
)

// maxRetryAfter keeps a server from stalling the import without a word.
const maxRetryAfter = 2 * time.Minute

// Prometheus and the servers that copy its API have no status code for a query that hits a limit, so these match the message.
var (
	overLimit = regexp.MustCompile(`(?i)too many samples|maximum resolution|too many points|(cannot \w+|contains) more than|` +
		`not enough memory|hit the .*limit|exceed\w* .*(limit|max)|limit .*(exceeded|violated)`)
	timedOut = regexp.MustCompile(`(?i)timed out|timeout|deadline exceeded`)
)

// partialWarning is how Cortex, and a Prometheus that reads from others, say that a source of theirs did not answer.
var partialWarning = regexp.MustCompile(`may contain partial data|remote_read: `)

// errPartial is worth another try. Taken as whole, the answer would make nodes look emptier than they were.
var errPartial = errors.New("the answer lacks the series of a storage node that did not respond")

// isPartial reads VictoriaMetrics' mark, which the API client drops.
func isPartial(body []byte) bool {
	var envelope struct{ IsPartial bool }
	// The search spares a large answer from being parsed once more.
	return bytes.Contains(body, []byte(`"isPartial"`)) && json.Unmarshal(body, &envelope) == nil && envelope.IsPartial
}

// A refusal is an answer with a status other than success.
type refusal struct {
	status     int
	message    string
	retryAfter time.Duration
}

func newRefusal(resp *http.Response, body []byte) *refusal {
	r := &refusal{status: resp.StatusCode, message: string(body)}
	var envelope struct{ Error string }
	if json.Unmarshal(body, &envelope) == nil {
		r.message = cmp.Or(envelope.Error, r.message)
	}
	if to, err := resp.Location(); err == nil {
		r.message = "to " + to.Scheme + "://" + to.Host + to.Path
	}
	if seconds, err := strconv.ParseUint(resp.Header.Get("Retry-After"), 10, 16); err == nil {
		r.retryAfter = min(time.Duration(seconds)*time.Second, maxRetryAfter)
	}
	return r
}

func (r *refusal) Error() string {
	return fmt.Sprintf("%d %s: %s", r.status, http.StatusText(r.status), r.message)
}

// lessMayPass reports whether a query over less time might succeed. Every server answers 422 at its limits, whatever its words.
func lessMayPass(err error) bool {
	return tooLarge(err) || statusOf(err) == http.StatusUnprocessableEntity
}

// hitLimit reports whether a query for fewer series might succeed, and would be refused as quickly if not.
func hitLimit(err error) bool { return statusOf(err)/100 == 4 && lessMayPass(err) }

// statusOf gives the HTTP status of a refusal, or 0 for any other error.
func statusOf(err error) int {
	if r, ok := errors.AsType[*refusal](err); ok {
		return r.status
	}
	return 0
}

// tooLarge reports whether the error names a limit or a timeout.
func tooLarge(err error) bool {
	r, ok := errors.AsType[*refusal](err)
	if !ok {
		return errors.Is(err, context.DeadlineExceeded)
	}
	switch r.status {
	case http.StatusGatewayTimeout, http.StatusRequestEntityTooLarge:
		return true
	case http.StatusTooManyRequests, http.StatusUnauthorized, http.StatusForbidden:
		return false
	}
	return overLimit.MatchString(r.message) || timedOut.MatchString(r.message)
}

// mayPass reports whether the same query might succeed later.
func mayPass(err error) bool {
	if r, ok := errors.AsType[*refusal](err); ok {
		return r.status >= 500 && r.status != http.StatusNotImplemented || r.status == http.StatusTooManyRequests
	}
	return !is[*promv1.Error](err) && !is[*tls.CertificateVerificationError](err) && !errors.Is(err, http.ErrSchemeMismatch)
}

func retryAfter(err error) time.Duration {
	if r, ok := errors.AsType[*refusal](err); ok {
		return r.retryAfter
	}
	return 0
}

// advice says what to do about an error, on a line of its own.
func advice(err error) string {
	status := statusOf(err)
	switch {
	case errors.Is(err, errPartial):
		return "\nRun it again once all of the server's storage is up."
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return "\nGive credentials that it accepts: user:password@ in the URL, --header or --prometheus-token-file."
	case status/100 == 3:
		return "\nRedirects are not followed. Give the final URL or, if that is a login page, credentials."
	case status == http.StatusNotFound || is[*promv1.Error](err):
		return "\nThe URL must be the part before /api/v1/query_range."
	case is[*tls.CertificateVerificationError](err):
		return "\nName the authority that signed its certificate with --prometheus-ca-file."
	case tooLarge(err):
		return "\nEven a single step is too much. Raise the server's query limits or --prometheus-timeout, or narrow --selector."
	}
	return ""
}

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}
