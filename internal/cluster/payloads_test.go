package cluster

import (
	"path/filepath"
	"testing"

	"github.com/google/uuid"
	commonpb "go.temporal.io/api/common/v1"
	"go.temporal.io/sdk/converter"

	"oarlock/internal/git"
	"oarlock/internal/plan"
	"oarlock/internal/remote"
	"oarlock/internal/run/board"
	"oarlock/internal/run/boardtest"
	. "oarlock/internal/testkit"
)

func TestTheLargestBoardOfFailedTasksReachesAnotherMachineThroughTheRemote(t *testing.T) {
	t.Parallel()
	w := New(t)
	repo := func(name string) string {
		w.Git("init", "-q", "--bare", "--template=", filepath.Join(w.Root, name))
		return filepath.Join(w.Root, name)
	}
	url := repo("remote.git")
	machine := func(name string) *largePayloads {
		return &largePayloads{remote.Remote{URL: url, Repo: git.Bare(repo(name))}}
	}
	sender, reader := machine("sender.git"), machine("reader.git")

	b := &board.Board{}
	for i := range plan.MaxTasks {
		b.Tasks = append(b.Tasks, boardtest.Failed(i))
	}
	payload := Must(dataConverter().ToPayload(runInput{Board: summary(b)}))(t)
	Equal(t, "past Temporal's limit", payload.Size() > 2<<20, true)
	to := converter.StorageDriverStoreContext{Context: t.Context(), Target: converter.StorageDriverWorkflowInfo{WorkflowID: workflowID(uuid.NewString())}}
	claim := Must(sender.Store(to, []*commonpb.Payload{payload}))(t)[0]

	var in runInput
	OK(t, dataConverter().FromPayload(Must(reader.get(t.Context(), claim.ClaimData))(t), &in))
	Equal(t, "the last task", inJSON(t, in.Board.Tasks[plan.MaxTasks-1]), inJSON(t, b.Tasks[plan.MaxTasks-1]))

	claim.ClaimData["sha256"] = digest(nil)
	_, err := reader.get(t.Context(), claim.ClaimData)
	Contains(t, err.Error(), "no longer has refs/oarlock/")
	claim.ClaimData["run"] = "../heads"
	_, err = reader.get(t.Context(), claim.ClaimData)
	Contains(t, err.Error(), "no digest")
}
