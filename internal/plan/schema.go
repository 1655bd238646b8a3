package plan

import "oarlock/internal/adapter"

type object = map[string]any

// Schema is a JSON Schema of the plan file, for editors. Parse checks more: ids, needs, globs, and that
// each task has work once the defaults are applied.
func Schema(kinds []adapter.Traits) map[string]any {
	kindNames := make([]adapter.Kind, len(kinds))
	for i, k := range kinds {
		kindNames[i] = k.Kind
	}
	agent := objectSchema(agentKeys())
	agent["properties"].(object)["kind"].(object)["examples"] = kindNames // an agent with acp or command is a kind too
	restrict(agent, "allow", allowLevels())

	task := objectSchema(taskKeys())
	restrict(task, "pick", picks())
	task["required"] = []string{"id"}
	task["not"] = object{"required": []string{"run", "agent"}}

	schema := objectSchema(planKeys())
	schema["$schema"] = "https://json-schema.org/draft/2020-12/schema"
	schema["title"] = "oarlock plan"
	schema["required"] = []string{"tasks"}
	schema["$defs"] = object{"agent": agent, "task": task}
	return schema
}

func restrict(schema object, name string, values any) {
	properties, _ := schema["properties"].(object)
	property, _ := properties[name].(object)
	property["type"], property["enum"] = "string", values
}

func objectSchema(keys []key) object {
	properties := object{}
	for _, k := range keys {
		property := k.shape.schema()
		property["description"] = k.doc
		properties[k.name] = property
	}
	return object{"type": "object", "properties": properties, "additionalProperties": false}
}

func (s shape) schema() object {
	// An editor sees "run: true" and "id: 1" as a boolean and a number; Parse takes the text.
	scalar := []string{"string", "number", "boolean"}
	switch s {
	case aList:
		return object{"type": append([]string{"array"}, scalar...), "items": object{"type": scalar}}
	case aCount:
		return object{"type": "integer", "minimum": 1}
	case someTries:
		return object{"type": []string{"integer", "array"}, "minimum": 1, "maximum": MaxTries, "minItems": 1, "maxItems": MaxTries, "items": object{"type": scalar}}
	case anAmount:
		return object{"type": "number", "exclusiveMinimum": 0}
	case aBool:
		return object{"type": "boolean"}
	case aDuration:
		return object{"type": "string", "pattern": `^([0-9.]+(ns|us|ms|s|m|h|d|w))+$`}
	case anEnv:
		return object{"type": "object", "additionalProperties": object{"type": scalar}}
	case someAgents:
		return object{"type": "object", "additionalProperties": object{"$ref": "#/$defs/agent"}}
	case aSandbox:
		schema := objectSchema(sandboxKeys())
		schema["type"] = []string{"boolean", "object"}
		return schema
	case aTask:
		return objectSchema(defaultKeys())
	case someTasks:
		return object{"type": "array", "minItems": 1, "maxItems": MaxTasks, "items": object{"$ref": "#/$defs/task"}}
	default:
		return object{"type": scalar}
	}
}
