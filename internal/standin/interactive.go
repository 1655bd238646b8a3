package standin

import (
	"encoding/json"
	"errors"
	"io"
	"os/exec"
)

// Request is one step of an interactive session. It sets Hook, Write, Shell or Unhooked.
type Request struct {
	Hook     string // call this event's hooks
	Write    string // write Content to this path with the Write tool
	Content  string
	Shell    string // run this with the Bash tool
	Unhooked string // run this in the agent's shell, and call no hook
	Fields   Fields // add these to each payload
}

func (s *session) serve(in io.Reader, out io.Writer) error {
	requests, responses := json.NewDecoder(in), json.NewEncoder(out)
	for {
		var request Request
		if err := requests.Decode(&request); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := responses.Encode(s.answer(request)); err != nil {
			return err
		}
	}
}

func (s *session) answer(request Request) (r Response) {
	if id, ok := request.Fields["session_id"].(string); ok && request.Hook == "SessionStart" {
		s.id = id // as after /clear
	}
	switch {
	case request.Hook != "":
		s.hook(&r, request.Hook, request.Fields)
	case request.Write != "":
		r = s.use(s.write(request.Write, request.Content), request.Fields)
	case request.Shell != "":
		r = s.use(s.shell(request.Shell), request.Fields)
	default:
		_ = s.shell(request.Unhooked).do(&r)
	}
	return r
}

// Client drives an interactive stand-in.
type Client struct {
	requests  io.Writer
	responses *json.Decoder
}

// Start starts cmd, which is the stand-in without -p.
func Start(cmd *exec.Cmd) (*Client, error) {
	in, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	out, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	return &Client{requests: in, responses: json.NewDecoder(out)}, cmd.Start()
}

// Do takes one step.
func (c *Client) Do(request Request) (response Response, err error) {
	if err := json.NewEncoder(c.requests).Encode(request); err != nil {
		return response, err
	}
	err = c.responses.Decode(&response)
	return response, err
}
