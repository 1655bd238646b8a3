//go:build e2e

package e2e

import (
	"flag"
	"os"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"oarlock/e2e/mockmodel"
	"oarlock/internal/testkit"
)

func TestOfClaudeCodeAndCodexTheOneThatPassesTheProofIsMerged(t *testing.T) {
	t.Parallel()
	w := NewWorld(t, mockmodel.Claude, mockmodel.Codex)
	w.Model.ScriptFor(mockmodel.Claude, "GREET", mockmodel.Write("greeting", "helo\n"), mockmodel.Say("It is in."))
	failed := make(chan struct{})
	w.Model.ScriptFor(mockmodel.Codex, "GREET", mockmodel.Write("greeting", "hello\n").After(failed), mockmodel.Say("It is in."))
	w.Write("../shop.yaml", "tasks: [{id: greet, tries: [claude, codex], attempts: 1, prompt: GREET them, writes: [greeting], proof: grep hello greeting}]")
	w.OK("run", "--detach", "../shop.yaml")
	awaitTask(w, "shop/greet-1", "failed")
	testkit.Equal(t, "needs while a rival is at work", w.Get("status").Get("needsYou.#").Int(), 0)
	close(failed)

	r := w.Finish("shop")
	testkit.Equal(t, "the rivals", r.Get("tasks.#.[agent,status,try.passed]|@ugly").Raw, `[["claude","dropped",false],["codex","done",true]]`)
	testkit.Equal(t, "the loser's cost counts", r.Get("costUsd").Float() > 0, true)
	testkit.Contains(t, w.OK("diff", "shop/greet-1"), "+helo")
	w.OK("land", "shop")
	testkit.Equal(t, "the checkout", w.Read("greeting"), "hello\n")
}

func TestARealReviewerRanksRivalsBlind(t *testing.T) {
	t.Parallel()
	for _, cli := range []mockmodel.CLI{mockmodel.Claude, mockmodel.Codex} {
		t.Run(cli, func(t *testing.T) {
			t.Parallel()
			w := NewWorld(t, cli)
			approve := mockmodel.Answer(map[string]any{"verdict": "approve", "summary": "Fine.", "findings": []any{}})
			ranking := mockmodel.Answer(map[string]any{"ranking": []map[string]string{{"label": "B", "reason": "Neat."}, {"label": "A", "reason": "Less so."}}})
			w.Model.Script("Review a change", mockmodel.Turn{Reply: func(r mockmodel.Request) mockmodel.Reply { return answerOnce(r, approve) }}.Forever())
			lane := w.Model.Script("Compare 2 changes", ranking, mockmodel.Say("Ranked."))
			r := w.runPlan(`tasks: [{id: greet, tries: 2, pick: review, review: ` + cli + `, run: echo $OARLOCK_TRY > greeting}]`)
			testkit.Equal(t, "the winner", r.Get(`tasks.#(status=="done").try.[rank,label,why]|@ugly`).Raw, `[1,"B","Neat."]`)
			testkit.Equal(t, "it is told a rival's id", strings.Contains(lane.Told(), "greet-"), false)
		})
	}
}

// answerOnce ends the turn after an answer that was a tool call, so that one lane can serve several reviewers.
func answerOnce(r mockmodel.Request, answer mockmodel.Turn) mockmodel.Reply {
	if strings.Contains(r.Text, "Structured output provided") {
		return mockmodel.Reply{Text: "Done."}
	}
	return answer.Reply(r)
}

var rivalsPicture = flag.String("rivals-picture", "", "write a screenshot of the rivals' page to this file")

// searchRivals leaves two of three rivals for the person to pick among.
func searchRivals(w *World) {
	w.UseStandIn()
	w.Write("search.js", "export function search(items, query) {\n  const found = []\n  for (const item of items) {\n    if (item.name.includes(query)) found.push(item)\n  }\n  return found\n}\n")
	w.Commit("Search")
	w.Write("../1", "export function search(items, query) {\n  const wanted = query.toLowerCase()\n  return items.filter((item) => item.name.toLowerCase().includes(wanted))\n}\n")
	w.Write("../2", "const collator = new Intl.Collator(undefined, { sensitivity: \"base\" })\n\nexport function search(items, query) {\n  const found = []\n  for (const item of items) {\n    const words = item.name.split(\" \")\n    if (words.some((word) => !collator.compare(word, query))) found.push(item)\n  }\n  return found\n}\n")
	w.Write("../3", "export function search(items, query) {\n  return items.filter((item) => new RegExp(query, \"i\").test(item.name))\n}\n")
	w.Script("npm", "! grep -q RegExp search.js")
	w.Script("claude", `case $OARLOCK_TRY in
1) cost=0.21 say="Both sides are lowered before they are compared. The loop has become a filter." ;;
2) cost=0.48 say="A collator compares each word, so case and accents are both ignored. A query must now be a whole word." ;;
*) cost=0.17 say="The query is now a regular expression that ignores case." ;;
esac
cat > /dev/null; cp "`+w.Root+`/$OARLOCK_TRY" search.js
printf '@cost %s\n@say %s\n' $cost "$say" | exec "`+testkit.StandIn(w.T)+`" "$@"`)
	w.Write("../shop.yaml", `tasks: [{id: search, agent: claude, tries: 3, pick: you, attempts: 1, prompt: Make the search ignore case., proof: npm test}]`)
	w.Run("run", "../shop.yaml")
}

func TestRivalsStandSideBySideInTheDashboardAndOneIsPicked(t *testing.T) {
	t.Parallel()
	w := NewWorld(t)
	searchRivals(w)
	b := browse(t, w.Dashboard())
	b.see(".need", "waits for your pick")
	b.press(".need a.button")
	b.see("#rival-search-2 .add", "collator")
	b.see("#rival-search-3", "exited with 1")
	b.see("#connection", "Live")
	testkit.Equal(t, "rows of diffs", b.eval("new Set([...document.querySelectorAll('.rival .file')].map((e) => e.getBoundingClientRect().top)).size"), "1")
	testkit.Equal(t, "buttons", b.eval("document.querySelectorAll('.rival form').length"), "2")
	if *rivalsPicture != "" {
		b.do(chromedp.EmulateViewport(1440, 840))
		testkit.OK(t, os.WriteFile(*rivalsPicture, ask(b, chromedp.CaptureScreenshot()), 0o600))
	}
	b.press("#rival-search-2 button")
	b.see("#won", "search-2 has won")
	b.see("#rival-search-1", "lost to search-2")
	b.see("#rival-search-1 .add", "toLowerCase")
}

func TestReviewSetsRivalsSideBySideAndAKeyPicks(t *testing.T) {
	t.Parallel()
	w := NewWorld(t)
	w.Link("tmux")
	searchRivals(w)
	term := w.oarlockInTerminal("review")
	term.Await("[q]uit >")
	testkit.Contains(t, strings.Join(strings.Fields(term.Screen()), " "), "[1] search-1 │ [2] search-2")
	term.Answer("[q]uit >", "2")
	term.Await("1 picked")
	testkit.Equal(t, "the rivals", w.Finish("shop").Get("tasks.#.status|@ugly").Raw, `["dropped","done","dropped"]`)
}

func rivalsOnWorkers(t *testing.T, server *Temporal) {
	c := NewCluster(t, server)
	for _, name := range []string{"w1", "w2"} {
		m := c.Machine(t)
		m.Script("claude", `if grep -q "^Compare"; then answer='"ranking":[{"label":"A","reason":"Neat."},{"label":"B","reason":"Less so."}]'
else answer='"verdict":"approve"'; fi
echo "@answer {$answer}" | exec "`+testkit.StandIn(t)+`" "$@"`)
		c.Worker(m.World, name, 3)
	}
	c.Start(`name: night
concurrency: 6
tasks:
  - {id: a, tries: 2, run: 'echo $OARLOCK_TRY > a; test $OARLOCK_TRY = 2 || exec sleep 600'}
  - {id: b, tries: 2, pick: review, review: claude, run: echo $OARLOCK_TRY > b}
  - {id: c, tries: 2, pick: you, run: echo $OARLOCK_TRY > c}
`)
	c.Run("wait", "night")
	testkit.Contains(t, c.OK("diff", "night/c-1"), "+1")
	c.OK("pick", "night/c-2")
	r := c.Finish("night")
	mergedOnce(c, r)
	testkit.Equal(t, "the winners", r.Get(`tasks.#(status=="done")#|#.[try.of,try.why]|@ugly`).Raw, `[["a",null],["b","Neat."],["c",null]]`)
}
