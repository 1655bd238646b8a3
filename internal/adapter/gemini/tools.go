package gemini

import "oarlock/internal/adapter"

func (Adapter) TestedVersion() string { return "0.72.0" }

func (Adapter) ClassOf(tool string) adapter.ToolClass {
	switch tool {
	case "write_file", "replace":
		return adapter.Edits
	case shellTool:
		return adapter.Runs
	case subagentTool:
		return adapter.Delegates
	case "read_file", "read_many_files", "list_directory", "glob", "grep_search", "google_web_search", "web_fetch", "get_internal_docs",
		"activate_skill", "ask_user", "write_todos", "update_topic", "complete_task", "enter_plan_mode", "exit_plan_mode",
		"list_mcp_resources", "read_mcp_resource", "list_background_processes", "read_background_output":
		return adapter.Inert
	default:
		return adapter.Unclassed
	}
}
