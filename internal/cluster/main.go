package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"io"

	"oarlock/internal/gc"
	"oarlock/internal/notify"
	"oarlock/internal/problem"
	"oarlock/internal/proc"
	"oarlock/internal/run/mirror"
	"oarlock/internal/store"
)

const usage = `oarlock-cluster is the part of oarlock that speaks to Temporal. Keep it beside oarlock or on PATH, and use:

  oarlock worker --cluster HOST:PORT --remote URL
  oarlock run PLAN --cluster HOST:PORT --remote URL
`

// Main does what oarlock has handed over, and returns the exit status.
func Main(args []string, out, errOut io.Writer) int {
	var request mirror.Request
	if len(args) != 2 || json.Unmarshal([]byte(args[1]), &request) != nil {
		fmt.Fprint(errOut, usage)
		if len(args) == 1 && (args[0] == "--help" || args[0] == "-h") {
			return 0
		}
		return problem.Usage.ExitStatus()
	}
	verb := mirror.Verb(args[0])
	answer, err := do(context.Background(), verb, request, out, errOut)
	answer.Reply = problem.ReplyTo(err)
	// A worker has taken oarlock's place, and speaks to the person.
	if verb != mirror.Serve || err != nil && request.Worker.JSON {
		_ = json.NewEncoder(out).Encode(answer)
	} else if err != nil {
		fmt.Fprintf(cleanWriter{errOut}, "oarlock: %s\n", answer.Error.Sentence())
	}
	if err != nil {
		return answer.Error.Code.ExitStatus()
	}
	return 0
}

func do(ctx context.Context, verb mirror.Verb, request mirror.Request, out, errOut io.Writer) (answer mirror.Answer, err error) {
	mismatch := problem.New(problem.Failed, "%s is of another release than oarlock", mirror.Program).WithHint("install both from one release")
	if request.Protocol != mirror.Protocol {
		return answer, mismatch
	}
	proc.Oarlock, store.Collector = request.Oarlock, gc.MakeRoom
	st, err := store.Open(request.Home)
	if err != nil {
		return answer, err
	}
	switch verb {
	case mirror.Check:
		return check(ctx, request)
	case mirror.Submit:
		return answer, submit(ctx, st, request.Run)
	case mirror.Sync:
		m, _, err := openFollower(ctx, st, request.Run)
		if err != nil {
			return answer, err
		}
		defer m.server.Close()
		return answer, m.sync(ctx, false)
	case mirror.Relay:
		store.AfterCommit = notify.Observe
		return answer, relay(ctx, st, request.Run)
	case mirror.Find:
		answer.Warnings, err = discover(ctx, st, request.Cluster, request.Checkout)
		return answer, err
	case mirror.Stop:
		return answer, stop(ctx, st, request.Run)
	case mirror.Deliver:
		return answer, deliver(ctx, st, request.Run, request.Order)
	case mirror.Serve:
		return answer, work(st, request.Cluster, request.Worker, out, errOut)
	}
	return answer, mismatch
}
