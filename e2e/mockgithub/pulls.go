package mockgithub

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Pull is a pull request.
type Pull struct {
	Number           int
	URL, Title, Body string
	State            string // OPEN, CLOSED or MERGED
	Draft            bool
	Branch, Base     string
	Fork             string // the owner of the branch's repository, or ""
	Head             string // the commit
	MergeCommit      string
	Comments         []Comment
	Threads          []Thread

	baseCommit string
}

// Thread is a discussion of a line.
type Thread struct {
	ID, Path string
	Line     int
	Resolved bool
	Comments []Comment

	commit string
}

// Method is a way to merge.
type Method string

const (
	Squash      Method = "SQUASH"
	MergeCommit Method = "MERGE"
)

// Rules are the settings of the repository and of the token.
type Rules struct {
	Method   Method // the only one allowed; Squash by default
	Approval bool   // a merge needs one
	UpToDate bool   // a merge needs a branch that has all of its base
	NoChecks bool   // the token may not read checks
}

// SetRules replaces them.
func (s *Server) SetRules(r Rules) {
	defer s.lock()()
	s.rules = r
}

// Pulls lists the pull requests, oldest first.
func (s *Server) Pulls() (pulls []Pull) {
	defer s.lock()()
	s.readBranches()
	for _, it := range s.items {
		if it.isPull {
			pull := it.Pull
			pull.Comments, pull.Threads = slices.Clone(pull.Comments), slices.Clone(pull.Threads)
			pulls = append(pulls, pull)
		}
	}
	return pulls
}

// Pull is the pull request with that number.
func (s *Server) Pull(number int) Pull {
	all := s.Pulls()
	i := slices.IndexFunc(all, func(p Pull) bool { return p.Number == number })
	if i < 0 {
		s.w.T.Fatalf("GitHub has no pull request %d", number)
	}
	return all[i]
}

// OpenPull opens a pull request into main, for a branch that is pushed.
func (s *Server) OpenPull(branch string) Pull {
	defer s.lock()()
	it, err := s.open(Pull{Title: branch, Branch: branch, Base: "main"})
	if err != nil {
		s.w.T.Fatal(err)
	}
	return it.Pull
}

// Fork makes a user's fork, and returns its bare repository.
func (s *Server) Fork(owner string) string {
	defer s.lock()()
	s.forks[owner] = filepath.Join(s.w.Root, owner+".git")
	s.w.Git("clone", "-q", "--bare", ".", s.forks[owner])
	return s.forks[owner]
}

// Retarget changes a pull request's base.
func (s *Server) Retarget(number int, base string) {
	s.change(number, func(it *item) { it.Base = base })
}

// Merge merges a pull request as an administrator would on the site, and returns the base's new commit.
func (s *Server) Merge(number int, method Method) (commit string) {
	s.change(number, func(it *item) {
		if err := s.merge(it, method); err != nil {
			s.w.T.Fatal(err)
		}
		commit = it.MergeCommit
	})
	return commit
}

// The states of a review.
const (
	Approved         = "APPROVED"
	ChangesRequested = "CHANGES_REQUESTED"
	Commented        = "COMMENTED"
	Dismissed        = "DISMISSED"
	Unsent           = "PENDING"
)

// Review reviews a pull request, and returns the review's id.
func (s *Server) Review(number int, by, state, body string) (id string) {
	s.change(number, func(it *item) { id = s.review(it, by, state, body) })
	return id
}

func (s *Server) review(it *item, by, state, body string) string {
	c := s.newComment(by, body)
	c.state, it.updated = state, c.time
	it.reviews = append(it.reviews, c)
	return c.ID
}

// StartThread comments on a line, and returns the thread's id.
func (s *Server) StartThread(number int, by, path string, line int, body string) (id string) {
	s.change(number, func(it *item) {
		id = s.newID("T")
		it.Threads = append(it.Threads, Thread{ID: id, Path: path, Line: line, commit: it.Head})
		s.reply(id, by, body)
	})
	return id
}

// Reply answers on a thread.
func (s *Server) Reply(thread, by, body string) {
	defer s.lock()()
	s.reply(thread, by, body)
}

func (s *Server) reply(thread, by, body string) {
	it, t := s.thread(thread)
	s.review(it, by, Commented, "") // each comment on a line comes in a review
	t.Comments = append(t.Comments, s.newComment(by, body))
}

// Resolve resolves a thread. As on GitHub, the pull request's updatedAt stays.
func (s *Server) Resolve(thread string) {
	defer s.lock()()
	_, t := s.thread(thread)
	t.Resolved = true
}

func (s *Server) thread(id string) (*item, *Thread) {
	for _, it := range s.items {
		if i := slices.IndexFunc(it.Threads, func(t Thread) bool { return t.ID == id }); i >= 0 {
			return it, &it.Threads[i]
		}
	}
	return nil, nil
}

// git runs in the bare repository. It fails no test, since it is called from the server's goroutines.
func (s *Server) git(args ...string) (string, error) {
	out, err := s.w.Program("git", args...).Output()
	return strings.TrimSpace(string(out)), err
}

func (s *Server) contains(commit, ancestor string) bool {
	_, err := s.git("merge-base", "--is-ancestor", ancestor, commit)
	return err == nil
}

func (s *Server) branches(fork string) map[string]string {
	listed, _ := s.git("-C", cmp.Or(s.forks[fork], "."), "for-each-ref", "--format=%(refname:lstrip=2) %(objectname)", "refs/heads")
	tips := map[string]string{}
	for line := range strings.Lines(listed) {
		name, commit, _ := strings.Cut(strings.TrimSpace(line), " ")
		tips[name] = commit
	}
	return tips
}

// readBranches does what GitHub does after a push.
func (s *Server) readBranches() {
	var tips map[string]string
	for _, it := range s.items {
		if !it.isPull || it.State != "OPEN" {
			continue
		}
		if tips == nil {
			tips = s.branches("")
		}
		head, base := tips[it.Branch], tips[it.Base]
		if it.Fork != "" {
			head = s.branches(it.Fork)[it.Branch]
		}
		if head != "" && head != it.Head {
			_, _ = s.git("fetch", "-q", cmp.Or(s.forks[it.Fork], "."), fmt.Sprintf("+refs/heads/%s:refs/pull/%d/head", it.Branch, it.Number))
			it.Head, it.updated = head, s.tick()
		}
		if base != it.baseCommit && it.baseCommit != "" && s.contains(base, it.Head) {
			it.State, it.MergeCommit = "MERGED", base
		} else if head == "" {
			it.State = "CLOSED"
		}
		it.baseCommit = base
		s.build(it.Head)
	}
}

// maxText is the most letters of a body or a comment.
const maxText = 65536

func (s *Server) open(p Pull) (*item, error) {
	head, base := s.branches(p.Fork)[p.Branch], s.branches("")[p.Base]
	switch {
	case p.Fork != "" && s.forks[p.Fork] == "" || head == "":
		return nil, errors.New("head ref must be a branch")
	case base == "":
		return nil, errors.New("base ref must be a branch")
	case s.contains(base, head):
		return nil, fmt.Errorf("no commits between %s and %s", p.Base, p.Branch)
	case strings.TrimSpace(p.Title) == "" || utf8.RuneCountInString(p.Body) > maxText:
		return nil, errors.New("the title is blank or the body is too long")
	case slices.ContainsFunc(s.items, func(it *item) bool {
		return it.State == "OPEN" && it.Branch == p.Branch && it.Base == p.Base && it.Fork == p.Fork
	}):
		return nil, fmt.Errorf("a pull request already exists for %s", p.Branch)
	}
	it := s.add(&item{Pull: p, isPull: true, author: Me})
	s.readBranches()
	return it, nil
}

// mergedTree is "" for a conflict.
func (s *Server) mergedTree(it *item) string {
	pair := [2]string{it.baseCommit, it.Head}
	if _, known := s.merges[pair]; !known {
		tree, err := s.git("merge-tree", "--write-tree", it.baseCommit, it.Head)
		if err != nil {
			tree = ""
		}
		s.merges[pair] = tree
	}
	return s.merges[pair]
}

// opinions has each reviewer's latest approval or request for changes.
func (s *Server) opinions(it *item, writersOnly bool) (latest []Comment) {
	for _, r := range it.reviews {
		if r.state == Commented || r.state == Unsent || writersOnly && !s.mayWrite(r.Author) {
			continue
		}
		latest = slices.DeleteFunc(latest, func(c Comment) bool { return c.Author == r.Author })
		if r.state != Dismissed {
			latest = append(latest, r)
		}
	}
	return latest
}

// decision is null where no rule asks for a review.
func (s *Server) decision(it *item) any {
	if !s.rules.Approval {
		return nil
	}
	for _, state := range []string{ChangesRequested, Approved} {
		if slices.ContainsFunc(s.opinions(it, true), func(c Comment) bool { return c.state == state }) {
			return state
		}
	}
	return "REVIEW_REQUIRED"
}

func (s *Server) mergeState(it *item) string {
	switch {
	case it.State != "OPEN":
		return "UNKNOWN"
	case s.mergedTree(it) == "":
		return "DIRTY"
	case s.rules.UpToDate && !s.contains(it.Head, it.baseCommit):
		return "BEHIND"
	case s.rules.Approval && s.decision(it) != Approved:
		return "BLOCKED"
	}
	return "CLEAN"
}

func (s *Server) merge(it *item, method Method) error {
	if it.State != "OPEN" || s.mergedTree(it) == "" {
		return errors.New("the pull request is not mergeable")
	}
	args := []string{"commit-tree", s.mergedTree(it), "-m", fmt.Sprintf("%s (#%d)", it.Title, it.Number), "-p", it.baseCommit}
	if method == MergeCommit {
		args = append(args, "-p", it.Head)
	}
	commit, err := s.git(args...)
	if err == nil {
		_, err = s.git("update-ref", "refs/heads/"+it.Base, commit, it.baseCommit)
	}
	if err != nil {
		return err
	}
	it.State, it.MergeCommit, it.baseCommit, it.updated = "MERGED", commit, commit, s.tick()
	for _, issue := range s.items {
		if !issue.isPull && slices.Contains(strings.Fields(strings.ReplaceAll(it.Body, "Closes ", "Closes:")), "Closes:"+issue.URL) {
			issue.State = "CLOSED"
		}
	}
	return nil
}

func (s *Server) servePatch(w http.ResponseWriter, r *http.Request, body []byte) {
	number, _ := strconv.Atoi(r.PathValue("number"))
	it := s.item(number)
	if it == nil || !it.isPull {
		refuse(w, http.StatusNotFound, "Not Found")
		return
	}
	edit := struct{ Title, Body string }{it.Title, it.Body}
	if json.Unmarshal(body, &edit) != nil || utf8.RuneCountInString(edit.Body) > maxText {
		refuse(w, http.StatusUnprocessableEntity, "Validation Failed")
		return
	}
	it.Title, it.Body, it.updated = edit.Title, edit.Body, s.tick()
	reply(w, http.StatusOK, object{"number": number})
}
