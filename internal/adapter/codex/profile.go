package codex

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"oarlock/internal/adapter"
)

const profileHeading = "# Written by oarlock for its jobs, which write it again if it is changed or removed.\n"

// addSettings gives a launch the settings that have no flag.
//
// Codex takes them as a profile, which is a file in its home that only --profile brings in. The file is named for
// its content, so launches share a few. Codex takes one profile, and none with --ignore-user-config: for those flags
// only its deprecated --config is left.
func addSettings(c *adapter.Command, l adapter.Launch, level adapter.Allow) {
	settings := slices.Concat(hookSettingLines(l.Oarlock), []string{serverSetting(l)}, sandboxSettings(l, level))
	if adapter.FindFlag(l.Flags, "--profile", "-p", "--ignore-user-config") >= 0 {
		for _, setting := range append(settings, trustSetting(l.Oarlock, "/<session-flags>/config.toml")) {
			c.Args = append(c.Args, "--config", setting)
		}
		return
	}
	sum := sha256.Sum256([]byte(strings.Join(settings, "\n")))
	name := fmt.Sprintf("oarlock-%x", sum[:6])
	dir, file := home(l.Getenv), name+".config.toml"
	path := filepath.Join(dir, file)
	settings = append(settings, trustSetting(l.Oarlock, slices.Compact([]string{path, filepath.Join(realPath(dir), file)})...))
	content := profileHeading + strings.Join(settings, "\n") + "\n"
	// Another job's Codex may be reading it.
	if present, _ := os.ReadFile(path); string(present) != content {
		c.Files[path] = content
	}
	c.Args = append(c.Args, "--profile", name)
}

// Leftovers implements adapter.Littering. A profile of the user's own may have such a name, but not the heading.
func (Adapter) Leftovers(getenv adapter.Getenv) (files []adapter.SettingsFile) {
	remove := func(content []byte) ([]byte, error) {
		if bytes.HasPrefix(content, []byte(profileHeading)) {
			return nil, nil
		}
		return content, nil
	}
	dir := home(getenv)
	names, _ := fs.Glob(os.DirFS(dir), "oarlock-*.config.toml") // only a bad pattern fails
	for _, name := range names {
		files = append(files, adapter.SettingsFile{Path: filepath.Join(dir, name), Contains: "a job's profile", Remove: remove})
	}
	return files
}

func hookSettingLines(oarlock string) (settings []string) {
	command := quote(adapter.HookCommand(oarlock, kind))
	for _, event := range hookEvents() {
		settings = append(settings, fmt.Sprintf(`hooks.%s=[{hooks=[{type="command",command=%s,timeout=%d}]}]`, event, command, timeout(event)))
	}
	return settings
}

// trustSetting trusts oarlock's hooks, and no others, as they stand in a file that has these paths.
func trustSetting(oarlock string, paths ...string) string {
	var trusted []string
	for _, path := range paths {
		for _, event := range hookEvents() {
			hook := adapter.InstalledHook{Event: event, Command: adapter.HookCommand(oarlock, kind)}
			trusted = append(trusted, fmt.Sprintf("%s={trusted_hash=%s}", quote(trustKey(path, hook)), quote(trustHash(hook))))
		}
	}
	return "hooks.state={" + strings.Join(trusted, ",") + "}"
}

// serverSetting names the MCP server even when it is off, since init may have registered it.
func serverSetting(l adapter.Launch) string {
	settings := append(serverSettings(l.Oarlock), fmt.Sprintf("enabled = %t", !l.NoVerbs))
	return serverTable + "={" + strings.Join(settings, ", ") + "}"
}

func sandboxSettings(l adapter.Launch, level adapter.Allow) (settings []string) {
	if choosesSandbox(l) {
		return nil
	}
	if !l.Interactive {
		// Otherwise the model is told that it can ask to leave the sandbox, and nobody answers.
		settings = append(settings, `approval_policy="never"`)
	}
	if level == adapter.AllowEdit && len(l.Approve) == 0 {
		// Only programs need the temporary folders.
		settings = append(settings, "sandbox_workspace_write.exclude_slash_tmp=true", "sandbox_workspace_write.exclude_tmpdir_env_var=true")
	}
	return settings
}

// quote writes a TOML string, whose escapes include JSON's.
func quote(s string) string { return adapter.JSON(s) }
