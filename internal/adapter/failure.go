package adapter

import (
	"regexp"
	"strings"
	"time"

	"oarlock/internal/problem"
)

// Pattern gives a class to the error messages that match a regular expression, in any letter case.
type Pattern struct {
	Class   FailureClass
	Pattern string
}

// patterns is the one table of what the CLIs say when they fail. The first match decides.
func patterns() []Pattern {
	return []Pattern{
		{NoConversation, `no conversation found with session id|no rollout found|invalid session identifier|no previous sessions found|session not found`},
		{OverBudget, `reached maximum budget`},

		// These borrow the words of a usage limit.
		{RateLimit, `not your usage limit|temporarily limiting requests`},
		{RateLimit, `quota will reset after \d+(\.\d+)?m?s\b`},
		{UsageLimit, `spend limit.*\bresets\b`},
		{Credit, `hit your (\S+ ){0,3}spend limit|spend cap`},

		{UsageLimit, `hit your (\S+ ){0,3}limit|reached your \S+ limit for this week|usage[ _]limit[ _](reached|exceeded)|limit reached\W+resets|out of extra usage`},
		{UsageLimit, `exhausted your (capacity|daily quota)|free usage exceeded`},

		// After the usage limits, which offer credits, and before auth, since one is sent as a 401.
		{Credit, `credit balance is too low|out of credits|insufficient[ _](balance|quota|credits)|quota exceeded\. check your plan`},

		{ContextFull, `prompt is too long|conversation too long|ran out of room in the model|input token count .* exceeds the maximum`},
		{ContextFull, `context[ _]length[ _]exceeded|exceeds the context window|maximum context length`},

		{Auth, `not logged in|please run /login|invalid (x-)?api.key|incorrect api key|api key not valid|oauth token (has )?(expired|been revoked)`},
		{Auth, `access token could not be refreshed|sign in again|please set an auth method|401 unauthorized|authentication[ _](error|failed)`},
		{Auth, `missing environment variable: \S*(key|token)|api key is missing`},

		// Before the rate limits, since one is sent as a 429.
		{Overload, `overloaded|at capacity|no capacity available|experiencing high demand`},
		{RateLimit, `request rejected \(429\)|status:? 429|too many requests|rate.limit|resource[ _]exhausted`},
		{Overload, `exceeded retry limit|(status|api error):? 5\d\d\b|service unavailable`},
		{Overload, `connection (refused|error|failed|reset)|stream disconnected|request timed out`},
	}
}

// Classify reads an error message of a CLI's own. It must never be given what a tool or the model printed.
// A reset time with no zone is in now's. The class is OtherFailure if no pattern matches.
func Classify(message string, now time.Time) *Failure {
	message = Keep(message, 2*summaryLimit)
	if m := match(`opencode\.ai/workspace/([^/\s]+)`, message); m != nil {
		message = strings.ReplaceAll(message, m[1], "…") // the message is stored and shown, and this names an account
	}
	f := &Failure{Class: OtherFailure, Message: message}
	_ = f.Reclassify(patterns(), now) // a test compiles every row
	return f
}

// Reclassify gives the failure the class of the first pattern that its message matches, if there is one.
// The user's patterns go through it after the built-in ones, and so overrule them. A nil failure stays nil.
func (f *Failure) Reclassify(patterns []Pattern, now time.Time) error {
	if f == nil {
		return nil
	}
	message := plain(f.Message)
	for _, p := range patterns {
		expression, err := regexp.Compile("(?i)" + p.Pattern)
		if err != nil {
			return problem.New(problem.InvalidInput, "the limit pattern %q is not a regular expression: %w", p.Pattern, err).
				WithHint("fix limitPatterns in oarlock's config.yaml")
		}
		if expression.MatchString(message) || expression.MatchString(f.Message) {
			f.SetClass(p.Class, now)
			break
		}
	}
	return nil
}

// SetClass sets the class, as a structured event gives it, and reads from the message what that class needs.
func (f *Failure) SetClass(class FailureClass, now time.Time) {
	if class == f.Class {
		return
	}
	*f = Failure{Class: class, Message: f.Message}
	message := plain(f.Message)
	switch class {
	case UsageLimit:
		f.ResetAt, f.Model = resetTime(message, now), limitedModel(message)
	case Auth:
		f.Fix = "log in again, or correct the API key"
		// Another process of the CLI may just have replaced the token.
		f.TryOnce = match(`refresh token was already used|oauth token (has )?(expired|been revoked)|\b401\b`, message) != nil
	case Credit:
		f.Fix = "add credit to the account, or raise its spend limit"
	default:
	}
}

// AfterAnswer notes that the model had answered before the failure, which may be nil. So the login did work, and
// another process of the CLI may only have replaced its token.
func (f *Failure) AfterAnswer() {
	if f != nil && f.Class == Auth {
		f.TryOnce = true
	}
}

// plain undoes line wrapping and typography.
func plain(message string) string {
	return strings.ReplaceAll(strings.Join(strings.Fields(message), " "), "’", "'")
}

func limitedModel(message string) string {
	if m := match(`usage limit for (.+?)\. Switch to another model`, message); m != nil {
		return m[1]
	}
	// Claude Code gives a model's name a capital, and no other limit's.
	if m := match(`(?-i:\b(?:your|^) ?([A-Z][a-z]+))(?: [\d.]+)? (?:weekly )?limit`, message); m != nil &&
		match(`^(session|usage|rate|spend|daily|weekly|monthly)$`, m[1]) == nil {
		return strings.ToLower(m[1])
	}
	return ""
}

// match compiles on use: a launch fails once, and a hook must not pay for it.
func match(pattern, message string) []string {
	return regexp.MustCompile("(?i)" + pattern).FindStringSubmatch(message)
}
