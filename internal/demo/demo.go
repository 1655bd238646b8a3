// Package demo shows oarlock at work. The agents are scripted; the hooks, shims, controller and git are the real ones.
// Whatever it says has happened, it has checked.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"

	"github.com/mitchellh/go-wordwrap"

	"oarlock/internal/adapter"
	"oarlock/internal/adapter/kinds"
	"oarlock/internal/problem"
	"oarlock/internal/standin"
	"oarlock/internal/store"
	"oarlock/internal/text"
	"oarlock/internal/web"
)

// Options choose what the demo shows.
type Options struct {
	Agent adapter.Kind // the user's real CLI that gets the plan; "" for the scripted one
	// Web, if set, is given the dashboard once it listens. The demo then leaves work to act on, and lasts until ctx ends.
	Web  func(*web.Server)
	Port int
}

// Step is one thing that was done, and what came of it.
type Step struct {
	Part   string `json:"part"`
	Action string `json:"action"`
	Result string `json:"result"`
}

type demo struct {
	*scratch
	Options
	out    io.Writer
	part   string
	steps  []Step
	agents []*scriptedAgent
	served chan error
}

// Run narrates to out, and leaves no file or process behind.
func Run(ctx context.Context, opts Options, out io.Writer) (steps []Step, err error) {
	if opts.Agent != "" {
		cli, err := kinds.Find(string(opts.Agent))
		if err != nil {
			return nil, err
		}
		opts.Agent = cli.Traits().Kind
		if _, err := exec.LookPath(cli.Traits().Program); err != nil {
			return nil, problem.New(problem.Usage, "%s is not on PATH", cli.Traits().Program).WithHint("install it, or leave out --agent")
		}
	}
	st, err := newScratch()
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, st.remove()) }()
	s := &demo{scratch: st, Options: opts, out: out}
	parts := []func(context.Context) error{s.build, s.shareCheckout, s.killAndResume, s.runPlan, s.revise, s.land}
	if opts.Web != nil {
		parts = []func(context.Context) error{s.build, s.serve, s.shareCheckout, s.killAndResume, s.leaveWork, s.runPlan, s.waitForCtrlC}
	}
	s.say("The agents here are scripted, with no model. The hooks, supervisors and git are real,")
	s.say("in a temporary repository that is removed at the end.")
	for _, part := range parts {
		err := part(ctx)
		if ctx.Err() != nil {
			return s.steps, nil // Ctrl-C is how a person leaves
		} else if err != nil {
			return s.steps, problem.New(problem.Failed, "the demo went wrong: %w", err)
		}
	}
	s.say("\nIn a repository of your own: go install ./cmd/..., then oarlock init. Or watch this with: demo --web")
	return s.steps, nil
}

func (s *demo) say(format string, args ...any) {
	fmt.Fprintln(s.out, text.Clean(fmt.Sprintf(format, args...)))
}

func (s *demo) begin(part, title string) {
	s.part = part
	s.say("\n%s", title)
}

// tell narrates one step, with the temporary folder left out of what oarlock printed.
func (s *demo) tell(action, result string) {
	result = strings.ReplaceAll(result, s.root+"/", "")
	s.steps = append(s.steps, Step{s.part, action, result})
	s.say("  %s", action)
	for line := range strings.Lines(result) {
		s.say("      %s", strings.ReplaceAll(wordwrap.WrapString(strings.TrimRight(line, "\n"), width), "\n", "\n      "))
	}
}

// width keeps the narration within 100 columns.
const width = 93

// scriptedAgent is a scripted agent that the person has started by hand.
type scriptedAgent struct {
	*standin.Client
	name string
}

func (s *demo) startAgent(ctx context.Context, prompt string) (*scriptedAgent, error) {
	client, err := standin.Start(s.command(ctx, s.scripted, s.path("scripted", standin.Program)))
	if err != nil {
		return nil, err
	}
	for _, request := range []standin.Request{
		{Hook: "SessionStart", Fields: standin.Fields{"source": "startup"}},
		{Hook: "UserPromptSubmit", Fields: standin.Fields{"prompt": prompt}},
	} {
		if _, err := client.Do(request); err != nil {
			return nil, err
		}
	}
	var live []struct{ Name, Task string }
	err = s.read(ctx, &live, "agents")
	for _, a := range live {
		if a.Task == prompt {
			s.agents = append(s.agents, &scriptedAgent{client, a.Name})
			return s.agents[len(s.agents)-1], nil
		}
	}
	return nil, errors.Join(err, errors.New("the hooks registered no agent"))
}

// may takes a step that must pass.
func (a *scriptedAgent) may(request standin.Request) error {
	r, err := a.Do(request)
	if err == nil && (r.Denied != "" || r.Status != 0) {
		err = fmt.Errorf("%s was stopped: %s%s", a.name, r.Denied, r.Stderr)
	}
	return err
}

// mayNot takes a step that must be denied, and returns what the agent is told.
func (a *scriptedAgent) mayNot(request standin.Request) (string, error) {
	r, err := a.Do(request)
	if err == nil && r.Denied == "" {
		err = fmt.Errorf("%s was not denied %s%s", a.name, request.Write, request.Shell)
	}
	return r.Denied, err
}

func (s *demo) serve(ctx context.Context) error {
	st, err := store.Open(s.path("state"))
	if err != nil {
		return err
	}
	server, err := web.Listen(st, web.Options{Port: s.Port})
	if err != nil {
		return err
	}
	s.say("\nThe dashboard is at %s", server.URL)
	s.Web(server)
	// The browser has the user's environment. What is started from the dashboard must have the scratch's.
	os.Clearenv()
	for _, entry := range s.scripted {
		name, value, _ := strings.Cut(entry, "=")
		err = errors.Join(err, os.Setenv(name, value))
	}
	s.served = make(chan error, 1)
	go func() { s.served <- server.Serve(ctx) }()
	return err
}

// leaveWork gives the person something to answer and something to resume.
func (s *demo) leaveWork(ctx context.Context) error {
	err := s.agents[0].may(standin.Request{Shell: `oarlock ask you "Should the broken oars count as stock?"`})
	for _, args := range [][]string{
		{"start", "--name", "labels", "--", `test -e ../printer || { touch ../printer; echo "the printer is out of paper"; exit 1; }; echo "printed 36 labels"`},
		{"start", "--name", "doorbell", "--", `while sleep 2; do date "+%T a customer came in"; done`},
	} {
		_, failure := output(s.oarlock(ctx, s.scripted, args...))
		err = errors.Join(err, failure)
	}
	return err
}

func (s *demo) waitForCtrlC(ctx context.Context) error {
	s.say("\nIn the dashboard, answer %s's question, resume labels and land till. Ctrl-C ends the demo.", s.agents[0].name)
	return <-s.served
}
