// Package guard works out what a shell command would touch, and whether any of that is a peer's.
// It never runs the command and does no I/O: all that it knows comes from a Machine.
package guard

import (
	"io/fs"
	"time"
)

// Kind is what an effect does.
type Kind int

// The kinds of effect.
const (
	Write  Kind = iota // replaces what is in the file Path
	Amend              // creates Path, adds to it or changes its mode; nothing is lost
	Delete             // removes Path, a file or a whole folder
	Move               // takes Path, a file or a whole folder, elsewhere

	Discard // throws away the changes that Specs and States select
	Stash   // puts them in a stash
	Stage
	Unstage
	Commit
	ApplyStash // writes the files of the stash Rev
	DropStash  // forgets the stash Rev, or every stash if Rev is ""
	Switch     // takes the checkout, with all uncommitted changes, to Rev
	Update     // rewrites the files that Specs selects of those that differ over the range Rev
	MoveHead   // moves HEAD or its branch, and no file
	Rewrite    // takes the commits of the range Rev off the branch

	Signal // signals the process Pid
)

func (k Kind) onPath() bool { return k <= Move }

// Effect is one thing that a command would do.
type Effect struct {
	Kind    Kind
	Words   []string // the simple command that does it
	Dir     string   // where that runs
	Operand string   // the word that names Path, if the command makes sense without it

	Path string // absolute and real

	Repo    Repo
	Specs   Pathspec
	States  State
	Shallow bool // spares untracked folders, as git clean does without -d
	Rev     string
	// Unnamed means that the command takes whichever stash is the newest. Unsure means that it takes Rev only if
	// its own git stash has found nothing to save.
	Unnamed, Unsure bool

	Pid int
}

// State is where git has a file's uncommitted changes. A file can be both Staged and Unstaged.
type State uint8

// The states.
const (
	Unstaged State = 1 << iota
	Staged
	Untracked
	Ignored

	tracked = Unstaged | Staged
)

// Change is a path that differs from HEAD. An ignored folder is one change.
type Change struct {
	Path  string // absolute
	State State
}

// Machine answers questions about the place where a command would run. The guard asks as little as
// it can, so the answers are best gathered on demand. What cannot be found out is the zero value.
type Machine interface {
	Now() time.Time
	LookupEnv(name string) (string, bool)
	Stat(path string) (fs.FileInfo, error)
	Lstat(path string) (fs.FileInfo, error)
	ReadDir(path string) ([]fs.DirEntry, error)
	// ReadFile gives the text of a regular file of moderate size.
	ReadFile(path string) (string, bool)
	// Real resolves symlinks and dot-dots in an absolute path, which need not exist.
	Real(path string) string
	// Repo is the checkout that holds path, or nil. Finding it starts no git process.
	Repo(path string) Repo
	Processes() []Process
	PortUsers(port int) []int
}

// Repo answers questions about one checkout. All paths are absolute.
type Repo interface {
	Root() string
	// Branch is "" on a detached HEAD.
	Branch() string
	// IsPrivate reports that its refs, stash and settings are not the person's.
	IsPrivate() bool
	// Halted reports a merge, rebase or the like that waits to be continued or aborted.
	Halted() bool
	// Changes and Tracked are sorted by path.
	Changes() []Change
	Tracked() []string
	// Resolve gives the id of the commit that rev names, or "".
	Resolve(rev string) string
	// OnRemote reports a remote-tracking branch of that name, which git checkout would make a local one for.
	OnRemote(branch string) bool
	// Differing lists the files that differ over a range, A..B or A...B as git diff reads them.
	Differing(revs string) []string
	// Commits lists the ids of a range's commits, as git rev-list reads it.
	Commits(revs string) []string
	// DefaultBranch is the branch that a remote's HEAD is known to name, or "".
	DefaultBranch(remote string) string
	// Stashes lists the ids of the stashes, newest first.
	Stashes() []string
	StashFiles(id string) []string
	// Worktrees lists the tops of the repository's linked worktrees.
	Worktrees() []string
	// Config takes a key whose first and last parts are in lower case.
	Config(key string) string
}

// Process is a live process.
type Process struct {
	Pid, Parent, Group, Session int
	Name                        string
	Args                        []string
}
