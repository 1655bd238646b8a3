package forge

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// actor is the zero value for a deleted account.
type actor struct {
	Type  string `json:"__typename"`
	Login string
}

const actorFields = "{ __typename login }"

// isBot goes by the type, since an app and a user may have one name. An app acts under its own only where it is installed.
func (a actor) isBot() bool { return a.Type == "Bot" }

func (a actor) author() Author { return Author{Login: a.Login, Bot: a.isBot()} }

// post is a comment or a review, as yet unjudged.
type post struct {
	ID, URL, Body, State string
	CreatedAt            time.Time
	Author               actor
	Editor               *actor
	AuthorAssociation    string
	ViewerDidAuthor      bool
	IsMinimized          bool
	// Only a review has this.
	AuthorCanPushToRepository bool
}

const postFields = "id url body createdAt isMinimized viewerDidAuthor authorAssociation author " + actorFields + " editor " + actorFields

// writers says by login who may write to a repository. The user counts, even on a repository that they have only forked.
type writers map[string]bool

func (w writers) has(a actor) bool { return a.Type == "User" && w[a.Login] }

func (w writers) trust(a actor) bool { return a.isBot() || w.has(a) }

// writersAmong asks for the permissions of the authors and editors of posts, and of some others. authorAssociation cannot tell:
// a MEMBER or a COLLABORATOR may have no more than read access.
//
// GitHub tells permissions only to those who may write themselves. For anyone else it leaves the owner, and reviewers.
func (s session) writersAmong(at address, viewer string, posts []post, others ...actor) (writers, error) {
	w := writers{viewer: true}
	for _, p := range posts {
		if p.Author.Type == "User" && (p.AuthorCanPushToRepository || p.AuthorAssociation == "OWNER") {
			w[p.Author.Login] = true
		}
		if others = append(others, p.Author); p.Editor != nil {
			others = append(others, *p.Editor)
		}
	}
	var unknown []string
	for _, a := range others {
		if a.Type == "User" && !w[a.Login] && !slices.Contains(unknown, a.Login) {
			unknown = append(unknown, a.Login)
		}
	}
	for logins := range slices.Chunk(unknown, 50) {
		var parameters, selection strings.Builder
		variables := fields{}
		for i, login := range logins {
			variables[fmt.Sprint("u", i)] = login
			fmt.Fprintf(&parameters, "$u%d: String ", i)
			fmt.Fprintf(&selection, "u%[1]d: collaborators(first: 1, login: $u%[1]d) { edges { permission node { login } } } ", i)
		}
		var answer struct {
			Repository map[string]struct {
				Edges []struct {
					Permission string
					Node       actor
				}
			}
		}
		query := fmt.Sprintf("query(%s) { %s { %s } }", &parameters, at.repository(), &selection)
		if _, err := s.queryAllowing(&answer, query, variables, typeForbidden, typeScopes, typeNotFound); err != nil {
			return nil, err
		}
		for _, found := range answer.Repository {
			for _, edge := range found.Edges {
				w[edge.Node.Login] = slices.Contains([]string{"WRITE", "MAINTAIN", "ADMIN"}, edge.Permission)
			}
		}
	}
	return w, nil
}

// sieve is the only way from a post to a Comment.
type sieve struct {
	writers  writers
	keys     []string
	withheld int
}

func (s *sieve) pass(p post) (c Comment, ok bool) {
	key, marked := keyIn(p.Body)
	switch {
	case p.State == "PENDING" || strings.TrimSpace(p.Body) == "": // the user's own unsent review, or a bare approval
	case marked && p.ViewerDidAuthor:
		s.keys = append(s.keys, key)
	case !s.writers.trust(p.Author) || p.Editor != nil && !s.writers.trust(*p.Editor):
		s.withheld++
	case marked: // a colleague's oarlock, and two of them would answer each other for ever
	case p.IsMinimized || p.State == "DISMISSED":
	default:
		return Comment{ID: p.ID, URL: p.URL, Author: p.Author.author(), Body: p.Body, Time: p.CreatedAt}, true
	}
	return c, false
}

func (s *sieve) passAll(posts []post) (comments []Comment) {
	for _, p := range posts {
		if c, ok := s.pass(p); ok {
			comments = append(comments, c)
		}
	}
	return comments
}
