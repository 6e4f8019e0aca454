package access

import (
	"crypto/sha256"
	"encoding/csv"
	"errors"
	"fmt"
	"slices"
	"strings"

	"headroom.dev/headroom/internal/reload"
)

const minTokenLength = 16

// tokens are found by their digests, so the time that a lookup takes tells nothing of them.
type tokens map[[sha256.Size]byte]caller

func (t tokens) find(token string) (caller, bool) {
	c, ok := t[sha256.Sum256([]byte(token))]
	return c, ok
}

// parseTokens reads lines of token,name,role[,node or namespaces]. It gives the tokens of the good lines, and the first mistake.
// Its errors repeat no field, since any might be a misplaced token.
func parseTokens(contents ...[]byte) (tokens, error) {
	all, seen := tokens{}, map[string]bool{}
	var mistake error
	for i, line := range strings.Split(string(contents[0]), "\n") {
		line = strings.TrimSpace(line)
		if strings.Trim(line, ",;\t \"\x1a") == "" || line[0] == '#' || strings.HasPrefix(line, "sep=") {
			continue
		}
		if err := all.add(line, seen); err != nil && mistake == nil {
			mistake = fmt.Errorf("line %d: %w", i+1, err)
		}
	}
	return all, mistake
}

var errLayout = errors.New("write token,name,role, or token,name,agent,node, or token,name,team,namespaces with spaces between them")

func (t tokens) add(line string, seen map[string]bool) error {
	fields, err := split(line)
	if err != nil {
		return err
	}
	token, c := fields[0], caller{method: "token", role: role(strings.ToLower(fields[2]))}
	c.Username = fields[1]
	if strings.EqualFold(token, "token") && c.role == "role" {
		return nil // A header.
	}
	_, malformed := reload.Secret([]byte(token))
	if malformed != nil || len(token) < minTokenLength {
		return fmt.Errorf("a token needs at least %d characters of printable ASCII, without spaces; \"openssl rand -hex 32\" makes one", minTokenLength)
	}
	digest := sha256.Sum256([]byte(token))
	if seen[token] {
		// A repeated token admits no one, since either line may be meant to revoke the other.
		delete(t, digest)
		return errors.New("an earlier line has the same token")
	}
	seen[token] = true
	if err := c.limitTo(fields[3]); err != nil {
		return err
	}
	t[digest] = c
	return nil
}

// limitTo checks a line's name and role, and takes its last field: an agent's node, or a team's namespaces.
func (c *caller) limitTo(scope string) error {
	switch {
	case !slices.Contains([]role{viewer, admin, agent, team}, c.role):
		return errors.New("the role must be viewer, admin, agent or team")
	case c.Username == "" || (c.role == agent || c.role == team) != (scope != ""):
		return errLayout
	case c.role == agent:
		c.node = scope
	case c.role == team:
		c.namespaces = slices.Compact(slices.Sorted(strings.FieldsSeq(scope)))
	}
	if slices.ContainsFunc(c.namespaces, func(name string) bool { return !isNamespace(name) }) {
		return errLayout
	}
	return nil
}

// split takes the first separator that a spreadsheet might have used.
func split(line string) (fields [4]string, _ error) {
	first := strings.IndexAny(line, ",;\t")
	if first < 0 {
		return fields, errLayout
	}
	r := csv.NewReader(strings.NewReader(line))
	r.Comma = rune(line[first])
	r.TrimLeadingSpace = line[first] != '\t'
	record, err := r.Read()
	if err != nil || len(record) < 3 || strings.TrimSpace(strings.Join(record[min(len(record), len(fields)):], "")) != "" {
		return fields, errLayout
	}
	for i := range min(len(record), len(fields)) {
		fields[i] = strings.TrimSpace(record[i])
	}
	return fields, nil
}
