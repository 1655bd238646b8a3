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

// shield keeps an argument from being read as a flag. No real argument has it.
const shield = "\x00"

// shieldProse lets a message start with a dash, as a list does. No flag has a space in its name.
func shieldProse(root *cobra.Command, args []string) []string {
	cmd, _, err := root.Find(args)
	if err != nil || !slices.Contains([]string{"doing", "send", "ask", "answer", "note"}, cmd.Name()) {
		return args
	}
	args = slices.Clone(args)
	for i, arg := range args {
		if name, _, _ := strings.Cut(arg, "="); strings.HasPrefix(name, "-") && strings.ContainsAny(name, " \n") {
			args[i] = shield + arg
		}
	}
	return args
}

// prose is the text that such a command was given.
func prose(words ...string) string { return strings.ReplaceAll(strings.Join(words, " "), shield, "") }
