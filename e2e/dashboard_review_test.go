//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/chromedp/chromedp"

	"oarlock/e2e/mockmodel"
	"oarlock/internal/testkit"
)

// comment clicks the number of an added line, and types.
func (b *tab) comment(path string, line int, text string) {
	b.t.Helper()
	cell := fmt.Sprintf(`[...document.querySelectorAll('.file[data-path=%q] .add td:nth-child(2)')].find((cell) => cell.textContent == %d)`, path, line)
	b.until(cell)
	b.eval(cell + ".click()")
	b.do(chromedp.KeyEvent(text))
}

func (b *tab) confirm(form string) {
	b.t.Helper()
	b.press(form + " button")
	b.until("document.querySelector('#confirm').open")
	b.press("#confirm-yes")
}

func TestALineCommentReachesTheModelAndTheRevisionLands(t *testing.T) {
	t.Parallel()
	w := NewWorld(t, mockmodel.Claude)
	lane := w.Model.Script("PRICE", mockmodel.Shell(`mkdir src; printf 'let a = 1\nlet tax = 19\n' > src/price.js; echo kept > notes.txt`),
		mockmodel.Say("I was not sure of the tax."), mockmodel.Shell(`printf 'let a = 1\nlet tax = 21\n' > src/price.js`), mockmodel.Say("It is 21 now."))
	w.OK("start", "--name", "price", "--agent", mockmodel.Claude, "--allow", "shell", "--worktree", "PRICE the cart")
	w.Finish("price")
	b := browse(t, w.Dashboard())
	b.press(".need a.button")
	b.see(".report", "I was not sure of the tax.")
	b.see(".keyword", "let")
	b.comment("src/price.js", 2, "The tax is <b>21</b>.")
	b.write(`.file[data-path="notes.txt"] .diff`, "cKeep this.")

	b.open("/jobs/price/diff") // comments outlast the page
	b.see("#unsent", "2 comments")
	b.see(".comments", "The tax is <b>21</b>.")
	b.until("document.querySelectorAll('.comment textarea').length == 2")
	b.press("#unsent button")
	b.see("#since", "only what has changed")
	testkit.Contains(t, lane.Told(), "PRICE the cart", "src/price.js:2", "> let tax = 19", "The tax is <b>21</b>.", "notes.txt:1", "Keep this.")
	b.see(".report", "It is 21 now.")
	b.see(".add mark", "21")
	testkit.Equal(t, "files and comments", b.eval("document.querySelectorAll('.file, .comment').length"), "1")

	b.see("#connection", "Live")
	b.confirm("form[action$=land]")
	b.see("h1", "landed")
	testkit.Equal(t, "the checkout", w.Read("src/price.js")+w.Read("notes.txt"), "let a = 1\nlet tax = 21\nkept\n")
}

func TestChangesStayAsShownAndARefusalGoesOnceItIsOutdated(t *testing.T) {
	t.Parallel()
	w := testkit.New(t)
	w.Write("../dot.gif", "GIF89a\x01\x00\x01\x00\x80\x00\x00\x00\x00\x00\xff\xff\xff,\x00\x00\x00\x00\x01\x00\x01\x00\x00\x02\x02D\x01\x00;")
	w.OK("start", "--name", "work", "--worktree", "--", "cp "+w.Path("../dot.gif")+` .; seq 6000 > big.lock; for i in $(seq 100 160); do echo "in $i" > f$i; done`)
	w.OK("wait", "work")
	b := browse(t, w.Dashboard())
	b.open("/jobs/work/diff")
	b.see("figcaption", "1 × 1")
	b.press(`.file-list [data-path="f160"] a`)
	b.see(".diff", "in 160")
	b.press(`[data-path="big.lock"] .load`)
	b.see(".diff", "1999")

	w.In(w.Git("for-each-ref", "--format=%(worktreepath)", "refs/heads/oarlock/work")).Sh("echo > late; git add late; git commit -qm Late")
	b.see("#moved:not([hidden])", "has changed")
	b.confirm("form[action$=land]")
	b.see(".toast.failed", "has changed since you saw it")
	testkit.Equal(t, "it has landed", w.Exists("late"), false)
	b.press("#moved a")
	b.see(".file-list header", "1 file ")

	b.see("#connection", "Live")
	w.Write("late", "in the way")
	b.confirm("form[action$=land]")
	b.see(".toast.failed", "late")
	w.Sh("rm late")
	b.confirm("form[action$=land]")
	b.see("h1", "landed")
	b.until("!document.querySelector('.toast.failed')")
	for _, message := range b.takeErrors() {
		testkit.Contains(t, message, "409")
	}
}

func TestLongAndUnfinishedTextShowsWhereItMatters(t *testing.T) {
	t.Parallel()
	w := testkit.New(t)
	w.Write("../plan.yaml", `name: plan
tasks: [{id: t, attempts: 1, run: 'echo > a', proof: 'seq 200; echo "--- FA""IL: TestCart"; seq 100; false'}]`)
	w.Run("run", "../plan.yaml")
	w.OK("start", "--name", "slow", "--", `printf 'Fetching'; `+untilFile("go")+`; printf ' done\nNext'; sleep 600`)
	a := w.Agent()
	a.Write("first.go", "x")
	a.Write("second.go", "x")
	w.Agent().Run("ask", "you", strings.Repeat("a line of a question\n", 40)+"Which one?")
	b := browse(t, w.Dashboard())
	b.until("(({scrollHeight, clientHeight}) => clientHeight > 700 && scrollHeight <= clientHeight)(document.querySelector('.question .text'))")

	b.open("/agents")
	b.write("#filter", "second.go")
	b.until("document.querySelectorAll('tbody tr:not([hidden])').length == 1")
	b.see("tbody tr:not([hidden])", a.Name())

	b.open("/runs/plan/tasks/t")
	b.until("(({scrollTop, scrollHeight}) => Math.abs(scrollTop / scrollHeight - 0.65) < 0.02)(document.querySelector('.output'))")

	b.open("/jobs/slow")
	b.see("#unfinished", "Fetching")
	w.Write("go", "")
	b.see("#parts", "Fetching done\n")
	b.until("document.querySelector('#unfinished').textContent == 'Next'")
}

func TestAPageSaysThatItsServerIsSuspended(t *testing.T) {
	t.Parallel()
	d := testkit.New(t).Dashboard()
	b := browse(t, d)
	testkit.OK(t, d.Process.Signal(syscall.SIGSTOP))
	b.see("#connection", "Offline")
	b.see("#offline", "does not answer")
	testkit.OK(t, d.Process.Signal(syscall.SIGCONT))
	b.see("#connection", "Live")
}

func TestCommentsOnTwoTasksGoEachToItsOwnAgent(t *testing.T) {
	t.Parallel()
	w := testkit.New(t).UseStandIn()
	w.Write("../plan.yaml", `name: shop
tasks:
- {id: cart, agent: claude, prompt: "@write cart draft"}
- {id: docs, agent: claude, prompt: "@write docs draft"}
- {id: ads, run: 'echo > ads'}
`)
	w.OK("run", "../plan.yaml")
	b := browse(t, w.Dashboard())
	b.open("/runs/shop/diff")
	b.comment("cart", 1, "@write cart final")
	b.comment("docs", 1, "@write docs final")
	b.see("#unsent", "2 comments on 2 tasks")
	b.press("#unsent button")
	b.see("#since", "only what has changed")
	b.see(".file-list header", "2 files")
	b.see("#piece-cart .add", "final")
	b.see("#piece-docs .add", "final")

	b.open("/runs/shop/diff?since=")
	b.confirm("#piece-ads form[action$=drop]")
	b.see("#about-ads", "Put back")
	b.see("#moved:not([hidden])", "has changed")
}
