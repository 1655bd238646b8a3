//go:build e2e

package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"oarlock/e2e/mockmodel"
	"oarlock/internal/testkit"
)

// oarlockInTerminal runs a command of oarlock's in tmux, and keeps its last screen.
func (w *World) oarlockInTerminal(args string) Terminal {
	w.T.Helper()
	return w.openTerminal("sh", "-c", "oarlock "+args+`; echo "exit status $?"; exec sleep 600`)
}

// takeOver has the agent write one file at the person's word, writes another as the person, and leaves the CLI.
func takeOver(w *World, lane *mockmodel.Lane, name, worktreeField string) Terminal {
	w.T.Helper()
	w.AwaitRequests(lane, 2)
	lane.Then(mockmodel.Write("asked.txt", "asked\n"), mockmodel.Say("I-wrote-what-you-asked"))
	w.Onboard(mockmodel.Claude)
	term := w.oarlockInTerminal("attach " + name + " --take-over")
	// Claude Code asks this in each folder that is new to it.
	testkit.Eventually(w.T, "the choice to trust the worktree", func() bool {
		screen := term.Screen()
		if strings.Contains(screen, "❯ No, exit") {
			term.tmux("send-keys", "Down")
		} else if strings.Contains(screen, "❯ Yes, I trust") {
			term.tmux("send-keys", "Enter")
		}
		return strings.Contains(screen, "half.txt") || strings.Contains(screen, "exit status")
	})
	testkit.Contains(w.T, term.Screen(), "half.txt") // the conversation so far
	term.Await("accept edits")
	term.Enter("Write asked.txt too", func() bool { return len(lane.Requests()) > 2 })
	term.Await("I-wrote-what-you-asked")
	record := w.hasFields(w.Get("show", name), "status", "stopped")
	w.Write(filepath.Join(record.Get(worktreeField).Str, "mine.txt"), "mine\n")
	term.Enter("/exit", func() bool { return strings.Contains(term.Screen(), "What now for "+name) })
	return term
}

func TestAnAgentIsTakenOverEditedForAndHandedBack(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"chore", "shop/chore"} {
		for _, key := range []string{"h", "f"} {
			t.Run(strings.ReplaceAll(name, "/", "-")+"-"+key, func(t *testing.T) {
				t.Parallel()
				w := NewWorld(t, mockmodel.Claude)
				w.Link("tmux")
				lane := w.Model.Script("CHORE", mockmodel.Write("half.txt", "half\n"), mockmodel.Hang())
				owner, _, isTask := strings.Cut(name, "/")
				worktreeField := "workingDirectory"
				if isTask {
					worktreeField = "worktree"
					w.Write("../shop.yaml", "tasks: [{id: chore, agent: claude, prompt: CHORE please, proof: cat half.txt asked.txt mine.txt}]")
					w.OK("run", "--detach", "../shop.yaml")
				} else {
					w.OK("start", "--name", name, "--agent", "claude", "--worktree", "CHORE please")
				}
				term, files := takeOver(w, lane, name, worktreeField), "asked.txt\nhalf.txt\nmine.txt"
				lane.Then(mockmodel.Write("rest.txt", "rest\n"), mockmodel.Say("Finished."))
				term.Answer("[q]uit >", key)
				if key == "h" {
					term.Answer("press Enter:", "Mind the rest\r")
					files += "\nrest.txt"
				}
				term.Await("exit status 0")
				w.jobEnds(owner, "status", "succeeded")
				if requests := lane.Requests(); key == "h" {
					testkit.Contains(t, requests[len(requests)-1].Text, "half.txt", "I-wrote-what-you-asked", "I took over", "Mind the rest")
				}
				w.OK("land", owner)
				testkit.Equal(t, "what landed", w.Git("ls-files", "*.txt"), files)
			})
		}
	}
}

func TestReviewLandsOneTaskRevisesOneAndDropsOne(t *testing.T) {
	t.Parallel()
	w := NewWorld(t, mockmodel.Claude)
	w.Link("tmux")
	w.Git("config", "core.pager", "sed s/^/paged:/")
	lanes := map[string]*mockmodel.Lane{}
	for _, id := range []string{"good", "flawed", "needless", "later"} {
		lanes[id] = w.Model.Script("TASK-"+id, mockmodel.Write(id+".txt", id+"\n"), mockmodel.Say("I was not sure of "+id+"."))
	}
	lanes["flawed"].Then(mockmodel.Read("flawed.txt"), mockmodel.Write("flawed.txt", "right\n"), mockmodel.Say("Now it is right."))
	w.runPlan(`
verify: "true"
tasks: [{id: t, each: [good, flawed, needless, later], agent: claude, prompt: "TASK-${item} please"}]`)

	decide := func(term Terminal, piece, key string) {
		t.Helper()
		testkit.Eventually(t, "the question about "+piece, func() bool {
			lines := strings.Split(strings.TrimSpace(term.Screen()), "\n")
			return len(lines) > 1 && strings.HasPrefix(lines[len(lines)-2], piece)
		})
		term.Answer("[q]uit >", key)
	}
	term := w.oarlockInTerminal("review; echo left; read line; oarlock review")
	term.Await("[q]uit")
	testkit.Contains(t, term.Screen(), "| I was not sure of good.", "paged:+good")
	decide(term, "shop/t-good (1 of 4)", "l")
	decide(term, "shop/t-flawed", "r")
	term.Answer("What should change?", "Make it right\r")
	decide(term, "shop/t-needless", "d")
	decide(term, "shop/t-later", "q")
	term.Await("1 landed, 1 sent back, 1 dropped, 1 left.")
	w.Finish("shop")
	testkit.Equal(t, "what landed", w.Git("ls-files", "*.txt"), "good.txt")
	testkit.Contains(t, lanes["flawed"].Requests()[2].Text, "I was not sure of flawed.", "Make it right")

	term.Answer("left", "\r")
	term.Await("| Now it is right.")
	decide(term, "shop/t-flawed (1 of 2)", "l")
	decide(term, "shop/t-later", "l")
	term.Await("exit status 0")
	testkit.Equal(t, "what landed", w.Git("ls-files", "*.txt"), "flawed.txt\ngood.txt\nlater.txt")
	testkit.Equal(t, "the revision", w.Read("flawed.txt"), "right\n")
}
