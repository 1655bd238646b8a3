package mockmodel

import (
	"fmt"
	"strings"
)

// The usage that every answer reports.
const (
	InputTokens  = 1000
	OutputTokens = 50
)

type object = map[string]any

// encoder turns a reply into the events of one API's stream.
type encoder func(Request, Reply) []object

func encoderFor(path string) encoder {
	switch {
	case strings.HasSuffix(path, "/messages"):
		return anthropicEvents
	case strings.HasSuffix(path, "/responses"):
		return responsesEvents
	case strings.HasSuffix(path, "/chat/completions"):
		return chatEvents
	case strings.HasSuffix(path, ":generateContent"), strings.HasSuffix(path, ":streamGenerateContent"):
		return geminiEvents
	default:
		return nil
	}
}

func (r Request) id(prefix string, index int) string {
	return fmt.Sprintf("%s_%04d_%d", prefix, r.number, index)
}

func anthropicEvents(request Request, reply Reply) []object {
	events := []object{{"type": "message_start", "message": object{
		"id": request.id("msg", 0), "type": "message", "role": "assistant", "model": request.Body.Get("model").Str,
		"content": []any{}, "stop_reason": nil, "usage": object{"input_tokens": InputTokens, "output_tokens": 1},
	}}}
	index := 0
	block := func(start, delta object) {
		events = append(events,
			object{"type": "content_block_start", "index": index, "content_block": start},
			object{"type": "content_block_delta", "index": index, "delta": delta},
			object{"type": "content_block_stop", "index": index})
		index++
	}
	if reply.Text != "" {
		block(object{"type": "text", "text": ""}, object{"type": "text_delta", "text": reply.Text})
	}
	stop := "end_turn"
	for i, call := range reply.Calls {
		stop = "tool_use"
		block(object{"type": "tool_use", "id": request.id("toolu", i), "name": call.Name, "input": object{}},
			object{"type": "input_json_delta", "partial_json": encodeJSON(call.Input)})
	}
	return append(events,
		object{"type": "message_delta", "delta": object{"stop_reason": stop}, "usage": object{"output_tokens": OutputTokens}},
		object{"type": "message_stop"})
}

func responsesEvents(request Request, reply Reply) []object {
	var items []object
	if reply.Text != "" {
		items = append(items, object{
			"type": "message", "role": "assistant", "id": request.id("msg", 0),
			"content": []object{{"type": "output_text", "text": reply.Text}},
		})
	}
	for i, call := range reply.Calls {
		item := object{"call_id": request.id("call", i), "name": call.Name}
		if call.Namespace != "" {
			item["namespace"] = call.Namespace
		}
		if freeform, ok := call.Input.(string); ok {
			item["type"], item["input"] = "custom_tool_call", freeform
		} else {
			item["type"], item["arguments"] = "function_call", encodeJSON(call.Input)
		}
		items = append(items, item)
	}
	id := request.id("resp", 0)
	events := []object{{"type": "response.created", "response": object{"id": id}}}
	for i, item := range items {
		events = append(events, object{"type": "response.output_item.done", "output_index": i, "item": item})
	}
	usage := object{"input_tokens": InputTokens, "output_tokens": OutputTokens, "total_tokens": InputTokens + OutputTokens}
	return append(events, object{"type": "response.completed", "response": object{"id": id, "usage": usage}})
}

// chatEvents is a stream of chunks, or one whole completion for a request that wants no stream.
func chatEvents(request Request, reply Reply) []object {
	message, stop := object{"role": "assistant", "content": reply.Text}, "stop"
	var calls []object
	for i, call := range reply.Calls {
		calls = append(calls, object{
			"index": i, "id": request.id("call", i), "type": "function", "function": object{"name": call.Name, "arguments": encodeJSON(call.Input)},
		})
		message["tool_calls"], stop = calls, "tool_calls"
	}
	event := func(kind string, choice object) object {
		choice["index"] = 0
		return object{"id": request.id("chat", 0), "object": kind, "created": request.Time.Unix(), "model": request.Body.Get("model").Str, "choices": []object{choice}}
	}
	events := []object{event("chat.completion", object{"message": message, "finish_reason": stop})}
	if request.streams() {
		events = []object{event("chat.completion.chunk", object{"delta": message}), event("chat.completion.chunk", object{"delta": object{}, "finish_reason": stop})}
	}
	events[len(events)-1]["usage"] = object{"prompt_tokens": InputTokens, "completion_tokens": OutputTokens, "total_tokens": InputTokens + OutputTokens}
	return events
}

func (r Request) streams() bool {
	if strings.HasSuffix(r.Path, "/chat/completions") {
		return r.Body.Get("stream").Bool()
	}
	return !strings.HasSuffix(r.Path, ":generateContent")
}

func geminiEvents(_ Request, reply Reply) []object {
	parts := []object{}
	if reply.Text != "" {
		parts = append(parts, object{"text": reply.Text})
	}
	for _, call := range reply.Calls {
		parts = append(parts, object{"functionCall": object{"name": call.Name, "args": call.Input}})
	}
	return []object{{
		"candidates": []object{{"content": object{"role": "model", "parts": parts}, "finishReason": "STOP"}},
		"usageMetadata": object{
			"promptTokenCount": InputTokens, "candidatesTokenCount": OutputTokens, "totalTokenCount": InputTokens + OutputTokens,
		},
	}}
}
