package standin

import "os/exec"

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
