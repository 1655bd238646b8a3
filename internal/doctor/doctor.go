// Package doctor checks that oarlock can work here and that its invariants hold, and repairs what is safe to repair.
package doctor

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"oarlock/internal/git"
	"oarlock/internal/problem"
	"oarlock/internal/store"
)

// Level says how much a finding matters.
type Level string

const (
	OK      Level = "ok"
	Warning Level = "warning" // worth knowing, and nothing is broken
	Problem Level = "problem"
	Fixed   Level = "fixed"
)

// Check names what was looked at.
type Check string

// The checks. Those from Claims on are the invariants.
const (
	Git       Check = "git"
	Settings  Check = "settings"
	Sandbox   Check = "sandbox"
	Store     Check = "store"
	Disk      Check = "disk"
	CLIs      Check = "clis"
	Hooks     Check = "hooks"
	Faults    Check = "faults"
	PreCommit Check = "pre-commit"
	Claims    Check = "claims"
	Jobs      Check = "jobs"
	Runs      Check = "runs"
	Seals     Check = "seals"
	Cleanup   Check = "cleanup"
)

// Finding is one thing that a check has to say.
type Finding struct {
	Check   Check      `json:"check"`
	Level   Level      `json:"level"`
	Message string     `json:"message"`
	Fix     store.Text `json:"fix"`

	// repair is what --fix does. It returns what it has done.
	repair func(context.Context) (string, error)
}

func (c Check) finds(level Level, format string, args ...any) Finding {
	return Finding{Check: c, Level: level, Message: fmt.Sprintf(format, args...)}
}

// failed is an error as a finding, with the error's own hint as its fix.
func (c Check) failed(err error) Finding {
	p := problem.Of(err)
	return c.finds(Problem, "%s", p.Message).fix("%s", p.Hint)
}

func (f Finding) fix(format string, args ...any) Finding {
	f.Fix = store.Text(fmt.Sprintf(format, args...))
	return f
}

func (f Finding) repairedBy(repair func(context.Context) (string, error)) Finding {
	f.repair = repair
	f.Fix = cmp.Or(f.Fix, "oarlock doctor --fix")
	return f
}

// Options say where to look.
type Options struct {
	Home     string
	Checkout git.Checkout // zero outside any repository
	Program  string       // this oarlock
	Fix      bool
}

// Report is all that was found.
type Report struct {
	OK                bool      `json:"ok"` // no finding is a problem
	Findings          []Finding `json:"findings"`
	CleanupIncomplete bool      `json:"cleanupIncomplete"`
}

// Run makes every check. What keeps one from being made is a finding too.
func Run(ctx context.Context, opts Options) Report {
	var report Report
	add := func(findings ...Finding) {
		for _, f := range findings {
			if opts.Fix && f.repair != nil {
				if done, err := f.repair(ctx); err != nil {
					f.Message, f.Fix = f.Message+"; it could not be repaired: "+err.Error(), store.Text(problem.Of(err).Hint)
				} else {
					f.Level, f.Message, f.Fix = Fixed, f.Message+"; "+done, ""
				}
			}
			report.Findings = append(report.Findings, f)
		}
	}
	add(checkGit(ctx))
	add(checkSettings(opts.Checkout)...)
	add(checkSandbox(ctx, opts.Checkout))
	s, found := checkStore(opts.Home)
	add(found)
	if s == nil && opts.Fix && found.repair != nil {
		s, found = checkStore(opts.Home)
		add(found)
	}
	if s != nil {
		add(checkHome(s)...)
	}
	add(checkCLIs(ctx)...)
	add(checkDefined(opts.Checkout.Root)...)
	add(checkHooks(ctx, opts.Program)...)
	add(checkSwitches(opts, report.Findings)...)
	add(checkFaults(opts.Home)...)
	add(checkPreCommit(ctx, opts.Checkout)...)
	if s != nil {
		add(invariants(ctx, s)...)
		unreleased, _ := store.Get(s, (*store.Tx).Unreleased) // an error is among the findings
		report.CleanupIncomplete = len(unreleased) > 0
	}
	report.OK = !slices.ContainsFunc(report.Findings, func(f Finding) bool { return f.Level == Problem })
	return report
}
