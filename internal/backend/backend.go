// Package backend is where a job's command runs: as a plain process, in tmux or in a container.
// A backend starts, watches and ends a command. What the end means is for package job to say.
package backend

import (
	"context"
	"os"
	"strings"
	"syscall"

	"oarlock/internal/problem"
	"oarlock/internal/proc"
	"oarlock/internal/store"
	"oarlock/internal/text"
)

// Kind names a backend, as --in does.
type Kind string

const (
	Process Kind = "process"
	Tmux    Kind = "tmux"
	Docker  Kind = "docker"
)

// CannotStart is the problem of a command that never began.
const CannotStart problem.Code = "cannot_start"

// Options say where a job runs. They are stored with it.
type Options struct {
	Kind   Kind      `json:"kind"`
	Image  string    `json:"image,omitempty"`
	Memory text.Size `json:"memory,omitempty"`
	Pass   []string  `json:"pass,omitempty"` // the names of the variables that a container gets

	// Check fills these in.
	Tool   string `json:"tool,omitempty"` // the tmux, docker or podman program
	Engine Engine `json:"engine,omitzero"`
}

// Isolated reports that the command sees neither this machine's programs nor oarlock's hooks.
func (o Options) Isolated() bool { return o.Kind == Docker }

// Backend runs commands in one kind of place. It records what it creates as resources of the job.
type Backend interface {
	// Check refuses options that it could not honour, before anything is recorded, and fills in its choices.
	Check(ctx context.Context, options *Options, env []string) error
	// Spawn starts a shim with these arguments, and returns a Unix socket whose other end the shim gets from Dial.
	Spawn(ctx context.Context, l Launch, args []string) (*os.File, error)
	// Start runs in the shim. The command begins only after commit has stored its handle, and never if commit fails.
	Start(ctx context.Context, l Launch, commit func(Handle) error) (Command, error)
	// Attach finds the command of l.Handle, running or not, after its shim has died. It only looks.
	// An error means that nothing is proven.
	Attach(ctx context.Context, l Launch) (c Command, running bool, err error)
	// Finish releases what only a live job needs. The job's end is on record by then.
	Finish(ctx context.Context, l Launch) error
}

// Command is a launch's command. Only one process at a time calls Wait and End.
type Command interface {
	// Exited returns when the command has exited. It only looks, so anyone may call it.
	Exited(ctx context.Context) error
	// Wait returns when the command has exited. It does not poll.
	Wait(ctx context.Context) (Exit, error)
	// End ends the command's tree with TERM, Grace and KILL, and returns nil only when it is proven gone.
	// It is called while Wait runs, to stop the command, and always once after Wait. Then the log has all its output.
	End(ctx context.Context) error
}

// Launch is one start of a job's command. Only Start gets Args and Stdin; Spawn's Env is the caller's.
type Launch struct {
	Store   *store.Store
	Job     store.Subject
	Options Options
	Oarlock string // this program
	Scratch string // the job's private folder
	Log     string // the file that output is appended to

	ID  string // the value of OARLOCK_LAUNCH
	Dir string
	// Program is the file to run, or "" to look Args[0] up.
	Program string
	Args    []string
	Env     []string // all of it, for a command on this machine
	Added   []string // the part of Env that oarlock itself set
	Stdin   string   // a file, or "" for none
	Mounts  []string // the folders that a container sees
	// Terminal says that the command gets a terminal where there is one. A shim's launch with one is its last.
	Terminal bool

	Handle   Handle // this launch's, once committed
	Previous Handle // of the launch before
}

// Handle is what finds a command again. It is stored.
type Handle struct {
	Process  proc.ID `json:"process"`
	Logger   proc.ID `json:"logger,omitzero"`    // of a command with neither a terminal nor a container
	Program  string  `json:"program,omitempty"`  // the file that was run
	Session  string  `json:"session,omitempty"`  // the container's name, or tmux's
	Snapshot string  `json:"snapshot,omitempty"` // the image that was committed for this launch
	Mode     string  `json:"mode,omitempty"`     // how it continued from the launch before, if the backend has its own word

	Pane      Pane      `json:"pane,omitzero"`
	Container Container `json:"container,omitzero"`
}

// Exit is how a command ended.
type Exit struct {
	Code   *int           // nil if nobody saw it; 128+N after a signal
	Unseen string         // why nobody did, unless it is that the shim died
	Signal syscall.Signal // 0 unless it is known to have died of one
	// OOMKilled is the kernel's or the engine's word that it killed the command for memory, or "".
	OOMKilled string
}

// Find returns the backend of a kind, written in any letter case.
func Find(kind Kind) (Backend, error) {
	switch Kind(strings.ToLower(string(kind))) {
	case Process, "":
		return process{}, nil
	case Tmux:
		return tmux{}, nil
	case Docker:
		return docker{}, nil
	default:
		return nil, problem.New(problem.Usage, "%q is not a place where a job can run", kind).
			WithHint("use --in process, tmux or docker")
	}
}
