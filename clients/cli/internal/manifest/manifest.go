// Package manifest splits files of Kubernetes objects into documents, and limits the memory that a file can take.
package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Text gives UTF-8 without a byte order mark. Windows PowerShell redirects output as UTF-16.
func Text(r io.Reader) io.Reader { return transform.NewReader(r, unicode.BOMOverride(transform.Nop)) }

// maxEmpty is how many more YAML documents without an object a file may have than with one. Templates leave a few.
const maxEmpty = 10_000

var errEmpty = fmt.Errorf("it has more than %d YAML documents that hold no object", maxEmpty)

// maxValues bounds the memory of a parsed document, in which a value of two bytes takes two hundred.
const maxValues = 1_000_000

var errDense = fmt.Errorf("it has more than %d lines and values; split it into several files", maxValues)

// checkDensity counts the marks that may start a value, since parsing is what costs the memory.
func checkDensity(data []byte) error {
	// The two bytes of a CRLF start only one value.
	values := -bytes.Count(data, []byte("\r\n"))
	for _, mark := range []string{"\n", "\r", ",", "[", "{", "- ", "? "} {
		values += bytes.Count(data, []byte(mark))
	}
	if values > maxValues {
		return errDense
	}
	return nil
}

// A File counts what reading one file has cost, so that its limits also hold if it is read in parts.
type File struct {
	size, aliasBytes int
	empty, filled    int
}

// Split gives the documents of the file, or of its next part, as JSON and without the empty ones.
func (f *File) Split(data []byte) ([]json.RawMessage, error) {
	f.size += len(data)
	if err := checkDensity(data); err != nil {
		return nil, err
	}
	// The YAML decoder reads JSON too, but not several objects in a row, as jq writes them.
	documents, isJSON := splitJSON(data)
	if isJSON {
		return documents, nil
	}
	documents, err := f.splitYAML(data)
	if err != nil {
		return nil, withLikelyCause(err, data)
	}
	return documents, nil
}

func splitJSON(data []byte) (documents []json.RawMessage, isJSON bool) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	for {
		var document json.RawMessage
		err := decoder.Decode(&document)
		if err != nil {
			return documents, errors.Is(err, io.EOF)
		}
		documents = append(documents, document)
	}
}

func (f *File) splitYAML(data []byte) (documents []json.RawMessage, _ error) {
	if err := f.countAliases(data); err != nil {
		return nil, err
	}
	// This version of the decoder is the one that kubectl uses, so "no" and unquoted dates mean the same to both.
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	decoder.SetStrict(true)
	for {
		var value any
		err := decoder.Decode(&value)
		if errors.Is(err, io.EOF) {
			return documents, nil
		}
		if err != nil {
			return nil, err
		}
		document, err := jsonv2.Marshal(value, jsonv2.Deterministic(true), jsontext.AllowInvalidUTF8(true))
		if err != nil {
			return nil, fmt.Errorf("a key or a value such as yes, null or .inf needs quotes: %w", err)
		}
		if err := f.countDocument(document); err != nil {
			return nil, err
		}
		if value != nil {
			documents = append(documents, document)
		}
	}
}

func (f *File) countDocument(document json.RawMessage) error {
	// Every Kubernetes object has metadata.
	if bytes.Contains(document, []byte(`"metadata"`)) {
		f.filled++
		return nil
	}
	f.empty++
	if f.empty > maxEmpty+f.filled {
		return errEmpty
	}
	return nil
}

var oddSpace = regexp.MustCompile(`(?m)^ *[\t\x{a0}]|:\x{a0}`)

// syntaxError matches the YAML parser's complaints, which name its own tokens.
var syntaxError = regexp.MustCompile(`yaml: (line \d+: )?(?:did not find|could not find|found|mapping \w+ are not|block sequence).*`)

// withLikelyCause rewords the decoder's error, and adds advice for common slips, such as those of copying from a web page.
func withLikelyCause(err error, data []byte) error {
	lacksSeparator := strings.Contains(err.Error(), "expected <document start>")
	syntax := syntaxError.FindStringSubmatch(err.Error())
	if syntax != nil {
		err = fmt.Errorf("%sthis is not valid YAML", syntax[1])
	}
	switch {
	case oddSpace.Match(data):
		return fmt.Errorf("%w; YAML takes only plain spaces, not tabs or no-break spaces", err)
	case bytes.Contains(data, []byte("```")):
		return fmt.Errorf("%w; remove the lines of ``` around the manifest", err)
	case lacksSeparator:
		return fmt.Errorf("%w; start each manifest with ---", err)
	case syntax != nil:
		return fmt.Errorf("%w; check its indentation, brackets and quotes", err)
	}
	return err
}
