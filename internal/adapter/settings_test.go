package adapter

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"pgregory.net/rapid"
)

func settingsFor(oarlock string) HookSettings {
	return HookSettings{
		Kind: "claude", Oarlock: oarlock, Groups: SameHook(HookCommand(oarlock, "claude"), 30, "PreToolUse", "Stop"),
		Entries: []SettingsEntry{{Path: []string{"mcpServers", "oarlock"}, Value: map[string]any{"command": oarlock}}},
	}
}

type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

func must(t failer, edit func([]byte) ([]byte, error), content []byte) []byte {
	t.Helper()
	edited, err := edit(bytes.Clone(content))
	if err != nil {
		t.Fatalf("%q: %v", content, err)
	}
	return edited
}

func roundTrip(t failer, s HookSettings, original []byte) {
	t.Helper()
	once := must(t, s.Add, original)
	if installed, err := s.Installed(once); err != nil || len(installed) != 2 {
		t.Fatalf("%q became %q, with hooks %v, %v", original, once, installed, err)
	}
	if twice := must(t, s.Add, once); !bytes.Equal(once, twice) {
		t.Fatalf("a second Add changed %q to %q", once, twice)
	}
	if restored := must(t, s.Remove, once); !bytes.Equal(restored, original) || (restored == nil) != (original == nil) {
		t.Fatalf("%q came back as %q from %q", original, restored, once)
	}
}

func TestUninstallRestoresTheOriginalBytes(t *testing.T) {
	t.Parallel()
	s := settingsFor("/opt/my tools/oarlock")
	roundTrip(t, s, nil)
	for _, original := range []string{
		"", "\n", "\ufeff", "{}", "{}\n", "{\n}\n", "{ }", `{"hooks":{}}`, "{\n  \"hooks\": {\n    \"Stop\": [\n    ]\n  }\n}\n",
		"\ufeff{\r\n\t\"z\": 1.50,\r\n\t\"a\": \"\\u00e9 <é>\"\r\n}\r\n",
		`{"hooks":{"Stop":[{"hooks":[{"type":"command","command":"/home/oarlock/rtk hook claude"}]}],"Other":[]},"n":12345678901234567890}`,
		`{"hooks":{"Stop":[{"hooks":[]},7,{"hooks":[null]}]},"mcpServers":{"x":{}}}`,
	} {
		roundTrip(t, s, []byte(original))
	}
	s.Comments = true
	for _, original := range []string{"// mine\n{\n  \"a\": 1, // why\n}\n", "{ /* none */ }", "{\n  \"hooks\": {\"Stop\": [{},],} // end\n}"} {
		roundTrip(t, s, []byte(original))
	}
}

func TestUninstallRestoresAnyLayout(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		shape := rapid.SampledFrom([]string{
			`~{~}~`, `{~"a"~:~[~]~}`, `{~"hooks"~:~{~}~,~"mcpServers"~:~{~}~}`,
			`{~"hooks"~:~{~"Stop"~:~[~]~,~"PreToolUse"~:~[~{~"hooks"~:~[~{"command":"x"}~]~}~]~}~,~"b"~:~null~}~`,
		}).Draw(t, "shape")
		var original strings.Builder
		for _, r := range shape {
			if r == '~' {
				original.WriteString(rapid.SampledFrom([]string{"", "", " ", "\n", "\n  ", "\r\n\t", " \n"}).Draw(t, "space"))
			} else {
				original.WriteRune(r)
			}
		}
		roundTrip(t, settingsFor("/bin/oarlock"), []byte(original.String()))
	})
}

func TestAddFollowsTheFilesLayout(t *testing.T) {
	t.Parallel()
	added := string(must(t, settingsFor("/bin/oarlock").Add, []byte("{\r\n\t\"a\": 1\r\n}\r\n")))
	var want bytes.Buffer
	if err := json.Indent(&want, []byte(added), "", "\t"); err != nil {
		t.Fatal(err)
	}
	if strings.ReplaceAll(added, "\r\n", "\n") != strings.ReplaceAll(want.String(), "\r", "") || strings.Count(added, "\n") != strings.Count(added, "\r\n") {
		t.Errorf("got %q", added)
	}
}

func TestAMovedProgramsHooksKeepTheirPlace(t *testing.T) {
	t.Parallel()
	const old = `{"type":"command","command":"/old/oarlock hook claude"}`
	content := []byte(`{"hooks":{"Stop":[{"hooks":[` + old + `]},{"hooks":[{"command":"mine"}]}],` +
		`"PreToolUse":[{"hooks":[{"command":"mine"},` + old + `]}],"Gone":[{"hooks":[` + old + `]}]}}`)
	s := settingsFor("/new/oarlock")
	added := must(t, s.Add, content)
	installed, _ := s.Installed(added)
	want := []InstalledHook{{"PreToolUse", 1, 0, "/new/oarlock hook claude"}, {"Stop", 0, 0, "/new/oarlock hook claude"}}
	if !slices.Equal(installed, want) || bytes.Count(added, []byte("mine")) != 2 || gjson.GetBytes(added, "hooks.Gone").Exists() {
		t.Errorf("got %s", added)
	}
}

func TestRemoveKeepsWhatWasAddedSince(t *testing.T) {
	t.Parallel()
	s := settingsFor("/bin/oarlock")
	var settings map[string]any
	if err := json.Unmarshal(must(t, s.Add, nil), &settings); err != nil {
		t.Fatal(err)
	}
	settings["model"] = "opus"
	rewritten, _ := json.MarshalIndent(settings, "", "  ")
	if got, want := string(must(t, s.Remove, rewritten)), "{\n  \"model\": \"opus\"\n}"; got != want {
		t.Errorf("got %q", got)
	}
}

func TestBrokenSettingsAreRefused(t *testing.T) {
	t.Parallel()
	for content, want := range map[string]string{
		"{\n\"a\": 1,\n}":          "not valid JSON: line 3",
		"// comment\n{}":           "not valid JSON: line 1",
		`[]`:                       "not a JSON object",
		`{"hooks":[]}`:             `"hooks" is not an object`,
		`{"hooks":{"Stop":{}}}`:    `"hooks.Stop" is not a list`,
		"\xff\xfe{\x00}\x00":       "UTF-16",
		strings.Repeat("[", 1<<20): "not valid JSON",
	} {
		if _, err := settingsFor("/bin/oarlock").Add([]byte(content)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: %v, want %s", content, err, want)
		}
	}
}
