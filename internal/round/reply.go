package round

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"oarlock/internal/commitmsg"
	"oarlock/internal/failpoint"
	"oarlock/internal/forge"
	"oarlock/internal/problem"
	"oarlock/internal/text"
)

// maxReply keeps a comment with many answers within what a forge takes.
const maxReply = 32 << 10

// reply answers each thread, and all other comments in one. The forge's own record shows what a killed call has posted.
func (r *round) reply() error {
	c := r.record.Current
	var general []item
	for _, i := range c.Items {
		if i.Thread != "" {
			if err := r.post(i, c.signed(i.answer())); err != nil {
				return err
			}
		} else if i.Check == "" {
			general = append(general, i)
		}
	}
	if len(general) == 0 {
		return nil
	}
	var p text.Paragraphs
	for _, i := range general {
		p.Add("In answer to %s\n\n%s", i.URL, i.answer())
	}
	return r.post(general[0], c.signed(text.Cap(p.String(), maxReply)))
}

// answer is quoted, so that it cannot pass for what oarlock says of the push, or be a command to a bot.
func (i item) answer() string {
	if i.Answer == "" {
		return "The agent has read this, and gave no answer to it."
	}
	return text.QuoteBlock(commitmsg.Defuse(i.Answer), 2*maxAnswer)
}

func (c *current) signed(words string) string {
	if c.Pushed {
		return fmt.Sprintf("%s\n\nRound %d pushed %s.", strings.TrimSpace(words), c.Number, c.Commit)
	}
	return fmt.Sprintf("%s\n\nRound %d changed nothing.", strings.TrimSpace(words), c.Number)
}

func (r *round) post(to item, body string) (err error) {
	c, key := r.record.Current, fmt.Sprintf("%.8x", sha256.Sum256([]byte(to.Comments[0])))
	switch {
	case slices.Contains(c.Replied, key):
		return nil
	case r.seen.Posted(key):
	case to.Thread != "":
		err = r.Forge.Reply(r.ctx, r.record.URL, to.Thread, key, body)
	default:
		err = r.Forge.Comment(r.ctx, r.record.URL, key, body)
	}
	failpoint.Hit("round.replied")
	if _, transient := forge.Transient(err); transient || r.ctx.Err() != nil || problem.Is(err, forge.LoggedOut) {
		return err
	} else if err != nil { // the thread may be deleted, or the discussion locked
		r.warnings = append(r.warnings, "a reply could not be posted: "+problem.Of(err).Message)
		return nil
	}
	c.Replied = append(c.Replied, key)
	return r.save()
}
