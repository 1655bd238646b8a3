package forge

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"oarlock/internal/git"
	"oarlock/internal/problem"
	"oarlock/internal/text"
)

// GitHub works through the user's own gh. Where no address says which repository is meant, it is the one that gh finds from Dir.
type GitHub struct {
	Dir string

	env []string
}

var _ Forge = GitHub{}

const (
	// exitAuth is gh's exit status when it has no login.
	exitAuth = 4
	// patience ends a call on a connection that has gone silent, for which gh has no limit of its own.
	patience = 3 * time.Minute
	maxSaid  = 1000
)

// call runs gh. What it has printed is in stdout even if it fails.
func (g GitHub) call(ctx context.Context, doing, input string, stdout io.Writer, args ...string) error {
	limited, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(limited, "gh", args...)
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = g.Dir, strings.NewReader(input), stdout, &stderr, 10*time.Second
	cmd.Env = slices.Concat(git.WithoutLocation(os.Environ()), g.env,
		[]string{"GH_PROMPT_DISABLED=1", "GH_NO_UPDATE_NOTIFIER=1", "GH_FORCE_TTY=", "GH_DEBUG=0", "CLICOLOR_FORCE=0", "NO_COLOR=1"})
	err := cmd.Run()
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case limited.Err() != nil:
		return &TransientError{Message: "cannot " + doing + ": GitHub did not answer in " + text.Span(patience)}
	case errors.Is(err, exec.ErrNotFound):
		return problem.New(Missing, "cannot %s: GitHub's gh is not on PATH", doing).
			WithHint("install it from https://cli.github.com, and run: gh auth login")
	case cmd.ProcessState.ExitCode() == exitAuth || strings.Contains(stderr.String(), "HTTP 401"):
		return problem.New(LoggedOut, "cannot %s: gh is not logged in", doing).WithHint("run: gh auth login")
	}
	said := cmp.Or(stderr.String(), err.Error())
	message := "cannot " + doing + ": gh says: " + text.Line(said, maxSaid)
	switch {
	case mentions(said, "rate limit", "HTTP 429", "submitted too quickly"):
		return &TransientError{Message: message, RetryAt: time.Now().Add(limitWait)}
	case mentions(said, "HTTP 5", "Something went wrong while executing your query", "error connecting to", "dial tcp", "proxyconnect",
		"connection reset", "connection refused", "broken pipe", "network is unreachable", "no route to host", "i/o timeout", "timed out",
		"TLS handshake timeout", ": EOF", "unexpected EOF", "unexpected end of JSON", "stream error", "http2:", "server closed"):
		return &TransientError{Message: message}
	}
	return problem.New(Refused, "%s", message)
}

func mentions(s string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(s, part) })
}

func (g GitHub) run(ctx context.Context, doing, input string, args ...string) ([]byte, error) {
	var out bytes.Buffer
	if err := g.call(ctx, doing, input, &out, args...); err != nil {
		return nil, err
	}
	return out.Bytes(), nil
}

func (g GitHub) read(ctx context.Context, value any, doing string, args ...string) error {
	out, err := g.run(ctx, doing, "", args...)
	if err != nil {
		return err
	}
	return decode(doing, out, value)
}

func decode(doing string, answer []byte, value any) error {
	if err := json.Unmarshal(answer, value); err != nil {
		return problem.New(Refused, "cannot %s: gh's answer is not what was asked for: %w", doing, err)
	}
	return nil
}
