package adapter

import "oarlock/internal/problem"

// Switchable is an adapter whose CLI has settings or variables that switch oarlock's hooks off, a job's too.
type Switchable interface {
	// HooksOff names one that is in force at a site, and the fix; "" if none is.
	HooksOff(Site) string
}

// HookedStream is the Stream of a CLI that calls a hook before it acts.
type HookedStream interface {
	// HookDue reports that the launch has come so far that a hook must have been called.
	HookDue() bool
}

// HookedVariable names a file that a launch's hook creates. It shows that hooks fire even while the store is too busy to.
const HookedVariable = "OARLOCK_HOOKED"

// NeedsHooks reports that nothing but hooks keeps the launch from other agents' files: it may write, in a shared
// checkout, and nobody watches it.
func (l Launch) NeedsHooks() bool {
	level, _ := l.Level()
	return l.Oarlock != "" && l.Worktrees == "" && !l.Interactive && level != AllowRead
}

// Site is where the launch's CLI looks for settings.
func (l Launch) Site() Site { return Site{Root: l.Dir, Oarlock: l.Oarlock, Getenv: l.Getenv} }

// Unguarded refuses a launch for what HooksOff has said. It is nil for "".
func Unguarded(why string) error {
	if why == "" {
		return nil
	}
	return problem.New(problem.InvalidInput, "the job would not be guarded").WithHint("%s", why)
}

// StayInWorktree refuses a launch in a worktree of oarlock's that has one of these flags, which move its work elsewhere.
func (l Launch) StayInWorktree(flags ...string) error {
	at := FindFlag(l.Flags, flags...)
	if at < 0 || l.Worktrees == "" {
		return nil
	}
	return problem.New(problem.Usage, "%s would move the work out of the job's worktree, and so out of its change", l.Flags[at]).
		WithHint("leave it out")
}
