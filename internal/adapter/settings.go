package adapter

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tailscale/hujson"

	"oarlock/internal/text"
)

// HookTimeout is how long a CLI lets a hook run.
const HookTimeout = 30 * time.Second

// HookCommand is the shell command of a hook. Settings and jobs use the same one, so a CLI that has both runs it once.
func HookCommand(oarlock string, kind Kind) string {
	return text.Shell(oarlock, "hook", string(kind))
}

// Quietly goes before a HookCommand whose CLI would take the shell's "not found" for a denial.
const Quietly = "2>/dev/null "

// HookGroup is one entry in an event's list of hooks.
type HookGroup struct {
	Hooks []Hook `json:"hooks"`
}

// Hook is one command that a CLI runs.
type Hook struct {
	Type        string `json:"type"`
	Command     string `json:"command"`
	Timeout     int    `json:"timeout"` // in the CLI's own unit
	AsyncRewake bool   `json:"asyncRewake,omitempty"`
}

// HookSettings edits a file of the form {"hooks": {EVENT: [GROUP]}}, which Claude Code, Codex and Gemini CLI share.
type HookSettings struct {
	Kind     Kind
	Oarlock  string
	Groups   map[string]HookGroup // by event
	Comments bool                 // the CLI allows comments in the file
	// Entries are further values of oarlock's own in the file, such as its MCP server.
	Entries []SettingsEntry
}

// SettingsEntry is a value under a path of keys.
type SettingsEntry struct {
	Path  []string
	Value any
}

// SameHook gives each event one group that runs command for every tool.
func SameHook(command string, timeout int, events ...string) map[string]HookGroup {
	groups := make(map[string]HookGroup, len(events))
	for _, event := range events {
		groups[event] = HookGroup{Hooks: []Hook{{Type: "command", Command: command, Timeout: timeout}}}
	}
	return groups
}

// File is the settings file at path.
func (s HookSettings) File(path string) SettingsFile {
	return SettingsFile{Path: path, Add: s.Add, Remove: s.Remove, Commands: s.Commands}
}

func (s HookSettings) Add(content []byte) ([]byte, error) {
	d, err := ParseDocument(content, s.Comments)
	if err != nil {
		return nil, err
	}
	missing := s.sweep(d, s.Groups)
	for _, event := range slices.Sorted(maps.Keys(missing)) {
		if err := d.Append(missing[event], "hooks", event); err != nil {
			return nil, err
		}
	}
	for _, entry := range s.Entries {
		if err := d.Set(entry.Value, entry.Path...); err != nil {
			return nil, err
		}
	}
	return d.Bytes(), nil
}

func (s HookSettings) Remove(content []byte) ([]byte, error) {
	d, err := ParseDocument(content, s.Comments)
	if err != nil || content == nil {
		return nil, err
	}
	s.sweep(d, nil)
	for _, entry := range s.Entries {
		d.Delete(entry.Path...)
	}
	return d.Bytes(), nil
}

// Commands is SettingsFile.Commands. Each is listed once, and the one that waits to wake an agent is left out.
func (s HookSettings) Commands(content []byte) ([]string, error) {
	installed, err := s.Installed(content)
	var commands []string
	for _, hook := range installed {
		if !slices.Contains(commands, hook.Command) && !strings.HasSuffix(hook.Command, RewakeFlag) {
			commands = append(commands, hook.Command)
		}
	}
	return commands, err
}

// InstalledHook is one of oarlock's hooks, and its place in a file.
type InstalledHook struct {
	Event        string
	Group, Index int
	Command      string
}

// Installed lists oarlock's hooks in a file.
func (s HookSettings) Installed(content []byte) ([]InstalledHook, error) {
	d, err := ParseDocument(content, s.Comments)
	if err != nil {
		return nil, err
	}
	var installed []InstalledHook
	for _, event := range eventsIn(d) {
		for g, group := range elements(d.find([]string{"hooks", event})) {
			for i, hook := range elements(member(&group, "hooks")) {
				if command := commandOf(hook); s.owns(command) {
					installed = append(installed, InstalledHook{Event: event, Group: g, Index: i, Command: command})
				}
			}
		}
	}
	return installed, nil
}

// sweep takes oarlock's hooks out, but puts a wanted group in the place of an old one, because
// Codex trusts the user's other hooks by their place. It returns the groups that found no place.
func (s HookSettings) sweep(d *Document, wanted map[string]HookGroup) map[string]HookGroup {
	missing := maps.Clone(wanted)
	for _, event := range eventsIn(d) {
		path := []string{"hooks", event}
		list, ok := d.find(path).Value.(*hujson.Array)
		if !ok || len(list.Elements) == 0 {
			continue
		}
		for g := len(list.Elements) - 1; g >= 0; g-- {
			if !s.sweepGroup(&list.Elements[g]) {
				continue
			}
			if group, ok := missing[event]; ok {
				d.replace(&list.Elements[g], group, len(path)+1)
				delete(missing, event)
			} else {
				list.Elements = without(list.Elements, g, itself)
			}
		}
		d.prune(path)
	}
	return missing
}

// sweepGroup reports a group that is oarlock's alone. From one that it shares, it takes oarlock's hooks.
func (s HookSettings) sweepGroup(group *hujson.Value) (ours bool) {
	hooks := member(group, "hooks")
	foreign := func(hook hujson.Value) bool { return !s.owns(commandOf(hook)) }
	if len(elements(hooks)) == 0 {
		return false
	}
	list, _ := hooks.Value.(*hujson.Array)
	if !slices.ContainsFunc(list.Elements, foreign) {
		return true
	}
	for i := len(list.Elements) - 1; i >= 0; i-- {
		if !foreign(list.Elements[i]) {
			list.Elements = without(list.Elements, i, itself)
		}
	}
	return false
}

// owns knows oarlock's hook wherever the program was when it was installed. Other tools have a `hook claude` too.
func (s HookSettings) owns(command string) bool {
	command = strings.TrimPrefix(command, Quietly)
	program, ok := strings.CutSuffix(strings.TrimSuffix(command, " "+RewakeFlag), " hook "+string(s.Kind))
	return ok && (program == text.Shell(s.Oarlock) || strings.Contains(filepath.Base(program), "oarlock"))
}

func eventsIn(d *Document) []string {
	events, _ := d.Get("hooks").(map[string]any)
	return slices.Sorted(maps.Keys(events))
}

func elements(value *hujson.Value) []hujson.Value {
	if value == nil {
		return nil
	}
	if list, ok := value.Value.(*hujson.Array); ok {
		return list.Elements
	}
	return nil
}

func commandOf(hook hujson.Value) string {
	value := member(&hook, "command")
	if value == nil {
		return ""
	}
	command, _ := decode(value).(string)
	return command
}

func itself(value *hujson.Value) *hujson.Value { return value }
