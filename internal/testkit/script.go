package testkit

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/rogpeppe/go-internal/testscript"
	"github.com/tidwall/gjson"

	"oarlock/internal/standin"
)

// Scripts runs the testscripts in dir. Each starts in a World's repository, $WORK/repo, where its
// files are committed on main; those under outside/ stay in $WORK/outside. The stand-in is on PATH as claude.
// Beside testscript's own commands there are:
//
//	exits N COMMAND…          run a program that must exit with status N
//	json PATH VALUE…          the last stdout has these values at these gjson paths; null for null
//	setjson VAR PATH          set a variable from the last stdout
//	eventually SCRIPT         wait until a shell script succeeds
//	agent A                   start a hand-started agent, and set $A to its name
//	agent A write PATH TEXT   these print what the hooks said, and fail on a denial
//	agent A sh SCRIPT
//	agent A prompt TEXT
//	agent A hook EVENT [JSON]
//	agent A kill
func Scripts(t *testing.T, dir string) {
	t.Helper()
	Binary(t)
	testscript.Run(t, testscript.Params{
		Dir:                 dir,
		RequireExplicitExec: true,
		Setup:               setUpScript,
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": exits, "json": checkJSON, "setjson": setJSON, "eventually": eventually, "agent": driveAgent,
		},
	})
}

type scriptState struct {
	world  *World
	agents map[string]*Agent
}

func state(ts *testscript.TestScript) *scriptState {
	s, _ := ts.Value(scriptKey{}).(*scriptState)
	return s
}

type scriptKey struct{}

func setUpScript(env *testscript.Env) error {
	t, _ := env.T().(testing.TB)
	files := Must(os.ReadDir(env.WorkDir))(t)
	OK(t, os.Mkdir(filepath.Join(env.WorkDir, ".repo"), 0o755))
	for _, file := range files {
		if name := file.Name(); name != ".tmp" && name != "outside" {
			OK(t, os.Rename(filepath.Join(env.WorkDir, name), filepath.Join(env.WorkDir, ".repo", name)))
		}
	}
	OK(t, os.Rename(filepath.Join(env.WorkDir, ".repo"), filepath.Join(env.WorkDir, "repo")))
	w := newWorld(t, env.WorkDir).UseStandIn()
	w.Commit("Start")
	env.Vars, env.Cd = append(env.Vars, w.Env...), w.Repo
	env.Values[scriptKey{}] = &scriptState{world: w, agents: map[string]*Agent{}}
	env.Defer(w.EndProcesses)
	return nil
}

func exits(ts *testscript.TestScript, _ bool, args []string) {
	got := 0
	if err := ts.Exec(args[1], args[2:]...); err != nil {
		exit, ok := errors.AsType[*exec.ExitError](err)
		if !ok {
			ts.Fatalf("%v", err)
		}
		got = exit.ExitCode()
	}
	if strconv.Itoa(got) != args[0] {
		ts.Fatalf("exit status %d, want %s", got, args[0])
	}
}

func stdoutJSON(ts *testscript.TestScript, path string) string {
	stdout := ts.ReadFile("stdout")
	value := gjson.Get(stdout, path)
	if !json.Valid([]byte(stdout)) || !value.Exists() {
		ts.Fatalf("stdout is not one JSON document with %s", path)
	}
	if value.Type == gjson.String {
		return value.Str
	}
	return value.Get("@ugly").Raw
}

func checkJSON(ts *testscript.TestScript, neg bool, args []string) {
	if len(args) == 0 || len(args)%2 != 0 {
		ts.Fatalf("usage: json PATH VALUE…")
	}
	for i := 0; i < len(args); i += 2 {
		if got := stdoutJSON(ts, args[i]); (got == args[i+1]) == neg {
			ts.Fatalf("%s is %s", args[i], got)
		}
	}
}

func setJSON(ts *testscript.TestScript, _ bool, args []string) {
	ts.Setenv(args[0], stdoutJSON(ts, args[1]))
}

func eventually(ts *testscript.TestScript, _ bool, args []string) {
	Eventually(state(ts).world.T, args[0], func() bool { return ts.Exec("sh", "-c", args[0]) == nil })
}

func driveAgent(ts *testscript.TestScript, neg bool, args []string) {
	s := state(ts)
	if len(args) == 1 {
		a := s.world.In(ts.MkAbs(".")).SilentAgent(uuid.NewString())
		fmt.Fprintln(ts.Stdout(), a.Hook("SessionStart", Fields{"source": "startup"}).Context)
		s.agents[args[0]] = a
		ts.Setenv(args[0], a.Name())
		return
	}
	var r standin.Response
	a, rest := s.agents[args[0]], args[2:]
	switch args[1] {
	case "write":
		r = a.Write(rest[0], strings.Join(rest[1:], " ")+"\n")
	case "sh":
		r = a.Shell(rest[0])
	case "prompt":
		r = a.Prompt(rest[0])
	case "hook":
		fields := Fields{}
		if len(rest) > 1 {
			ts.Check(json.Unmarshal([]byte(rest[1]), &fields))
		}
		r = a.Hook(rest[0], fields)
	case "kill":
		a.Kill()
	default:
		ts.Fatalf("an agent cannot %s", args[1])
	}
	fmt.Fprint(ts.Stdout(), r.Stdout, r.Denied, r.Context, r.Continue)
	fmt.Fprint(ts.Stderr(), r.Stderr)
	if failed := r.Denied != "" || r.Status != 0; failed != neg {
		ts.Fatalf("exit status %d, denial %q", r.Status, r.Denied)
	}
}
