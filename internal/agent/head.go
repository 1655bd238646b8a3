package agent

import (
	"cmp"
	"context"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"oarlock/internal/adapter"
	"oarlock/internal/git"
	"oarlock/internal/store"
	"oarlock/internal/text"
)

// headLook is what became of a checkout's HEAD since an agent's record was last brought up to date.
type headLook struct {
	checkout, before store.Text
	mark, branch     string // mark is a place in HEAD's reflog, and has no space
	move             string // the last entry since then that may have changed files
}

// lookAtHead is nil if there is nothing to record. Call it outside a transaction: with a reftable it asks git after a ref has changed.
func (a Agent) lookAtHead(e adapter.Event) *headLook {
	if !slices.Contains([]adapter.EventType{adapter.SessionStart, adapter.Prompt, adapter.BeforeTool, adapter.AfterTool}, e.Type) {
		return nil
	}
	checkout, ok := git.At(string(a.Checkout))
	if !ok || a.Checkout == "" {
		return nil
	}
	l := &headLook{checkout: a.Checkout, before: a.head}
	mark, branch, seen := strings.Cut(string(a.head), " ")
	reflog := filepath.Join(checkout.GitDir, "logs", "HEAD")
	if info, err := os.Stat(reflog); err == nil {
		l.mark, l.branch = strconv.FormatInt(info.Size(), 10), checkout.Branch()
		if seen && l.mark != mark {
			from, _ := strconv.ParseInt(mark, 10, 64)
			l.move = lastMove(reflog, from, info.Size())
		}
	} else if tables, err := os.ReadFile(filepath.Join(checkout.GitDir, "reftable", "tables.list")); err == nil {
		stamp := fmt.Sprintf("%x:", crc32.ChecksumIEEE(tables))
		if strings.HasPrefix(mark, stamp) {
			return nil
		}
		l.askGit(checkout, stamp, mark)
	} else {
		l.mark, l.branch = "0", checkout.Branch()
	}
	if l.mark == mark && l.branch == branch {
		return nil
	}
	return l
}

// askGit marks the place by the commit that HEAD is at.
func (l *headLook) askGit(checkout git.Checkout, stamp, from string) {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	entries, _ := checkout.Run(ctx, "log", "--walk-reflogs", "-n", "100", "--format=%H %gs", "HEAD", "--") // it fails before the first commit
	newest, _, _ := strings.Cut(entries, " ")
	l.mark, l.branch = stamp+newest, checkout.AskBranch(ctx)
	for entry := range strings.SplitSeq(entries, "\n") {
		commit, message, _ := strings.Cut(entry, " ")
		if strings.HasSuffix(from, ":"+commit) {
			return
		}
		if l.move == "" && !strings.HasPrefix(message, "commit") {
			l.move = message
		}
	}
}

// trackHead tells an agent when its checkout has changed branch, or taken in commits from elsewhere.
func (a *Agent) trackHead(o Sighting) []change {
	l := o.head
	if l == nil || l.checkout != a.Checkout || l.before != a.head { // the next hook looks again
		return nil
	}
	_, before, seen := strings.Cut(string(a.head), " ")
	a.head = store.Text(l.mark + " " + l.branch)
	switch {
	case !seen, o.Type == adapter.AfterTool && madeBy(o.Tool.Command, l.move, l.branch):
	case l.branch != before:
		a.tell(fmt.Sprintf("The branch changed under you, from %s to %s. Read files again before you edit them.",
			branchName(before), branchName(l.branch)))
	case l.move != "":
		a.tell(fmt.Sprintf("The branch %s changed under you (%s). Read files again before you edit them.",
			branchName(l.branch), text.Quote(l.move, 100)))
	}
	return []change{{}}
}

func branchName(branch string) string {
	if branch == "" {
		return "a detached HEAD"
	}
	return text.Quote(branch, 100)
}

// madeBy reports whether a command looks like the one that moved HEAD.
func madeBy(command, move, branch string) bool {
	verb, _, _ := strings.Cut(strings.Replace(move, ":", " ", 1), " ")
	if verb == "checkout" && strings.Contains(command, "switch") {
		return true
	}
	word := cmp.Or(verb, branch)
	return word != "" && strings.Contains(command, "git ") && strings.Contains(command, word)
}

// lastMove is the message of the last entry in that part of a reflog which may have changed files. A commit changes none.
func lastMove(reflog string, from, to int64) (move string) {
	const most = 64 << 10
	file, err := os.Open(reflog)
	if err != nil {
		return ""
	}
	defer file.Close()
	from = max(from, to-most)
	entries, _ := io.ReadAll(io.NewSectionReader(file, from, max(0, to-from)))
	for entry := range strings.Lines(string(entries)) {
		ids, message, _ := strings.Cut(strings.TrimSuffix(entry, "\n"), "\t")
		if fields := strings.Fields(ids); len(fields) > 2 && fields[0] != fields[1] && message != "" && !strings.HasPrefix(message, "commit") {
			move = message
		}
	}
	return move
}
