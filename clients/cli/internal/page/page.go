// Package page is what reports share. Each is one HTML file that needs no other, and no script.
package page

import (
	_ "embed" // For the templates.
	"html/template"
	"strings"
)

//go:embed head.html
var head string

//go:embed parts.html
var parts string

// New parses a page, which starts with the template "head", given its title. It may use the templates "chart", "bars" and "table".
func New(text string, funcs template.FuncMap) *template.Template {
	return template.Must(template.New("page").Funcs(funcs).Parse(strings.TrimSpace(head) + text + parts))
}
