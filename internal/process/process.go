// Package process is what the two binaries share: signals, the memory limit, the exit status, and the log.
package process

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/spf13/cobra"
)

// Run runs a binary's root command, and exits with 1 after an error or 130 after an interrupt.
func Run(root *cobra.Command) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// After the first signal, a second one kills the process.
	context.AfterFunc(ctx, stop)

	// The garbage collector works harder near the container's memory limit. Without cgroups, as on macOS, there is no limit to find.
	_, _ = memlimit.Set()

	err := root.ExecuteContext(ctx)
	switch {
	case errors.Is(err, context.Canceled):
		fmt.Fprintf(os.Stderr, "%s: interrupted\n", root.Name())
		os.Exit(130)
	case err != nil:
		fmt.Fprintf(os.Stderr, "%s: %v\n", root.Name(), err)
		os.Exit(1)
	}
}

// Root leaves the printing of a command's errors to Run, and points to the help after a wrong flag.
func Root(root *cobra.Command) *cobra.Command {
	root.SilenceUsage = true
	root.SilenceErrors = true
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w\nSee \"%s --help\".", explainFlagError(err), cmd.CommandPath()) //nolint:revive,staticcheck // People read it as a sentence.
	})
	return root
}

// NewLogger writes text to the standard error.
func NewLogger(level slog.Level) *slog.Logger {
	return slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: level}))
}
