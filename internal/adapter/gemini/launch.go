package gemini

import (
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
	if why := s.hooksOff(l.Oarlock); why != "" {
		return problem.New(problem.InvalidInput, "the job would not be guarded").WithHint("%s", why)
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
