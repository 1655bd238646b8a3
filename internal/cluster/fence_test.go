package cluster

import (
	"errors"
	"path/filepath"
	"testing"

	"oarlock/internal/git"
	"oarlock/internal/remote"
	"oarlock/internal/run/board"
	. "oarlock/internal/testkit"
)

const testFence, testBranch = "refs/oarlock/run/merge/fence", "refs/heads/oarlock/run"

// fenceWorld has a remote whose branch is at base, and two commits on top of that.
type fenceWorld struct {
	*World
	remote           remote.Remote
	base, one, other string
}

func newFenceWorld(t *testing.T, format string) fenceWorld {
	w := fenceWorld{World: New(t).In("..")}
	url := filepath.Join(w.Root, "remote.git")
	w.Git("init", "-q", "--bare", "--object-format="+format, url)
	w.Git("init", "-q", "--object-format="+format, "clone")
	w.World = w.In("clone")
	w.base, w.one = w.Commit("Base"), w.Commit("One")
	w.Git("reset", "-q", w.base)
	w.other = w.Commit("Other")
	w.Git("push", "-q", url, w.base+":"+testBranch)
	w.remote = remote.Remote{URL: url, Repo: git.Bare(w.Checkout().Repo)}
	return w
}

func (w fenceWorld) claim(t *testing.T, by token) (*fence, record, error) {
	f := newFence(w.remote, testFence, by)
	r, err := f.claim(t.Context(), func() (string, error) {
		return "refs/fetched/merge/fence", w.remote.Fetch(t.Context(), "refs/oarlock/run/", "refs/fetched/", "*")
	}, nil)
	return f, r, err
}

func (w fenceWorld) move(t *testing.T, f *fence, from, to string) error {
	return f.advance(t.Context(), record{From: from}, remote.Update{Ref: testBranch, To: to, Lease: &from})
}

func (w fenceWorld) at(ref string) string { return w.In(w.remote.URL).Git("rev-parse", ref) }

func TestALateHolderCannotMoveABranchThatHasNotMoved(t *testing.T) {
	t.Parallel()
	w := newFenceWorld(t, "sha1")
	neverPushed := newFence(w.remote, testFence, token{Generation: 1, Call: 1, Try: 1})
	late, _, err := w.claim(t, token{Generation: 1, Call: 1, Try: 2})
	OK(t, err)
	current, _, err := w.claim(t, token{Generation: 1, Call: 1, Try: 3})
	OK(t, err)

	for _, f := range []*fence{neverPushed, late} {
		Equal(t, "a late move", w.move(t, f, w.base, w.one), errFenced)
		_, _, err = w.claim(t, f.token)
		Equal(t, "a late claim", err, errFenced)
	}
	Equal(t, "the branch", w.at(testBranch), w.base)
	OK(t, w.move(t, current, w.base, w.other))
	Equal(t, "the branch", w.at(testBranch), w.other)

	_, last, err := w.claim(t, token{Generation: 2, Call: 1, Try: 1})
	OK(t, err)
	Equal(t, "what the next holder reads", last.From, w.base)
}

func TestAFenceStaysWhenItsBranchCannotMove(t *testing.T) {
	t.Parallel()
	w := newFenceWorld(t, "sha1")
	f, _, err := w.claim(t, token{Call: 1})
	OK(t, err)
	before := w.at(testFence)
	_, refused := errors.AsType[refusedError](w.move(t, f, w.other, w.one))
	Equal(t, "refused", refused, true)
	Equal(t, "the fence", w.at(testFence), before)
	Equal(t, "the branch", w.at(testBranch), w.base)
}

func TestAPushWhoseAnswerIsLostHasBeenMade(t *testing.T) {
	t.Parallel()
	w := newFenceWorld(t, "sha1")
	f, _, err := w.claim(t, token{Call: 1})
	OK(t, err)
	// The remote's end dies once it has written the refs, before it says so.
	w.Script("die", `test "$1" = committed && grep -q `+testFence+` && touch died && kill -9 $PPID; exit 0`)
	w.Sh("ln -s " + filepath.Join(w.Bin, "die") + " ../remote.git/hooks/reference-transaction")
	OK(t, w.move(t, f, w.base, w.one))
	Equal(t, "the branch", w.at(testBranch), w.one)
	Equal(t, "it died", w.Exists("../remote.git/died"), true)
	Equal(t, "the holder's fence", f.at, w.at(testFence))
}

func TestTextsTravelInTheFenceAndNotInThePayload(t *testing.T) {
	t.Parallel()
	for _, format := range []string{"sha1", "sha256"} {
		w := newFenceWorld(t, format)
		failure := &board.Failure{Step: board.StepProof, Reason: "proof: failed", Output: "PRIVATE\x00 output\n"}
		state := board.TaskState{Hint: "PRIVATE hint", Feedback: failure, Attempt: board.Attempt{
			Work:    board.Work{Report: "blob: is how this PRIVATE report starts", Message: "PRIVATE message", Conflicts: []string{"PRIVATE\na", "b"}},
			Failure: failure, TeardownFailure: failure, Edited: []string{"PRIVATE.go"},
			Review: &board.Verdict{Verdict: "reject", Summary: "PRIVATE", Findings: []board.Finding{{File: "PRIVATE", Line: new(3), Message: "PRIVATE"}}},
		}}
		f := newFence(w.remote, testFence, token{})
		payload := toBlobs(f.files, w.base, unchanged).state(state)
		lacks(t, inJSON(t, payload), "PRIVATE")
		OK(t, f.advance(t.Context(), record{}))
		OK(t, f.advance(t.Context(), record{})) // it keeps the files of the one before

		w.Git("init", "-q", "--bare", "--object-format="+format, "../elsewhere.git")
		elsewhere := remote.Remote{URL: w.remote.URL, Repo: git.Bare(filepath.Join(w.Root, "elsewhere.git"))}
		fetch := func() error { return elsewhere.Fetch(t.Context(), "refs/oarlock/", "refs/oarlock/", "*") }
		back := Must(fromBlobs(t.Context(), elsewhere, fetch, func(x texts) board.TaskState { return x.state(payload) }))(t)
		Equal(t, format, inJSON(t, back), inJSON(t, state))
	}
}
