package claude

import (
	"slices"

	"oarlock/internal/adapter"
	"oarlock/internal/text"
)

// verbPatterns match oarlock's verbs, which cannot write to the store from Claude Code's sandbox.
// Opening the store to the sandbox instead would open it to every command.
func verbPatterns(oarlock string) (patterns []string) {
	for _, program := range []string{"oarlock", text.Shell(oarlock)} {
		for _, verb := range adapter.Verbs() {
			patterns = append(patterns, program+" "+verb+" *")
		}
	}
	return patterns
}

// excludeVerbs lets oarlock's verbs run outside Claude Code's sandbox.
func excludeVerbs(d *adapter.Document, oarlock string) error {
	for _, pattern := range verbPatterns(oarlock) {
		if listed, _ := d.Get("sandbox", "excludedCommands").([]any); slices.Contains(listed, any(pattern)) {
			continue
		}
		if err := d.Append(pattern, "sandbox", "excludedCommands"); err != nil {
			return err
		}
	}
	return nil
}

// withSandbox makes init do the same where the sandbox is on, and deinit undo it.
func withSandbox(file adapter.SettingsFile, site adapter.Site) adapter.SettingsFile {
	file.Remove = andThen(file.Remove, func(d *adapter.Document) error {
		d.DeleteStrings(verbPatterns(site.Oarlock), "sandbox", "excludedCommands")
		return nil
	})
	if enabled, _ := lookup(sources(site, ""), "sandbox.enabled"); enabled.Bool() {
		file.Add = andThen(file.Add, func(d *adapter.Document) error { return excludeVerbs(d, site.Oarlock) })
		file.Caveat = "Claude Code's sandbox is on, so oarlock's commands for claims and mail were added to sandbox.excludedCommands."
	}
	return file
}

func andThen(first func([]byte) ([]byte, error), change func(*adapter.Document) error) func([]byte) ([]byte, error) {
	return func(content []byte) ([]byte, error) {
		content, err := first(content)
		if err != nil || content == nil {
			return nil, err
		}
		d, err := adapter.ParseDocument(content, false)
		if err == nil {
			err = change(d)
		}
		if err != nil {
			return nil, err
		}
		return d.Bytes(), nil
	}
}
