package process

import (
	"fmt"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"headroom.dev/headroom/internal/flagtype"
)

func TestAWrongFlagSaysWhatItTakes(t *testing.T) {
	for flag, want := range map[string]string{
		"--top=x":   `"x" for "--top" flag: use a whole number`,
		"--step=x":  `"x" for "--step" flag: use a duration such as 30s`,
		"--since=x": `"x" for "--since" flag: use a duration such as 90m`,
		"--tpo=1":   "unknown flag: --tpo",
	} {
		cmd := Root(&cobra.Command{Use: "test"})
		cmd.Flags().Int("top", 0, "")
		cmd.Flags().Duration("step", 0, "")
		cmd.Flags().Var(new(flagtype.Duration), "since", "")
		cmd.SetArgs([]string{flag})
		if err := cmd.Execute(); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", flag, err, want)
		}
	}
}
