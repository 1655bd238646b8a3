package codex

import (
	"bytes"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"oarlock/internal/adapter"
	"oarlock/internal/adapter/adaptertest"
)

func TestTrustHashIsCodexs(t *testing.T) {
	t.Parallel()
	// As `codex app-server` 0.169.0 lists them.
	for event, want := range map[string]string{
		"PreToolUse": "sha256:1b144a33c71125e51e2048ee5719f0ba93aa13ea1f2d73d07b5072671cb5b890",
		"SessionEnd": "sha256:f4c42f5408fd8668cdedbae19468a8b6de42d91027cca2db156c6fd8e2c146d6",
	} {
		if got := trustHash(adapter.InstalledHook{Event: event, Command: "'/opt/a & b/oarlock' hook codex"}); got != want {
			t.Errorf("%s: %s", event, got)
		}
	}
}

func TestUninstallRestoresTheConfig(t *testing.T) {
	t.Parallel()
	for _, original := range [][]byte{
		nil, {}, []byte("model = 'x'"), []byte("\ufeff# mine\r\n[mcp_servers.a]\r\ncommand = 'a'\r\n\r\n"),
		[]byte("[mcp_servers.oarlock]\ncommand = 'my own'\n"),
	} {
		old, _ := addServer(original, "/old/oarlock")
		added, err := addServer(old, `/my "new"/oarlock`)
		c, _ := parseConfig(added)
		if err != nil || c.Servers["oarlock"] == nil || bytes.Contains(added, []byte("/old/")) {
			t.Fatalf("%q became %q, %v", original, added, err)
		}
		if restored, _ := removeServer(added); !bytes.Equal(restored, original) || (restored == nil) != (original == nil) {
			t.Errorf("%q came back as %q", original, restored)
		}
	}
	for _, content := range []string{"model = ", "mcp_servers = {a = {command = 'a'}}"} {
		if _, err := addServer([]byte(content), "/bin/oarlock"); err == nil {
			t.Errorf("%q was accepted", content)
		}
	}
}

func TestTablesThatCodexAppendsStay(t *testing.T) {
	t.Parallel()
	const before, after = "model = 'x'\n", "\n# trusted\n[projects.'/r']\ntrust_level = 'trusted'\n"
	added, _ := addServer([]byte(before), "/bin/oarlock")
	if removed, _ := removeServer(append(added, after...)); string(removed) != before+after {
		t.Errorf("got %q", removed)
	}
}

func TestUntrusted(t *testing.T) {
	t.Parallel()
	home := t.TempDir()
	site := adapter.Site{Root: t.TempDir(), Oarlock: "/bin/oarlock", Getenv: adaptertest.Env(map[string]string{"CODEX_HOME": home})}
	file := Adapter{}.Files(site)[0]
	content, _ := file.Add(nil)
	write(t, file.Path, string(content))
	expect := func(config, want string) {
		t.Helper()
		write(t, filepath.Join(home, "config.toml"), config)
		if got := (Adapter{}).Untrusted(site); !strings.Contains(got, want) || (got == "") != (want == "") {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	expect("", "trusted the folder")
	config := fmt.Sprintf("[projects.%q]\ntrust_level = 'trusted'\n", site.Root)
	expect(config, "trusted them")
	installed, _ := hookSettings(site.Oarlock).Installed(content)
	for _, hook := range installed {
		config += fmt.Sprintf("[hooks.state.%q]\ntrusted_hash = %q\n", trustKey(file.Path, hook), trustHash(hook))
	}
	expect(config, "")
	expect(config+"enabled = false\n", "trusted them")
	expect(config+"[features]\nhooks = false\n", "features.hooks")
	write(t, file.Path, "\ufeff"+string(content))
	expect(config, "byte order mark")
	write(t, file.Path, strings.ReplaceAll(string(content), "/bin/", "/usr/bin/"))
	expect(config, "trusted them")
}
