package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"oarlock/internal/agent"
	"oarlock/internal/control"
	"oarlock/internal/mail"
	"oarlock/internal/problem"
	"oarlock/internal/store"
	"oarlock/internal/text"
)

// writing is the caller and what it writes: its words, or stdin for a lone "-".
func (a *App) writing(words []string) (agent.Agent, string, error) {
	caller, err := a.caller()
	if err != nil || len(words) != 1 || words[0] != "-" {
		return caller, prose(words...), err
	}
	content, err := text.Read(a.In, "the text on stdin", mail.MaxText)
	return caller, string(content), err
}

const wakeUsage = "also start a turn in a recipient that is idle"

func sendCommand(app *App) *cobra.Command {
	var wake bool
	cmd := &cobra.Command{
		Use:   "send TO TEXT",
		Short: "Send mail to agents or to the person",
		Long: `Send mail. TO is a name, names with commas between them, "all" or "you" (the person). A TEXT of "-" is read from stdin.
An agent gets its mail at its next tool call or prompt.`,
		Example: `  oarlock send maya "I renamed Limit to Bucket"` + "\n" + `  oarlock send all "main is frozen until noon" --wake`,
		Args:    arguments(2, -1),
		RunE: func(cmd *cobra.Command, args []string) error {
			from, words, err := app.writing(args[1:])
			if err != nil {
				return err
			}
			return app.printReceipt(mail.Send(cmd.Context(), app.opened, mail.Draft{From: from, To: args[0], Text: words, Wake: wake}))
		},
	}
	cmd.Flags().BoolVar(&wake, "wake", false, wakeUsage)
	return cmd
}

func (a *App) printReceipt(r mail.Receipt, err error) error {
	if err != nil {
		return err
	}
	a.warnAll(r.Warnings)
	woken := ""
	if len(r.Woken) > 0 {
		woken = ", and woke " + strings.Join(r.Woken, ", ")
	}
	return a.say(r, "sent %s %d to %s%s", r.Type, r.ID, strings.Join(r.To, ", "), woken)
}

func inboxCommand(app *App) *cobra.Command {
	var all, withRead, peek bool
	cmd := &cobra.Command{
		Use:     "inbox [ID]",
		Short:   "Read your unread mail and open questions, or one message",
		Example: "  oarlock inbox\n  oarlock inbox --as maya --peek",
		Args:    arguments(0, 1),
		RunE: app.request(func(_ context.Context, c *control.Control, args []string) error {
			letters, err := store.Get(c.Store, func(tx *store.Tx) ([]mail.Letter, error) {
				if len(args) == 0 {
					return mail.Inbox(tx, c.Caller.UUID, c.Scope(all), withRead)
				}
				id, err := messageID(args[0])
				if err != nil {
					return nil, err
				}
				return mail.Find(tx, c.Caller, id)
			})
			if err != nil {
				return err
			}
			if err := app.print(letters, func(w io.Writer) { writeLetters(w, letters) }); err != nil || peek {
				return err
			}
			return mail.MarkRead(c.Store, c.Caller, mail.IDs(letters))
		}),
	}
	cmd.Flags().BoolVar(&all, "all", false, "cover every repository")
	cmd.Flags().BoolVar(&withRead, "read", false, "list what was read before too")
	cmd.Flags().BoolVar(&peek, "peek", false, "leave it unread")
	return cmd
}

func messageID(arg string) (int64, error) {
	id, err := strconv.ParseInt(strings.TrimPrefix(arg, "#"), 10, 64)
	if err != nil {
		return 0, problem.New(problem.Usage, "%q is not the number of a message", arg).WithHint("see the numbers with: oarlock inbox")
	}
	return id, nil
}

func writeMessage(w io.Writer, m mail.Message) {
	about := ""
	if m.Question != nil {
		about = fmt.Sprint(" to question ", *m.Question)
	}
	fmt.Fprintf(w, "%s %d%s from %s, %s\n%s\n", m.Type, m.ID, about, m.From, clock(m.Time), text.QuoteBlock(m.Text, int(mail.MaxText)))
}

func writeLetters(w io.Writer, letters []mail.Letter) {
	if len(letters) == 0 {
		fmt.Fprintln(w, "No unread mail.")
	}
	for _, l := range letters {
		writeMessage(w, l.Message)
		if l.Open {
			fmt.Fprintf(w, "Reply with: oarlock answer %d TEXT\n", l.ID)
		}
	}
}

type askOptions struct {
	wait, wake bool
	timeout    text.Duration
}

func askCommand(app *App) *cobra.Command {
	var opts askOptions
	cmd := &cobra.Command{
		Use:   "ask TO TEXT",
		Short: "Ask agents or the person a question",
		Long: `Ask a question. TO is as for "send". Each recipient is reminded of it until it answers, and the answers come as mail.
With --wait they are printed together instead; the exit status is 1 if a recipient ended without answering.`,
		Example: `  oarlock ask you "May I drop the v1 routes?" --wait --timeout 10m` + "\n" + `  oarlock ask maya,theo "Do you use Limit()?"`,
		Args:    arguments(2, -1),
		RunE:    func(cmd *cobra.Command, args []string) error { return ask(cmd.Context(), app, args, opts) },
	}
	cmd.Flags().BoolVar(&opts.wait, "wait", false, "wait for all the answers")
	cmd.Flags().Var(&opts.timeout, "timeout", "with --wait: give up after this long; the question stays open")
	cmd.Flags().BoolVar(&opts.wake, "wake", false, wakeUsage)
	return cmd
}

func ask(ctx context.Context, app *App, args []string, opts askOptions) error {
	if opts.timeout != 0 && !opts.wait {
		return problem.New(problem.Usage, "--timeout needs --wait").WithHint("without --wait the answers come as mail")
	}
	from, words, err := app.writing(args[1:])
	if err != nil {
		return err
	}
	receipt, err := mail.Ask(ctx, app.opened, mail.Draft{From: from, To: args[0], Text: words, Wake: opts.wake}, opts.wait)
	if err != nil || !opts.wait {
		return app.printReceipt(receipt, err)
	}
	app.warnAll(receipt.Warnings)
	app.remark("waiting for %s to answer question %d", strings.Join(receipt.To, ", "), receipt.ID)
	ctx, cancel := withTimeout(ctx, opts.timeout)
	defer cancel()
	result, err := mail.Await(ctx, app.opened, receipt)
	if err != nil {
		return err
	}
	if err := app.print(result, func(w io.Writer) { writeAnswers(w, result.Answers) }); err != nil {
		return err
	}
	return cmp.Or(mail.MarkRead(app.opened, from, result.IDs()), failedIf(!result.Complete()))
}

func writeAnswers(w io.Writer, answers []mail.Response) {
	for _, r := range answers {
		if r.Text == "" {
			fmt.Fprintf(w, "%s ended without answering\n", r.From)
		} else {
			fmt.Fprintf(w, "%s answered:\n%s\n", r.From, text.QuoteBlock(string(r.Text), int(mail.MaxText)))
		}
	}
}

func answerCommand(app *App) *cobra.Command {
	var wake bool
	cmd := &cobra.Command{
		Use:     "answer ID TEXT",
		Short:   "Answer a question that was put to you",
		Example: `  oarlock answer 12 "Yes, drop them"`,
		Args:    arguments(2, -1),
		RunE: func(cmd *cobra.Command, args []string) error {
			id, err := messageID(args[0])
			if err != nil {
				return err
			}
			from, words, err := app.writing(args[1:])
			if err != nil {
				return err
			}
			return app.printReceipt(mail.Reply(cmd.Context(), app.opened, from, id, words, wake))
		},
	}
	cmd.Flags().BoolVar(&wake, "wake", false, wakeUsage)
	return cmd
}
