//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"oarlock/internal/plan"
	"oarlock/internal/run/board"
	"oarlock/internal/run/boardtest"
	"oarlock/internal/store"
	"oarlock/internal/testkit"
)

func TestARunOfTenThousandFailedTasksFitsTemporal(t *testing.T) {
	t.Parallel()
	// This server asks for a new execution as soon as a task has ended.
	c := NewCluster(t, StartTemporal(t, "--dynamic-config-value", "limit.historyCount.suggestContinueAsNew=9"))
	const failed = plan.MaxTasks - 2
	uuid := c.Start("name: huge\ntasks:\n  - {id: first, run: touch first}\n" + numbered(failed, "  - {id: t#, needs: first, run: 'false'}\n")).Get("uuid").Str
	c.OK("stop", "huge")
	testkit.OK(t, c.Store().Write(func(tx *store.Tx) error {
		for i := 1; i <= failed; i++ {
			s, id := boardtest.Failed(i), fmt.Sprint("t", i)
			record, attempt := s.Record(id), s.Attempt
			s.Attempt = board.Attempt{}
			testkit.OK(t, tx.Do("UPDATE tasks SET record = ?, state = ? WHERE run = ? AND id = ?", store.JSON(record), store.JSON(s), uuid, id))
			testkit.OK(t, tx.Do("INSERT INTO attempts VALUES (?, ?, 1, ?)", uuid, id, store.JSON(attempt)))
		}
		return nil
	}))
	reason := c.Get("show", "huge/t77").Get("reason").Str
	testkit.Contains(t, reason, "proof: exit 1")

	// An edit puts every task in one change, besides the input of each execution.
	c.OK("resume", "huge/first", "--detach")
	c.OK("start", "--into", "huge", "--name", "added", "--", "touch added")
	c.Workers(1, 2)
	run := c.Get("wait", "huge", "--timeout", "3m")
	testkit.Equal(t, "status", run.Get("status").Str+" "+run.Get("halt").Raw, "failed null")
	mergedOnce(c, run)
	testkit.Contains(t, payloads(c, run), "continuedExecutionRunId")
	testkit.Equal(t, "payloads on the remote", strings.Count(c.OnRemote("for-each-ref", "refs/oarlock/"+uuid+"/payloads"), "\n") >= 2, true)

	seen := c.Clone().Get("show", "huge", "--cluster", c.Server.Address)
	testkit.Equal(t, "failed, for another clone", seen.Get(`tasks.#(status=="failed")#|#`).Int(), failed)
	testkit.Equal(t, "done", seen.Get(`tasks.#(status=="done")#.id|@ugly`).Raw, `["first","added"]`)
	testkit.Equal(t, "a reason", taskOf(seen, "t77").Get("reason").Str, reason)
}
