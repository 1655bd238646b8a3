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
	"oarlock/internal/run"
	"oarlock/internal/store"
)

const usage = `oarlock-cluster is the part of oarlock that speaks to Temporal. Keep it beside oarlock or on PATH, and use:

  oarlock worker --cluster HOST:PORT --remote URL
  oarlock run PLAN --cluster HOST:PORT --remote URL
`

// Main does what oarlock has handed over, and returns the exit status.
func Main(args []string, out, errOut io.Writer) int {
	var request run.ClusterRequest
	if len(args) != 2 || json.Unmarshal([]byte(args[1]), &request) != nil {
		fmt.Fprint(errOut, usage)
		if len(args) == 1 && (args[0] == "--help" || args[0] == "-h") {
			return 0
		}
		return problem.Usage.ExitStatus()
	}
	verb := run.ClusterVerb(args[0])
	answer, err := do(context.Background(), verb, request, out, errOut)
	answer.Reply = problem.ReplyTo(err)
	// A worker has taken oarlock's place, and speaks to the person.
	if verb != run.ClusterWork || err != nil && request.Worker.JSON {
		_ = json.NewEncoder(out).Encode(answer)
	} else if err != nil {
		fmt.Fprintf(cleanWriter{errOut}, "oarlock: %s\n", answer.Error.Sentence())
	}
	if err != nil {
		return answer.Error.Code.ExitStatus()
	}
	return 0
}

func do(ctx context.Context, verb run.ClusterVerb, request run.ClusterRequest, out, errOut io.Writer) (answer run.ClusterAnswer, err error) {
	mismatch := problem.New(problem.Failed, "%s is of another release than oarlock", run.ClusterProgram).WithHint("install both from one release")
	if request.Protocol != run.ClusterProtocol {
		return answer, mismatch
	}
	proc.Oarlock, store.Collector = request.Oarlock, gc.MakeRoom
	st, err := store.Open(request.Home)
	if err != nil {
		return answer, err
	}
	switch verb {
	case run.ClusterCheck:
		return check(ctx, request)
	case run.ClusterSubmit:
		return answer, submit(ctx, st, request.Run)
	case run.ClusterSync:
		m, _, err := openMirror(ctx, st, request.Run)
		if err != nil {
			return answer, err
		}
		defer m.server.Close()
		return answer, m.sync(ctx, false)
	case run.ClusterRelay:
		store.AfterCommit = notify.Observe
		return answer, relay(ctx, st, request.Run)
	case run.ClusterDiscover:
		answer.Warnings, err = discover(ctx, st, request.Cluster, request.Checkout)
		return answer, err
	case run.ClusterStop:
		return answer, stop(ctx, st, request.Run, request.Task)
	case run.ClusterWork:
		return answer, work(st, request.Cluster, request.Worker, out, errOut)
	}
	return answer, mismatch
}
