package mockgithub

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// Permission is what a collaborator may do.
type Permission string

const (
	Read     Permission = "READ"
	Triage   Permission = "TRIAGE"
	Write    Permission = "WRITE"
	Maintain Permission = "MAINTAIN"
	Admin    Permission = "ADMIN"
)

// Grant makes a user a collaborator, which is what authorAssociation says from then on, whatever the permission.
func (s *Server) Grant(login string, p Permission) {
	defer s.lock()()
	s.permissions[login] = p
}

func (s *Server) mayWrite(login string) bool {
	return slices.Contains([]Permission{Write, Maintain, Admin}, s.permissions[login])
}

// Comment is a comment, or the text of a review.
type Comment struct {
	ID, Author, Body string

	editor string
	hidden bool
	state  string // a review's
	time   time.Time
}

// item is an issue or a pull request. An issue has only the number, the state, the text and the comments of Pull.
type item struct {
	Pull
	isPull           bool
	author           string
	created, updated time.Time
	labels           []string
	events, edits    []object
	reviews          []Comment
}

func (it *item) id() string { return fmt.Sprint("I_", it.Number) }

func (s *Server) add(it *item) *item {
	it.Number, it.State, it.created = len(s.items)+1, "OPEN", s.tick()
	it.URL, it.updated = fmt.Sprint(Address, "/issues/", it.Number), it.created
	if it.isPull {
		it.URL = fmt.Sprint(Address, "/pull/", it.Number)
	}
	s.items = append(s.items, it)
	return it
}

func (s *Server) item(number int) *item {
	if number < 1 || number > len(s.items) {
		return nil
	}
	return s.items[number-1]
}

// change is for the test's own calls, so a wrong number fails it.
func (s *Server) change(number int, do func(*item)) {
	defer s.lock()()
	it := s.item(number)
	if it == nil {
		s.w.T.Fatalf("GitHub has no #%d", number)
		return
	}
	s.readBranches()
	it.updated = s.tick()
	do(it)
}

// OpenIssue returns the new issue's number. Issues and pull requests count together, from 1.
func (s *Server) OpenIssue(by, title, body string) int {
	defer s.lock()()
	return s.add(&item{Pull: Pull{Title: title, Body: body}, author: by}).Number
}

// Close closes an issue, or a pull request without merging it.
func (s *Server) Close(number int) { s.change(number, func(it *item) { it.State = "CLOSED" }) }

// Label applies a label, taking it off first if it is on.
func (s *Server) Label(number int, by, label string) {
	s.Unlabel(number, label)
	s.change(number, func(it *item) {
		it.labels = append(it.labels, label)
		it.events = append(it.events, object{"__typename": "LabeledEvent", "actor": actor(by), "createdAt": s.clock, "label": object{"name": label}})
	})
}

// Unlabel takes a label off.
func (s *Server) Unlabel(number int, label string) {
	s.change(number, func(it *item) { it.labels = slices.DeleteFunc(it.labels, func(l string) bool { return l == label }) })
}

// EditTitle renames an issue or a pull request.
func (s *Server) EditTitle(number int, by, title string) {
	s.change(number, func(it *item) {
		it.Title = title
		it.events = append(it.events, object{"__typename": "RenamedTitleEvent", "actor": actor(by), "createdAt": s.clock})
	})
}

// EditBody rewrites an issue or a pull request.
func (s *Server) EditBody(number int, by, body string) {
	s.change(number, func(it *item) {
		it.Body = body
		// The history is newest first, and begins with the original once there is an edit.
		if it.edits == nil {
			it.edits = []object{{"editor": actor(it.author), "editedAt": it.created}}
		}
		it.edits = slices.Insert(it.edits, 0, object{"editor": actor(by), "editedAt": s.clock})
	})
}

func (s *Server) newComment(by, body string) Comment {
	return Comment{ID: s.newID("C"), Author: by, Body: body, time: s.tick()}
}

// Comment comments on an issue or a pull request, and returns the comment's id.
func (s *Server) Comment(number int, by, body string) (id string) {
	s.change(number, func(it *item) {
		c := s.newComment(by, body)
		it.Comments, id = append(it.Comments, c), c.ID
	})
	return id
}

// Comments lists those of an issue or a pull request.
func (s *Server) Comments(number int) []Comment {
	defer s.lock()()
	return slices.Clone(s.item(number).Comments)
}

// EditComment rewrites a comment of an issue or a pull request.
func (s *Server) EditComment(number int, id, by, body string) {
	s.changeComment(number, id, func(c *Comment) { c.editor, c.Body = by, body })
}

// HideComment minimizes a comment, as for spam.
func (s *Server) HideComment(number int, id string) {
	s.changeComment(number, id, func(c *Comment) { c.hidden = true })
}

func (s *Server) changeComment(number int, id string, do func(*Comment)) {
	s.change(number, func(it *item) {
		do(&it.Comments[slices.IndexFunc(it.Comments, func(c Comment) bool { return c.ID == id })])
	})
}

// actor is nil for "", which stands for a deleted account.
func actor(login string) object {
	if login == "" {
		return nil
	}
	if app, ok := strings.CutSuffix(login, "[bot]"); ok {
		return object{"__typename": "Bot", "id": "B_" + app, "login": app}
	}
	return object{"__typename": "User", "id": "U_" + login, "login": login}
}
