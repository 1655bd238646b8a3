package codex

import (
	"path/filepath"
	"slices"

	"oarlock/internal/adapter"
	"oarlock/internal/problem"
)

func (Adapter) Command(l adapter.Launch) (adapter.Command, error) {
	level, err := l.Level()
	if err != nil {
		return adapter.Command{}, err
	}
	if err := check(l, level); err != nil {
		return adapter.Command{}, err
	}
	c := adapter.Command{Args: []string{"exec", "--json"}, Stdin: l.Prompt}
	if l.Interactive {
		// The shared daemon would run hooks in another terminal's environment, and outlive the job.
		c = adapter.Command{Args: []string{"--no-daemon"}}
	}
	c.Args, c.Files = append(c.Args, sandboxArgs(l, level)...), map[string]string{}
	if l.Oarlock != "" {
		addSettings(&c, l, level)
		if level == adapter.AllowRead || level == adapter.AllowEdit {
			c.Env = []string{gateVariable + "=" + adapter.JSON(gateOf(l, level))}
		}
	}
	if l.Model != "" {
		c.Args = append(c.Args, "--model", l.Model)
	}
	if l.Schema != "" {
		path := filepath.Join(l.Scratch, "codex-schema.json")
		c.Files[path] = l.Schema
		c.Args = append(c.Args, "--output-schema", path)
	}
	c.Args = append(c.Args, conversationArgs(l)...)
	if !l.Interactive {
		c.Args = append(c.Args, "-")
	} else if l.Prompt != "" {
		c.Args = append(c.Args, "--", l.Prompt)
	}
	return c, nil
}

func check(l adapter.Launch, level adapter.Allow) error {
	if l.BudgetUSD > 0 {
		return problem.New(problem.Usage, "Codex reports no cost, so it cannot keep to a budget").
			WithHint("leave out --budget, and bound the job with --timeout")
	}
	if l.Oarlock == "" && level == adapter.AllowEdit {
		return problem.New(problem.Usage, "in a container Codex cannot be held to --allow edit, which takes oarlock's hooks").
			WithHint("use --allow shell or --allow read")
	}
	if l.NeedsHooks() {
		return adapter.Unguarded(launchHooksOff(l))
	}
	return l.StayInWorktree("--worktree", "--cloud", "--remote")
}

func launchHooksOff(l adapter.Launch) string {
	for i, flag := range l.Flags {
		if i > 0 && flag == "hooks" {
			flag = l.Flags[i-1] + "=" + flag
		}
		switch flag {
		case "--disable=hooks", "features.hooks=false":
			return "Codex runs no hooks with " + flag + "; leave it out"
		case "--enable=hooks", "features.hooks=true", "--ignore-user-config":
			return ""
		}
	}
	return Adapter{}.HooksOff(l.Site())
}

// choosesSandbox reports that the user has, and Codex refuses two choices.
func choosesSandbox(l adapter.Launch) bool {
	return adapter.FindFlag(l.Flags, "-s", "--sandbox", "--approve-for-me", "--dangerously-bypass-approvals-and-sandbox", "--yolo") >= 0
}

func sandboxArgs(l adapter.Launch, level adapter.Allow) []string {
	switch {
	case choosesSandbox(l):
		return nil
	case level == adapter.AllowRead || level == adapter.AllowAsk:
		return []string{"-s", "read-only"}
	default:
		return []string{"-s", "workspace-write"}
	}
}

// conversationArgs ends with the subcommand, since options must come before it.
// The user's `fork ID` or `resume ID` chooses the first launch's conversation, but never a later one's.
func conversationArgs(l adapter.Launch) []string {
	if !l.Resume {
		return l.Flags
	}
	flags := l.Flags
	if at := adapter.FindFlag(flags, "fork", "resume"); at >= 0 {
		flags = slices.Concat(flags[:at], flags[min(at+2, len(flags)):])
	}
	return slices.Concat(flags, []string{"resume", l.ConversationID})
}

func gateOf(l adapter.Launch, level adapter.Allow) gate {
	g := gate{Level: level}
	for _, script := range l.Approve {
		g.Approved = append(g.Approved, adapter.SimpleCommands(script)...)
	}
	if !l.NoVerbs {
		g.Oarlock = l.Oarlock
	}
	return g
}
