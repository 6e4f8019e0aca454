// Package cmdline checks and completes the arguments and flags of commands.
package cmdline

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"headroom.dev/headroom/internal/flagtype"
)

// Takes is cobra.ExactArgs with a message that names the arguments.
func Takes(n int, what string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) != n {
			return fmt.Errorf(`give %s; see "%s --help"`, what, cmd.CommandPath())
		}
		return nil
	}
}

// ParsePeriod reads the arguments START and END.
func ParsePeriod(from, to string, now time.Time) (start, end time.Time, err error) {
	start, startErr := flagtype.ParseTime("START", from, now, -1)
	end, endErr := flagtype.ParseTime("END", to, now, -1)
	err = errors.Join(startErr, endErr)
	if err == nil && !start.Before(end) {
		err = fmt.Errorf("the start, %s, must be earlier than the end, %s", from, to)
	}
	return start, end, err
}

// Complete registers the completion of a flag. That fails only for a misspelt flag, which is a bug.
func Complete(cmd *cobra.Command, flag string, f cobra.CompletionFunc) {
	if err := cmd.RegisterFlagCompletionFunc(flag, f); err != nil {
		panic(err)
	}
}

// ChangedFlag names the first of some flags that was set, if any.
func ChangedFlag(cmd *cobra.Command, names ...string) string {
	for _, name := range names {
		if cmd.Flags().Changed(name) {
			return name
		}
	}
	return ""
}
