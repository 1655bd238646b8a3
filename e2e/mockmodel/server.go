// Package mockmodel is a scripted stand-in for the Anthropic Messages, OpenAI Responses and Chat Completions, and Gemini APIs,
// against which the real coding CLIs can be run without an account.
package mockmodel

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
)

// Server listens on loopback. It is also a proxy that refuses everything, to show a client that tries another host.
type Server struct {
	URL string

	http *httptest.Server
	done chan struct{}

	mu       sync.Mutex
	lanes    []*Lane
	requests []Request
	strays   []string
}

// Lane is the script of one conversation.
type Lane struct {
	server *Server
	cli    CLI
	marker string
	turns  []Turn
}

// New starts a server.
func New() *Server {
	s := &Server{done: make(chan struct{})}
	s.http = httptest.NewServer(http.HandlerFunc(s.serve))
	s.URL = s.http.URL
	return s
}

// Close stops the server, and abandons the turns that still wait.
func (s *Server) Close() {
	close(s.done)
	s.http.CloseClientConnections()
	s.http.Close()
}

// Script adds a lane. Each request whose prompt has the marker takes the next turn; past the last, the answer is "done".
//
// A briefing quotes other agents' prompts, and a fork's history has its parent's. So start the prompt with the marker:
// the last marker that starts a line wins, and only without one does the first marker anywhere. "" takes what no other lane does.
func (s *Server) Script(marker string, turns ...Turn) *Lane { return s.ScriptFor("", marker, turns...) }

// ScriptFor adds a lane that only one CLI takes, as when a reviewer is shown its author's prompt.
func (s *Server) ScriptFor(cli CLI, marker string, turns ...Turn) *Lane {
	s.mu.Lock()
	defer s.mu.Unlock()
	lane := &Lane{server: s, cli: cli, marker: marker, turns: turns}
	s.lanes = append(s.lanes, lane)
	return lane
}

// Requests lists the requests so far that offered tools, which leaves out those for titles and summaries.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Strays lists the other hosts that clients asked the server to reach as their proxy.
func (s *Server) Strays() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.strays)
}

// Then adds turns to the end of the script.
func (l *Lane) Then(turns ...Turn) {
	l.server.mu.Lock()
	defer l.server.mu.Unlock()
	l.turns = append(l.turns, turns...)
}

// Requests lists the requests that the lane has taken, also one whose turn still waits.
func (l *Lane) Requests() []Request {
	return slices.DeleteFunc(l.server.Requests(), func(r Request) bool { return r.lane != l })
}

// Told is the text of the lane's latest request, which has the conversation so far; "" before the first.
func (l *Lane) Told() string {
	requests := l.Requests()
	if len(requests) == 0 {
		return ""
	}
	return requests[len(requests)-1].Text
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodConnect || r.URL.IsAbs() && "http://"+r.Host != s.URL {
		s.mu.Lock()
		s.strays = append(s.strays, r.Host)
		s.mu.Unlock()
		http.Error(w, "the mock model reaches no other host", http.StatusForbidden)
		return
	}
	if r.Method != http.MethodPost {
		writeJSON(w, http.StatusNotFound, object{})
		return
	}
	encode := encoderFor(r.URL.Path)
	if encode == nil {
		writeJSON(w, http.StatusOK, object{"input_tokens": InputTokens, "totalTokens": InputTokens})
		return
	}
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return // tests kill clients
	}
	request := parseRequest(r, body)
	turn := s.take(&request)
	if turn.Wait != nil {
		select {
		case <-turn.Wait:
		case <-r.Context().Done():
			return
		case <-s.done:
			return
		}
	}
	reply := Reply{}
	if turn.Reply != nil {
		reply = turn.Reply(request)
	}
	respond(w, request, reply, encode)
}

func (s *Server) take(request *Request) Turn {
	if len(request.Tools) == 0 {
		return Say("ok")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	lane := s.choose(*request)
	request.lane, request.number = lane, len(s.requests)+1
	s.requests = append(s.requests, *request)
	if lane == nil || len(lane.turns) == 0 {
		return Say("done")
	}
	turn := lane.turns[0]
	if !turn.Repeats {
		lane.turns = lane.turns[1:]
	}
	return turn
}

func (s *Server) choose(request Request) *Lane {
	prompt := "\n" + request.Prompt
	var atLineStart, anywhere, fallback *Lane
	last, first := -1, len(prompt)
	for _, lane := range s.lanes {
		if lane.cli != "" && lane.cli != request.CLI {
			continue
		}
		if lane.marker == "" {
			fallback = lane
			continue
		}
		if at := strings.LastIndex(prompt, "\n"+lane.marker); at > last {
			atLineStart, last = lane, at
		}
		if at := strings.Index(prompt, lane.marker); at >= 0 && at < first {
			anywhere, first = lane, at
		}
	}
	return cmp.Or(atLineStart, anywhere, fallback)
}

func respond(w http.ResponseWriter, request Request, reply Reply, encode encoder) {
	for name, value := range reply.Header {
		w.Header().Set(name, value)
	}
	if reply.Status != 0 {
		writeJSON(w, reply.Status, reply.Body)
		return
	}
	events := encode(request, reply)
	if !request.streams() {
		writeJSON(w, http.StatusOK, events[0])
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	for _, event := range events {
		if name, ok := event["type"]; ok {
			fmt.Fprintf(w, "event: %s\n", name)
		}
		fmt.Fprintf(w, "data: %s\n\n", encodeJSON(event))
	}
}

func writeJSON(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	fmt.Fprint(w, encodeJSON(body))
}

func encodeJSON(value any) string {
	encoded, err := json.Marshal(value)
	if err != nil {
		panic(err) // a mistake in a test's script
	}
	return string(encoded)
}
