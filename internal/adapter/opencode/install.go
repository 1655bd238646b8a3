package opencode

import (
	"bytes"
	_ "embed"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"

	"github.com/tidwall/gjson"

	"oarlock/internal/adapter"
)

//go:embed plugin.js
var pluginBody string

const (
	pluginMark  = "// Written by oarlock, which replaces or removes this file as a whole."
	commandLine = "\nconst command = "
)

func plugin(oarlock string) string {
	return fmt.Sprintf("%s%s%s\nconst timeoutMs = %d\nconst rewakeFlag = %q\nconst wakeSentence = %q\n\n%s",
		pluginMark, commandLine, adapter.JSON(adapter.HookCommand(oarlock, kind)), adapter.HookTimeout.Milliseconds(),
		adapter.RewakeFlag, adapter.WakeSentence, pluginBody)
}

func isPlugin(content []byte) bool { return bytes.Contains(content, []byte(pluginMark)) }

// Files implements adapter.Installer. OpenCode's shell can reach the store, so it needs no MCP server.
func (Adapter) Files(site adapter.Site) []adapter.SettingsFile {
	dir := userDir(site.Getenv)
	if site.Root != "" {
		dir = filepath.Join(site.Root, ".opencode")
	}
	add := func(content []byte) ([]byte, error) {
		if len(content) > 0 && !isPlugin(content) {
			return nil, errors.New("it is a plugin that oarlock did not write")
		}
		return []byte(plugin(site.Oarlock)), nil
	}
	path := filepath.Join(dir, "plugins", "oarlock.js")
	return []adapter.SettingsFile{{Path: path, Contains: "plugin", Add: add, Remove: removePlugin, Commands: pluginCommands}}
}

func removePlugin(content []byte) ([]byte, error) {
	if isPlugin(content) {
		return nil, nil
	}
	return content, nil
}

func pluginCommands(content []byte) ([]string, error) {
	if !isPlugin(content) {
		return nil, nil
	}
	_, rest, _ := bytes.Cut(content, []byte(commandLine))
	command := gjson.ParseBytes(rest).Str
	if command == "" {
		return nil, errors.New("the plugin names no command")
	}
	return []string{command}, nil
}

func (Adapter) Probe(dir string) []byte {
	input := map[string]string{"sessionID": "probe", "text": "probe"}
	return []byte(adapter.JSON(map[string]any{"hook": "chat.message", "directory": dir, "input": input}))
}

// Untrusted implements adapter.Installer. OpenCode asks for no trust, but its plugins can be switched off.
func (a Adapter) Untrusted(site adapter.Site) string {
	if site.Root != "" && isSet(site.Getenv, "OPENCODE_DISABLE_PROJECT_CONFIG") {
		return "OpenCode skips a repository's plugins while OPENCODE_DISABLE_PROJECT_CONFIG is set; unset it, or use `oarlock init --user`"
	}
	return a.HooksOff(site)
}

func (Adapter) HooksOff(site adapter.Site) string {
	if isSet(site.Getenv, pureVariable) {
		return "OpenCode loads no plugin while " + pureVariable + " is set; unset it"
	}
	return ""
}

const pureVariable = "OPENCODE_PURE"

func isSet(getenv adapter.Getenv, name string) bool {
	on, _ := strconv.ParseBool(getenv(name)) // anything else is off
	return on
}
