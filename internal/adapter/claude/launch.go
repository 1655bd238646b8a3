package claude

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"oarlock/internal/adapter"
	"oarlock/internal/problem"
	"oarlock/internal/text"
)

// waitCeiling is how long Claude Code waits for background subagents. By default it kills them at work, 10 minutes after a turn.
const waitCeiling = "CLAUDE_CODE_PRINT_BG_WAIT_CEILING_MS"

func (Adapter) Command(l adapter.Launch) (adapter.Command, error) {
	level, err := l.Level()
	if err != nil {
		return adapter.Command{}, err
	}
	if err := check(l); err != nil {
		return adapter.Command{}, err
	}
	var c adapter.Command
	if !l.Interactive {
		c.Args = []string{"-p", "--output-format", "stream-json", "--verbose"}
		c.Stdin = l.Prompt
	}
	conversation, flags := conversationArgs(l)
	c.Args = append(c.Args, conversation...)
	c.Args = append(c.Args, permissionArgs(level)...)

	// Claude Code takes one --settings, so the user's own go into oarlock's.
	own, flags := adapter.CutFlag(flags, "--settings")
	settings, err := launchSettings(l, level, own)
	if err != nil {
		return adapter.Command{}, problem.New(problem.InvalidInput, "cannot use --settings %s: %w", text.Line(own, 80), err).
			WithHint("give a JSON object, or a file that holds one")
	}
	if own != "" && l.Oarlock != "" {
		// They may hold secrets, which the command line would show.
		path := filepath.Join(l.Scratch, "claude-settings.json")
		c.Files, settings = map[string]string{path: settings}, path
	}
	c.Args = append(c.Args, "--settings", settings)

	if !l.Interactive && l.Getenv(waitCeiling) == "" {
		c.Env = []string{waitCeiling + "=0"}
	}
	if l.Model != "" {
		c.Args = append(c.Args, "--model", l.Model)
	}
	if l.BudgetUSD > 0 {
		c.Args = append(c.Args, "--max-budget-usd", strconv.FormatFloat(l.BudgetUSD, 'f', -1, 32))
	}
	if l.Schema != "" {
		c.Args = append(c.Args, "--json-schema", l.Schema)
	}
	c.Args = append(c.Args, flags...)
	if l.Interactive && l.Prompt != "" {
		c.Args = append(c.Args, "--", l.Prompt)
	}
	return c, nil
}

func check(l adapter.Launch) error {
	if l.Interactive && l.BudgetUSD > 0 {
		return problem.New(problem.Usage, "Claude Code cannot enforce a budget in an interactive session").
			WithHint("give a prompt, or leave out --budget")
	}
	if at := adapter.FindFlag(l.Flags, "--bare"); at >= 0 && l.Oarlock != "" {
		return problem.New(problem.Usage, "--bare would switch off the hooks that guard other agents' files").WithHint("leave it out")
	}
	if at := adapter.FindFlag(l.Flags, "--output-format", "--input-format"); at >= 0 {
		return problem.New(problem.Usage, "oarlock sets Claude Code's %s itself, to follow the job", l.Flags[at]).
			WithHint("leave it out; `oarlock logs --raw` gives the stream")
	}
	if l.NeedsHooks() {
		return adapter.Unguarded(launchHooksOff(l))
	}
	return l.StayInWorktree("--worktree", "-w", "--cloud", "--bg", "--background")
}

func launchHooksOff(l adapter.Launch) string {
	switch {
	case adapter.FindFlag(l.Flags, "--safe-mode") >= 0:
		return "Claude Code runs no hooks with --safe-mode; leave it out"
	case adapter.FindFlag(l.Flags, "--setting-sources", "--restricted") >= 0: // it may skip the file that has the switch
		return hooksOff(l.Getenv, nil)
	default:
		return hooksOff(l.Getenv, launchSources(l))
	}
}

// conversationArgs chooses the conversation. The user's flags may choose the first launch's, but never a later one's.
func conversationArgs(l adapter.Launch) (args, flags []string) {
	flags = l.Flags
	if l.Resume {
		_, flags = adapter.CutFlag(flags, "--resume", "-r")
		_, flags = adapter.CutFlag(flags, "--session-id")
		flags = slices.DeleteFunc(slices.Clone(flags), func(flag string) bool {
			return flag == "--continue" || flag == "-c" || flag == "--fork-session"
		})
		return []string{"--resume", l.ConversationID}, flags
	}
	continues := adapter.FindFlag(flags, "--resume", "-r", "--continue", "-c") >= 0 && adapter.FindFlag(flags, "--fork-session") < 0
	if l.ConversationID == "" || continues || adapter.FindFlag(flags, "--session-id") >= 0 {
		return nil, flags
	}
	return []string{"--session-id", l.ConversationID}, flags
}

func permissionArgs(level adapter.Allow) []string {
	switch level {
	case adapter.AllowRead:
		// Without the tools, no rule of the user's can let a reader edit.
		return []string{"--permission-mode", "dontAsk", "--disallowedTools", "Write,Edit,NotebookEdit"}
	case adapter.AllowAsk:
		return []string{"--permission-mode", "default"}
	case adapter.AllowShell:
		return []string{"--permission-mode", "acceptEdits", "--allowedTools", "Bash"}
	default:
		return []string{"--permission-mode", "acceptEdits"}
	}
}

// launchSettings adds the hooks and what is approved to the user's --settings, which are JSON or a file's name.
func launchSettings(l adapter.Launch, level adapter.Allow, own string) (string, error) {
	content := []byte(own)
	var err error
	if own != "" && !isInline(own) {
		if content, err = os.ReadFile(adapter.Absolute(l.Dir, own)); err != nil {
			return "", err
		}
	}
	if l.Oarlock != "" {
		if content, err = hookSettings(l.Oarlock, l.Interactive).Add(content); err != nil {
			return "", err
		}
	}
	d, err := adapter.ParseDocument(content, false)
	if err != nil {
		return "", err
	}
	// The sandbox may be on by a setting that cannot be read from here, such as an organisation's.
	if l.Oarlock != "" && !l.NoVerbs {
		if err := excludeVerbs(d, l.Oarlock); err != nil {
			return "", err
		}
	}
	if level != adapter.AllowShell {
		for _, r := range rules(l) {
			if err := d.Append(r.text, "permissions", r.list); err != nil {
				return "", err
			}
		}
	}
	return adapter.JSON(d.Get()), nil
}

// rule is an entry in one of the lists under "permissions".
type rule struct{ list, text string }

// rules approve oarlock's verbs and the task's proof. An "ask" outranks an "allow", and is a refusal when nobody is there.
func rules(l adapter.Launch) []rule {
	var rules []rule
	add := func(list, pattern string) {
		if r := (rule{list, "Bash(" + pattern + ")"}); !slices.Contains(rules, r) {
			rules = append(rules, r)
		}
	}
	if l.Oarlock != "" && !l.NoVerbs {
		for _, program := range []string{"oarlock", literal(text.Shell(l.Oarlock))} {
			for _, verb := range adapter.Verbs() {
				add("allow", program+" "+verb+" *")
				if flag := adapter.GuardedFlag(verb); flag != "" {
					add("ask", program+" "+verb+" *"+flag+"*")
				}
			}
		}
	}
	for _, script := range l.Approve {
		add("allow", literal(strings.TrimSpace(script)))
		for _, command := range adapter.SimpleCommands(script) {
			add("allow", literal(command))
		}
	}
	return rules
}

// literal keeps a command's own characters from being read as a rule's syntax.
// Claude Code takes an escaped star literally only in a rule that also has a wildcard, so one follows the last star.
func literal(command string) string {
	rule := strings.NewReplacer(`\`, `\\`, `(`, `\(`, `)`, `\)`, `*`, `\*`).Replace(command)
	if at := strings.LastIndexByte(rule, '*'); at >= 0 {
		return rule[:at] + "*" + rule[at:]
	}
	return rule
}
