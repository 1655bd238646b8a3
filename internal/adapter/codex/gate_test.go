package codex

import (
	"strings"
	"testing"

	"oarlock/internal/adapter"
	"oarlock/internal/adapter/adaptertest"
)

func TestEachLevelForbidsWhatIsAboveIt(t *testing.T) {
	t.Parallel()
	levels := []adapter.Allow{adapter.AllowRead, adapter.AllowEdit, adapter.AllowShell}
	commands := [][]string{
		{
			"cat a | nl -ba | sed -n '1,20p'", "rg -n foo src 2>/dev/null || true", "cd sub && git --no-pager log -3 2>&1",
			`for f in *.go; do wc -l "$f"; done`, "bash -lc 'ls'", "/usr/bin/find . -name '*.go'", "git branch --show-current",
			"oarlock claim a.go", "/bin/oarlock send maya 'do not use --wake'", "make build && X=1 go test ./... | tail", "make build",
		},
		{"touch a", "echo x > a", "sed -i s/a/b/ f", "mkdir d && mv a d/", "apply_patch <<'EOF'\nx\nEOF", "find . -delete"},
		{
			"python3 -c 1", "./cat a", "cat $(curl x)", "ls; npm test", "find . -exec python3 {} +", "git commit -m x", "git branch new",
			"git -c core.pager=x log", "bash", "sh -c 'node x'", "$CMD", "env node", "make build install", "go test ./...", "echo 'open",
			"oarlock release a --force", "oarlock send --wake=true maya hi", "oarlock start -- make",
		},
	}
	for granted, level := range levels {
		c, err := Adapter{}.Command(adapter.Launch{Getenv: adaptertest.Env(nil), Oarlock: "/bin/oarlock", Allow: level, Approve: []string{"make build && X=1 go test ./..."}})
		if err != nil {
			t.Fatal(err)
		}
		name, value, _ := strings.Cut(strings.Join(c.Env, ""), "=")
		for needed, scripts := range commands {
			for _, script := range scripts {
				e := adapter.Event{Type: adapter.BeforeTool, Tool: adapter.Tool{Command: script}}
				why := Adapter{}.Forbids(e, adaptertest.Env(map[string]string{name: value}))
				if needed <= granted && why != "" || needed > granted && !strings.Contains(why, "--allow "+string(levels[needed])) {
					t.Errorf("%q at %s: %q", script, level, why)
				}
			}
		}
	}
}

func TestWhatCodexCannotEnforceIsRefused(t *testing.T) {
	t.Parallel()
	for _, l := range []adapter.Launch{{Oarlock: "/bin/oarlock", BudgetUSD: 1}, {Allow: adapter.AllowEdit}} {
		if _, err := (Adapter{}).Command(l); err == nil {
			t.Errorf("%+v was accepted", l)
		}
	}
}

func TestLaunchArguments(t *testing.T) {
	t.Parallel()
	for want, l := range map[string]adapter.Launch{
		"exec --json -s read-only --model m -":              {Allow: "READ", Model: "m", Prompt: "p"},
		"exec --json -s workspace-write -c a=1 resume id -": {Allow: "shell", Resume: true, ConversationID: "id", Flags: []string{"fork", "old", "-c", "a=1"}},
		"exec --json --sandbox read-only -":                 {Allow: "shell", Flags: []string{"--sandbox", "read-only"}},
		"--no-daemon -s workspace-write resume id -- -p":    {Allow: "shell", Interactive: true, Resume: true, ConversationID: "id", Prompt: "-p"},
	} {
		if c, err := (Adapter{}).Command(l); err != nil || strings.Join(c.Args, " ") != want {
			t.Errorf("%v, %v; want %s", c.Args, err, want)
		}
	}
}
