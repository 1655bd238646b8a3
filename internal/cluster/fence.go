package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"time"

	"oarlock/internal/problem"
	"oarlock/internal/proc"
	"oarlock/internal/remote"
	"oarlock/internal/run/board"
	"oarlock/internal/run/mirror"
)

// errFenced reports that another worker has taken over.
var errFenced = errors.New("another worker has taken over")

// refusedError is a push that a remote which answers will not take.
type refusedError struct{ error }

func (e refusedError) Unwrap() error { return e.error }

const recordFile = "record.json"

// record is what a fence's commit says. It is enough for another worker to continue.
type record struct {
	Token token `json:"token"`

	// A task's fence has its attempt as of the last checkpoint, and its ending once that call is over.
	Attempt *board.Attempt `json:"attempt,omitzero"`
	Ending  *board.Ending  `json:"ending,omitzero"`
	EndedBy token          `json:"endedBy,omitzero"`

	// The merges' fence has the last move of the branch, which was made in the same push, and the run's end.
	From       string        `json:"from,omitzero"`
	Moved      *board.Merged `json:"moved,omitzero"`
	Definition string        `json:"charter,omitzero"`
	Result     *board.Change `json:"result,omitzero"`
}

// fence is a ref on the remote that every push for a task or a merge also advances, from where its
// owner last left it. Whoever takes over advances it first, and then no push of an earlier owner is taken.
type fence struct {
	remote remote.Remote
	ref    string
	token  token

	// chained makes each commit descend from the last, and so keep the parents that those had.
	chained  bool
	at, tree string // "" while there is no such ref

	// For the next commit.
	files   map[string][]byte
	folders map[string]string
	parents []string
}

func newFence(r remote.Remote, ref string, t token) *fence {
	return &fence{remote: r, ref: ref, token: t, files: make(map[string][]byte), folders: make(map[string]string)}
}

func newMergeFence(r remote.Remote, of runRef, t token) *fence {
	f := newFence(r, of.refs()+mirror.MergeFence, t)
	f.chained = true
	return f
}

// read takes the fence as it was fetched to a local ref.
func (f *fence) read(ctx context.Context, fetched string) (r record, err error) {
	found, err := f.remote.Read(ctx, fetched)
	if err != nil {
		return r, err
	}
	f.at = found[0].ID
	if f.at == "" {
		return r, nil
	}
	if found, err = f.remote.Read(ctx, f.at+"^{tree}", f.at+":"+recordFile); err != nil {
		return r, err
	}
	f.tree = found[0].ID
	if err := json.Unmarshal(found[1].Content, &r); err != nil {
		return r, fmt.Errorf("%s on the remote is no fence: %w", f.ref, err)
	}
	if f.token.before(r.Token) {
		return r, errFenced
	}
	return r, nil
}

// claim takes the fence from whoever had it. fetch gives the local ref that it has fetched the fence to,
// and amend may change the record, which is otherwise left as it was.
func (f *fence) claim(ctx context.Context, fetch func() (string, error), amend func(*record) error) (r record, err error) {
	// The earlier owner may get a push in between the read and the claim.
	for range 5 {
		fetched, err := fetch()
		if err == nil {
			r, err = f.read(ctx, fetched)
		}
		if err == nil && amend != nil {
			err = amend(&r)
		}
		if err != nil {
			return r, err
		}
		if err := f.advance(ctx, r); !errors.Is(err, errFenced) {
			return r, err
		}
	}
	return r, errFenced
}

// annex adds the files to a fence that is another's, and leaves its record and its owner as they are.
func (f *fence) annex(ctx context.Context, fetch func(context.Context) (string, error)) (err error) {
	const tries = 30 // each is lost only to a push that has won
	for range tries {
		var fetched string
		var r record
		f.token = token{Generation: math.MaxInt}
		if fetched, err = fetch(ctx); err == nil {
			r, err = f.read(ctx, fetched)
		}
		if err != nil {
			return err
		}
		f.token = r.Token
		if err = f.advance(ctx, r); !errors.Is(err, errFenced) {
			break
		}
	}
	return err
}

// pushPatience is how long finished work waits for a remote that does not answer.
const pushPatience = 2 * time.Minute

// advance records r and makes the updates, all in one push or not at all.
func (f *fence) advance(ctx context.Context, r record, updates ...remote.Update) (err error) {
	r.Token = f.token
	if f.files[recordFile], err = json.Marshal(r); err != nil {
		return err
	}
	data := remote.DataCommit{Message: "oarlock fence", Tree: f.tree, Files: f.files, Folders: f.folders, Parents: f.parents}
	if f.chained && f.at != "" {
		data.Parents = append([]string{f.at}, f.parents...)
	}
	commit, tree, err := f.remote.WriteData(ctx, data)
	if err != nil {
		return err
	}
	updates = append(updates, remote.Update{Ref: f.ref, To: commit, Lease: &f.at})
	if err := f.push(ctx, commit, updates); err != nil {
		return err
	}
	f.at, f.tree, f.parents = commit, tree, nil
	clear(f.files)
	clear(f.folders)
	return nil
}

// push goes by the ref, not by git's exit, since an answer can be lost.
func (f *fence) push(ctx context.Context, commit string, updates []remote.Update) error {
	const maxRefusals = 3 // one may be another push's lock
	deadline := time.Now().Add(pushPatience)
	for refusals := 0; ; {
		failure := f.remote.Push(ctx, updates...)
		if !problem.Is(failure, remote.Unreachable) {
			return failure
		}
		refs, err := f.remote.Refs(ctx, f.ref)
		switch {
		case err != nil && time.Now().After(deadline):
			return failure
		case err != nil:
		case refs[f.ref] == commit:
			return nil
		case refs[f.ref] != f.at:
			return errFenced
		default:
			refusals++
			if refusals == maxRefusals {
				return refusedError{failure}
			}
		}
		if err := proc.SleepUntil(ctx, time.Now().Add(time.Second)); err != nil {
			return failure
		}
	}
}
