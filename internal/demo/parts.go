package demo

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"syscall"

	"oarlock/internal/job"
	"oarlock/internal/standin"
)

func (s *demo) shareCheckout(ctx context.Context) error {
	s.begin("agents", "1. Two agents share one checkout")
	if _, err := output(s.oarlock(ctx, s.scripted, "init", "--for", standin.Program)); err != nil {
		return err
	}
	first, err := s.startAgent(ctx, "count the stock")
	if err != nil {
		return err
	}
	second, err := s.startAgent(ctx, "add opening hours")
	if err != nil {
		return err
	}
	if err := first.may(standin.Request{Write: "stock.txt", Content: "oars 12\noarlocks 24\n"}); err != nil {
		return err
	}
	denial, err := second.mayNot(standin.Request{Write: "stock.txt", Content: "none\n"})
	if err != nil {
		return err
	}
	s.tell(fmt.Sprintf("%s edits stock.txt. Then %s tries to, and is denied:", first.name, second.name), denial)

	if err := second.may(standin.Request{Write: "hours.txt", Content: "9 to 5\n"}); err != nil {
		return err
	}
	if denial, err = second.mayNot(standin.Request{Shell: "git stash"}); err != nil {
		return err
	}
	s.tell(fmt.Sprintf("%s writes hours.txt and runs git stash, and the shell guard denies that:", second.name), denial)

	if err := second.may(standin.Request{Shell: "git add hours.txt && git commit -q -m 'Add opening hours'"}); err != nil {
		return err
	}
	status, err := output(s.command(ctx, s.scripted, "git", "status", "--short"))
	if err != nil || status != " M stock.txt" {
		return errors.Join(err, fmt.Errorf("git status says %q", status))
	}
	s.tell(fmt.Sprintf("%s commits only its own file, which passes. %s's edit is still there.", second.name, first.name), "")
	return nil
}

const auditPrompt = `Audit the prices.
@say Reading the prices.
@sh sleep 600
@next
@cost 0.04
@say The prices add up.`

func (s *demo) killAndResume(ctx context.Context) error {
	s.begin("jobs", "2. A job is killed, says why it ended, and continues")
	var started, ended, resumed struct {
		Status                    job.Status
		PID, Launches             int
		ConversationID, FinalText string
	}
	if err := s.read(ctx, &started, "start", "--name", "audit", "--agent", standin.Program, auditPrompt); err != nil {
		return err
	}
	err := until(ctx, "the job's tool call", func() bool {
		log, _ := output(s.oarlock(ctx, s.scripted, "logs", "audit", "--raw"))
		return strings.Contains(log, "sleep 600")
	})
	for _, p := range s.processes() {
		if p.ID.PID == started.PID && err == nil {
			err = p.ID.Signal(syscall.SIGKILL)
		}
	}
	if err != nil {
		return err
	}
	account, _ := output(s.oarlock(ctx, s.scripted, "wait", "audit")) // its exit status is 1, as it should be
	if err := s.read(ctx, &ended, "show", "audit"); err != nil || ended.Status != job.Failed {
		return errors.Join(err, fmt.Errorf("the killed job is %s", ended.Status))
	}
	summary, _, _ := strings.Cut(account, "\n")
	s.tell("$ oarlock start --name audit --agent claude PROMPT, and kill -9 in the middle of a tool call", summary)

	if _, err := output(s.oarlock(ctx, s.scripted, "resume", "audit")); err != nil {
		return err
	}
	if err := s.read(ctx, &resumed, "wait", "audit"); err != nil || resumed.ConversationID != ended.ConversationID {
		return errors.Join(err, errors.New("the job did not continue its conversation"))
	}
	s.tell("$ oarlock resume audit", fmt.Sprintf("audit %s at launch %d of the same conversation: %q", resumed.Status, resumed.Launches, resumed.FinalText))
	return nil
}
