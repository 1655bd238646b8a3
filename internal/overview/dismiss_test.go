package overview_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"oarlock/internal/overview"
	"oarlock/internal/store"
	. "oarlock/internal/testkit"
)

func listed(t *testing.T, s *store.Store) []overview.Need {
	return Must(overview.Gather(t.Context(), s, nil))(t).NeedsYou
}

func expect(t *testing.T, s *store.Store, when, want string) {
	t.Helper()
	var kinds []string
	for _, n := range listed(t, s) {
		kinds = append(kinds, string(n.Kind))
	}
	Equal(t, "the needs "+when, strings.Join(kinds, " "), want)
}

func only(n overview.Need) overview.Selection {
	return overview.Selection{Subjects: []store.Subject{n.Subject()}, Key: n.Key()}
}

func TestDismissingOneNeedLeavesTheOthersAndCanBeUndone(t *testing.T) {
	t.Parallel()
	w := New(t)
	s, holder, a := w.Store(), w.Agent(), w.Agent()
	holder.Run("claim", "a.go", "b.go")
	a.Run("ask", "you", "Drop v1?")
	a.Run("claim", "a.go", "b.go")
	expect(t, s, "at first", "question idle-holder idle-holder")

	one := only(listed(t, s)[1])
	Equal(t, "dismissed", len(Must(overview.Dismiss(t.Context(), s, one))(t)), 1)
	Equal(t, "dismissed again", len(Must(overview.Dismiss(t.Context(), s, one))(t)), 0)
	expect(t, s, "after one is dismissed", "question idle-holder")
	Equal(t, "output", w.OK("dismiss", a.Name(), "--kind", "question"), "dismissed 1 item")
	Equal(t, "output", w.OK("dismiss", "--all"), "dismissed 1 item")
	expect(t, s, "after all are dismissed", "")

	Equal(t, "restored", len(Must(overview.Undismiss(t.Context(), s, one, false))(t)), 1)
	expect(t, s, "after the first is undone", "idle-holder")
	Equal(t, "output", w.OK("dismiss", "--undo"), "restored 1 item")
	expect(t, s, "after the latest is undone", "idle-holder idle-holder")
	w.OK("dismiss", "--undo", a.Name())
	expect(t, s, "at last", "question idle-holder idle-holder")
	Equal(t, "output", w.OK("dismiss", "--undo"), "there was nothing to restore")
}

func TestAWaitForAnIdleHolderShowsWheneverItComesUpAgain(t *testing.T) {
	t.Parallel()
	w := New(t)
	s, holder, a := w.Store(), w.Agent(), w.Agent()
	holder.Write("a.go", "held")
	a.Write("a.go", "mine")
	a.Run("ask", "you", "Drop v1?")
	w.OK("dismiss", a.Name())
	for _, step := range []struct {
		when string
		do   func()
	}{
		{"once the holder is idle", func() { holder.Hook("Stop", nil) }},
		{"once the holder is idle again", func() { holder.Prompt("more"); holder.Hook("Stop", nil) }},
		{"after another denial", func() { a.Write("a.go", "mine") }},
	} {
		step.do()
		expect(t, s, step.when, "idle-holder")
		w.OK("dismiss", a.Name())
		expect(t, s, "when that is dismissed", "")
	}
}

func TestARefusedLandingShowsAfterItsWorkWasDismissed(t *testing.T) {
	t.Parallel()
	w := history(t, 30)
	w.OK("start", "--name", "side", "--worktree", "--", "echo side > new")
	w.OK("wait", "side")
	s := w.Store()
	OK(t, s.Write(func(tx *store.Tx) error { // so that it is not among the latest, which are read every time
		return tx.Do("UPDATE jobs SET start_time = start_time + 3600000, rowid = rowid + 100 WHERE name <> 'side'")
	}))
	w.OK("dismiss", "--all")
	expect(t, s, "after all are dismissed", "")
	w.Write("new", "main")
	w.Commit("Conflict")
	w.Run("land", "side")
	expect(t, s, "after the landing", "land-refused")
	w.OK("dismiss", "side")
	expect(t, s, "after that is dismissed", "")
	w.OK("dismiss", "--undo", "side")
	expect(t, s, "after the undo", "land-refused")
}

func TestAJobThatIsTooOldForTheListCanBeDismissedAndRestored(t *testing.T) {
	t.Parallel()
	w := history(t, 700)
	Equal(t, "output", w.OK("dismiss", "job-690"), "dismissed 1 item")
	Equal(t, "output", w.OK("dismiss", "--all"), "dismissed 69 items")
	Equal(t, "output", w.OK("dismiss", "--undo"), "restored 69 items")
	Equal(t, "output", w.OK("dismiss", "--undo"), "restored 1 item")
}

func TestWhatTheLastReleaseDismissedStaysDismissed(t *testing.T) {
	t.Parallel()
	w := New(t)
	a := w.Agent()
	a.Run("ask", "you", "Drop v1?")
	w.OK("start", "--name", "bad", "--", "false")
	w.Run("wait", "bad")
	s := w.Store()
	migration := string(Must(os.ReadFile(filepath.Join("..", "store", "migrations", "012_work.sql")))(t))
	_, carryOver, _ := strings.Cut(migration, "INSERT INTO dismissals")
	carryOver, _, _ = strings.Cut(carryOver, ";")
	OK(t, s.Write(func(tx *store.Tx) error {
		return errors.Join(tx.Do("UPDATE agents SET dismissed = ?", tx.Now), tx.Do("UPDATE jobs SET dismissed = end_time + 1"),
			tx.Do("INSERT INTO dismissals"+carryOver))
	}))
	expect(t, s, "after the upgrade", "")
	a.Run("send", "you", "done")
	expect(t, s, "after a later message", "message")
	w.OK("dismiss", "--undo", "--all")
	expect(t, s, "after an undo", "question failed message")
}
