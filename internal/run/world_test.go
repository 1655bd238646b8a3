// These tests drive the built program, which has no race detector, so a run with -race would only repeat them.
//go:build !race

package run_test

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"oarlock/internal/doctor"
	"oarlock/internal/plan"
	"oarlock/internal/run"
	"oarlock/internal/run/board"
	"oarlock/internal/store"
	"oarlock/internal/testkit"
	"oarlock/internal/text"
)

// world is a testkit.World in which the plan is named p. Its commands keep notes in the folder $OUT,
// and `await NAME` waits for a note.
type world struct{ *testkit.World }

func newWorld(t *testing.T) world {
	t.Helper()
	t.Parallel()
	return makeWorld(t)
}

func makeWorld(t testing.TB) world {
	t.Helper()
	w := world{testkit.New(t)}
	w.Env = append(w.Env, "OUT="+w.out(""))
	testkit.OK(t, os.Mkdir(w.out(""), 0o755))
	w.Script("await", `until [ -e "$OUT/$1" ]; do sleep 0.02; done`)
	return w
}

func (w world) out(name string) string { return filepath.Join(w.Root, "out", name) }

// notes are the lines of a file in $OUT.
func (w world) notes(name string) []string {
	content, _ := os.ReadFile(w.out(name))
	return strings.FieldsFunc(string(content), func(r rune) bool { return r == '\n' })
}

func (w world) noted(name string, want ...string) {
	w.T.Helper()
	testkit.Equal(w.T, "$OUT/"+name, strings.Join(w.notes(name), " | "), strings.Join(want, " | "))
}

func (w world) await(name string) {
	w.T.Helper()
	testkit.Eventually(w.T, "$OUT/"+name, func() bool { return w.Exists(w.out(name)) })
}

// plan saves a plan outside the repository, and returns its path.
func (w world) plan(yaml string) string {
	path := filepath.Join(w.Root, "p.yaml")
	w.Write(path, yaml)
	return path
}

// do runs a command that prints a run, which must have that status.
func (w world) do(want board.Status, args ...string) record {
	w.T.Helper()
	r := record{t: w.T}
	exit := w.JSON(&r.Run, args...)
	if r.Status != want {
		w.T.Fatalf("oarlock %q: the run is %s, want %s\n%s\n%s", args, r.Status, want, w.Run("show", r.UUID).Stdout, w.Read(run.LogPath(w.Store(), r.UUID)))
	}
	if args[0] != "show" && args[0] != "stop" {
		testkit.Equal(w.T, "exit status is 0", exit == 0, want == board.Succeeded || want.Live())
	}
	return r
}

func (w world) run(want board.Status, yaml string) record {
	w.T.Helper()
	return w.do(want, "run", w.plan(yaml))
}

// detach starts a run whose tasks will not end by themselves at once.
func (w world) detach(yaml string) record {
	w.T.Helper()
	r := record{t: w.T}
	w.JSON(&r.Run, "run", "--detach", w.plan(yaml))
	return r
}

func (w world) show() record {
	w.T.Helper()
	r := record{t: w.T}
	w.JSON(&r.Run, "show", "p")
	return r
}

func (w world) detail(id string) *run.TaskDetail {
	w.T.Helper()
	var d run.TaskDetail
	w.JSON(&d, "show", "p/"+id)
	return &d
}

func (w world) killController() {
	w.T.Helper()
	r := testkit.Must(run.Peek(w.Store(), w.show().UUID))(w.T)
	testkit.OK(w.T, r.Controller.Signal(syscall.SIGKILL))
	testkit.Eventually(w.T, "the controller's death", r.Controller.Dead)
}

// merged is a file on the run's branch.
func (w world) merged(path string) string {
	w.T.Helper()
	return w.Git("show", "oarlock/p:"+path)
}

func (w world) files() string {
	w.T.Helper()
	return strings.Join(strings.Fields(w.Git("ls-tree", "-r", "--name-only", "oarlock/p")), " ")
}

// leftNothing checks the invariants, and that no process, worktree or other resource remains.
func (w world) leftNothing() {
	w.T.Helper()
	testkit.Eventually(w.T, "every process to end", func() bool { return len(w.Processes()) == 0 })
	testkit.Equal(w.T, "worktrees", strings.Count(w.Git("worktree", "list", "--porcelain"), "worktree "), 1)
	st := w.Store()
	testkit.OK(w.T, doctor.Verify(w.T.Context(), st))
	if left := testkit.Must(store.Get(st, (*store.Tx).AllResources))(w.T); len(left) > 0 {
		w.T.Fatalf("resources are left: %v", left)
	}
	files, _ := os.ReadDir(filepath.Join(w.State, "worktrees"))
	testkit.Equal(w.T, "files under worktrees/", len(files), 0)
}

// useClaude installs the stand-in, noting each launch's arguments in $OUT/launches. A reviewer's nth launch
// saves its prompt as $OUT/review-N and follows the nth of the scripts, the last one again and again.
func (w world) useClaude(reviews ...string) {
	w.Write(w.out("reviews"), strings.Join(reviews, "\n")+"\n")
	w.Script("claude", `
standin=`+text.Shell(testkit.StandIn(w.T))+`
case "$*" in
*--json-schema*)
  echo x >> "$OUT/reviewers"; n=$(($(wc -l < "$OUT/reviewers")))
  echo "$*" > "$OUT/review-args"; cat > "$OUT/review-$n"
  head -n $n "$OUT/reviews" | tail -n 1 | tr '~' '\n' | "$standin" "$@"; exit ;;
*--resume*)
  echo "$OARLOCK_TASK resume" >> "$OUT/launches"
  if [ -e "$OUT/on-resume" ]; then exec "$standin" "$@" < "$OUT/on-resume"; fi ;;
*) echo "$OARLOCK_TASK new" >> "$OUT/launches" ;;
esac
exec "$standin" "$@"`)
}

// useCodex installs a Codex that writes a file named after its task.
func (w world) useCodex() {
	w.Script("codex", `cat > "$OUT/codex-prompt"; echo codex > "$OARLOCK_TASK"
echo '{"type":"thread.started","thread_id":"thread-'$$'"}'
echo '{"type":"turn.started"}'
echo '{"type":"item.completed","item":{"id":"1","type":"agent_message","text":"Done."}}'
echo '{"type":"turn.completed","usage":{"input_tokens":1,"output_tokens":1}}'`)
}

type record struct {
	run.Run
	t testing.TB
}

// task checks a task's status, its attempts and parts of its reason.
func (r record) task(id string, status plan.Status, attempts int, reason ...string) board.Task {
	r.t.Helper()
	for _, task := range r.Tasks {
		if task.ID != id {
			continue
		}
		if task.Status != status || task.Attempts != attempts {
			r.t.Fatalf("task %s is %s after %d attempts (%s), want %s after %d", id, task.Status, task.Attempts, task.Reason, status, attempts)
		}
		testkit.Contains(r.t, string(task.Reason), reason...)
		return task
	}
	r.t.Fatalf("there is no task %s", id)
	return board.Task{}
}
