package claude

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"oarlock/internal/adapter"
)

func (Adapter) TestedVersion() string { return "2.1.358" }

func (Adapter) ClassOf(tool string) adapter.ToolClass { return classOfTool(tool) }

func classOfTool(tool string) adapter.ToolClass {
	switch tool {
	case "Write", "Edit", "MultiEdit", "NotebookEdit", "CronCreate":
		return adapter.Edits
	case "Bash", "Monitor", "PowerShell":
		return adapter.Runs
	case "Agent", "Task", "Workflow", "EnterWorktree", "RemoteTrigger":
		return adapter.Moves
	case "Skill", "SendMessage", "ScheduleWakeup":
		return adapter.Delegates
	case "Read", "Glob", "Grep", "WebFetch", "WebSearch", "ToolSearch", "DeferredToolPlaceholder", "StructuredOutput", "ReportFindings",
		"ListAgents", "TaskStop", "CronList", "CronDelete", "AskUserQuestion", "EnterPlanMode", "ExitPlanMode",
		"TodoWrite", "TaskCreate", "TaskGet", "TaskUpdate", "TaskList",
		"ExitWorktree": // it only undoes this session's EnterWorktree
		return adapter.Inert
	default:
		return adapter.Unclassed
	}
}

func describeTool(e *adapter.Event, input gjson.Result) {
	switch classOfTool(e.Tool.Name) {
	case adapter.Edits:
		if path := editedFile(e.Tool.Name, input); path != "" {
			e.Tool.Paths, e.Tool.Replaces = []string{adapter.Absolute(e.Dir, path)}, e.Tool.Name == "Write"
		}
	case adapter.Runs:
		e.Tool.Command = input.Get("command").Str
	case adapter.Moves:
		e.Tool.MakesWorktree = moves(e.Tool.Name, input)
	default:
	}
}

func editedFile(tool string, input gjson.Result) string {
	switch {
	case tool == "NotebookEdit":
		return input.Get("notebook_path").Str
	case tool == "CronCreate" && input.Get("durable").Bool():
		return filepath.Join(".claude", "scheduled_tasks.json")
	default:
		return input.Get("file_path").Str
	}
}

// moves reports that a call would have the work done in another worktree, or in the cloud.
func moves(tool string, input gjson.Result) bool {
	switch tool {
	case "Agent", "Task":
		return input.Get("isolation").Str != ""
	case "Workflow":
		return strings.Contains(input.Get("script").Str, "isolation:")
	case "RemoteTrigger":
		return !slices.Contains([]string{"list", "get", "list_runs", "get_run_log"}, input.Get("action").Str)
	default:
		return true
	}
}

// editsFiles knows the tools that --allow edit permits.
func editsFiles(tool string) bool { return classOfTool(tool) == adapter.Edits && tool != "CronCreate" }
