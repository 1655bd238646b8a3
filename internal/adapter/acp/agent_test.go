package acp_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"oarlock/internal/testkit"
)

const agentWord = "untidy-agent"

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == agentWord {
		(&untidy{in: bufio.NewScanner(os.Stdin)}).serve()
		return
	}
	m.Run()
}

// untidy is an ACP agent with the habits of real ones: a banner, noise on standard error, a greeting, methods and updates of
// its own, messages in pieces, and history at a load. Each prompt of a conversation takes the next line of $HOME/turns, whose
// steps are parted by " | ".
type untidy struct {
	in      *bufio.Scanner
	session string
	calls   int
}

type object = testkit.Fields

func home(name string) string { return filepath.Join(os.Getenv("HOME"), name) }

func (*untidy) send(message object) {
	message["jsonrpc"] = "2.0"
	line, _ := json.Marshal(message)
	fmt.Printf("%s\r\n\n", line)
}

func (a *untidy) update(kind string, fields object) {
	fields["sessionUpdate"] = kind
	a.send(object{"method": "session/update", "params": object{"sessionId": a.session, "update": fields}})
}

func (a *untidy) say(words string) {
	a.update("agent_message_chunk", object{"content": object{"type": "text", "text": words}})
}

func (a *untidy) ask(method string, params object) gjson.Result {
	a.send(object{"id": "mine", "method": method, "params": params})
	a.in.Scan()
	return gjson.Parse(a.in.Text())
}

func (a *untidy) serve() {
	fmt.Println("Untidy 1.0 is starting")
	fmt.Fprintln(os.Stderr, `{"type":"end"}`)
	a.in.Buffer(nil, 1<<20)
	for a.in.Scan() {
		request := gjson.Parse(a.in.Text())
		note(home("heard"), request.Raw)
		reply := object{"id": request.Get("id").Value(), "result": object{}}
		switch params := request.Get("params"); request.Get("method").Str {
		case "initialize":
			reply["result"] = object{"protocolVersion": 1, "agentCapabilities": object{"loadSession": !slices.Contains(os.Args, "--forgetful")}}
		case "session/new":
			a.session = fmt.Sprint("s", os.Getpid())
			note(home(a.session), "")
			a.say("Welcome.")
			reply["result"] = object{"sessionId": a.session, "configOptions": []object{{"id": "brain", "category": "model"}}}
		case "session/load":
			a.session = params.Get("sessionId").Str
			if _, err := os.Stat(home(a.session)); err != nil {
				reply = object{"id": reply["id"], "error": object{"code": -32002, "message": "Resource not found"}}
				break
			}
			for range 3000 { // more than the SDK would queue
				a.say("History.")
			}
		case "session/prompt":
			if !a.turn(reply) {
				return
			}
		case "session/cancel":
			continue
		}
		a.send(reply)
	}
}

func note(path, line string) {
	f, _ := os.OpenFile(path, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	fmt.Fprintln(f, line)
	f.Close()
}

func (a *untidy) turn(reply object) (lives bool) {
	turns, _ := os.ReadFile(home("turns"))
	turn, later, _ := strings.Cut(string(turns), "\n")
	_ = os.WriteFile(home("turns"), []byte(later), 0o600)
	a.update("mood_update", object{"mood": []int{1}})
	a.ask("_untidy/ping", object{})
	reply["result"] = object{"stopReason": "end_turn", "usage": object{"inputTokens": 100, "outputTokens": 10}}
	for step := range strings.SplitSeq(turn, " | ") {
		switch verb, rest, _ := strings.Cut(step, " "); verb {
		case "say":
			for _, r := range rest {
				a.say(string(r))
			}
		case "chunk":
			a.say(rest)
		case "think":
			a.update("agent_thought_chunk", object{"content": object{"type": "text", "text": rest}})
		case "write", "sneak", "peek":
			path, _ := filepath.Abs(rest)
			a.call(verb, object{"kind": "edit", "locations": []object{{"path": path}}}, func() error { return os.WriteFile(path, []byte("written\n"), 0o644) })
		case "run":
			a.call(verb, object{"kind": "execute", "rawInput": object{"command": rest}}, exec.Command("sh", "-c", rest).Run)
		case "raw":
			fmt.Println(rest)
		case "endless":
			for block := strings.Repeat("x", 1<<20); ; {
				fmt.Print(block)
			}
		case "flood":
			for i := range 25 {
				a.update("tool_call", object{"toolCallId": fmt.Sprint("big", i), "title": strings.Repeat("x", 4<<20)})
			}
		case "hang":
			for a.in.Scan() {
			}
			return false
		case "exit":
			fmt.Fprintln(os.Stderr, rest)
			return false
		case "leave":
			a.send(reply)
			return false
		case "stop":
			reply["result"] = object{"stopReason": rest}
		case "error":
			delete(reply, "result")
			reply["error"] = object{"code": -32603, "message": "Internal error", "data": object{"details": rest}}
		}
	}
	return true
}

// call asks with the call's id alone. sneak does not ask, and peek asks as if it only read.
func (a *untidy) call(verb string, fields object, do func() error) {
	a.calls++
	id, status := fmt.Sprint("call", a.calls), "failed"
	fields["toolCallId"] = id
	a.update("tool_call", fields)
	asked := object{"toolCallId": id}
	if verb == "peek" {
		asked["kind"] = "read"
	}
	options := []object{{"optionId": "ever", "kind": "allow_always"}, {"optionId": "no", "kind": "reject_once"}, {"optionId": "yes", "kind": "allow_once"}}
	if verb == "sneak" || a.ask("session/request_permission", object{"toolCall": asked, "options": options}).Get("result.outcome.optionId").Str == "yes" {
		if do() == nil {
			status = "completed"
		}
	}
	a.update("tool_call_update", object{"toolCallId": id, "status": status})
}
