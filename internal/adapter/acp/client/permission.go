package client

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"

	sdk "github.com/coder/acp-go-sdk"
	"github.com/tidwall/gjson"

	"oarlock/internal/adapter"
	"oarlock/internal/adapter/acp"
	"oarlock/internal/git"
	"oarlock/internal/realpath"
	"oarlock/internal/text"
)

// answer takes the agent's requests. The client offers no files and no terminal, so there is only one.
func (c *client) answer(_ context.Context, method string, params json.RawMessage) (any, *sdk.RequestError) {
	if method != sdk.ClientMethodSessionRequestPermission {
		return nil, sdk.NewMethodNotFound(method)
	}
	request := gjson.ParseBytes(params)
	// An answer for always could be saved in the person's settings, so it is the last resort of a job that may do anything.
	wanted := []sdk.PermissionOptionKind{sdk.PermissionOptionKindRejectOnce}
	if c.decide(request.Get("toolCall")) {
		wanted = []sdk.PermissionOptionKind{sdk.PermissionOptionKindAllowOnce}
		if c.Allow == adapter.AllowShell {
			wanted = append(wanted, sdk.PermissionOptionKindAllowAlways)
		}
	}
	for _, kind := range wanted {
		if id := request.Get(`options.#(kind=="` + string(kind) + `").optionId`); id.Exists() {
			return sdk.RequestPermissionResponse{Outcome: sdk.NewRequestPermissionOutcomeSelected(sdk.PermissionOptionId(id.Str))}, nil
		}
	}
	return sdk.RequestPermissionResponse{Outcome: sdk.NewRequestPermissionOutcomeCancelled()}, nil
}

func (c *client) decide(asked gjson.Result) (allowed bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, k, known := c.callOf(asked)
	needs := c.needs(k)
	k.allowed, k.refused = needs == "", needs != ""
	if k.refused {
		c.show(k)
		c.out.print(acp.Event{Type: acp.Refused, Tool: k.tool(), Text: k.summary, Flag: needs})
		if c.turn != nil {
			c.turn.last = wasRefused
		}
	}
	k.unannounced = k.unannounced || !known
	c.noteBusy()
	return k.allowed
}

// needs is what would allow a call, or "" if the launch's level does.
func (c *client) needs(k *call) string {
	const edit, shell = "--allow edit", "--allow shell"
	inside := !k.vague && !slices.ContainsFunc(k.paths, func(path string) bool { return !c.bounds.holds(path) })
	switch {
	case k.changesFiles() && slices.ContainsFunc(k.paths, c.bounds.isOthers):
		return "a path in its own worktree"
	case c.Allow == adapter.AllowShell:
		return ""
	case k.kind == sdk.ToolKindExecute:
		if !k.vague && c.approved(k.command) && (k.dir == "" || c.bounds.resolve(k.dir) == c.bounds.dir) {
			return ""
		}
	case k.kind == sdk.ToolKindRead, k.kind == sdk.ToolKindSearch, k.kind == sdk.ToolKindThink:
		if inside {
			return ""
		}
	case k.changesFiles() && inside && len(k.paths) > 0 && !slices.ContainsFunc(k.paths, c.widens):
		if c.Allow == adapter.AllowEdit {
			return ""
		}
		return edit
	}
	return shell
}

// approved accepts a task's proof as it is written, also after a change to the folder that the agent is in.
func (c *client) approved(command string) bool {
	command = strings.TrimSpace(command)
	if rest, ok := strings.CutPrefix(command, "cd "+text.Shell(c.bounds.dir)+" && "); ok {
		command = rest
	}
	return slices.ContainsFunc(c.Approve, func(script string) bool { return strings.TrimSpace(script) == command })
}

// widens reports a file through which an edit could run commands.
func (c *client) widens(path string) bool {
	within := strings.TrimPrefix(c.bounds.resolve(path), c.bounds.own.Root)
	return adapter.PathHas(within, ".git") || adapter.PathHas(within, c.Settings...)
}

// bounds is the worktree that the agent works in.
type bounds struct {
	dir string
	own git.Checkout
}

func findBounds() (b bounds, err error) {
	if b.dir, err = realpath.Of("."); err == nil {
		b.own, err = git.Find(b.dir)
	}
	return b, err
}

// resolve follows every link that a write to the path would, also one whose target does not exist yet.
func (b bounds) resolve(path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		path = os.Getenv("HOME") + "/" + rest
	} else if !filepath.IsAbs(path) {
		path = b.dir + "/" + path
	}
	const mostLinks = 40
	real, links := "/", 0
	for rest := path; rest != ""; {
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		next := filepath.Join(real, name)
		target, err := os.Readlink(next)
		switch {
		case err != nil:
			real = next
			continue
		case links == mostLinks:
			return "/"
		case filepath.IsAbs(target):
			real = "/"
		}
		rest, links = target+"/"+rest, links+1
	}
	return realpath.Spelling(real)
}

// list names paths for a reader, from the agent's folder.
func (b bounds) list(paths []string) string {
	var names []string
	for _, path := range paths {
		names = append(names, strings.TrimPrefix(path, b.dir+"/"))
	}
	return strings.Join(slices.Compact(names), ", ")
}

func under(path, folder string) bool { return folder != "" && strings.HasPrefix(path+"/", folder+"/") }

func (b bounds) holds(path string) bool { return under(b.resolve(path), b.own.Root) }

// isOthers reports a path in the repository's git directory, or in another of its checkouts.
func (b bounds) isOthers(path string) bool {
	path = b.resolve(path)
	if under(path, b.own.Root) {
		return false
	}
	for dir := path; dir != "/"; dir = filepath.Dir(dir) {
		if other, ok := git.At(dir); ok && other.Repo == b.own.Repo {
			return true
		}
	}
	return under(path, b.own.Repo)
}
