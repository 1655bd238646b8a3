package mockgithub

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

func notFound(what string, args ...any) failure {
	return failure{Type: "NOT_FOUND", Message: "Could not resolve to " + fmt.Sprintf(what, args...) + "."}
}

func unprocessable(message string) failure { return failure{Type: "UNPROCESSABLE", Message: message} }

// words reads a list of strings, or the single one that GraphQL takes for a list.
func words(argument any) (all []string) {
	if one, ok := argument.(string); ok {
		return []string{one}
	}
	if some, ok := argument.([]string); ok {
		return some
	}
	list, _ := argument.([]any)
	for _, word := range list {
		all = append(all, fmt.Sprint(word))
	}
	return all
}

func (s *Server) queries() object {
	return object{
		"__type": describeType,
		"viewer": actor(Me),
		"node":   func(args object) any { return s.node(fmt.Sprint(args["id"])) },
		"repository": func(args object) any {
			owner := fmt.Sprint(args["owner"])
			if args["name"] != "shop" || owner != "acme" && s.forks[owner] == "" {
				return notFound("a Repository with the name '%s/%s'", owner, args["name"])
			}
			return s.repository(owner)
		},
	}
}

func (s *Server) node(id string) any {
	switch kind, rest, _ := strings.Cut(id, "_"); kind {
	case "R":
		return s.repository(rest)
	case "I":
		if it := s.itemByID(id); it != nil {
			return s.itemObject(it)
		}
	case "T":
		if it, t := s.thread(id); t != nil {
			return s.threadObject(it, *t)
		}
	case "K":
		if c := s.check(rest); c != nil {
			return s.checkObject(c)
		}
	case "S":
		return s.rollup(rest)
	}
	return notFound("a node with the global id of '%s'", id)
}

func (s *Server) itemByID(id any) *item {
	n, _ := strconv.Atoi(strings.TrimPrefix(fmt.Sprint(id), "I_"))
	return s.item(n)
}

func (s *Server) repository(owner string) object {
	var items []*item
	var parent object
	if owner == "acme" {
		items = s.items
	} else {
		parent = s.repository("acme")
	}
	byNumber := func(what string, fits func(*item) bool) resolver {
		return func(args object) any {
			if it := s.item(number(args["number"])); it != nil && items != nil && fits(it) {
				return s.itemObject(it)
			}
			return notFound("%s with the number of %v", what, args["number"])
		}
	}
	list := func(pulls bool) resolver {
		return func(args object) any {
			found := slices.DeleteFunc(slices.Clone(items), func(it *item) bool {
				lacks := func(name string, has ...string) bool {
					return args[name] != nil && !slices.ContainsFunc(words(args[name]), func(wanted string) bool {
						return slices.ContainsFunc(has, func(h string) bool { return h == wanted || name == "labels" && strings.EqualFold(h, wanted) })
					})
				}
				return it.isPull != pulls || lacks("states", it.State) || lacks("labels", it.labels...) || lacks("headRefName", it.Branch) || lacks("baseRefName", it.Base)
			})
			if order, _ := args["orderBy"].(object); order["direction"] == "DESC" {
				slices.Reverse(found)
			}
			return objects(found, s.itemObject)
		}
	}
	method := cmp.Or(s.rules.Method, Squash)
	return object{
		"__typename": "Repository", "id": "R_" + owner, "databaseId": 1, "name": "shop", "owner": actor(owner), "url": "http://" + host + "/" + owner + "/shop",
		"sshUrl": "git@" + host + ":" + owner + "/shop.git", "isPrivate": false,
		"hasIssuesEnabled": true, "hasWikiEnabled": false, "defaultBranchRef": object{"name": "main"}, "parent": parent,
		"viewerPermission": s.permissions[Me], "viewerDefaultMergeMethod": method,
		"squashMergeAllowed": method == Squash, "mergeCommitAllowed": method == MergeCommit, "rebaseMergeAllowed": false,
		"issues": list(false), "pullRequests": list(true),
		"issueOrPullRequest": byNumber("an issue or pull request", func(*item) bool { return true }),
		"pullRequest":        byNumber("a PullRequest", func(it *item) bool { return it.isPull }),
		"collaborators":      s.collaborators,
	}
}

func (s *Server) collaborators(args object) any {
	if !s.mayWrite(Me) {
		return failure{Type: "FORBIDDEN", Message: "You do not have permission to view repository collaborators."}
	}
	found := []object{}
	for _, login := range slices.Sorted(maps.Keys(s.permissions)) {
		if args["login"] == nil || args["login"] == login {
			found = append(found, object{"login": login, "permission": s.permissions[login]})
		}
	}
	return found
}

func (s *Server) commentObject(it *item, c Comment) object {
	association := "NONE"
	if s.permissions[c.Author] != "" {
		association = "COLLABORATOR"
	}
	return object{
		"id": c.ID, "url": it.URL + "#" + c.ID, "body": c.Body, "createdAt": c.time, "author": actor(c.Author), "editor": actor(c.editor),
		"isMinimized": c.hidden, "viewerDidAuthor": c.Author == Me, "authorAssociation": association,
		"state": cmp.Or(c.state, "SUBMITTED"), "authorCanPushToRepository": s.mayWrite(c.Author),
	}
}

func (s *Server) commentObjects(it *item, comments []Comment) []object {
	return objects(comments, func(c Comment) object { return s.commentObject(it, c) })
}

func (s *Server) threadObject(it *item, t Thread) object {
	o := object{
		"__typename": "PullRequestReviewThread", "id": t.ID, "path": t.Path, "originalLine": t.Line, "isResolved": t.Resolved,
		"comments": s.commentObjects(it, t.Comments),
	}
	outdated := func() bool {
		changed, _ := s.git("diff", "--name-only", t.commit, it.Head, "--", t.Path)
		return changed != ""
	}
	o["isOutdated"] = func(object) any { return t.commit != it.Head && outdated() }
	o["line"] = func(object) any {
		if t.commit != it.Head && outdated() {
			return nil
		}
		return t.Line
	}
	return o
}

func (s *Server) itemObject(it *item) object {
	o := object{
		"__typename": "Issue", "id": it.id(), "number": it.Number, "url": it.URL, "title": it.Title, "body": it.Body, "state": it.State,
		"author": actor(it.author), "createdAt": it.created, "updatedAt": it.updated, "comments": s.commentObjects(it, it.Comments),
		"labels": objects(it.labels, func(name string) object { return object{"name": name} }), "userContentEdits": it.edits,
		"timelineItems": it.events,
	}
	if !it.isPull {
		return o
	}
	var mergeCommit object
	if it.MergeCommit != "" {
		mergeCommit = object{"oid": it.MergeCommit}
	}
	maps.Copy(o, object{
		"__typename": "PullRequest", "isDraft": it.Draft, "headRefName": it.Branch, "headRefOid": it.Head, "baseRefName": it.Base,
		"baseRef":           object{"target": object{"__typename": "Commit", "oid": it.baseCommit}},
		"isCrossRepository": it.Fork != "", "headRepositoryOwner": actor(cmp.Or(it.Fork, "acme")),
		"isInMergeQueue": false, "isMergeQueueEnabled": false, "mergeCommit": mergeCommit, "reviewDecision": s.decision(it),
		"mergeStateStatus": func(object) any { return s.mergeState(it) },
		"mergeable": func(object) any {
			return cmp.Or(map[string]string{"UNKNOWN": "UNKNOWN", "DIRTY": "CONFLICTING"}[s.mergeState(it)], "MERGEABLE")
		},
		"commits":       []object{{"commit": object{"oid": it.Head, "statusCheckRollup": s.rollup(it.Head)}}},
		"reviews":       s.commentObjects(it, it.reviews),
		"reviewThreads": objects(it.Threads, func(t Thread) object { return s.threadObject(it, t) }),
		"latestOpinionatedReviews": func(args object) any {
			return s.commentObjects(it, s.opinions(it, args["writersOnly"] == true))
		},
	})
	return o
}

func (s *Server) mutations() object {
	with := func(do func(input object, text func(string) string) any) resolver {
		return func(args object) any {
			input, _ := args["input"].(object)
			text := func(name string) string {
				value, _ := input[name].(string)
				return value
			}
			if utf8.RuneCountInString(text("body")) > maxText {
				return unprocessable("Body is too long (maximum is 65536 characters)")
			}
			return do(input, text)
		}
	}
	return object{
		"createPullRequest": with(func(input object, text func(string) string) any {
			if text("repositoryId") != "R_acme" {
				return unprocessable("this mock keeps no pull requests in a fork")
			}
			p := Pull{Title: text("title"), Body: text("body"), Base: text("baseRefName"), Branch: text("headRefName"), Draft: input["draft"] == true}
			if owner, branch, ok := strings.Cut(p.Branch, ":"); ok {
				p.Branch = branch
				if owner != "acme" {
					p.Fork = owner
				}
			}
			it, err := s.open(p)
			if err != nil {
				return unprocessable(err.Error())
			}
			return object{"pullRequest": s.itemObject(it)}
		}),
		"addComment": with(func(_ object, text func(string) string) any {
			it := s.itemByID(text("subjectId"))
			if it == nil {
				return notFound("a node with the global id of '%s'", text("subjectId"))
			}
			it.Comments = append(it.Comments, s.newComment(Me, text("body")))
			it.updated = s.clock
			return object{}
		}),
		"addPullRequestReviewThreadReply": with(func(_ object, text func(string) string) any {
			id := text("pullRequestReviewThreadId")
			if _, t := s.thread(id); t == nil {
				return notFound("a node with the global id of '%s'", id)
			}
			s.reply(id, Me, text("body"))
			return object{}
		}),
		"mergePullRequest": with(func(_ object, text func(string) string) any {
			it, method := s.itemByID(text("pullRequestId")), cmp.Or(Method(text("mergeMethod")), MergeCommit)
			switch {
			case it == nil || !it.isPull:
				return notFound("a node with the global id of '%s'", text("pullRequestId"))
			case !s.mayWrite(Me):
				return failure{Type: "FORBIDDEN", Message: "me does not have the correct permissions to execute `MergePullRequest`"}
			case text("expectedHeadOid") != "" && text("expectedHeadOid") != it.Head:
				return unprocessable("Head branch was modified. Review and try the merge again.")
			case it.Draft:
				return unprocessable("Pull Request is still a draft")
			case method != cmp.Or(s.rules.Method, Squash):
				return unprocessable("That method is not allowed on this repository.")
			case s.mergeState(it) != "CLEAN":
				return unprocessable("Pull Request is not mergeable")
			}
			if err := s.merge(it, method); err != nil {
				return unprocessable(err.Error())
			}
			return object{}
		}),
	}
}
