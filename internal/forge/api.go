package forge

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/textproto"
	"slices"
	"strconv"
	"strings"
	"time"

	"oarlock/internal/problem"
	"oarlock/internal/text"
)

// session makes the requests of one call to one host.
type session struct {
	github GitHub
	ctx    context.Context
	doing  string
}

type fields = map[string]any

func (g GitHub) on(ctx context.Context, doing, host string) session {
	g.env = slices.Concat(g.env, []string{"GH_HOST=" + host})
	return session{g, ctx, doing}
}

func (g GitHub) about(ctx context.Context, doing, url string) (session, address, error) {
	at, err := parseItem(url)
	return g.on(ctx, doing, at.host), at, err
}

// limitWait is what GitHub's documentation asks for after a limit whose headers name no time.
const limitWait = time.Minute

type response struct {
	status int // 0 if there was no answer
	header textproto.MIMEHeader
	body   []byte
}

// request sends a REST or a GraphQL request. The response is there for a refusal too.
func (s session) request(method, path string, body fields, flags ...string) (response, error) {
	args := append([]string{"api", "--include", "--method=" + method, path}, flags...)
	var input []byte
	if body != nil {
		var err error
		if input, err = json.Marshal(body); err != nil {
			return response{}, err
		}
		args = append(args, "--input=-")
	}
	out := ends{limit: maxAnswer}
	err := s.github.call(s.ctx, s.doing, string(input), &out, args...)
	r := parseResponse(out.kept)
	transient, isTransient := errors.AsType[*TransientError](err)
	if !isTransient && problem.Is(err, Refused) && (r.status >= http.StatusInternalServerError || r.status == http.StatusTooManyRequests || r.header.Get("Retry-After") != "") {
		transient, isTransient = &TransientError{Message: err.Error()}, true
	}
	if !isTransient {
		return r, err
	}
	if at := r.retryAt(time.Now()); !at.IsZero() {
		transient.RetryAt = at
	}
	return r, transient
}

// maxAnswer bounds memory. Only a log is ever that long.
const maxAnswer = 32 << 20

// ends keeps the start of a stream, where the headers are, and its end.
type ends struct {
	limit int
	kept  []byte
}

func (e *ends) Write(p []byte) (int, error) {
	if e.kept = append(e.kept, p...); len(e.kept) > e.limit {
		e.kept = slices.Delete(e.kept, e.limit/4, len(e.kept)-e.limit/4)
	}
	return len(p), nil
}

// parseResponse reads what gh api --include prints.
func parseResponse(out []byte) (r response) {
	head, body, ok := bytes.Cut(out, []byte("\r\n\r\n"))
	if !ok {
		return r
	}
	status, headers, _ := strings.Cut(string(head), "\n")
	if words := strings.Fields(status); len(words) > 1 {
		r.status, _ = strconv.Atoi(words[1])
	}
	r.header, _ = textproto.NewReader(bufio.NewReader(strings.NewReader(headers + "\r\n\r\n"))).ReadMIMEHeader()
	r.body = body
	return r
}

func (r response) retryAt(now time.Time) time.Time {
	if seconds, err := strconv.Atoi(r.header.Get("Retry-After")); err == nil {
		return now.Add(time.Duration(seconds) * time.Second)
	}
	reset, err := strconv.ParseInt(r.header.Get("X-Ratelimit-Reset"), 10, 64)
	if err != nil || r.header.Get("X-Ratelimit-Remaining") != "0" {
		return time.Time{}
	}
	// The reset is by the server's clock, which may not be this machine's.
	if there, err := http.ParseTime(r.header.Get("Date")); err == nil {
		return now.Add(time.Unix(reset, 0).Sub(there))
	}
	return time.Unix(reset, 0)
}

// The types of GraphQL's errors that mean that something is hidden from the user, or gone.
const (
	typeNotFound  = "NOT_FOUND"
	typeForbidden = "FORBIDDEN"
	typeScopes    = "INSUFFICIENT_SCOPES"
)

// query reads the data of a GraphQL request into value.
func (s session) query(value any, query string, variables fields) error {
	_, err := s.queryAllowing(value, query, variables)
	return err
}

// queryAllowing lets errors of some types leave their fields null. It names the fields at the top that are incomplete for that.
func (s session) queryAllowing(value any, query string, variables fields, allowed ...string) (incomplete []string, err error) {
	request := fields{"query": query}
	if variables != nil {
		request["variables"] = variables
	}
	r, err := s.request(http.MethodPost, "graphql", request)
	if _, transient := Transient(err); transient || err != nil && (r.status != http.StatusOK || !problem.Is(err, Refused)) {
		return nil, err
	}
	answer := struct {
		Data   any
		Errors []struct {
			Type, Message string
			Path          []any
		}
	}{Data: value}
	if !json.Valid(r.body) {
		return nil, &TransientError{Message: "cannot " + s.doing + ": the answer was cut short, or is not GitHub's"}
	}
	if broken := decode(s.doing, r.body, &answer); broken != nil || len(answer.Errors) == 0 {
		return nil, cmp.Or(broken, err)
	}
	for _, e := range answer.Errors {
		message := fmt.Sprintf("cannot %s: GitHub says: %s", s.doing, text.Line(e.Message, maxSaid))
		switch {
		case slices.Contains(allowed, e.Type):
			if len(e.Path) > 0 {
				incomplete = append(incomplete, fmt.Sprint(e.Path[0]))
			}
		case e.Type == typeNotFound:
			return nil, problem.New(NotFound, "%s", message)
		case slices.Contains([]string{"SERVICE_UNAVAILABLE", "INTERNAL", "TIMEOUT"}, e.Type):
			return nil, &TransientError{Message: message}
		default:
			return nil, problem.New(Refused, "%s", message)
		}
	}
	return incomplete, nil
}

func (s session) notFound() error {
	return problem.New(NotFound, "cannot %s: GitHub does not have it, or hides it from you", s.doing)
}

// page is a part of a GraphQL connection.
type page[T any] struct {
	Nodes    []T
	PageInfo struct {
		HasNextPage bool
		EndCursor   string
	}
}

// list describes a connection, so that its first page can be a part of any query.
type list struct {
	owner, field, arguments, selection string
}

func (l list) pageOf(after string) string {
	return fmt.Sprintf("%s(first: 100 %s %s) { pageInfo { hasNextPage endCursor } nodes { %s } }", l.field, l.arguments, after, l.selection)
}

func (l list) first() string { return l.pageOf("") }

// all adds the other pages to the first of a list that belongs to the node id.
func (p page[T]) all(s session, l list, id string) ([]T, error) {
	nodes := p.Nodes
	for p.PageInfo.HasNextPage {
		var answer struct{ Node struct{ List *page[T] } }
		query := fmt.Sprintf("query($id: ID!, $after: String) { node(id: $id) { ... on %s { list: %s } } }", l.owner, l.pageOf("after: $after"))
		if err := s.query(&answer, query, fields{"id": id, "after": p.PageInfo.EndCursor}); err != nil {
			return nil, err
		}
		if answer.Node.List == nil {
			return nil, s.notFound()
		}
		p = *answer.Node.List
		nodes = append(nodes, p.Nodes...)
	}
	return nodes, nil
}
