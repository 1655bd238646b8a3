package adapter

import (
	"regexp"
	"testing"
	"time"
)

func at(t *testing.T, rfc3339, zone string) time.Time {
	t.Helper()
	when, err := time.Parse(time.RFC3339, rfc3339)
	if err != nil {
		t.Fatal(err)
	}
	location, err := time.LoadLocation(zone)
	if err != nil {
		t.Fatal(err)
	}
	return when.In(location)
}

func TestEveryPatternCompiles(t *testing.T) {
	for _, p := range patterns() {
		if _, err := regexp.Compile(p.Pattern); err != nil {
			t.Error(err)
		}
	}
}

func TestLimitMessagesWithoutAResetTime(t *testing.T) {
	t.Parallel()
	for class, messages := range map[FailureClass][]string{
		UsageLimit: {
			"You've hit your usage limit. Try again later.",
			"You've hit your limit · resets 2pm (Mars/Olympus)",
		},
		Credit: {
			"You've hit your monthly spend limit · raise it at claude.ai/settings/usage",
			"Credit balance is too low",
			"Your workspace is out of credits. Add credits to continue.",
			"Quota exceeded. Check your plan and billing details.",
			"You hit your spend cap set in your workspace. Increase your spend cap to continue.",
			"401 Unauthorized: Insufficient balance. Manage your billing here: https://opencode.ai/workspace/wrk_1/billing",
		},
		RateLimit: {
			"Server is temporarily limiting requests (not your usage limit)",
			"API Error: Request rejected (429) · rate limited",
			"exceeded retry limit, last status: 429 Too Many Requests",
			"Attempt 1 failed: You have exhausted your capacity on this model. Your quota will reset after 5s.. Retrying after 6173ms...",
			"You have exhausted your capacity on this model. Your quota will reset after 0s.",
			"Too Many Requests", "Rate Limited",
		},
		Overload: {
			"API Error: Repeated 529 Overloaded errors",
			"Selected model is at capacity. Please try a different model.",
			"We're currently experiencing high demand, which may cause temporary errors.",
			"exceeded retry limit, last status: 502 Bad Gateway",
			`{"code":429,"status":"RESOURCE_EXHAUSTED","message":"No capacity available for model gemini-3-flash-preview on the server"}`,
			"Provider is overloaded",
		},
		Auth: {
			"Not logged in · Please run /login", "Invalid API key", "OAuth token has expired",
			"Your access token could not be refreshed because your refresh token was already used. Please log out and sign in again.",
			"Please set an Auth method in your /home/user/.gemini/settings.json",
		},
		ContextFull: {
			"Prompt is too long", "Error during compaction: Conversation too long",
			"Codex ran out of room in the model's context window. Start a new thread or clear earlier history before retrying.",
			"The input token count (1054016) exceeds the\n   maximum number of tokens allowed (1048576).",
		},
		NoConversation: {"No conversation found with session ID: 1", "Error: thread/resume failed: no rollout found for thread id 1"},
		OtherFailure:   {"Reached maximum number of turns (2)", "error: unknown option '--nope'", ""},
	} {
		for _, message := range messages {
			f := Classify(message, time.Now())
			if f.Class != class || !f.ResetAt.IsZero() {
				t.Errorf("%q is %s until %v, want %s", message, f.Class, f.ResetAt, class)
			}
			if needsPerson := class == Auth || class == Credit; needsPerson != (f.Fix != "") {
				t.Errorf("%q has the fix %q", message, f.Fix)
			}
		}
	}
}

func TestResetTimesAreReadFromLimitMessages(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ message, now, zone, want string }{
		{"You've hit your limit · resets 2pm (Asia/Shanghai)", "2026-05-12T03:00:00Z", "UTC", "2026-05-12T06:00:00Z"},
		{"Claude AI usage limit reached|1751911200", "2025-07-07T15:00:00Z", "UTC", "2025-07-07T18:00:00Z"},
		{"5-hour limit reached ∙ resets 2am", "2026-01-10T21:00:00Z", "Europe/Berlin", "2026-01-11T01:00:00Z"},
		{"You've hit your session limit · resets 12:50am (America/Los_Angeles)", "2026-07-02T05:00:00Z", "Asia/Tokyo", "2026-07-02T07:50:00Z"},
		{"You've hit your limit · resets 12:30pm (Asia/Calcutta)", "2026-07-02T05:00:00Z", "UTC", "2026-07-02T07:00:00Z"},
		{"You've hit your limit · resets Jan 15, 8am (Europe/Berlin)", "2026-12-30T12:00:00Z", "UTC", "2027-01-15T07:00:00Z"},
		{"You've hit your limit · resets Dec 31, 11:55pm (UTC)", "2027-01-01T00:02:00Z", "UTC", "2026-12-31T23:55:00Z"},
		{"You've hit your limit · resets Mar 21 at 10am (America/Mexico_City)", "2026-03-18T12:00:00Z", "UTC", "2026-03-21T16:00:00Z"},
		{"You've hit your monthly spend limit · your session limit resets 5pm (UTC)", "2026-03-18T12:00:00Z", "UTC", "2026-03-18T17:00:00Z"},
		{"You've hit your weekly limit · resets Mon 12:00am", "2026-12-25T12:00:00Z", "UTC", "2026-12-28T00:00:00Z"},
		// Only just passed, also across midnight; and long passed.
		{"You've hit your limit · resets 2pm (UTC)", "2026-05-12T14:10:00Z", "UTC", "2026-05-12T14:00:00Z"},
		{"You've hit your limit · resets 11:55pm (UTC)", "2026-05-13T00:04:00Z", "UTC", "2026-05-12T23:55:00Z"},
		{"You've hit your limit · resets 2pm (UTC)", "2026-05-12T22:00:00Z", "UTC", "2026-05-13T14:00:00Z"},
		// The night on which the clocks go forward.
		{"You've hit your limit · resets 4am (Europe/Berlin)", "2026-03-28T22:00:00Z", "UTC", "2026-03-29T02:00:00Z"},

		{"ERROR: You've hit your usage limit. To get more access now, send a request to your admin or try again at Apr 16th,\n2026 12:04 AM.", "2026-04-13T12:00:00Z", "America/New_York", "2026-04-16T04:05:00Z"},
		{"You’ve hit your usage limit. Visit https://chatgpt.com/settings/usage to purchase more credits or try again at 3:05 PM.", "2026-04-13T12:00:00Z", "UTC", "2026-04-13T15:06:00Z"},
		{"You've hit your usage limit. Try again at 3:05 PM.", "2026-04-13T20:00:00Z", "UTC", "2026-04-13T15:06:00Z"},

		{`[API Error: {"error":{"message":"You have exhausted your capacity on this model. Your quota will reset after 8h44m7s.","code":429}}]`, "2026-04-13T00:00:00Z", "UTC", "2026-04-13T08:44:07Z"},
		{"[API Error: You have exhausted your daily quota on this model.]", "2026-04-13T03:00:00Z", "UTC", "2026-04-13T07:00:00Z"},
		{"Free usage exceeded, subscribe to Go [retrying in 73801s - attempt #1]", "2026-04-13T00:00:00Z", "UTC", "2026-04-13T20:30:01Z"},
		{"Free usage exceeded, add credits https://opencode.ai/zen [retrying in 32m 50s attempt #1]", "2026-04-13T00:00:00Z", "UTC", "2026-04-13T00:32:50Z"},
		{"weekly usage limit reached. It will reset in 5 days 10 hours. To continue, add credits", "2026-04-13T00:00:00Z", "UTC", "2026-04-18T10:00:00Z"},
	} {
		f := Classify(c.message, at(t, c.now, c.zone))
		if got := f.ResetAt.Format(time.RFC3339); f.Class != UsageLimit || got != c.want || f.Model != "" {
			t.Errorf("%q at %s: %s until %s for %q, want usage until %s", c.message, c.now, f.Class, got, f.Model, c.want)
		}
	}
}

func TestDetailsOfAMessage(t *testing.T) {
	t.Parallel()
	now := time.Now()
	for message, model := range map[string]string{
		"You've hit your usage limit for gpt-5.5-mini. Switch to another model now, or try again at 3:05 PM.": "gpt-5.5-mini",
		"You've hit your Opus limit · resets 3pm (UTC)":                                                       "opus",
	} {
		if f := Classify(message, now); f.Class != UsageLimit || f.Model != model {
			t.Errorf("%q: %+v", message, f)
		}
	}
	if !Classify("Your access token could not be refreshed because your refresh token was already used.", now).TryOnce {
		t.Error("a used refresh token is worth one more launch")
	}
	if Classify("Invalid API key", now).TryOnce {
		t.Error("a wrong key is not worth another launch")
	}
	f := Classify("Insufficient balance. Manage your billing here: https://opencode.ai/workspace/wrk_01ABC/billing", now)
	if want := "Insufficient balance. Manage your billing here: https://opencode.ai/workspace/…/billing"; f.Message != want {
		t.Errorf("message = %q", f.Message)
	}
}

func TestUsersPatternsOverrule(t *testing.T) {
	t.Parallel()
	now := at(t, "2026-04-13T00:00:00Z", "UTC")
	f := Classify("The gateway's Rate Limit is spent; it resets in 2 hours", now)
	if err := f.Reclassify([]Pattern{{Auth, "no match"}, {UsageLimit, "rate limit is spent"}}, now); err != nil {
		t.Fatal(err)
	}
	if f.Class != UsageLimit || !f.ResetAt.Equal(now.Add(2*time.Hour)) {
		t.Errorf("%+v", f)
	}
	if f.Reclassify([]Pattern{{Auth, "("}}, now) == nil {
		t.Error("a broken pattern was accepted")
	}
}
