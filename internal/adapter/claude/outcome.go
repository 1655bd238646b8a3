package claude

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"oarlock/internal/adapter"
)

func (s *stream) Outcome(exitCode int, now time.Time) adapter.Outcome {
	o := adapter.Outcome{Text: s.said, Answer: s.answer, Refusals: s.refusals, Unfinished: s.background.unheard()}
	closed := s.progress.Finished && !failed(s.result)
	if closed {
		o.Text = cmp.Or(s.result.Get("result").Str, s.said)
	}
	o.Success = closed && exitCode == 0
	if !closed {
		o.Failure = s.failure(now)
	}
	return o
}

// failed looks at both fields: an API error has the subtype "success".
func failed(result gjson.Result) bool {
	return result.Get("is_error").Bool() || strings.HasPrefix(result.Get("subtype").Str, "error")
}

func errorText(result gjson.Result) string {
	var lines []string
	for _, line := range result.Get("errors").Array() {
		lines = append(lines, line.String())
	}
	return cmp.Or(strings.Join(lines, "\n"), result.Get("result").Str, result.Get("subtype").Str)
}

// failure takes the class from the stream's own fields where they give one, and else from the message.
func (s *stream) failure(now time.Time) *adapter.Failure {
	message := contentText(s.apiError.Get("message.content"))
	if s.progress.Finished {
		message = errorText(s.result)
	}
	if message == "" && s.rejection.Exists() {
		message = "the usage limit is reached"
	}
	message = cmp.Or(message, s.stderr.String())
	if message == "" {
		return nil
	}
	f := adapter.Classify(message, now)
	limit := s.rejection
	if !limit.Exists() {
		limit = s.apiError.Get("api_error_params.rate_limit_info")
	}
	switch subtype := s.result.Get("subtype").Str; {
	case subtype == "error_max_budget_usd":
		f.SetClass(adapter.OverBudget, now)
	case subtype == "error_max_turns":
		f.SetClass(adapter.OtherFailure, now)
	case limit.Get("resetsAt").Int() > 0:
		f.SetClass(adapter.UsageLimit, now)
		f.ResetAt = time.Unix(limit.Get("resetsAt").Int(), 0).UTC()
		f.Model = limitedModel(limit.Get("rateLimitType").Str, f.Model)
	case f.Class != adapter.Credit && (limit.Exists() || s.errorField("api_error").Str == "usage_limit_reached"):
		f.SetClass(adapter.UsageLimit, now)
	case f.Class == adapter.OtherFailure:
		f.SetClass(classOf(s.apiError.Get("error").Str, s.errorField("api_error_status").Int()), now)
	}
	if f.Class == adapter.Auth {
		f.Fix = "run `claude` and type /login, or correct ANTHROPIC_API_KEY"
	}
	return f
}

func (s *stream) errorField(key string) gjson.Result {
	if value := s.apiError.Get(key); value.Exists() {
		return value
	}
	return s.result.Get(key)
}

// limitedModel is the model that a type of limit binds, or "" for the whole account. named is the one in its message.
// A type that is not known is taken to bind one model: if it binds others too, their first launch finds that out.
func limitedModel(limitType, named string) string {
	if slices.Contains([]string{"five_hour", "seven_day", "overage"}, limitType) {
		return named
	}
	return cmp.Or(named, strings.TrimPrefix(limitType, "seven_day_"))
}

func classOf(code string, status int64) adapter.FailureClass {
	switch {
	case code == "billing_error":
		return adapter.Credit
	case code == "authentication_failed" || status == 401:
		return adapter.Auth
	case code == "rate_limit" || status == 429:
		return adapter.RateLimit
	case code == "server_error" || code == "overloaded" || status >= 500:
		return adapter.Overload
	default:
		return adapter.OtherFailure
	}
}

// background is the commands and subagents that run beside the main agent, and those that have ended since it last spoke.
// Claude Code stops some of them as it exits, and still reports success.
type background []task

type task struct {
	id, what        string
	subagent, ended bool
}

// replace takes the list of all that runs now.
func (b *background) replace(running gjson.Result) {
	for i := range *b {
		(*b)[i].ended = true
	}
	for _, listed := range running.Array() {
		if listed.Get("ambient").Bool() { // Claude Code's own housekeeping
			continue
		}
		kind := listed.Get("task_type").Str
		t := task{
			id: strings.Clone(listed.Get("task_id").Str), what: adapter.Keep(cmp.Or(listed.Get("description").Str, kind), 200),
			subagent: kind != "local_bash",
		}
		*b = append(slices.DeleteFunc(*b, func(known task) bool { return known.id == t.id }), t)
	}
}

// heard notes that the main agent has spoken, so it has been told of what ended before.
func (b *background) heard() { *b = slices.DeleteFunc(*b, func(t task) bool { return t.ended }) }

func (b *background) hasSubagent() bool {
	return slices.ContainsFunc(*b, func(t task) bool { return t.subagent && !t.ended })
}

func (b *background) unheard() (descriptions []string) {
	for _, t := range *b {
		descriptions = append(descriptions, t.what)
	}
	return descriptions
}
