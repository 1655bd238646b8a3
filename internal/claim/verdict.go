package claim

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/bmatcuk/doublestar/v4"

	"oarlock/internal/agent"
	"oarlock/internal/plan"
	"oarlock/internal/problem"
	"oarlock/internal/project"
	"oarlock/internal/store"
	"oarlock/internal/text"
)

// verdict is what a request comes to. It counts only when nothing is unchecked.
type verdict struct {
	request
	holders holders
	known   changes
	final   bool // git will not be asked again

	unchecked []Claim // git must be asked about these first
	lapsed    []Claim // over, whatever becomes of the request
	conflicts []Conflict
	deadlock  []string
	caveat    error // why the repository's shared files are not known

	// These stand only without conflicts.
	inherited      []Claim
	added, amended []Claim
	notes          []string
}

func judge(tx *store.Tx, r request, known changes, final bool) (*verdict, error) {
	v := &verdict{request: r, holders: holdersIn(tx), known: known, final: final}
	if r.moment == onRequest {
		if now, err := agent.Get(tx, r.by.UUID); err != nil || !now.Alive() {
			return nil, problem.New(problem.InvalidInput, "%s has ended, so it cannot hold anything", r.by.Name)
		}
	}
	seen := map[Target]bool{}
	for _, t := range r.targets {
		if seen[t] {
			continue
		}
		seen[t] = true
		claims, err := near(tx, t)
		if err == nil {
			err = v.judgeTarget(t, claims)
		}
		if err != nil {
			return nil, err
		}
	}
	return v, v.warnOfMachines(tx)
}

func (v *verdict) judgeTarget(t Target, claims []Claim) error {
	mine := Claim{Target: t, Agent: v.by.UUID}
	if at := slices.IndexFunc(claims, func(c Claim) bool {
		return c.Agent == mine.Agent && c.Root == t.Root && c.Form == t.Form && c.key == t.key && c.State != Left
	}); at >= 0 {
		mine = claims[at]
	}
	before := mine.State
	mine.State = Held
	for _, c := range claims {
		// What the agent holds already, nobody else can.
		if before == Held || c.Agent == mine.Agent || !overlaps(t, c.Target) {
			continue
		}
		if err := v.weigh(&mine, before == "", c); err != nil {
			return err
		}
	}
	switch amended := v.amend(&mine); {
	case mine.State != before:
		v.added = append(v.added, mine)
	case amended:
		v.amended = append(v.amended, mine)
	}
	return nil
}

// weigh decides what another's overlapping claim means for mine. Warnings come only with a first claim.
func (v *verdict) weigh(mine *Claim, first bool, c Claim) error {
	elsewhere := c.Root != mine.Root
	if elsewhere && (!first || c.State == Left) || c.State == Sharing && !first {
		return nil
	}
	h, err := v.holders.of(c.Agent)
	if err != nil {
		return err
	}
	if !h.alive || c.State == Left {
		if !elsewhere {
			v.inherit(c, h)
		}
		return nil
	}
	if c.Lapses() && !v.changed(c) {
		v.lapsed = append(v.lapsed, c)
		return nil
	}
	switch {
	case elsewhere:
		v.note("%s is also being changed by %s in another worktree (%s). You may continue, but the two versions will have to be merged.",
			quote(c.String()), describe(h.Agent), quote(c.Root))
	case c.State == Sharing || v.shared(mine.Target, c.Target):
		if mine.Form == File && c.State == Held {
			mine.State = Sharing
		}
		if first {
			v.note("%s is a shared file that %s is also changing. You may continue, but keep their changes.",
				quote(fileOf(mine.Target, c.Target).Path), describe(h.Agent))
		}
	default:
		v.conflicts = append(v.conflicts, Conflict{Wanted: mine.Target, Holding: Holding{c, h.Agent}})
	}
	return nil
}

func (v *verdict) inherit(c Claim, h holder) {
	v.inherited = append(v.inherited, c)
	if c.Form != File || !v.changed(c) {
		return
	}
	fate := "has ended"
	if h.alive {
		fate = "no longer holds it"
	}
	v.note("%s has uncommitted changes, and was last held by %s, which %s. Look at them with git diff before you overwrite them.",
		quote(c.Path), describe(h.Agent), fate)
}

func (v *verdict) changed(c Claim) bool {
	changed, checked := v.known[c.version]
	if !checked && !v.final {
		v.unchecked = append(v.unchecked, c)
	}
	return changed || !checked
}

func fileOf(a, b Target) Target {
	if a.Form == File {
		return a
	}
	return b
}

func (v *verdict) shared(a, b Target) bool {
	file := fileOf(a, b)
	if file.Form != File {
		return false
	}
	shared, err := Shared(file)
	if err != nil {
		v.caveat = err
	}
	return shared
}

func (v *verdict) note(format string, args ...any) {
	v.notes = append(v.notes, fmt.Sprintf(format, args...))
}

// maxNamed is how many paths one message names.
const maxNamed = 5

func (v *verdict) told() []string {
	notes := slices.Compact(v.notes)
	if len(notes) <= maxNamed {
		return notes
	}
	return append(notes[:maxNamed], fmt.Sprintf("And %d more like these; see: oarlock agents --ended", len(notes)-maxNamed))
}

func quote(path string) string { return text.Quote(path, 300) }

// describe names a holder and its task.
func describe(a agent.Agent) string {
	switch {
	case a.IsPerson():
		return `the person (named "you")`
	case a.Task == "":
		return a.Name
	}
	return a.Name + " (task " + text.Quote(string(a.Task), 200) + ")"
}

// Shared reports whether agents may edit a file at the same time. It reads the checkout's settings, so ask it only
// about a conflict. Its answer counts beside an error too.
func Shared(file Target) (bool, error) { return sharedFiles{}.has(file) }

// sharedFiles is Shared for many files: it reads each checkout's settings once.
type sharedFiles map[string]func() (*plan.Config, error)

func (known sharedFiles) has(file Target) (bool, error) {
	if known[file.Root] == nil {
		known[file.Root] = sync.OnceValues(func() (*plan.Config, error) { return project.Load(file.Root, nil) })
	}
	config, err := known[file.Root]()
	if err != nil || config.Shared == nil {
		return isLockFile(file.Path), err
	}
	return plan.Match(config.Shared, file.Path), nil
}

func (known sharedFiles) hasFile(file Target) bool {
	shared, _ := known.has(file) // its answer counts beside an error too
	return shared
}

func (known sharedFiles) hasPath(path string) bool {
	file, ok := Locate(path)
	return ok && known.hasFile(file)
}

// warnOfMachines notes each new claim that an agent on another machine has published too.
func (v *verdict) warnOfMachines(tx *store.Tx) error {
	if len(v.added) == 0 {
		return nil
	}
	machines, err := agent.Machines(tx, &v.added[0].Repo)
	for _, c := range v.added {
		mine := c.String()
		if holder := agent.HeldElsewhere(machines, func(theirs string) bool { return covers(theirs, mine) || covers(mine, theirs) }); holder != "" {
			v.note("%s is also being changed by %s. You may continue, but the two versions will have to be merged.", quote(mine), holder)
		}
	}
	return err
}

// covers compares claims as they are written. A glob with braces is left out: another machine's could take any time to match.
func covers(claim, path string) bool {
	return claim == path || strings.HasSuffix(claim, "/") && strings.HasPrefix(path, claim) ||
		!strings.Contains(claim, "{") && doublestar.MatchUnvalidated(claim, path)
}
