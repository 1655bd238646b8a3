package opencode

import "oarlock/internal/adapter"

func (Adapter) TestedVersion() string { return "1.19.5" }

func (Adapter) ClassOf(tool string) adapter.ToolClass {
	switch tool {
	case "write", "edit", "multiedit", "apply_patch", "patch":
		return adapter.Edits
	case "bash":
		return adapter.Runs
	case "task":
		return adapter.Delegates
	case "read", "glob", "grep", "webfetch", "websearch", "skill", "todowrite", "question", "invalid":
		return adapter.Inert
	default:
		return adapter.Unclassed
	}
}
