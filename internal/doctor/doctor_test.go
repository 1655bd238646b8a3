package doctor_test

import (
	"errors"
	"os"
	"testing"

	"oarlock/internal/doctor"
	"oarlock/internal/proc"
	"oarlock/internal/store"
	. "oarlock/internal/testkit"
)

// Each case breaks one invariant in a copy of a sound store.
func TestVerifyFindsEachBrokenInvariant(t *testing.T) {
	t.Parallel()
	w := New(t)
	w.Agent().Write("a.txt", "a\n")
	w.Agent().Write("b.txt", "b\n")
	w.OK("start", "--name", "build", "--worktree", "--", "touch built")
	w.OK("wait", "build")
	w.Write("../plan.yaml", "{name: solo, tasks: [{id: a, run: touch c}]}")
	w.OK("run", "../plan.yaml")
	sound := w.Store()
	OK(t, doctor.Verify(t.Context(), sound))
	image := Must(os.ReadFile(store.File(w.State)))(t)
	wal := Must(os.ReadFile(store.File(w.State) + "-wal"))(t)
	self := Must(store.JSON(Must(proc.Self())(t)).Value())(t).(string)

	for want, breaks := range map[string]string{
		"holds a.txt and":                      "UPDATE claims SET key = 'a.txt', path = 'a.txt'",
		"holds ./":                             "UPDATE claims SET key = '.', path = '.', form = 'folder' WHERE path = 'b.txt'",
		"outlived their agents":                "DELETE FROM agents",
		"nobody saw its exit":                  "UPDATE jobs SET state = json_remove(state, '$.exitCode')",
		"its launch 1 has no end":              "UPDATE jobs SET state = json_set(state, '$.history[0].status', 'running')",
		"still runs":                           "UPDATE jobs SET state = json_set(state, '$.history[0].handle.process', json('" + self + "'))",
		"no event tells of the end of solo":    "DELETE FROM events WHERE type = 'run.ended'",
		"no event tells of the end of build":   "DELETE FROM events WHERE type = 'job.ended'",
		"tasks that are not done":              "UPDATE tasks SET record = json_set(record, '$.status', 'failed')",
		"run solo, commit 111111111111, is no": "UPDATE runs SET tip = '1111111111111111111111111111111111111111'",
		"is not released: stuck":               "UPDATE resources SET failure = 'stuck'",
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			home := t.TempDir()
			OK(t, errors.Join(os.WriteFile(store.File(home), image, 0o600), os.WriteFile(store.File(home)+"-wal", wal, 0o600)))
			s := Must(store.Open(home))(t)
			defer s.Close()
			OK(t, s.Write(func(tx *store.Tx) error { return tx.Do(breaks) }))
			err := doctor.Verify(t.Context(), s)
			if err == nil {
				t.Fatal("nothing was found")
			}
			Contains(t, err.Error(), want)
		})
	}
}

func TestDamageDeepInTheStoreIsFound(t *testing.T) {
	t.Parallel()
	w := New(t)
	w.OK("note", "hello")
	s := Must(store.Open(w.State))(t)
	page := Must(store.Get(s, func(tx *store.Tx) ([]int64, error) {
		return store.Column[int64](tx, "SELECT rootpage FROM sqlite_schema WHERE name = 'messages'")
	}))(t)[0]
	OK(t, s.Close())
	file := Must(os.OpenFile(store.File(w.State), os.O_WRONLY, 0))(t)
	Must(file.WriteAt(make([]byte, 4096), (page-1)*4096))(t)
	OK(t, file.Close())

	w.OK("jobs")
	Contains(t, w.Run("doctor").Stdout, "is corrupt")
	w.OK("doctor", "--fix")
	w.OK("notes")
}

func TestANewerStoreIsRefusedAndLeftAlone(t *testing.T) {
	t.Parallel()
	w := New(t)
	OK(t, w.Store().Write(func(tx *store.Tx) error { return tx.Do("PRAGMA user_version = 999") }))
	r := w.Run("doctor", "--fix")
	Equal(t, "status", r.Status, 1)
	Contains(t, r.Stdout, "from a newer oarlock", "fix: upgrade oarlock")
	Contains(t, w.Run("jobs").Stderr, "format 999")
}
