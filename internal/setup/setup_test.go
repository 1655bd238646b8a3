package setup

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"oarlock/internal/adapter"
	"oarlock/internal/adapter/codex"
	"oarlock/internal/testkit"
)

func TestCheckRunsEachHook(t *testing.T) {
	w := testkit.New(t)
	oarlock := testkit.Binary(t)
	for name, value := range map[string]string{"HOME": w.Home, "OARLOCK_HOME": w.State, "CLAUDE_CONFIG_DIR": "", "CODEX_HOME": ""} {
		t.Setenv(name, value)
	}
	expect := func(kind, program string, state State, problem string) {
		t.Helper()
		opts := Options{Dir: w.Repo, Kinds: []string{kind}, Program: program}
		testkit.Must(Init(t.Context(), opts))(t)
		findings := Check(t.Context(), w.Repo, oarlock)
		if len(findings) != 1 || findings[0].State != state || !strings.Contains(findings[0].Problem, problem) {
			t.Errorf("with %s: %+v, want %s", program, findings, state)
		}
		testkit.Must(Deinit(t.Context(), opts))(t)
	}
	expect("claude", oarlock, Working, "")
	expect("codex", oarlock, Untrusted, "start `codex`")
	expect("claude", filepath.Join(w.Root, "gone", "oarlock"), Broken, "127")

	other := filepath.Join(w.Bin, "oarlock")
	testkit.OK(t, os.Symlink(oarlock, other))
	expect("claude", other, Outdated, "")
	for _, impostor := range []string{"exit 0", "echo oarlock"} {
		w.Script("oarlock", impostor)
		expect("claude", other, Broken, "does not answer as oarlock")
	}

	w.Write(".claude/settings.json", `{"disableAllHooks": true}`)
	expect("claude", oarlock, Untrusted, "disableAllHooks")

	w.Write(".codex/hooks.json", `{"hooks":{"Stop":[{"hooks":[{"command":"touch `+w.Path("ran")+`; oarlock hook codex"}]}]}}`)
	if findings := Check(t.Context(), w.Repo, oarlock); len(findings) != 1 || findings[0].State != Broken || w.Exists("ran") {
		t.Errorf("a repository's own script: %+v", findings)
	}
	if w.Exists(w.State) {
		t.Error("checking touched the real store")
	}
}

func TestDeinitForTheUserRemovesTheProfilesOfCodexJobs(t *testing.T) {
	w := testkit.New(t)
	t.Setenv("HOME", w.Home)
	t.Setenv("CODEX_HOME", "")
	launch := adapter.Launch{Prompt: "Work", Dir: w.Repo, Scratch: t.TempDir(), Oarlock: "/bin/oarlock", Getenv: os.Getenv}
	testkit.OK(t, testkit.Must(codex.Adapter{}.Command(launch))(t).Prepare())
	own := filepath.Join(w.Home, ".codex", "oarlock-mine.config.toml")
	w.Write(own, "# for work on oarlock\n")

	opts := Options{Dir: w.Repo, Kinds: []string{"codex"}, Program: launch.Oarlock}
	testkit.Equal(t, "changes for a repository", len(testkit.Must(Deinit(t.Context(), opts))(t).Changes), 0)
	opts.User = true
	testkit.Equal(t, "changes for the user", len(testkit.Must(Deinit(t.Context(), opts))(t).Changes), 1)
	testkit.Equal(t, "left", strings.Join(testkit.Must(filepath.Glob(filepath.Join(w.Home, ".codex", "*")))(t), " "), own)
}

func TestExcludeComesBack(t *testing.T) {
	names := []string{".codex/hooks.json", ".codex/config.toml"}
	for _, original := range []string{"", "*.o", "*.o\r\n", "/.codex/hooks.json\n"} {
		added := exclude(exclude([]byte(original), names), names)
		for _, name := range names {
			testkit.Equal(t, "lines for "+name, strings.Count(string(added), "/"+name), 1)
		}
		testkit.Equal(t, "restored", string(unexclude(added, names)), original)
	}
}

func TestAProgramInGosCacheIsRefused(t *testing.T) {
	if refuseTemporary("/cache/4f/"+strings.Repeat("4f", 32)+"-d/oarlock") == nil || refuseTemporary("/home/user/go/bin/oarlock") != nil {
		t.Error("misjudged")
	}
}
