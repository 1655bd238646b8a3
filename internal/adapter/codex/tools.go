package codex

import "oarlock/internal/adapter"

func (Adapter) TestedVersion() string { return "0.177.3" }

// ClassOf implements adapter.Classifier. Hooks know exec_command as Bash.
func (Adapter) ClassOf(tool string) adapter.ToolClass {
	switch tool {
	case "apply_patch":
		return adapter.Edits
	case "exec_command", "Bash":
		return adapter.Runs
	case "write_stdin":
		return adapter.Unseen
	case "exec", "spawn_agent", "send_input", "send_message", "resume_agent", "followup_task":
		return adapter.Delegates
	case "view_image", "web_search", "tool_search", "update_plan",
		"request_user_input", "request_user_input_async", "send_message_to_user_async", "wait", "sleep", "clock__curr_time",
		"list_mcp_resources", "list_mcp_resource_templates", "read_mcp_resource",
		"list_agent_models", "list_agents", "wait_agent", "close_agent", "interrupt_agent":
		return adapter.Inert
	default:
		return adapter.Unclassed
	}
}
