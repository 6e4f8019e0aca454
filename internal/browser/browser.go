// Package browser keeps other sites from using a visitor's browser against a server.
package browser

import (
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
)

// A Scope says whose requests must name a known host.
type Scope int

// The scopes.
const (
	// Everyone suits a server on loopback, which nothing has a reason to call by another name.
	Everyone Scope = iota
	// Browsers leaves programs free to use any name. A page cannot hide that it is one when it writes.
	Browsers
	// NoOne suits a server that asks for credentials, which a page on a rebound name does not have.
	NoOne
)

// Guard refuses cross-site writes, and names that may have been rebound to this server. It knows addresses, localhost and hosts.
func Guard(next http.Handler, scope Scope, hosts ...string) http.Handler {
	next = http.NewCrossOriginProtection().Handler(next)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		host := HostOf(r.Host)
		known := host == "" || host == "localhost" || net.ParseIP(host) != nil || slices.ContainsFunc(hosts, func(h string) bool { return HostOf(h) == host })
		if !known && (scope == Everyone || scope == Browsers && fromBrowser(r)) {
			http.Error(w, fmt.Sprintf("the name %.80q is not known here; use an address, or serve with --allowed-host", host), http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// HostOf drops the port, and spells the name in one way.
func HostOf(address string) string {
	if host, _, err := net.SplitHostPort(address); err == nil {
		address = host
	}
	return strings.ToLower(strings.TrimSuffix(strings.Trim(address, "[]"), "."))
}

// OnLoopback reports whether only this machine can reach an address.
func OnLoopback(address string) bool {
	host := HostOf(address)
	return host == "localhost" || net.ParseIP(host).IsLoopback()
}

func fromBrowser(r *http.Request) bool {
	return r.Header.Get("Origin")+r.Header.Get("Referer")+r.Header.Get("Sec-Fetch-Site") != "" || strings.HasPrefix(r.UserAgent(), "Mozilla/")
}
