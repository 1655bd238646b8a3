package claude

import (
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"oarlock/internal/adapter"
	"oarlock/internal/problem"
)

func command(t *testing.T, l adapter.Launch) (c adapter.Command, settings gjson.Result) {
	t.Helper()
	l.Getenv = func(string) string { return "" }
	c, err := Adapter{}.Command(l)
	if err != nil {
		t.Fatal(err)
	}
	value, _ := adapter.CutFlag(c.Args, "--settings")
	if content, inFile := c.Files[value]; inFile {
		value = content
	}
	return c, gjson.Parse(value)
}

func TestAJobsHooksAreThoseOfInit(t *testing.T) {
	t.Parallel()
	const oarlock = "/opt/my tools/oarlock"
	installed, _ := Adapter{}.Files(adapter.Site{Root: "/repo", Oarlock: oarlock, Getenv: func(string) string { return "" }})[0].Add(nil)
	for _, interactive := range []bool{false, true} {
		_, settings := command(t, adapter.Launch{Oarlock: oarlock, Interactive: interactive})
		const path = "hooks.PreToolUse.0.hooks.0.command"
		if got := settings.Get(path).Str; got != "'/opt/my tools/oarlock' hook claude" || got != gjson.GetBytes(installed, path).Str {
			t.Errorf("command = %q", got)
		}
		if strings.Contains(settings.Raw, adapter.RewakeFlag) != interactive {
			t.Errorf("interactive %v: %s", interactive, settings.Raw)
		}
	}
}

func TestAReviewerGetsNoVerbs(t *testing.T) {
	t.Parallel()
	if _, settings := command(t, adapter.Launch{Oarlock: "/bin/oarlock", Allow: adapter.AllowRead, NoVerbs: true}); settings.Get("permissions").Exists() {
		t.Error(settings.Get("permissions"))
	}
}

func TestTheUsersSettingsAreMerged(t *testing.T) {
	t.Parallel()
	c, settings := command(t, adapter.Launch{
		Oarlock: "/bin/oarlock", Scratch: "/scratch", Flags: []string{"--settings", `{"permissions":{"allow":["WebFetch"]}}`, "--effort", "low"},
	})
	if settings.Get("permissions.allow.0").Str != "WebFetch" || !settings.Get("hooks.Stop").Exists() || !slices.Contains(c.Args, "--effort") {
		t.Errorf("%v with %s", c.Args, settings.Raw)
	}
}

func TestAForkIsResumedAndNotForkedAgain(t *testing.T) {
	t.Parallel()
	l := adapter.Launch{ConversationID: "new", Flags: []string{"--resume", "old", "--fork-session", "--effort", "low"}}
	first, _ := command(t, l)
	l.Resume = true
	second, _ := command(t, l)
	if args := strings.Join(first.Args, " "); !strings.Contains(args, "--session-id new") || !strings.Contains(args, "--resume old") {
		t.Error(args)
	}
	if args := strings.Join(second.Args, " "); !strings.Contains(args, "--resume new") || strings.Contains(args, "old") || strings.Contains(args, "fork") {
		t.Error(args)
	}
}

func TestAPromptIsNeverAFlag(t *testing.T) {
	t.Parallel()
	headless, _ := command(t, adapter.Launch{Prompt: "--version"})
	interactive, _ := command(t, adapter.Launch{Prompt: "--version", Interactive: true})
	if headless.Stdin != "--version" || !strings.HasSuffix(strings.Join(interactive.Args, " "), " -- --version") {
		t.Errorf("%v, %v", headless, interactive)
	}
}

func TestLaunchesThatAreRefused(t *testing.T) {
	t.Parallel()
	for _, l := range []adapter.Launch{
		{Allow: "all"},
		{Interactive: true, BudgetUSD: 1},
		{Oarlock: "/bin/oarlock", Flags: []string{"--bare"}},
		{Oarlock: "/bin/oarlock", Flags: []string{"--safe-mode"}},
		{Oarlock: "/bin/oarlock", Flags: []string{"--settings", `{"disableAllHooks": true}`}},
		{Worktrees: "/worktrees", Flags: []string{"--worktree"}},
		{Flags: []string{"--output-format=text"}},
		{Flags: []string{"--settings", "{broken"}},
	} {
		l.Getenv = func(string) string { return "" }
		if _, err := (Adapter{}).Command(l); err == nil || problem.Of(err).Code.ExitStatus() != 2 {
			t.Errorf("%+v: %v", l, err)
		}
	}
}
