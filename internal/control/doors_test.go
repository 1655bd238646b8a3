// These tests drive the built program, which has no race detector, so a run with -race would only repeat them.
//go:build !race

package control_test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	. "oarlock/internal/testkit"
)

// request is a verb on a target. folder is where the dashboard has that target, and flag a switch of the verb.
type request struct{ verb, folder, target, flag string }

// door makes a request, and gives the code of its refusal or "".
type door func(request) string

func terminal(w *World, caller *Agent) door {
	run := w.Run
	if caller != nil {
		run = caller.Run
	}
	return func(r request) string {
		args := []string{"--json", r.verb, r.target}
		if r.flag != "" {
			args = append(args, "--"+r.flag)
		}
		if r.verb == "resume" || r.verb == "pick" {
			args = append(args, "--detach")
		}
		return gjson.Get(run(args...).Stdout, "error.code").Str
	}
}

func dashboard(w *World, _ *Agent) door {
	d := w.Dashboard()
	return func(r request) string {
		action := r.verb
		if r.flag == "undo" {
			action += "?undo"
		} else if r.flag != "" {
			action = r.flag
		}
		address := d.Origin + "/" + r.folder + "/" + strings.Replace(r.target, "/", "/tasks/", 1) + "/" + action
		post := Must(http.NewRequest(http.MethodPost, address, strings.NewReader("confirmed=yes")))(w.T)
		post.Header = http.Header{"Authorization": {"Bearer " + d.Token}, "Origin": {d.Origin}, "Content-Type": {"application/x-www-form-urlencoded"}}
		answer, err := http.DefaultClient.Do(post)
		OK(w.T, err)
		defer answer.Body.Close()
		body := Must(io.ReadAll(answer.Body))(w.T)
		Equal(w.T, address+" answers in JSON", json.Valid(body), true)
		return gjson.GetBytes(body, "error.code").Str
	}
}

func mcp(w *World, caller *Agent) door {
	transport := &sdk.CommandTransport{Command: w.Command("mcp", "--jobs")}
	session := Must(sdk.NewClient(&sdk.Implementation{Name: "test"}, nil).Connect(w.T.Context(), transport, nil))(w.T)
	w.T.Cleanup(func() { OK(w.T, session.Close()) })
	return func(r request) string {
		arguments := map[string]any{"name": r.target}
		if r.flag != "" {
			arguments[r.flag] = true
		}
		params := &sdk.CallToolParams{Name: r.verb, Arguments: arguments}
		if caller != nil {
			params.Meta = sdk.Meta{"sessionId": caller.ConversationID}
		}
		result := Must(session.CallTool(w.T.Context(), params))(w.T)
		if !result.IsError {
			return ""
		}
		code, _, _ := strings.Cut(result.Content[0].(*sdk.TextContent).Text, ":")
		return code
	}
}

// setScene has starter start work of each kind, and returns the uuid of the job that did the task done/t.
func setScene(w *World, starter *Agent) string {
	w.Write("../live.yaml", `name: live
tasks:
  - {id: slow, run: exec sleep 600}
  - {id: other, run: exec sleep 600}
  - {id: bad, run: "false"}
  - {id: flaky, run: '! mkdir $HOME/flaked && touch flaky'}`)
	w.Write("../done.yaml", "name: done\ntasks: [{id: t, agent: claude, prompt: '@write t.txt done'}]")
	w.Write("../rivals.yaml", "name: rivals\ntasks: [{id: t, tries: 2, pick: you, run: touch t}]")
	for _, args := range [][]string{
		{"start", "--name", "sleeper", "--", "exec sleep 600"},
		{"start", "--name", "broken", "--", "! mkdir $HOME/broke"},
		{"start", "--name", "made", "--worktree", "--", "touch made.txt"},
		{"run", "--detach", "../live.yaml"},
		{"run", "../done.yaml"},
		{"run", "../rivals.yaml"},
	} {
		starter.Run(args...)
	}
	w.Run("wait", "broken", "made", "live/bad", "live/flaky")
	return gjson.Get(w.OK("--json", "show", "done/t"), "job").Str
}

func TestEveryDoorGivesEachCallerTheSameAnswer(t *testing.T) {
	t.Parallel()
	const notYours = "not_yours"
	const tasks = "live tasks.#.status"
	// The steps follow one another. The person and the starter get code, and then find field of a record as in after.
	steps := []struct {
		request
		code, field, after string
	}{
		{request{"stop", "jobs", "nobody", ""}, "unknown_name", "", ""},
		{request{"resume", "jobs", "sleeper", ""}, "job_running", "sleeper status", `"running"`},
		{request{"stop", "jobs", "sleeper", ""}, "", "sleeper status", `"stopped"`},
		{request{"land", "jobs", "sleeper", ""}, "usage", "", ""},
		{request{"resume", "jobs", "broken", ""}, "", "broken status", `"succeeded"`},
		{request{"land", "jobs", "made", ""}, "", "made delivery.state", `"landed"`},
		{request{"resume", "runs", "live/slow", "skip"}, "job_running", tasks, `["running","running","failed","failed"]`},
		{request{"stop", "runs", "live/slow", ""}, "", tasks, `["stopped","running","failed","failed"]`},
		{request{"resume", "runs", "live/bad", "skip"}, "", tasks, `["stopped","running","skipped","failed"]`},
		{request{"resume", "runs", "live/flaky", ""}, "", tasks, `["stopped","running","skipped","done"]`},
		{request{"stop", "runs", "live", ""}, "", tasks, `["stopped","stopped","skipped","done"]`},
		{request{"land", "runs", "live", ""}, "unfinished", "live delivery.state", `"none"`},
		{request{"resume", "runs", "live", ""}, "", tasks, `["running","running","skipped","done"]`},
		{request{"resume", "runs", "done/t", ""}, "usage", "done/t attempts", "1"},
		{request{"resume", "jobs", "JOB", ""}, "usage", "JOB launches", "1"},
		{request{"pick", "runs", "rivals/t-2", ""}, "", "rivals tasks.#.status", `["dropped","done"]`},
		{request{"pick", "runs", "rivals/t-1", ""}, "rival_chosen", "", ""},
		{request{"drop", "runs", "live/slow", ""}, "job_running", "", ""},
		{request{"drop", "runs", "done/t", ""}, "", "done/t status", `"dropped"`},
		{request{"drop", "runs", "done/t", "undo"}, "", "done/t status", `"done"`},
		{request{"drop", "runs", "done", ""}, "", "done delivery.state", `"dropped"`},
		{request{"land", "runs", "done", ""}, "dropped", "", ""},
		{request{"drop", "runs", "done", "undo"}, "", "done delivery.state", `"none"`},
		{request{"land", "runs", "done", ""}, "", "done delivery.state", `"landed"`},
		{request{"drop", "runs", "done/t", ""}, "already_landed", "done/t status", `"done"`},
		{request{"drop", "jobs", "made", ""}, "already_landed", "", ""},
	}
	for name, open := range map[string]func(*World, *Agent) door{"terminal": terminal, "dashboard": dashboard, "mcp": mcp} {
		for _, who := range []string{"person", "starter", "stranger"} {
			if name == "dashboard" && who != "person" { // only the person has its token
				continue
			}
			t.Run(name+"/"+who, func(t *testing.T) {
				t.Parallel()
				w := New(t).UseStandIn()
				callers := map[string]*Agent{"starter": w.Agent(), "stranger": w.Agent()}
				job := setScene(w, callers["starter"])
				ask, person := open(w, callers[who]), terminal(w, nil)
				for _, step := range steps {
					step.target = strings.Replace(step.target, "JOB", job, 1)
					what, code := step.verb+" "+step.target+" "+step.flag, step.code
					if who == "stranger" && code != "unknown_name" {
						Equal(t, what, ask(step.request), notYours)
						Equal(t, what+", by the person afterwards", person(step.request), code)
					} else {
						Equal(t, what, ask(step.request), code)
					}
					if record, field, ok := strings.Cut(strings.Replace(step.field, "JOB", job, 1), " "); ok {
						Eventually(t, step.field+" to be "+step.after+" after "+what, func() bool {
							return gjson.Get(w.OK("--json", "show", record), field).Raw == step.after
						})
					}
				}
			})
		}
	}
}

func TestEveryDoorAddsATask(t *testing.T) {
	t.Parallel()
	w := New(t)
	w.Write("../p.yaml", "name: p\ntasks: [{id: a, run: touch a}]")
	w.OK("run", "../p.yaml")
	w.OK("start", "--into", "p", "--name", "typed", "--needs", "a", "--proof", "test -e b", "--", "cp", "a", "b")

	d := w.Dashboard()
	form := url.Values{"name": {"posted"}, "needs": {"a, typed"}, "work": {"cp b c"}, "agent": {""}}
	post := Must(http.NewRequest(http.MethodPost, d.Origin+"/runs/p/add", strings.NewReader(form.Encode())))(t)
	post.Header = http.Header{"Authorization": {"Bearer " + d.Token}, "Origin": {d.Origin}, "Content-Type": {"application/x-www-form-urlencoded"}}
	answer, err := http.DefaultClient.Do(post)
	OK(t, err)
	defer answer.Body.Close()
	Contains(t, string(Must(io.ReadAll(answer.Body))(t)), "has the new task posted")

	session := Must(sdk.NewClient(&sdk.Implementation{Name: "test"}, nil).Connect(t.Context(), &sdk.CommandTransport{Command: w.Command("mcp", "--jobs")}, nil))(t)
	defer session.Close()
	arguments := map[string]any{"into": "p", "needs": []string{"posted"}, "command": []string{"cp c d"}}
	Equal(t, "MCP refuses", Must(session.CallTool(t.Context(), &sdk.CallToolParams{Name: "start", Arguments: arguments}))(t).IsError, false)
	w.OK("wait", "p")
	Equal(t, "tasks", field(w, "p", "tasks.#.id"), `["a","typed","posted","cp-c-d"]`)
}
