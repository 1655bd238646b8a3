package guard

import (
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// Owner is a live agent, or a job.
type Owner struct {
	Name, Task  string
	Job, Person bool
}

// Claim is a live agent's hold on a file, on a folder, or on what Glob matches under that folder.
type Claim struct {
	Path, Glob string
	Owner      Owner
	Own        bool // the caller's
	// Lapses marks the claim of a finished edit, which holds only while git shows a change to the file.
	Lapses bool
}

// Stakes is who has what.
type Stakes struct {
	Claims []Claim
	// Stashes gives who made a stash, by its id, if a live agent did. The caller is the zero Owner.
	// Unless the map is nil, any other stash counts as the person's.
	Stashes map[string]Owner
	// Commits gives the live peer that made a commit, by its id.
	Commits map[string]Owner
	// InUse gives who works in a checkout, by its top. The zero Owner is oarlock, for a worktree of its own.
	InUse map[string]Owner
	// Pids gives the peer or job that a pid belongs to.
	Pids map[int]Owner
	// Shared, if set, tells the files that anyone may change and commit. Nobody may throw away another's changes to them.
	Shared func(path string) bool
}

// Conflict is something of another's that an effect would touch.
type Conflict struct {
	Path  string
	Pid   int
	Owner Owner
}

// Denial is the first effect of a command that touches what is another's.
type Denial struct {
	Effect    Effect
	Conflicts []Conflict
	Instead   string // a narrower command that would be fine, or ""
	dir       string
	// reason follows the command in the message of a denial that is about no held file or process, and wayOn ends it.
	reason, wayOn string
}

// Judge returns nil if the effects of a command that starts in dir touch nothing of another's.
func Judge(effects []Effect, dir string, m Machine, stakes Stakes) *Denial {
	j := newJudge(m, stakes)
	for _, e := range effects {
		conflicts := j.conflicts(e)
		if len(conflicts) == 0 {
			continue
		}
		// One message covers the whole of the simple command.
		var fine []string
		for _, other := range effects {
			if &other.Words[0] != &e.Words[0] || other.Kind != e.Kind {
				continue
			}
			more := j.conflicts(other)
			conflicts = append(conflicts, more...)
			if len(more) == 0 && other.Operand != "" {
				fine = append(fine, other.Operand)
			}
		}
		slices.SortFunc(conflicts, func(a, b Conflict) int { return strings.Compare(a.label(""), b.label("")) })
		dir = m.Real(dir)
		return &Denial{Effect: e, Conflicts: slices.Compact(conflicts), Instead: j.instead(e, effects, fine, dir), dir: dir}
	}
	for _, e := range effects {
		if denial := j.unclaimed(e); denial != nil {
			return denial
		}
	}
	return nil
}

// Reach tells whether a claim on a path could bear on the effects, so that the others need no look at their holders.
func Reach(effects []Effect) func(path string) bool {
	touched, above := map[string]bool{}, map[string]bool{}
	for _, e := range effects {
		path := e.Path
		if path == "" && e.Repo != nil {
			path = e.Repo.Root()
		}
		for touched[path] = true; !above[path]; path = filepath.Dir(path) {
			above[path] = true
		}
	}
	return func(path string) bool {
		for at := path; at != filepath.Dir(at); {
			if at = filepath.Dir(at); touched[at] {
				return true
			}
		}
		return above[path]
	}
}

type judge struct {
	Machine
	Stakes
	peers, own claims
}

// claims finds a claim by a path that it covers.
type claims map[string][]Claim

func newJudge(m Machine, stakes Stakes) judge {
	j := judge{Machine: m, Stakes: stakes, peers: claims{}, own: claims{}}
	for _, c := range stakes.Claims {
		side := j.peers
		if c.Own {
			side = j.own
		}
		side[c.Path] = append(side[c.Path], c)
	}
	return j
}

func (cs claims) covering(path string) []Claim {
	var covering []Claim
	for at := path; ; at = filepath.Dir(at) {
		for _, c := range cs[at] {
			if c.Glob == "" || doublestar.MatchUnvalidated(c.Glob, relativeTo(at, path)) ||
				doublestar.MatchUnvalidated(c.Glob+"/**", relativeTo(at, path)) {
				covering = append(covering, c)
			}
		}
		if at == filepath.Dir(at) {
			return covering
		}
	}
}

// held lists those of the files that a peer holds.
func (j judge) held(paths ...string) []Conflict {
	var conflicts []Conflict
	for _, path := range paths {
		claims := j.peers.covering(path)
		if i := slices.IndexFunc(claims, j.stands); i >= 0 {
			conflicts = append(conflicts, Conflict{Path: path, Owner: claims[i].Owner})
		}
	}
	return conflicts
}

func (j judge) stands(c Claim) bool {
	if !c.Lapses {
		return true
	}
	repo := j.Repo(c.Path)
	return repo != nil && stateOf(repo, c.Path) != 0
}

// heldUnder is held for path and all that exists under it.
func (j judge) heldUnder(path string) []Conflict {
	if info, err := j.Lstat(path); err != nil || !info.IsDir() {
		return j.held(path)
	}
	var paths []string
	for at, claims := range j.peers {
		for _, c := range claims {
			switch {
			case within(at, path) && c.Glob == "":
				if _, err := j.Lstat(at); err == nil {
					paths = append(paths, at)
				}
			case within(at, path):
				paths = append(paths, filesUnder(j, at)...)
			case within(path, at) && c.Glob == "":
				paths = append(paths, path)
			case within(path, at):
				paths = append(paths, filesUnder(j, path)...)
			}
		}
	}
	return j.held(paths...)
}

func filesUnder(m Machine, dir string) []string {
	var files []string
	call{shell: &shell{reader: &reader{Machine: m}}}.walk(dir, "", func(rel string) { files = append(files, filepath.Join(dir, rel)) })
	return files
}

func (j judge) conflicts(e Effect) []Conflict {
	conflicts := j.touched(e)
	if j.Shared == nil || !slices.Contains([]Kind{Write, Amend, Stage, Unstage, Commit}, e.Kind) {
		return conflicts
	}
	return slices.DeleteFunc(conflicts, func(c Conflict) bool { return j.Shared(c.Path) })
}

func (j judge) touched(e Effect) []Conflict {
	switch {
	case e.Kind == Signal:
		if owner, ok := j.Pids[e.Pid]; ok {
			return []Conflict{{Pid: e.Pid, Owner: owner}}
		}
		return nil
	case e.Kind.onPath():
		// A claim on a folder loses nothing to the removal of what is not in it.
		if _, err := j.Lstat(e.Path); err != nil && (e.Kind == Delete || e.Kind == Move) && j.peers[e.Path] == nil {
			return nil
		}
		return j.heldUnder(e.Path)
	case e.Kind == ApplyStash || e.Kind == DropStash:
		return j.stashConflicts(e)
	case e.Kind == MoveHead || e.Kind == Rewrite || !j.peerIn(e.Repo):
		return nil
	case e.Kind == Switch:
		if carried := j.heldChanges(Effect{Repo: e.Repo, States: tracked | Untracked}); len(carried) > 0 || !known(e.Rev) {
			return carried
		}
		return j.held(e.Repo.Differing("HEAD.." + e.Rev)...)
	case e.Kind == Update:
		return j.held(selected(e.Repo.Differing(e.Rev), e.Specs)...)
	}
	return j.heldChanges(e)
}

func (j judge) peerIn(repo Repo) bool {
	for path := range j.peers {
		if within(path, repo.Root()) {
			return true
		}
	}
	return false
}

func (j judge) heldChanges(e Effect) []Conflict {
	var conflicts []Conflict
	for _, change := range e.Repo.Changes() {
		if change.State&e.States == 0 {
			continue
		}
		if change.State != Ignored && (!e.Specs.Match(change.Path) || len(j.peers.covering(change.Path)) == 0) {
			continue
		}
		found := j.held(change.Path)
		if change.State == Ignored {
			found = j.heldUnder(change.Path)
		}
		// Git passes over another checkout in an ignored folder.
		conflicts = append(conflicts, slices.DeleteFunc(found, func(c Conflict) bool {
			return !e.reaches(c.Path) || change.State == Ignored && j.Repo(c.Path) != e.Repo
		})...)
	}
	return conflicts
}

// reaches reports whether a git effect gets to a file that is in one of its states.
func (e Effect) reaches(path string) bool {
	if !e.Specs.Match(path) {
		return false
	}
	dir := filepath.Dir(path)
	return !e.Shallow || dir == e.Dir || len(trackedUnder(e.Repo, dir)) > 0
}

func trackedUnder(repo Repo, dir string) []string {
	all := repo.Tracked()
	from, _ := slices.BinarySearch(all, dir+"/")
	to, _ := slices.BinarySearch(all, dir+"0") // the character after the slash
	return all[from:to]
}

// stashIDs lists the stashes that an effect is about.
func (e Effect) stashIDs() []string {
	if e.Rev == "" {
		return e.Repo.Stashes()
	}
	if id := e.Repo.Resolve(e.Rev); id != "" {
		return []string{id}
	}
	return nil
}

func (j judge) stashConflicts(e Effect) []Conflict {
	if len(j.peers) == 0 && len(j.Stashes) == 0 {
		return nil
	}
	ids := e.stashIDs()
	if len(ids) == 0 && e.Kind == ApplyStash && !e.Unsure {
		// Whatever stash is there by then could hold anything.
		return j.heldChanges(Effect{Repo: e.Repo, States: tracked | Untracked})
	}
	var conflicts []Conflict
	for _, id := range ids {
		maker, recorded := j.Stashes[id]
		for _, path := range e.Repo.StashFiles(id) {
			claims := j.peers.covering(path)
			switch {
			case recorded && maker != Owner{}:
				conflicts = append(conflicts, Conflict{Path: path, Owner: maker})
			case recorded && e.Kind == ApplyStash && !e.Unsure:
				conflicts = append(conflicts, j.held(path)...)
			case !recorded && len(claims) > 0: // the file may be clean only because its changes are in here
				conflicts = append(conflicts, Conflict{Path: path, Owner: claims[0].Owner})
			}
		}
	}
	return conflicts
}

func isFile(m Machine, path string) bool {
	info, err := m.Lstat(path)
	return err == nil && info.Mode()&fs.ModeType == 0
}
