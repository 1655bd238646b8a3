package gemini

import (
	"cmp"
	"os"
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
	s, err := readSettings(l.Getenv, l.Dir)
	if err != nil {
		return adapter.Command{}, badSettings(err)
	}
	if err := check(l, s); err != nil {
		return adapter.Command{}, err
	}
	rules, err := policy(l, level)
	if err != nil {
		return adapter.Command{}, err
	}
	policyPath := filepath.Join(l.Scratch, "gemini-policy.toml")
	c := adapter.Command{Files: map[string]string{policyPath: rules}}
	if l.Oarlock != "" {
		if err := addHooks(&c, l, s); err != nil {
			return adapter.Command{}, badSettings(err)
		}
	}

	if !l.Interactive {
		c.Args, c.Stdin = []string{"--output-format=stream-json"}, l.PromptWithSchema()
	} else if l.Prompt != "" {
		c.Args = []string{"--prompt-interactive=" + l.Prompt}
	}
	if adapter.FindFlag(l.Flags, "--approval-mode", "--yolo", "-y") < 0 {
		c.Args = append(c.Args, "--approval-mode=default")
	}
	for _, path := range append(userPolicies(l, s), policyPath) {
		c.Args = append(c.Args, "--policy="+path)
	}
	if l.Model != "" {
		c.Args = append(c.Args, "--model="+l.Model)
	}
	c.Args = append(c.Args, conversationArgs(l)...)
	return c, nil
}

func badSettings(err error) error {
	return problem.New(problem.InvalidInput, "%w", err).WithHint("fix Gemini CLI's settings")
}

func check(l adapter.Launch, s settings) error {
	if l.BudgetUSD > 0 {
		return problem.New(problem.Usage, "Gemini CLI reports no cost, so it cannot keep to a budget").
			WithHint("leave out --budget, and bound the job with --timeout")
	}
	if at := adapter.FindFlag(l.Flags, "--output-format", "-o"); at >= 0 {
		return problem.New(problem.Usage, "oarlock sets Gemini CLI's %s itself, to follow the job", l.Flags[at]).
			WithHint("leave it out; `oarlock logs --raw` gives the stream")
	}
	if l.Oarlock == "" {
		return nil // a container has settings of its own
	}
	if err := cmp.Or(adapter.Unguarded(s.hooksOff(l.Oarlock)), l.StayInWorktree("--worktree", "-w")); err != nil {
		return err
	}
	if l.Interactive || adapter.FindFlag(l.Flags, "--skip-trust") >= 0 {
		return nil // the user is asked, or has chosen
	}
	return checkTrust(l, s)
}

func checkTrust(l adapter.Launch, s settings) error {
	dir, fix := l.Dir, "start gemini there once and trust it, or"
	if l.Worktrees != "" {
		dir, fix = l.Worktrees, "to trust every worktree that oarlock makes,"
	}
	trusted, err := s.trusts(dir)
	if err != nil {
		return badSettings(err)
	}
	if trusted {
		return nil
	}
	return problem.New(problem.InvalidInput, "Gemini CLI does not trust the folder %s, and would not start there", dir).
		WithHint(`%s add %s: "TRUST_FOLDER" to %s`, fix, adapter.JSON(dir), s.trustPath())
}

// userPolicies are the rules that the user has in force. Any --policy would otherwise replace them.
func userPolicies(l adapter.Launch, s settings) []string {
	if adapter.FindFlag(l.Flags, "--policy") >= 0 {
		return nil
	}
	if l.Oarlock == "" {
		return []string{"~/.gemini/policies"}
	}
	value, _ := lookup(s.all(), "policyPaths")
	listed, _ := value.([]any)
	var paths []string
	for _, entry := range listed {
		path, _ := entry.(string)
		if rest, ok := strings.CutPrefix(path, "~/"); ok {
			path = filepath.Join(userHome(l.Getenv), rest) // "~" would be the launch's own home
		}
		paths = append(paths, os.Expand(path, l.Getenv))
	}
	if len(paths) == 0 {
		return []string{filepath.Join(userDir(l.Getenv), "policies")}
	}
	return paths
}

// conversationArgs chooses the conversation. The user's flags may choose the first launch's, but never a later one's.
func conversationArgs(l adapter.Launch) []string {
	chooses := []string{"--resume", "-r", "--session-id", "--session-file"}
	switch {
	case l.Resume:
		_, flags := adapter.CutFlag(l.Flags, chooses...)
		return slices.Concat([]string{"--resume=" + l.ConversationID}, flags)
	case l.ConversationID != "" && adapter.FindFlag(l.Flags, chooses...) < 0:
		return slices.Concat([]string{"--session-id=" + l.ConversationID}, l.Flags)
	default:
		return l.Flags
	}
}

const (
	homeVariable     = "GEMINI_CLI_HOME"
	userHomeVariable = "OARLOCK_GEMINI_USER_HOME"
	jobHomeName      = "oarlock-gemini-home"
)

// addHooks gives a launch oarlock's hooks.
//
// Gemini CLI has no flag for settings, and takes system settings only from root. So the launch gets a home of
// its own, in which the settings are the user's plus the hooks, and all else is a link to the user's file.
func addHooks(c *adapter.Command, l adapter.Launch, s settings) error {
	content, err := hookSettings(l.Oarlock).Add(s.user.content)
	if err != nil {
		return err
	}
	home, user := filepath.Join(l.Scratch, jobHomeName), userDir(l.Getenv)
	c.Env = append(c.Env, homeVariable+"="+home, userHomeVariable+"="+userHome(l.Getenv))
	c.Files[filepath.Join(home, ".gemini", settingsName)] = string(content)
	c.Links = map[string]string{}
	for _, name := range []string{".env", ".agents", ".secureConnect"} {
		c.Links[filepath.Join(home, name)] = filepath.Join(userHome(l.Getenv), name)
	}

	// What the launch may be the first to write belongs in the user's home too: conversations and a login.
	c.Dirs = []string{filepath.Join(user, "tmp"), filepath.Join(user, "history")}
	names := []string{"tmp", "history", "oauth_creds.json", "google_accounts.json", "GEMINI.md"}
	entries, _ := os.ReadDir(user) // there may be none yet
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	for _, name := range names {
		// Each home locks and rebuilds its own list of projects.
		if listsProjects, _ := filepath.Match("projects.json*", name); name != settingsName && !listsProjects {
			c.Links[filepath.Join(home, ".gemini", name)] = filepath.Join(user, name)
		}
	}
	// Gemini CLI replaces this file when the user trusts a folder, which would cut a link.
	c.Env = append(c.Env, "GEMINI_CLI_TRUSTED_FOLDERS_PATH="+s.trustPath())
	return nil
}
