// Package duplex lets a reverse proxy answer while it still reads the request.
package duplex

import "net/http"

// Handler wraps a reverse proxy. Go's HTTP/1 server otherwise closes a request's body as soon as the answer starts.
// If the proxy has not yet read the end of that body, it takes this for a failure, and cuts the answer short.
func Handler(proxy http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// Only a writer that is not a server's refuses, and that closes no body.
		_ = http.NewResponseController(w).EnableFullDuplex()
		proxy.ServeHTTP(w, r)
	})
}
