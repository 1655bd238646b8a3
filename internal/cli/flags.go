package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// firstGiven is the first of these flags that is on the command line, or "".
func firstGiven(cmd *cobra.Command, flags ...string) string {
	if i := slices.IndexFunc(flags, cmd.Flags().Changed); i >= 0 {
		return flags[i]
	}
	return ""
}

// checkFlagGroups rewords cobra's message for flags that exclude each other.
func checkFlagGroups(cmd *cobra.Command) error {
	err := cmd.ValidateFlagGroups()
	if err == nil {
		return nil
	}
	_, given, ok := strings.Cut(strings.TrimSuffix(err.Error(), "] were all set"), "none of the others can be; [")
	if !ok {
		return err
	}
	return fmt.Errorf("--%s do not go together", strings.ReplaceAll(given, " ", " and --"))
}
