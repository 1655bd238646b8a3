// Package mockgithub is as much of GitHub's API as the real gh needs to read an issue and to keep pull requests.
package mockgithub

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/tidwall/gjson"
)

const (
	// host is the one that gh speaks plain HTTP to. It reaches the server as its proxy.
	host = "github.localhost"
	// Address is the repository's.
	Address = "http://" + host + "/acme/shop"
	// Token is the only one that the server takes.
	Token = "dummy"
)

// Object is an issue or a pull request, with the fields of GitHub's GraphQL schema.
type Object = map[string]any

// Server has one repository, and listens on loopback.
type Server struct {
	server *httptest.Server

	mu      sync.Mutex
	issues  map[int64]Object
	pulls   []Object
	unknown []string
}

// New starts a server that has these issues.
func New(issues map[int64]Object) *Server {
	s := &Server{issues: issues}
	s.server = httptest.NewServer(http.HandlerFunc(s.serve))
	return s
}

// Env points gh at the server.
func (s *Server) Env() []string {
	return []string{
		"GH_HOST=" + host, "GH_REPO=" + host + "/acme/shop", "GH_TOKEN=" + Token, "GH_TELEMETRY=0", "DO_NOT_TRACK=1",
		"HTTP_PROXY=" + s.server.URL, "http_proxy=" + s.server.URL, "NO_PROXY=127.0.0.1", "no_proxy=127.0.0.1",
	}
}

// Close stops the server, and lists the requests that it did not understand.
func (s *Server) Close() []string {
	s.server.Close()
	return s.unknown
}

// Pulls lists the pull requests, oldest first.
func (s *Server) Pulls() (pulls []Object) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, pull := range s.pulls {
		pulls = append(pulls, maps.Clone(pull))
	}
	return pulls
}

// Edit changes a pull request, as someone on the site would.
func (s *Server) Edit(number int, fields Object) {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.Copy(s.pulls[number-1], fields)
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	raw, _ := io.ReadAll(r.Body)
	body := gjson.ParseBytes(raw)
	number, _ := strconv.Atoi(strings.TrimPrefix(r.URL.Path, "/repos/acme/shop/pulls/"))
	var answer Object
	w.Header().Set("Content-Type", "application/json")
	switch {
	case r.Host != "api."+host:
	case r.Header.Get("Authorization") != "token "+Token:
		w.WriteHeader(http.StatusUnauthorized)
		answer = Object{"message": "Bad credentials"}
	case r.URL.Path == "/graphql":
		answer = s.graphQL(body.Get("query").Str, body.Get("variables"))
	case r.Method == http.MethodPatch && 0 < number && number <= len(s.pulls):
		answer = s.pulls[number-1]
		answer["body"] = body.Get("body").Str
		if title := body.Get("title"); title.Exists() {
			answer["title"] = title.Str
		}
	}
	if answer == nil {
		s.unknown = append(s.unknown, fmt.Sprintf("%s %s %s", r.Method, r.URL, raw))
		w.WriteHeader(http.StatusNotFound)
	}
	_ = json.NewEncoder(w).Encode(answer)
}

func (s *Server) graphQL(query string, variables gjson.Result) Object {
	repository := func(fields Object) Object { return Object{"data": Object{"repository": fields}} }
	switch {
	case strings.Contains(query, "query IssueByNumber"):
		if issue := s.issues[variables.Get("number").Int()]; issue != nil {
			return repository(Object{"hasIssuesEnabled": true, "issue": issue})
		}
		return Object{"errors": []Object{{"type": "NOT_FOUND", "message": "Could not resolve to an issue or pull request with that number."}}}
	case strings.Contains(query, "query RepositoryInfo"):
		return repository(Object{
			"id": "R1", "name": "shop", "owner": Object{"login": "acme"}, "defaultBranchRef": Object{"name": "main"}, "viewerPermission": "WRITE",
		})
	case strings.Contains(query, "query PullRequestList"), strings.Contains(query, "query PullRequestForBranch"):
		found := []Object{}
		for _, pull := range slices.Backward(s.pulls) {
			if pull["headRefName"] == variables.Get("headBranch").Str+variables.Get("headRefName").Str {
				found = append(found, pull)
			}
		}
		return repository(Object{"pullRequests": Object{"totalCount": len(found), "nodes": found}})
	case strings.Contains(query, "mutation PullRequestCreate"):
		input, number := variables.Get("input"), len(s.pulls)+1
		pull := Object{"id": fmt.Sprint("P", number), "url": fmt.Sprint(Address, "/pull/", number), "state": "OPEN", "isDraft": input.Get("draft").Bool()}
		for _, field := range []string{"title", "body", "baseRefName", "headRefName"} {
			pull[field] = input.Get(field).Str
		}
		if owner, branch, fork := strings.Cut(input.Get("headRefName").Str, ":"); fork {
			pull["headRefName"], pull["isCrossRepository"], pull["headRepositoryOwner"] = branch, true, Object{"login": owner}
		}
		s.pulls = append(s.pulls, pull)
		return Object{"data": Object{"createPullRequest": Object{"pullRequest": pull}}}
	}
	return nil
}
