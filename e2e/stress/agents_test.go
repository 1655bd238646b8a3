//go:build e2e

package stress

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"time"

	"github.com/anishathalye/porcupine"

	"oarlock/internal/standin"
	. "oarlock/internal/testkit"
)

const (
	contested = 6 // files
	// lasting is how many of the agents get mail. The others are killed and replaced now and then.
	lasting = 24
	// hookPatience is when a hook stops waiting for the store, and decides without a record.
	hookPatience = 10 * time.Second
)

// talk is what the agents have asked for and been told.
type talk struct {
	agents  []*Agent
	names   []string
	began   time.Time
	history [contested][]porcupine.Operation
	sent    map[string]int // the recipient of each acknowledged message
	heard   map[string]int
}

func contestedFile(n int) string { return fmt.Sprintf("contested-%d.txt", n) }

func (s *stress) startAgents() {
	// Git sees an untracked file as changed, so no claim lapses by itself.
	for n := range contested {
		s.Write(contestedFile(n), "draft\n")
	}
	s.began, s.sent, s.heard = time.Now(), map[string]int{}, map[string]int{}
	for range stressAgents {
		a := s.Agent()
		s.agents, s.names = append(s.agents, a), append(s.names, a.Name())
	}
}

type verb int

const (
	take verb = iota
	letGo
	die
)

type answer int

const (
	granted answer = iota
	denied
	unanswered // the hook was killed, before or after its commit
)

// request is what an agent's process does about one file.
type request struct {
	verb verb
	pid  int
}

// holderModel is the specification of one file. Its state is the holder's pid, or 0.
var holderModel = porcupine.NondeterministicModel{
	Init: func() []any { return []any{0} },
	Step: func(state, input, output any) []any {
		holder, r := state.(int), input.(request)
		mine, after := holder == 0 || holder == r.pid, 0
		if r.verb == take {
			after = r.pid
		}
		switch {
		case mine && output == unanswered:
			return []any{holder, after}
		case mine && output == granted:
			return []any{after}
		case !mine && (output != granted || r.verb == die):
			return []any{holder}
		}
		return nil
	},
}

func (s *stress) record(file int, r request, call time.Time, got answer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.history[file] = append(s.history[file], porcupine.Operation{
		Input: r, Output: got, Call: int64(call.Sub(s.began)), Return: int64(time.Since(s.began)),
	})
	s.tally["claim operations "+[]string{"granted", "denied", "unanswered"}[got]]++
}

// command is claim or release, as the agent types it.
func (s *stress) command(a *Agent, v verb, file int) answer {
	call := time.Now()
	r := a.Run([]string{"claim", "release"}[v], contestedFile(file))
	got, expected := map[int]answer{0: granted, 3: denied}[r.Status]
	if !expected {
		s.T.Errorf("claim or release: %+v", r)
	}
	s.record(file, request{v, a.Process.Pid}, call, got)
	return got
}

func (s *stress) edit(me, file int) answer {
	a, call := s.agents[me], time.Now()
	tool := Fields{"tool_name": "Write", "tool_use_id": call.String(), "tool_input": Fields{"file_path": s.Path(contestedFile(file))}}
	r, got := s.hear(me, a.Hook("PreToolUse", tool)), granted
	switch {
	case r.Denied != "":
		got = denied
	case r.Status != 0 || time.Since(call) >= hookPatience:
		got = unanswered
	}
	s.record(file, request{take, a.Process.Pid}, call, got)
	if got == granted {
		s.hear(me, a.Hook("PostToolUse", tool))
	}
	return got
}

var letter = regexp.MustCompile(`letter-\d+-\d+\.`)

func (s *stress) hear(me int, r standin.Response) standin.Response {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, text := range letter.FindAllString(r.Raw, -1) {
		s.heard[text] = me
	}
	return r
}

func (s *stress) beAnAgent(me int, random *rand.Rand) {
	for n := 0; s.pause(random, 2*time.Second); n++ {
		a, file := s.agents[me], random.IntN(contested)
		got := denied
		switch random.IntN(6) {
		case 0:
			to, text := random.IntN(lasting), fmt.Sprintf("letter-%d-%d.", me, n)
			if a.Run("send", s.names[to], text).Status == 0 {
				s.mu.Lock()
				s.sent[text] = to
				s.mu.Unlock()
			}
		case 1:
			s.hear(me, a.Prompt("continue"))
			s.hear(me, a.Hook("Stop", nil))
		case 2:
			got = s.command(a, take, file)
		default:
			got = s.edit(me, file)
		}
		if got == denied {
			continue
		}
		s.pause(random, 500*time.Millisecond)
		if me < lasting || random.IntN(2) == 0 {
			s.command(a, letGo, file)
			continue
		}
		call := time.Now()
		a.Kill()
		s.record(file, request{die, a.Process.Pid}, call, granted)
		// Its first hook may be killed, and then its commands would act as the person.
		for s.agents[me] = s.Agent(); s.agents[me].Prompt("begin").Status != 0; {
			s.count("first prompts repeated")
		}
	}
}

func (s *stress) checkMail() {
	for me, a := range s.agents[:lasting] {
		s.hear(me, standin.Response{Raw: a.Run("inbox", "--json").Stdout})
	}
	for text, to := range s.sent {
		if heard, ok := s.heard[text]; !ok || heard != to {
			s.T.Errorf("%s never reached %s", text, s.names[to])
		}
	}
	s.tally["messages"] = len(s.sent)
	if len(s.sent) == 0 {
		s.T.Error("no message was sent")
	}
}

func (s *stress) checkClaims() {
	model := holderModel.ToModel()
	for file, history := range s.history {
		if !porcupine.CheckOperations(model, history) {
			s.T.Errorf("the claims on %s are not linearizable: %+v", contestedFile(file), history)
		}
	}
	// The check must be able to fail.
	twoHolders := []porcupine.Operation{
		{Input: request{take, 1}, Output: granted, Call: 1, Return: 2}, {Input: request{take, 2}, Output: granted, Call: 3, Return: 4},
	}
	Equal(s.T, "two holders pass", porcupine.CheckOperations(model, twoHolders), false)
}
