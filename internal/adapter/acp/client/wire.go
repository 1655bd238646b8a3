package client

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"time"

	sdk "github.com/coder/acp-go-sdk"
	"github.com/tidwall/gjson"

	"oarlock/internal/text"
)

const (
	maxMessage text.Size = 8 << 20 // under the SDK's own limit, at which it hangs up with no cause
	maxQuoted            = 300     // bytes of an agent's words in an error

	// Some CLIs print a banner where only messages belong. It is passed over if it is short, and a message follows soon.
	maxBanner      = 50
	bannerPatience = 15 * time.Second
)

// wire stands between the agent and the SDK, which skips a garbled line and queues without regard to size. It takes one
// message at a time, so an agent that floods it only fills its own pipe.
type wire struct {
	client *client
	input  io.Writer
	lines  *bufio.Scanner

	unread          []byte
	asked, answered bool          // the last message was a request, or a response
	written         chan struct{} // something has been written since

	begun  bool
	banner int
	giveUp *time.Timer
}

func newWire(input io.Writer, output io.Reader, c *client) *wire {
	w := &wire{client: c, input: input, lines: bufio.NewScanner(output), written: make(chan struct{}, 1)}
	w.lines.Buffer(make([]byte, 64<<10), int(maxMessage))
	return w
}

// Write hides a broken pipe, since the agent's exit tells more.
func (w *wire) Write(message []byte) (int, error) {
	_, _ = w.input.Write(message)
	set(w.written)
	return len(message), nil
}

// Read gives the SDK the requests and the responses.
func (w *wire) Read(p []byte) (int, error) {
	for len(w.unread) == 0 {
		if err := w.next(); err != nil {
			if !errors.Is(err, io.EOF) {
				w.client.abort(err)
			}
			return 0, err
		}
	}
	n := copy(p, w.unread)
	w.unread = w.unread[n:]
	return n, nil
}

func (w *wire) next() error {
	if w.asked {
		<-w.written
	}
	if w.answered {
		// Otherwise an agent that answers and exits could pass for one that only exits. Nobody takes an answer to no request.
		select {
		case <-w.client.taken:
		case <-time.After(grace):
		}
	}
	w.asked, w.answered = false, false
	if !w.lines.Scan() {
		if errors.Is(w.lines.Err(), bufio.ErrTooLong) {
			return failed("the agent sent a message that is larger than the limit of %s", maxMessage)
		}
		return io.EOF
	}
	line := bytes.TrimSpace(w.lines.Bytes())
	if len(line) == 0 {
		return nil
	}
	var m struct {
		ID     *json.RawMessage
		Method string
		Error  *sdk.RequestError
	}
	if err := json.Unmarshal(line, &m); err != nil || m.ID == nil && m.Method == "" && m.Error == nil {
		return w.stray(line)
	}
	if w.begun = true; w.giveUp != nil {
		w.giveUp.Stop()
	}
	switch {
	case m.ID != nil:
		w.asked, w.answered = m.Method != "", m.Method == ""
		unset(w.written)
		unset(w.client.taken)
		w.unread = slices.Concat(line, []byte("\n"))
	case m.Method == sdk.ClientMethodSessionUpdate:
		update := gjson.GetBytes(line, "params.update")
		if !update.IsObject() {
			return garbled(line)
		}
		w.client.update(update)
	case m.Method == "":
		return failed("the agent could not read a message: %s", text.Line(m.Error.Message, maxQuoted))
	}
	return nil
}

func (w *wire) stray(line []byte) error {
	err := garbled(line)
	w.banner++
	if w.begun || line[0] == '{' || w.banner > maxBanner {
		return err
	}
	if w.giveUp == nil {
		w.giveUp = time.AfterFunc(bannerPatience, func() { w.client.abort(err) })
	}
	w.client.out.plain(string(line[:min(len(line), maxLine)]))
	return nil
}

// set and unset use a channel with one place as a flag that can be waited for.
func set(flag chan struct{}) {
	select {
	case flag <- struct{}{}:
	default:
	}
}

func unset(flag chan struct{}) {
	select {
	case <-flag:
	default:
	}
}

func garbled(line []byte) error {
	return failed("the agent sent a garbled message, which is not JSON-RPC as the protocol has it: %s", text.Line(string(line[:min(len(line), 2*maxQuoted)]), maxQuoted))
}
