package standin

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// conversation is what outlives a launch.
type conversation struct {
	Parts   [][]string // the steps of each launch to come
	CostUSD *float64
}

// launch is one headless run.
type launch struct {
	*session
	conversation
	out     io.Writer
	resumed bool
	budget  float64
	spent   float64
	result  Fields
	tasks   []task // in the background
}

func (l *launch) run(in io.Reader) (status int, err error) {
	prompt, err := io.ReadAll(in)
	if err != nil {
		return 1, err
	}
	l.result = Fields{"subtype": "success", "is_error": false, "result": "Done."}
	steps, err := l.begin(string(prompt))
	if errors.Is(err, os.ErrNotExist) {
		l.fail(Fields{"subtype": "error_during_execution", "errors": []string{"No conversation found with session ID: " + l.id}})
		l.emit("result", l.result)
		return 1, nil
	}
	if err != nil {
		return 1, err
	}
	source := "startup"
	if l.resumed {
		source = "resume"
	}
	l.hook(&Response{}, "SessionStart", Fields{"source": source})
	defer l.hook(&Response{}, "SessionEnd", Fields{"reason": "other"})
	l.emit("system", Fields{"subtype": "init", "model": "scripted"})
	l.hook(&Response{}, "UserPromptSubmit", Fields{"prompt": string(prompt)})
	for _, step := range steps {
		if err := l.step(step); err != nil {
			return 1, fmt.Errorf("@%s: %w", step, err)
		}
		if l.result["is_error"] == true {
			status = 1
			break
		}
	}
	if status == 0 && len(l.tasks) > 0 {
		l.awaitTasks()
	}
	l.endTurn()
	return status, l.save()
}

func (l *launch) endTurn() {
	if l.result["is_error"] == false {
		l.hook(&Response{}, "Stop", Fields{"last_assistant_message": l.result["result"]})
	}
	if l.CostUSD != nil {
		l.result["total_cost_usd"] = *l.CostUSD
	}
	l.emit("result", l.result)
}

func (l *launch) file(suffix string) string {
	return filepath.Join(os.Getenv("HOME"), ".standin", filepath.Base(l.id)+suffix)
}

// begin loads or starts the conversation, and returns this launch's steps.
func (l *launch) begin(prompt string) ([]string, error) {
	if l.resumed {
		saved, err := os.ReadFile(l.file(".json"))
		if err != nil {
			return nil, err
		}
		if err := json.Unmarshal(saved, &l.conversation); err != nil {
			return nil, err
		}
	}
	if parts := script(prompt); len(parts[0]) > 0 || len(l.Parts) == 0 {
		l.Parts = parts
	}
	steps := l.Parts[0]
	if len(l.Parts) > 1 {
		l.Parts = l.Parts[1:]
	}
	l.env = []string{"STANDIN_PROMPT=" + l.file(".prompt")}
	if err := l.save(); err != nil {
		return nil, err
	}
	return steps, os.WriteFile(l.file(".prompt"), []byte(prompt), 0o600)
}

func (l *launch) save() error {
	saved, _ := json.Marshal(l.conversation)
	return errors.Join(os.MkdirAll(filepath.Dir(l.file("")), 0o700), os.WriteFile(l.file(".json"), saved, 0o600))
}

func script(prompt string) [][]string {
	parts := [][]string{nil}
	for line := range strings.Lines(prompt) {
		switch step, ok := strings.CutPrefix(strings.TrimSpace(line), "@"); {
		case !ok || strings.HasPrefix(step, "@"): // prose, or a diff's hunk
		case step == "next":
			parts = append(parts, nil)
		default:
			parts[len(parts)-1] = append(parts[len(parts)-1], step)
		}
	}
	return parts
}

func (l *launch) step(step string) error {
	verb, rest, _ := strings.Cut(step, " ")
	switch verb {
	case "write":
		path, content, _ := strings.Cut(rest, " ")
		l.call(l.write(path, strings.ReplaceAll(content, `\n`, "\n")+"\n"))
	case "sh":
		l.call(l.shell(rest))
	case "background":
		l.call(l.background(rest))
	case "wait":
		l.awaitTasks()
	case "say":
		rest = strings.ReplaceAll(rest, `\n`, "\n")
		l.result["result"] = rest
		l.message("assistant", Fields{"type": "text", "text": rest})
	case "answer":
		l.result["result"], l.result["structured_output"] = rest, json.RawMessage(rest)
	case "cost":
		return l.spend(rest)
	case "fail":
		l.fail(Fields{"result": rest})
	case "limit":
		wait, err := time.ParseDuration(rest)
		l.emit("rate_limit_event", Fields{"rate_limit_info": Fields{"status": "rejected", "resetsAt": time.Now().Add(wait).Unix()}})
		l.fail(Fields{"result": "You've hit your limit"})
		return err
	default:
		return errors.New("no such step")
	}
	return nil
}

func (l *launch) spend(usd string) error {
	cost, err := strconv.ParseFloat(usd, 64)
	if l.CostUSD == nil {
		l.CostUSD = new(0.0)
	}
	*l.CostUSD += cost
	l.spent += cost
	if l.budget > 0 && l.spent >= l.budget {
		l.fail(Fields{"subtype": "error_max_budget_usd", "errors": []string{"Reached maximum budget"}})
	}
	return err
}

func (l *launch) fail(fields Fields) {
	l.result["is_error"] = true
	maps.Copy(l.result, fields)
}

func (l *launch) call(call toolCall) {
	l.message("assistant", Fields{"type": "tool_use", "id": call.id, "name": call.name, "input": call.input})
	r := l.use(call, nil)
	content := r.Stdout + r.Stderr
	if r.Denied != "" {
		content = fmt.Sprintf("PreToolUse:%s hook error: %s", call.name, r.Denied)
	}
	l.message("user", Fields{"type": "tool_result", "tool_use_id": call.id, "content": content, "is_error": r.Denied != "" || r.Status != 0})
}

func (l *launch) message(role string, block Fields) {
	l.emit(role, Fields{"message": Fields{"role": role, "content": []Fields{block}}})
}

func (l *launch) emit(kind string, event Fields) {
	event["type"], event["session_id"] = kind, l.id
	_ = json.NewEncoder(l.out).Encode(event)
}

// task is a command that runs in the background.
type task struct {
	id, script string
	cmd        *exec.Cmd
}

func (l *launch) background(script string) toolCall {
	call := l.newCall("Bash", Fields{"command": script, "run_in_background": true}, nil)
	call.do = func(r *Response) error {
		cmd := l.command(script)
		if err := cmd.Start(); err != nil {
			return err
		}
		l.tasks, r.Stdout = append(l.tasks, task{call.id, script, cmd}), "Command running in background."
		l.listTasks()
		return nil
	}
	return call
}

func (l *launch) listTasks() {
	listed := []Fields{}
	for _, t := range l.tasks {
		listed = append(listed, Fields{"task_id": t.id, "task_type": "local_bash", "description": t.script})
	}
	l.emit("system", Fields{"subtype": "background_tasks_changed", "tasks": listed})
}

// awaitTasks gives a result, as Claude Code does while commands still run, and begins another turn when they have ended.
func (l *launch) awaitTasks() {
	l.endTurn()
	for len(l.tasks) > 0 {
		_ = l.tasks[0].cmd.Wait() // a script sees a failure by its effects
		l.tasks = l.tasks[1:]
		l.listTasks()
	}
	l.emit("system", Fields{"subtype": "init", "model": "scripted"})
	l.hook(&Response{}, "UserPromptSubmit", Fields{"prompt": "<task-notification>completed</task-notification>"})
	l.message("assistant", Fields{"type": "text", "text": "The background commands have ended."})
}
