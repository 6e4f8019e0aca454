package process

import (
	"errors"
	"fmt"
	"regexp"

	"github.com/spf13/pflag"
)

// parserError matches the errors of pflag's own types, which quote Go's parsers. Headroom's types word their own.
var parserError = regexp.MustCompile(`^(strconv\.|time: )`)

var adviceByType = map[string]string{
	"bool": "true or false", "duration": "a duration such as 30s or 5m", "float64": "a number such as 2 or 0.5",
	"int": "a whole number", "int32": "a whole number", "int64": "a whole number",
	"uint": "a whole number from 0 up", "uint64": "a whole number from 0 up",
}

// explainFlagError says what a flag takes, in place of how its value failed to parse.
func explainFlagError(err error) error {
	invalid, ok := errors.AsType[*pflag.InvalidValueError](err)
	if !ok {
		return err
	}
	advice := adviceByType[invalid.GetFlag().Value.Type()]
	if advice == "" || !parserError.MatchString(invalid.Unwrap().Error()) {
		return err
	}
	return fmt.Errorf(`invalid argument %q for "--%s" flag: use %s`, invalid.GetValue(), invalid.GetFlag().Name, advice)
}
