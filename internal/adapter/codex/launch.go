package codex

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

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
	c.Args = append(c.Args, sandboxArgs(l, level)...)
	if l.Oarlock != "" {
		c.Args = append(c.Args, hookArgs(l.Oarlock)...)
		c.Args = append(c.Args, "-c", serverSetting(l))
		if level == adapter.AllowRead || level == adapter.AllowEdit {
			c.Env = []string{gateVariable + "=" + adapter.JSON(gateOf(l, level))}
		}
	}
	if l.Model != "" {
		c.Args = append(c.Args, "--model", l.Model)
	}
	if l.Schema != "" {
		path := filepath.Join(l.Scratch, "codex-schema.json")
		c.Files = map[string]string{path: l.Schema}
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
	return nil
}

func sandboxArgs(l adapter.Launch, level adapter.Allow) []string {
	if adapter.FindFlag(l.Flags, "-s", "--sandbox", "--approve-for-me", "--dangerously-bypass-approvals-and-sandbox", "--yolo") >= 0 {
		return nil // the user's own choice, and Codex refuses two
	}
	if level == adapter.AllowRead || level == adapter.AllowAsk {
		return []string{"-s", "read-only"}
	}
	args := []string{"-s", "workspace-write"}
	if level == adapter.AllowEdit && len(l.Approve) == 0 {
		// Only programs need the temporary folders.
		args = append(args,
			"-c", "sandbox_workspace_write.exclude_slash_tmp=true", "-c", "sandbox_workspace_write.exclude_tmpdir_env_var=true")
	}
	return args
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

// hookArgs passes oarlock's hooks and trusts them, and no others, for this launch alone.
func hookArgs(oarlock string) []string {
	command := adapter.HookCommand(oarlock, kind)
	var args, trusted []string
	for _, event := range hookEvents() {
		args = append(args, "-c",
			fmt.Sprintf(`hooks.%s=[{hooks=[{type="command",command=%s,timeout=%d}]}]`, event, quote(command), timeout(event)))
		hook := adapter.InstalledHook{Event: event, Command: command}
		trusted = append(trusted,
			fmt.Sprintf("%s={trusted_hash=%s}", quote(trustKey("/<session-flags>/config.toml", hook)), quote(trustHash(hook))))
	}
	return append(args, "-c", "hooks.state={"+strings.Join(trusted, ",")+"}")
}

// serverSetting names the MCP server even when it is off, since init may have registered it.
func serverSetting(l adapter.Launch) string {
	settings := append(serverSettings(l.Oarlock), fmt.Sprintf("enabled = %t", !l.NoVerbs))
	return serverTable + "={" + strings.Join(settings, ", ") + "}"
}

// quote writes a TOML string, whose escapes include JSON's.
func quote(s string) string { return adapter.JSON(s) }
