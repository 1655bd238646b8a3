package doctor

import (
	"context"
	"slices"
	"strings"
	"time"

	"oarlock/internal/git"
	"oarlock/internal/rescue"
	"oarlock/internal/setup"
	"oarlock/internal/store"
	"oarlock/internal/text"
)

// checkHooks runs each installed hook. Only init changes a coding CLI's settings, so nothing here is repaired.
func checkHooks(ctx context.Context, program string) (findings []Finding) {
	for _, hook := range setup.Check(ctx, ".", program) {
		finding := Hooks.finds(Problem, "%s: %s: %s", hook.Kind, hook.Path, hook.Problem).fix("%s", hook.Fix)
		switch hook.State {
		case setup.Working:
			finding = Hooks.finds(OK, "%s: the hooks in %s answer", hook.Kind, hook.Path)
		case setup.Outdated:
			finding.Level = Warning
		}
		findings = append(findings, finding)
	}
	if len(findings) == 0 {
		return []Finding{Hooks.finds(Warning, "none are installed, so agents that you start yourself are not guarded").fix("oarlock init")}
	}
	return findings
}

// maxFaults is how many of the latest different faults are listed.
const maxFaults = 10

func checkFaults(home string) (findings []Finding) {
	faults, err := store.Faults(home)
	if err != nil {
		return []Finding{Faults.failed(err)}
	}
	if len(faults) == 0 {
		return []Finding{Faults.finds(OK, "none has been logged")}
	}
	// One cause is logged by every call that meets it.
	counts := map[string]int{}
	var latest []store.Fault
	for _, f := range slices.Backward(faults) {
		f.Message, _, _ = strings.Cut(f.Message, "\n")
		counts[f.Message]++
		if counts[f.Message] == 1 && len(latest) < maxFaults {
			latest = append(latest, f)
		}
	}
	for _, f := range latest {
		findings = append(findings, Faults.finds(Problem, "%s (%s of %d; the last in `%s`, at %s)",
			text.Line(f.Message, 500), text.Count(counts[f.Message], "time"), len(faults), f.Hook, f.Time.Local().Format(time.DateTime)).
			fix("a hook call that meets a fault goes unguarded; once you have seen to the cause, clear the log with: oarlock doctor --fix").
			repairedBy(func(context.Context) (string, error) { return "it is cleared from the log", store.ClearFaults(home) }))
	}
	return findings
}

func checkPreCommit(ctx context.Context, checkout git.Checkout) (findings []Finding) {
	if checkout.Root == "" {
		return nil
	}
	hooks, _ := rescue.StashingHooks(ctx, checkout) // a broken git is a finding of its own
	for _, hook := range hooks {
		findings = append(findings, PreCommit.finds(Warning,
			"%s runs %s, which stashes unstaged changes while one agent commits, and can take another's edit with it", hook.File, hook.Tool).
			fix("%s", hook.Fix))
	}
	return findings
}
