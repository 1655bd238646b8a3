package mockgithub

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"

	"github.com/tidwall/gjson"

	"oarlock/internal/testkit"
)

// standInPath takes a command line from the program in ./gh.
const standInPath = "/stand-in"

// command is one run of the stand-in. It makes the requests that gh would, so faults and counts are the same for both.
type command struct {
	Args         []string
	Stdin, Token string

	server *Server
	words  []string
	flags  map[string]string
	stdout strings.Builder
}

func (s *Server) standIn(w http.ResponseWriter, r *http.Request) {
	c := command{server: s, flags: map[string]string{}}
	if json.NewDecoder(r.Body).Decode(&c) != nil {
		return // it was killed
	}
	for _, arg := range c.Args {
		if flag, ok := strings.CutPrefix(arg, "--"); ok {
			name, value, _ := strings.Cut(flag, "=")
			c.flags[name] = cmp.Or(value, "true")
		} else {
			c.words = append(c.words, arg)
		}
	}
	var result testkit.Result
	if c.Token == "" {
		result.Status = 4
	} else if err := c.run(); err != nil {
		result.Status, result.Stderr = 1, err.Error()+"\n"
	}
	result.Stdout = c.stdout.String()
	reply(w, http.StatusOK, result)
}

func (c *command) run() error {
	const shop = `repository(owner: "acme", name: "shop")`
	switch name := strings.Join(c.words[:min(2, len(c.words))], " "); {
	case strings.HasPrefix(name, "api "):
		return c.api()
	case name == "repo view":
		return c.print("repository", `{`+shop+` {url}}`, nil)
	case name == "pr list":
		selection := strings.Replace(c.flags["json"], "headRepositoryOwner", "headRepositoryOwner{login}", 1)
		return c.print("repository.pullRequests.nodes", `query($head: String) {`+shop+
			` {pullRequests(first: 30, headRefName: $head, orderBy: {field: CREATED_AT, direction: DESC}) {nodes {`+selection+`}}}}`, object{"head": c.flags["head"]})
	case name == "pr create":
		return c.print("createPullRequest.pullRequest.url", `mutation($input: CreatePullRequestInput!) {createPullRequest(input: $input) {pullRequest {url}}}`,
			object{"input": object{
				"repositoryId": "R_acme", "baseRefName": c.flags["base"], "headRefName": c.flags["head"], "title": c.flags["title"], "body": c.Stdin,
				"draft": c.flags["draft"] != "",
			}})
	case name == "pr merge":
		input := object{"pullRequestId": "I_" + path.Base(c.words[2]), "expectedHeadOid": c.flags["match-head-commit"]}
		for _, method := range []string{"merge", "squash", "rebase"} {
			if c.flags[method] != "" {
				input["mergeMethod"] = strings.ToUpper(method)
			}
		}
		return c.print("none", `mutation($input: MergePullRequestInput!) {mergePullRequest(input: $input) {clientMutationId}}`, object{"input": input})
	}
	defer c.server.lock()()
	c.server.invalid = append(c.server.invalid, fmt.Sprintf("gh %q", c.Args))
	return errors.New("unknown command")
}

func (c *command) send(method, url, body string) (*httptest.ResponseRecorder, error) {
	request, response := httptest.NewRequest(method, url, strings.NewReader(body)), httptest.NewRecorder()
	request.Header.Set("Authorization", "token "+c.Token)
	if !c.server.answer(response, request) {
		return nil, fmt.Errorf("%s %q: %w", method, url, io.EOF)
	}
	if response.Code == http.StatusFound {
		return c.send(http.MethodGet, response.Header().Get("Location"), "")
	}
	return response, nil
}

func failureOf(response *httptest.ResponseRecorder) error {
	body := gjson.Parse(response.Body.String())
	if response.Code >= http.StatusMultipleChoices {
		return fmt.Errorf("HTTP %d: %s", response.Code, body.Get("message").Str)
	}
	if message := body.Get("errors.0.message"); message.Exists() {
		return errors.New("GraphQL: " + message.Str)
	}
	return nil
}

func (c *command) api() error {
	response, err := c.send(c.flags["method"], "http://api."+host+"/"+c.words[1], c.Stdin)
	if err != nil {
		return err
	}
	if c.flags["include"] != "" {
		fmt.Fprintf(&c.stdout, "HTTP/1.1 %d %s\n", response.Code, http.StatusText(response.Code))
		_ = response.Header().Write(&c.stdout)
		c.stdout.WriteString("\r\n")
	}
	c.stdout.Write(response.Body.Bytes())
	return failureOf(response)
}

func (c *command) print(part, query string, variables object) error {
	body, err := json.Marshal(object{"query": query, "variables": variables})
	if err != nil {
		return err
	}
	response, err := c.send(http.MethodPost, "http://api."+host+"/graphql", string(body))
	if err != nil {
		return err
	}
	fmt.Fprintln(&c.stdout, gjson.Get(response.Body.String(), "data."+part))
	return failureOf(response)
}
