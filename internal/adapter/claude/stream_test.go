package claude

import (
	"slices"
	"strings"
	"testing"

	"oarlock/internal/adapter"
	"oarlock/internal/adapter/adaptertest"
)

func outcome(output string, exitCode int) adapter.Outcome {
	stream, _ := adaptertest.Play(Adapter{}, output)
	return stream.Outcome(exitCode, adaptertest.Now())
}

func TestRecordedFailures(t *testing.T) {
	t.Parallel()
	for name, want := range map[string]adapter.FailureClass{
		"401": adapter.Auth, "429": adapter.RateLimit, "529": adapter.Overload, "no-connection": adapter.Overload,
		"billing": adapter.Credit, "budget": adapter.OverBudget, "usage-limit": adapter.UsageLimit,
		"resume-unknown": adapter.NoConversation, "max-turns": adapter.OtherFailure, "sigint": adapter.OtherFailure,
	} {
		// Exit 0, as after SIGINT: the stream alone must show the failure.
		o := outcome(adaptertest.Read(t, "stream-"+name+".jsonl"), 0)
		if o.Success || o.Failure == nil || o.Failure.Class != want {
			t.Errorf("%s: %+v, %+v; want %s", name, o, o.Failure, want)
		}
	}
}

func TestSuccessTakesAResultAndExitZero(t *testing.T) {
	t.Parallel()
	simple := adaptertest.Read(t, "stream-simple.jsonl")
	if !outcome(simple, 0).Success || outcome(simple, 1).Success || outcome(adaptertest.Read(t, "stream-sigkill.jsonl"), 0).Success {
		t.Error("success is misjudged")
	}
	if o := outcome(adaptertest.Read(t, "stream-schema.jsonl"), 0); !strings.HasPrefix(o.Answer, "{") {
		t.Errorf("answer = %q", o.Answer)
	}
	if o := outcome("error: unknown option '--nope'\n", 1); o.Failure == nil || !strings.Contains(o.Failure.Message, "--nope") {
		t.Errorf("an early death gives %+v", o.Failure)
	}
}

func TestAnExactResetOutranksAnyWording(t *testing.T) {
	t.Parallel()
	recorded := adaptertest.Read(t, "stream-usage-limit.jsonl")
	for _, output := range []string{recorded, strings.ReplaceAll(recorded, "You've hit your limit", "Time for a break")} {
		if f := outcome(output, 1).Failure; f.Class != adapter.UsageLimit || f.ResetAt.Unix() != 1798203026 || f.Model != "" {
			t.Errorf("%+v", f)
		}
	}
	if f := outcome(strings.ReplaceAll(recorded, "five_hour", "seven_day_opus"), 1).Failure; f.Model != "opus" {
		t.Errorf("%+v", f)
	}
}

func TestOnlyTheCLIsOwnErrorsAreLimits(t *testing.T) {
	t.Parallel()
	const limit = "You've hit your limit · resets 2pm (UTC)"
	output := `{"type":"rate_limit_event","rate_limit_info":{"status":"allowed","resetsAt":1784079000,"overageStatus":"rejected"}}
{"type":"rate_limit_event","rate_limit_info":{"status":"allowed_warning","resetsAt":1784079000}}
{"type":"user","message":{"content":[{"type":"tool_result","tool_use_id":"1","is_error":true,"content":"` + limit + `"}]}}
{"type":"assistant","message":{"content":[{"type":"text","text":"` + limit + `"}]}}
`
	result := `{"type":"result","subtype":"success","is_error":false,"result":"` + limit + `"}`
	for _, o := range []adapter.Outcome{outcome(output, 1), outcome(output+result, 0), outcome(output+result, 1)} {
		if o.Failure != nil {
			t.Errorf("%+v", o.Failure)
		}
	}
}

func TestASubagentKeepsALaunchBusy(t *testing.T) {
	t.Parallel()
	recorded := adaptertest.Read(t, "stream-tools-subagent.jsonl")
	untilReport, _, _ := strings.Cut(recorded, `{"type":"system","subtype":"task_updated"`)
	if stream, _ := adaptertest.Play(Adapter{}, untilReport); !stream.Progress().Busy {
		t.Error("not busy while the subagent runs")
	}
	stream, entries := adaptertest.Play(Adapter{}, recorded)
	p := stream.Progress()
	if p.Busy || !p.Finished || *p.CostUSD < 0.069 || *p.Tokens != (adapter.Tokens{Input: 14000, Output: 700}) {
		t.Errorf("%+v", p)
	}
	if !slices.Contains(entries, adapter.Entry{Type: adapter.ToolError, Tool: "Bash", Text: "Exit code 3"}) {
		t.Errorf("%v", entries)
	}
	if o := stream.Outcome(0, adaptertest.Now()); o.Text != "done" || len(o.Refusals) != 0 {
		t.Errorf("%+v", o)
	}
}

func TestLinesThatWereCutAreStillRead(t *testing.T) {
	t.Parallel()
	stream, _ := adaptertest.Play(Adapter{}, `{"type":"assistant","message":{"content":[{"type":"tool_use","id":"1","name":"Write","input":{"content":"xxx
{"type":"user","message":{"content":[{"type":"tool_result","content":"xxx`)
	if stream.Progress().Busy {
		t.Error("a cut result left its call open")
	}
	stream.Feed([]byte(`{"total_cost_usd":0.5,"is_error":false,"subtype":"success","result":"xxx`), adaptertest.Now())
	if !stream.Outcome(0, adaptertest.Now()).Success || *stream.Progress().CostUSD != 0.5 {
		t.Error("a cut closing event was missed")
	}
}

func TestAHooksDenialIsNoRefusal(t *testing.T) {
	t.Parallel()
	o := outcome(adaptertest.Read(t, "stream-denied.jsonl"), 0)
	if want := []adapter.Refusal{{Tool: "Write", Input: "/home/user/project/d5", Flag: "--allow edit"}}; !slices.Equal(o.Refusals, want) {
		t.Errorf("%v", o.Refusals)
	}
}

func TestALimitOfAnUnknownTypeBindsOneModel(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ limitType, message, want string }{
		{"five_hour", "You've hit your session limit", ""},
		{"seven_day", "You've hit your weekly limit", ""},
		{"seven_day_overage_included", "You've hit your Fable limit", "fable"},
		{"seven_day_saga", "You've hit your limit", "saga"},
	} {
		f := outcome(`{"type":"rate_limit_event","rate_limit_info":{"status":"rejected","resetsAt":1900000000,"rateLimitType":"`+c.limitType+`"}}
{"type":"result","is_error":true,"result":"`+c.message+`"}
`, 1).Failure
		if f.Class != adapter.UsageLimit || f.Model != c.want {
			t.Errorf("%s: %+v, want the model %q", c.limitType, f, c.want)
		}
	}
}
