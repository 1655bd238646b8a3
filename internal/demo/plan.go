package demo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"go.yaml.in/yaml/v4"

	"oarlock/internal/run"
	"oarlock/internal/run/board"
	"oarlock/internal/standin"
	"oarlock/internal/text"
)

type task struct {
	ID     string   `yaml:"id"`
	Needs  []string `yaml:"needs,omitempty"`
	Agent  string   `yaml:"agent,omitempty"`
	Prompt string   `yaml:"prompt,omitempty"`
	Run    string   `yaml:"run,omitempty"`
	Writes []string `yaml:"writes"`
	Proof  string   `yaml:"proof,omitempty"`
}

// planFile gives a real CLI the prompts alone, and the stand-in its script too.
func (s *demo) planFile() ([]byte, error) {
	pause := "1"
	if s.Web != nil {
		pause = "6" // long enough to watch
	}
	prompt := func(words string, script ...string) string {
		if s.Agent != "" {
			return words
		}
		return words + "\n@sh sleep " + pause + "\n" + strings.Join(script, "\n")
	}
	kind := cmp.Or(string(s.Agent), standin.Program)
	return yaml.Marshal(map[string]any{"name": "till", "concurrency": 2, "verify": "sh check.sh", "tasks": []task{
		{
			ID: "tax", Agent: kind, Writes: []string{"tax.sh"}, Proof: `. ./tax.sh && test "$(tax 1000)" = 200`,
			Prompt: prompt("Write tax.sh with a function tax that prints 20% of the cents that it is given.",
				"@write tax.sh tax() { echo $(($1 / 5)); }", "@cost 0.03", "@say Added tax."),
		},
		{
			ID: "discount", Agent: kind, Writes: []string{"discount.sh"}, Proof: `. ./discount.sh && test "$(discount 1000)" = 900`,
			Prompt: prompt("Write discount.sh with a function discount that prints the cents that it is given, less 10%.",
				"@write discount.sh discount() { echo $(($1 / 10)); }", "@cost 0.03", "@say All tests pass.", "@next",
				"@write discount.sh discount() { echo $(($1 - $1 / 10)); }", "@cost 0.02", "@say It printed the discount, not the price. Fixed."),
		},
		{
			ID: "total", Needs: []string{"tax", "discount"}, Agent: kind, Writes: []string{"total.sh"}, Proof: `test "$(sh total.sh 1000)" = 10.80`,
			Prompt: prompt("Write total.sh, which takes cents, applies discount.sh, adds tax.sh's tax on that, and prints the sum with money.sh.",
				`@write total.sh . ./money.sh; . ./tax.sh; . ./discount.sh\nnet=$(discount "$1")\nmoney $((net + $(tax "$net")))`, "@cost 0.04", "@say Added the total."),
		},
		{ID: "docs", Needs: []string{"total"}, Writes: []string{"README.md"}, Run: `echo "1000 cents come to $(sh total.sh 1000)." >> README.md`},
	}})
}

func (s *demo) runPlan(ctx context.Context) error {
	s.begin("plans", "3. A plan of four tasks runs in worktrees, and only what is proven is merged")
	env := s.scripted
	if s.Agent != "" {
		env = s.real
		s.say("  The plan goes to your own %s, which uses your account and may take some minutes.", s.Agent)
	}
	content, err := s.planFile()
	if err == nil {
		err = os.WriteFile(s.path("plan.yaml"), content, 0o600)
	}
	if err == nil {
		_, err = output(s.oarlock(ctx, env, "run", s.path("plan.yaml")))
	}
	var r run.Run
	if err := cmp.Or(err, s.read(ctx, &r, "show", "till")); err != nil {
		return err
	}
	var account strings.Builder
	for i, t := range r.Tasks {
		fmt.Fprintf(&account, "%-8s  %s  %-5s  %s\n", t.ID, t.Status, text.Dollars(t.CostUSD), s.remarkOn(ctx, r.Tasks, i))
	}
	s.tell("$ oarlock run plan.yaml", account.String())
	return nil
}

// remarkOn says what the record shows of a task: beside which it ran, and why it was tried again.
func (s *demo) remarkOn(ctx context.Context, tasks []board.Task, i int) string {
	t := tasks[i]
	var detail run.TaskDetail
	if t.Attempts > 1 && s.read(ctx, &detail, "show", "till/"+t.ID) == nil && detail.History[0].Failure != nil {
		return fmt.Sprintf("its %s failed, so it was sent back; attempt %d passed", detail.History[0].Failure.Step, t.Attempts)
	}
	for j, other := range tasks {
		if j != i && t.StartTime.Before(other.EndTime.Time) && other.StartTime.Before(t.EndTime.Time) {
			return "in parallel with " + other.ID
		}
	}
	return "after " + tasks[max(i-1, 0)].ID
}

// revise sends one task back. A real CLI would be paid for it, so that is left to the scripted one.
func (s *demo) revise(ctx context.Context) error {
	if s.Agent != "" {
		return nil
	}
	const remark = "Round to the nearest cent"
	script := "\n@write tax.sh tax() { echo $((($1 + 2) / 5)); }\n@cost 0.02\n@say Rounded."
	if _, err := output(s.oarlock(ctx, s.scripted, "resume", "till/tax", "--prompt", remark+script)); err != nil {
		return err
	}
	var tax run.TaskDetail
	if err := s.read(ctx, &tax, "show", "till/tax"); err != nil || len(tax.Commits) != 2 {
		return errors.Join(err, errors.New("the revision was not merged"))
	}
	s.tell(fmt.Sprintf("$ oarlock resume till/tax --prompt %q", remark), fmt.Sprintf("tax is revised in its own conversation, proven and verified again: %q", tax.Report))
	return nil
}

func (s *demo) land(ctx context.Context) error {
	landed, err := output(s.oarlock(ctx, s.scripted, "land", "till"))
	if err != nil {
		return err
	}
	s.tell("$ oarlock land till", landed)
	total, err := output(s.command(ctx, s.scripted, "sh", "total.sh", "1000"))
	if err != nil || total != "10.80" {
		return errors.Join(err, fmt.Errorf("the landed till gives %q", total))
	}
	s.tell("$ sh total.sh 1000", total)
	return nil
}
