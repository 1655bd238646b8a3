//go:build !race

package run_test

import (
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"oarlock/internal/plan"
	"oarlock/internal/run/board"
	"oarlock/internal/testkit"
)

func TestALoserIsStoppedAndStaysReadable(t *testing.T) {
	w := newWorld(t)
	r := w.run(board.Succeeded, `
tasks:
  - id: t
    tries: 2
    writes: [f]
    run: echo try $OARLOCK_TRY > f; if [ $OARLOCK_TRY = 1 ]; then touch $OUT/slow; exec sleep 600; else await slow; fi
  - {id: after, needs: t, run: cp f g}`)
	r.task("t-1", plan.Dropped, 1, "lost to t-2")
	testkit.Equal(t, "what the next task saw", w.merged("g"), "try 2")
	testkit.Contains(t, w.OK("diff", "p/t-1"), "+try 1")
	testkit.Contains(t, w.OK("diff", "p/t"), "+try 2")
	w.leftNothing()
}

func TestABlindComparisonOutlivesItsController(t *testing.T) {
	w := newWorld(t)
	w.useClaude(`@sh env > $OUT/env; ls > $OUT/files; await go~@cost 0.25~@answer {"ranking":[{"label":"B","reason":"B is neat"},{"label":"A","reason":"A is not"}]}`)
	w.detach(`tasks: [{id: task, agent: claude, tries: 2, pick: review, prompt: "@sh echo made-$OARLOCK_TRY > f\n@cost 1\n@say my-report"}]`)
	w.await("files")
	w.killController()
	w.Write(w.out("go"), "")
	r := w.do(board.Succeeded, "resume", "p")

	prompt := w.Read(w.out("review-1"))
	for _, telling := range []string{"task-1", "task-2", "OARLOCK_TRY=", "claude\n"} {
		testkit.Equal(t, "the reviewer is told "+telling, strings.Contains(prompt, telling), false)
	}
	testkit.Equal(t, "its variables name a rival", strings.Contains(w.Read(w.out("env")), "task-"), false)
	w.noted("files", "README.md")
	w.noted("reviewers", "x")
	_, b, _ := strings.Cut(prompt, "Change B:")
	testkit.Contains(t, b, "+"+w.merged("f"))
	testkit.Equal(t, "the cost", *r.CostUSD, 2.25)
	testkit.Contains(t, w.OK("show", "p/task"), "1st, as change B: B is neat")
	testkit.Contains(t, w.OK("report"), "2nd, as change A: A is not")
	w.leftNothing()
}

func TestThePersonPicksAndCanChangeTheirMind(t *testing.T) {
	w := newWorld(t)
	w.useClaude()
	w.OK("start", "--name", "p", "--agent", "claude", "--tries", "3", "--pick", "you", "--proof", `test "$OARLOCK_TRY" != 3`, "@sh echo $OARLOCK_TRY > f")
	testkit.Exits(t, w.Run("wait", "p"), 1)
	testkit.Contains(t, w.Run("show", "p").Stdout, "oarlock pick p/p-2")
	testkit.Equal(t, "needs", gjson.Get(w.OK("--json", "status"), "needsYou.#.[kind,action]|@ugly").Raw, `[["pick","oarlock review p/p"]]`)
	testkit.Equal(t, "the report", gjson.Get(w.OK("--json", "report"), "work.#.need|@ugly").Raw, `["pick","pick",null]`)

	testkit.Exits(t, w.Run("land", "p"), 1, "waits for your pick")
	testkit.Exits(t, w.Run("diff", "p/p"), 2, "p-1, p-2, p-3")
	w.do(board.Succeeded, "pick", "p/p-1")
	testkit.Exits(t, w.Run("pick", "p/p-2"), 1, "oarlock drop p/p-1 && oarlock pick p/p-2")
	w.OK("drop", "p/p-1")
	w.do(board.Succeeded, "pick", "p/p-2")
	testkit.Exits(t, w.Run("drop", "p/p-1", "--undo"), 1, "only one of them is merged")

	w.OK("start", "--into", "p", "--name", "more", "--needs", "p", "--tries", "claude,claude", "@sh cp f g")
	w.OK("wait", "p/more")
	w.do(board.Succeeded, "wait", "p")
	w.OK("land", "p")
	testkit.Equal(t, "what has landed", w.Read("f")+w.Read("g")+w.Git("rev-list", "--count", "main"), "2\n2\n3")
	w.leftNothing()
}
