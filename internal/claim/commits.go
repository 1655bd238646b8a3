package claim

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"oarlock/internal/agent"
	"oarlock/internal/git"
	"oarlock/internal/guard"
	"oarlock/internal/store"
)

// headMove is an entry of HEAD's reflog.
type headMove struct{ To, Message string }

// headMoves lists the latest, newest first. It starts no process unless the refs are in a reftable.
func headMoves(ctx context.Context, checkout git.Checkout) (moves []headMove) {
	if checkout.HasReftable() {
		out, _ := checkout.Run(ctx, "log", "--walk-reflogs", "-n", "100", "--format=%H %gs", "HEAD", "--") // it fails before the first commit
		for line := range strings.Lines(out) {
			id, message, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
			moves = append(moves, headMove{id, message})
		}
		return moves
	}
	file, err := os.Open(filepath.Join(checkout.GitDir, "logs", "HEAD"))
	if err != nil {
		return nil
	}
	defer file.Close()
	const most = 64 << 10
	_, short := file.Seek(-most, io.SeekEnd) // it fails on a shorter file
	tail, _ := io.ReadAll(file)
	lines := strings.Split(string(tail), "\n")
	if short == nil { // the first is cut
		lines = lines[1:]
	}
	for _, line := range slices.Backward(lines) {
		ids, message, _ := strings.Cut(line, "\t")
		if fields := strings.Fields(ids); len(fields) > 2 {
			moves = append(moves, headMove{fields[1], strings.ToValidUTF8(message, "")})
		}
	}
	return moves
}

// commitsSince lists the moves after one that made a commit.
func commitsSince(ctx context.Context, checkout git.Checkout, since headMove) []headMove {
	moves := headMoves(ctx, checkout)
	if at := slices.Index(moves, since); at >= 0 {
		moves = moves[:at]
	}
	return slices.DeleteFunc(moves, func(m headMove) bool {
		action, detail, _ := strings.Cut(m.Message, ": ")
		verb, step, _ := strings.Cut(action, " ")
		if verb == "rebase" || verb == "pull" || verb == "merge" {
			return !strings.HasPrefix(detail, "Merge made") && (!strings.HasSuffix(step, ")") || strings.HasSuffix(step, "(start)") ||
				strings.HasSuffix(step, "(finish)") || strings.HasSuffix(step, "(abort)"))
		}
		return !slices.Contains([]string{"commit", "cherry-pick", "revert", "am"}, verb)
	})
}

// madeBy picks a script's commits from all that were made while it ran: those whose subject is in it, if any is.
func madeBy(script string, commits []headMove) (ids []string) {
	named := slices.DeleteFunc(slices.Clone(commits), func(m headMove) bool {
		_, subject, _ := strings.Cut(m.Message, ": ")
		return !strings.Contains(script, subject)
	})
	if len(named) > 0 && len(named) >= strings.Count(script, "git commit") {
		commits = named
	}
	for _, m := range commits {
		ids = append(ids, m.To)
	}
	return ids
}

// peersCommits gives who made each commit, of the live peers in a checkout. One that is not on record yet goes to a call under way.
func peersCommits(ctx context.Context, s *store.Store, by agent.Agent, checkout git.Checkout) (map[string]guard.Owner, error) {
	type commit struct{ id, agent string }
	var commits []commit
	var calls []openCall
	peers := map[string]guard.Owner{}
	err := s.Read(func(tx *store.Tx) (err error) {
		holders := holdersIn(tx)
		if calls, err = liveCalls(holders); err != nil {
			return err
		}
		commits, err = store.All(tx, func(c *commit) []any { return []any{&c.id, &c.agent} }, "SELECT id, agent FROM stashes")
		for _, c := range commits {
			if _, err := holders.of(c.agent); err != nil {
				return err
			}
		}
		for uuid, h := range holders.known {
			// In another worktree, the peer's commit stays on the peer's branch.
			if h.alive && uuid != by.UUID && (string(h.Checkout) == checkout.Root || string(h.Repo) != checkout.Repo) {
				peers[uuid] = h.owner()
			}
		}
		return err
	})
	for _, call := range calls {
		if head := call.headIn(checkout.Root); head != nil {
			for _, m := range commitsSince(ctx, checkout, *head) {
				commits = append(commits, commit{m.To, call.agent})
			}
		}
	}
	makers := map[string]guard.Owner{}
	for _, c := range slices.Backward(commits) { // so the first word on each counts
		delete(makers, c.id)
		if peer, ok := peers[c.agent]; ok {
			makers[c.id] = peer
		}
	}
	return makers, err
}
