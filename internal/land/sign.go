package land

import (
	"cmp"
	"errors"
	"strings"

	"oarlock/internal/git"
	"oarlock/internal/problem"
	"oarlock/internal/text"
)

func (l *landing) signs() (bool, error) {
	value, err := l.repo.UserCommand(l.ctx, "config", "--type=bool", "--default=false", "commit.gpgSign").Text()
	return value == "true", err
}

// sign copies commits with the same trees, authors and messages, and returns the last copy.
func (l *landing) sign(commits []git.Commit) (last string, err error) {
	l.progress("signing %s", text.Count(len(commits), "commit"))
	copies := make(map[string]string, len(commits))
	for _, c := range commits {
		for i, parent := range c.Parents {
			c.Parents[i] = cmp.Or(copies[parent], parent)
		}
		last, err = l.repo.WriteSigned(l.ctx, c)
		if failure, ok := errors.AsType[*git.Error](err); ok {
			return "", problem.New(SignFailed, "commit.gpgSign is set, and git could not sign:\n%s", quoted(failure.Stderr)).
				WithHint("nothing has landed and nothing is lost; unlock or fix the key, and run the same command again")
		} else if err != nil {
			return "", err
		}
		copies[c.ID] = last
	}
	return last, nil
}

// quoted is the end of another program's output, set in from the message around it.
func quoted(output string) string {
	const lines, size = 20, 8 << 10
	output = cmp.Or(strings.TrimSpace(output), "(no output)")
	return "  " + strings.ReplaceAll(text.HeadTail(text.LastLines(output, lines), size), "\n", "\n  ")
}
