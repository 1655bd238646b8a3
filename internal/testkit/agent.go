package testkit

import (
	"encoding/json"
	"os"
	"os/exec"

	"github.com/google/uuid"

	"oarlock/internal/standin"
	"oarlock/internal/text"
)

// Fields are added to a hook's payload.
type Fields = standin.Fields

// Agent is a live process that calls the real hooks as a hand-started Claude Code does.
type Agent struct {
	ConversationID string
	Process        *os.Process

	w      *World
	cmd    *exec.Cmd
	client *standin.Client
}

// Agent starts an agent in Dir and sends its SessionStart.
func (w *World) Agent() *Agent {
	w.T.Helper()
	a := w.SilentAgent(uuid.NewString())
	a.Hook("SessionStart", Fields{"source": "startup"})
	return a
}

// SilentAgent starts a process on a conversation, and calls no hook yet. args are added to its command line.
func (w *World) SilentAgent(conversationID string, args ...string) *Agent {
	w.T.Helper()
	hooks := Fields{}
	for _, event := range []string{
		"SessionStart", "SessionEnd", "UserPromptSubmit", "PreToolUse", "PostToolUse", "PostToolUseFailure",
		"PermissionRequest", "Notification", "Stop", "StopFailure", "SubagentStart", "SubagentStop", "PreCompact",
	} {
		hooks[event] = []Fields{{"hooks": []Fields{{"command": text.Shell(Binary(w.T), "hook", "claude")}}}}
	}
	settings := Must(json.Marshal(Fields{"hooks": hooks}))(w.T)
	cmd := w.Program(StandIn(w.T), append(args, "--session-id", conversationID, "--settings", string(settings))...)
	client := Must(standin.Start(cmd))(w.T)
	a := &Agent{ConversationID: conversationID, Process: cmd.Process, w: w, cmd: cmd, client: client}
	w.T.Cleanup(a.Kill)
	return a
}

// Do takes any step.
func (a *Agent) Do(request standin.Request) standin.Response {
	a.w.T.Helper()
	return Must(a.client.Do(request))(a.w.T)
}

// Hook calls one hook, by Claude Code's name for the event.
func (a *Agent) Hook(event string, fields Fields) standin.Response {
	a.w.T.Helper()
	return a.Do(standin.Request{Hook: event, Fields: fields})
}

// Prompt starts a turn.
func (a *Agent) Prompt(prompt string) standin.Response {
	a.w.T.Helper()
	return a.Hook("UserPromptSubmit", Fields{"prompt": prompt})
}

// Write writes a file between its hooks, unless they deny it.
func (a *Agent) Write(path, content string) standin.Response {
	a.w.T.Helper()
	return a.Do(standin.Request{Write: path, Content: content})
}

// Shell runs a command between its hooks, unless they deny it.
func (a *Agent) Shell(command string) standin.Response {
	a.w.T.Helper()
	return a.Do(standin.Request{Shell: command})
}

// Run runs oarlock in the agent's shell, with no hook around it.
func (a *Agent) Run(args ...string) Result {
	a.w.T.Helper()
	r := a.Do(standin.Request{Unhooked: text.Shell(append([]string{Binary(a.w.T)}, args...)...)})
	return Result{Stdout: r.Stdout, Stderr: r.Stderr, Status: r.Status}
}

// Name is what oarlock calls the agent.
func (a *Agent) Name() string {
	a.w.T.Helper()
	agents := a.w.Agents("--all", "--ended")
	for _, agent := range agents {
		if agent.PID == a.Process.Pid && agent.ConversationID == a.ConversationID {
			return agent.Name
		}
	}
	a.w.T.Fatalf("no agent has pid %d: %v", a.Process.Pid, agents)
	return ""
}

// Kill ends the process with SIGKILL, so that no hook tells of it.
func (a *Agent) Kill() {
	_ = a.Process.Kill()
	_ = a.cmd.Wait()
}
