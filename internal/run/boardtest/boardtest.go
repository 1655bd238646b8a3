// Package boardtest makes up the states of tasks, for tests of runs that are too large to run.
package boardtest

import (
	"crypto/rand"
	"fmt"
	"time"

	"github.com/google/uuid"

	"oarlock/internal/plan"
	"oarlock/internal/run/board"
	"oarlock/internal/value"
)

// Failed is the nth task of a run, whose proof has failed. Its ids are random, and so compress as little as real ones.
func Failed(n int) board.TaskState {
	commit := func() string { return fmt.Sprintf("%x%x", [16]byte(uuid.New()), uuid.New().ID()|1<<31) }
	start, end := value.At(time.Unix(int64(n)*7, int64(n)*13e6)), value.At(time.Unix(int64(n)*7+300, int64(n)*17e6))
	job := func(step board.Step, status value.Text) board.StepJob {
		return board.StepJob{Step: step, UUID: uuid.NewString(), Status: status, StartTime: start, EndTime: end}
	}
	failure := board.NewFailure(board.StepProof, "exit 1: got "+rand.Text()+rand.Text()+", want "+rand.Text()+rand.Text(), "")
	return board.TaskState{Status: plan.Failed, Reason: failure.Reason, Job: uuid.NewString(), StartTime: start, EndTime: end, Attempt: board.Attempt{
		Number: 1, StartTime: start, EndTime: end, Worker: "worker", Failure: failure, Start: commit(),
		Work: board.Work{Base: commit(), Seal: value.Text(commit())},
		Jobs: []board.StepJob{job(board.StepRun, "succeeded"), job(board.StepProof, "failed")},
	}}
}
