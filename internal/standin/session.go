package standin

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/tidwall/gjson"

	"oarlock/internal/git"
)

// Fields are parts of a hook's payload or of a stream's event.
type Fields = map[string]any

// Response is what came of one step.
type Response struct {
	Denied   string // a hook's reason for denying the tool call
	Context  string // what the hooks told the model
	Continue string // a hook's reason for not ending the turn
	Raw      string // all that the hooks printed

	Stdout, Stderr string // of a shell command
	Status         int    // of a shell command, or else of a hook
}

// session is one conversation in one process.
type session struct {
	id, dir string
	hooks   map[string][]string // commands by event
	env     []string
	calls   int
}

// loadHooks reads the --settings flag and the repository's local settings.
func (s *session) loadHooks(flag string) error {
	sources := []string{flag}
	if flag != "" && !gjson.Valid(flag) {
		content, err := os.ReadFile(flag)
		if err != nil {
			return err
		}
		sources[0] = string(content)
	}
	if checkout, err := git.Find(s.dir); err == nil {
		content, _ := os.ReadFile(filepath.Join(git.Folder(checkout.Repo), ".claude", "settings.local.json"))
		sources = append(sources, string(content))
	}
	s.hooks = map[string][]string{}
	for _, source := range sources {
		for event, groups := range gjson.Get(source, "hooks").Map() {
			for _, hook := range groups.Get("#.hooks|@flatten").Array() {
				if command := hook.Get("command").Str; !hook.Get("asyncRewake").Bool() && !slices.Contains(s.hooks[event], command) {
					s.hooks[event] = append(s.hooks[event], command)
				}
			}
		}
	}
	return nil
}

// command prepares a shell in a process session of its own, as Claude Code does.
func (s *session) command(script string) *exec.Cmd {
	cmd := exec.Command("sh", "-c", script)
	cmd.Env = slices.Concat(os.Environ(), s.env,
		[]string{"CLAUDECODE=1", "CLAUDE_CODE_SESSION_ID=" + s.id, fmt.Sprint("CLAUDE_PID=", os.Getpid())})
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return cmd
}

// hook calls the hooks of an event and adds what they say to r.
func (s *session) hook(r *Response, event string, fields ...Fields) {
	payload := Fields{"session_id": s.id, "cwd": s.dir, "hook_event_name": event}
	for _, more := range fields {
		maps.Copy(payload, more)
	}
	input, _ := json.Marshal(payload)
	for _, script := range s.hooks[event] {
		cmd := s.command(script)
		cmd.Stdin = bytes.NewReader(input)
		output, _ := cmd.Output()
		reply := gjson.ParseBytes(output)
		r.Raw += string(output)
		r.Status = cmp.Or(r.Status, cmd.ProcessState.ExitCode())
		if context := reply.Get("hookSpecificOutput.additionalContext").Str; context != "" {
			r.Context = strings.TrimPrefix(r.Context+"\n"+context, "\n")
		}
		if reply.Get("hookSpecificOutput.permissionDecision").Str == "deny" {
			r.Denied = reply.Get("hookSpecificOutput.permissionDecisionReason").Str
		}
		if reply.Get("decision").Str == "block" {
			r.Continue = reply.Get("reason").Str
		}
	}
}

// toolCall is a tool's name and input, and what it does once the hooks have let it.
type toolCall struct {
	id, name string
	input    Fields
	do       func(*Response) error
}

func (s *session) newCall(name string, input Fields, do func(*Response) error) toolCall {
	s.calls++
	return toolCall{id: fmt.Sprintf("toolu_%d_%d", os.Getpid(), s.calls), name: name, input: input, do: do}
}

func (s *session) write(path, content string) toolCall {
	if !filepath.IsAbs(path) {
		path = s.dir + "/" + path
	}
	return s.newCall("Write", Fields{"file_path": path, "content": content}, func(*Response) error {
		return errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644))
	})
}

func (s *session) shell(script string) toolCall {
	return s.newCall("Bash", Fields{"command": script}, func(r *Response) error {
		var stdout, stderr strings.Builder
		cmd := s.command(script)
		// A child left in the background may keep the output open.
		cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &stdout, &stderr, time.Second
		err := cmd.Run()
		r.Stdout, r.Stderr, r.Status = stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()
		if r.Status == 0 {
			return nil
		}
		return err
	})
}

// use runs a tool call between its hooks.
func (s *session) use(call toolCall, extra Fields) (r Response) {
	fields := Fields{"tool_name": call.name, "tool_input": call.input, "tool_use_id": call.id}
	s.hook(&r, "PreToolUse", fields, extra)
	if r.Denied != "" {
		return r
	}
	after := "PostToolUse"
	if err := call.do(&r); err != nil {
		after, fields["error"], r.Status = "PostToolUseFailure", err.Error(), cmp.Or(r.Status, 1)
	}
	s.hook(&r, after, fields, extra)
	return r
}
