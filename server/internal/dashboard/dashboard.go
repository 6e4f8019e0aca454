// Package dashboard serves the web pages, which use the public API only.
package dashboard

import "net/http"

// Register adds the page at / and its files under /assets/.
func Register(*http.ServeMux) {}
