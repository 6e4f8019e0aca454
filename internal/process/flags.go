package process

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/spf13/pflag"
)

// adviceByType covers pflag's own types, whose errors quote Go's parsers. Headroom's types word their own.
var adviceByType = map[string]string{
	"bool": "true or false", "float64": "a number such as 2 or 0.5",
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
	if _, raw := errors.AsType[*strconv.NumError](err); !raw || advice == "" {
		return err
	}
	return fmt.Errorf(`invalid argument %q for "--%s" flag: use %s`, invalid.GetValue(), invalid.GetFlag().Name, advice)
}
