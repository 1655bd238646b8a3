package demo

import (
	"context"
	"errors"
	"os"
	"strings"

	"oarlock/internal/standin"
	"oarlock/internal/store"
	"oarlock/internal/web"
)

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
