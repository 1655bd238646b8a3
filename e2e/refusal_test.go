//go:build e2e

package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"oarlock/e2e/mockmodel"
	"oarlock/internal/testkit"
)

func TestARefusalNamesTheUsersOwnRule(t *testing.T) {
	t.Parallel()
	for cli, c := range map[mockmodel.CLI]struct{ file, rules, named string }{
		mockmodel.Claude: {".claude/settings.json", `{"permissions": {"deny": ["Bash(seq *)", "Bash(expr *)"]}}`, "Bash(expr *) in /"},
		mockmodel.Codex:  {".codex/rules/own.rules", `prefix_rule(pattern=["expr"], decision="forbidden")`, "starting with `expr`) in"},
		mockmodel.Gemini: {
			".gemini/policies/own.toml", "[[rule]]\ntoolName = 'run_shell_command'\ncommandPrefix = 'expr'\ndecision = 'deny'\npriority = 100\n",
			`commandPrefix = "expr" in /`,
		},
		mockmodel.OpenCode: {".config/opencode/config.json", `{"permission": {"bash": {"expr *": "deny"}}}`, `"expr *" for bash`},
	} {
		t.Run(cli, func(t *testing.T) {
			t.Parallel()
			w := NewWorld(t, cli)
			w.Write(filepath.Join(w.Home, c.file), c.rules)
			lane := w.Model.Script("", mockmodel.Shell("expr 1 + 1"), mockmodel.Shell("echo sub-$(echo stituted)"))
			w.OK("start", "--name", "job", "--agent", cli, "--allow", "shell", "Add up.")
			job := w.hasFields(w.Finish("job"), "refusals.#", 1, "refusals.0.input", "expr 1 + 1")
			testkit.Contains(t, job.Get("refusals.0.flag").Str, "your rule", c.named)
			testkit.Contains(t, lane.Told(), "sub-stituted")
		})
	}
}

func TestWhatCodexsSandboxStopsIsListedWithAHintThatWorks(t *testing.T) {
	t.Parallel()
	w := NewWorld(t, mockmodel.Codex)
	connect := "exec 3<>/dev/tcp/" + strings.ReplaceAll(strings.TrimPrefix(w.Model.URL, "http://"), ":", "/")
	const commit = "git commit --allow-empty -m sandboxed"
	w.Model.Script("FIRST", mockmodel.Shell(connect), mockmodel.Shell(commit), mockmodel.Shell("false"))
	w.OK("start", "--name", "first", "--agent", "codex", "--allow", "shell", "FIRST try")
	first := w.hasFields(w.Finish("first"), "refusals.#", 2, "refusals.0.input", connect, "refusals.1.input", commit,
		"refusals.0.flag", "network_access = true under [sandbox_workspace_write] in Codex's config.toml")

	config := filepath.Join(w.Home, ".codex", "config.toml")
	w.Write(config, w.Read(config)+"\n[sandbox_workspace_write]\nnetwork_access = true\n")
	w.Model.Script("SECOND", mockmodel.Shell(connect+" && "+commit))
	start := []string{"start", "--name", "second", "--agent", "codex", "--allow", "shell", "SECOND try"}
	w.OK(append(start, strings.Fields(first.Get("refusals.1.flag").Str)...)...)
	w.hasFields(w.Finish("second"), "refusals.#", 0)
	testkit.Equal(t, "the commit", w.Git("log", "-1", "--format=%s"), "sandboxed")
}

func TestCodexFailsWhereItsSandboxCannotStart(t *testing.T) {
	t.Parallel()
	w := NewWorld(t, mockmodel.Codex)
	const cause = "bwrap: No permissions to create a new namespace"
	w.Script("bwrap", `case $1 in --help|--version) exec /usr/bin/bwrap "$@";; esac; echo "`+cause+`" >&2; exit 1`)
	w.Model.Script("RUN", mockmodel.Shell("touch made"), mockmodel.Say("Finished."), mockmodel.Shell("touch made"))
	w.Model.Script("EDIT", mockmodel.Write("new.txt", "new\n"))
	w.OK("start", "--name", "runs", "--agent", "codex", "RUN it")
	w.OK("start", "--name", "edits", "--agent", "codex", "EDIT it")
	testkit.Contains(t, w.jobEnds("runs", "status", "failed").Raw, "sandbox cannot start", cause, "-- --sandbox danger-full-access")
	testkit.Contains(t, w.jobEnds("edits", "status", "failed").Raw, "sandbox cannot start")

	w.OK("start", "--name", "again", "--agent", "codex", "RUN it", "--", "--sandbox", "danger-full-access")
	w.Finish("again")
	testkit.Equal(t, "its command ran", w.Exists("made"), true)
}

func TestOarlocksCommandsWorkInClaudeCodesSandbox(t *testing.T) {
	t.Parallel()
	w := NewWorld(t, mockmodel.Claude)
	w.Link("bwrap")
	w.Link("socat")
	w.Write(filepath.Join(w.Home, ".claude", "settings.json"), `{"sandbox": {"enabled": true, "failIfUnavailable": true}}`)
	lane := w.Model.Script("JOB", mockmodel.Shell("oarlock send you from-a-job"), mockmodel.Shell("oarlock inbox"), mockmodel.Shell("touch "+w.State+"/escaped"))
	w.OK("start", "--name", "job", "--agent", "claude", "--allow", "shell", "JOB talks")
	w.Finish("job")
	testkit.Equal(t, "commands that could not reach the store", timesTold(lane, "cannot be written"), 0)
	testkit.Equal(t, "another command could", w.Exists(w.State+"/escaped"), false)

	testkit.Contains(t, w.Get("init").Raw, "sandbox.excludedCommands")
	w.Model.Script("HAND", mockmodel.Shell("oarlock send you by-hand"))
	testkit.Equal(t, "exit", w.ByHand(mockmodel.Claude, "HAND talks").Wait(), 0)
	testkit.Contains(t, w.OK("inbox"), "from-a-job", "by-hand")
	w.OK("deinit")
	testkit.Equal(t, "settings are left", w.Exists(".claude/settings.local.json"), false)
}
