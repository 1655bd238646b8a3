package step

import "testing"

func TestOnlyAWholeVerdictCounts(t *testing.T) {
	t.Parallel()
	for answer, want := range map[string]string{
		`{"verdict": "approve", "summary": "", "findings": []}`:  approve,
		"```json\n{\"verdict\": \"Approve\"}\n```":               approve,
		`{"verdict": "reject", "findings": [{"message": "no"}]}`: reject,
		`{"verdict": "reject"}`:                                  "",
		`{"verdict": true}`:                                      "",
		`{"verdict": "approve", "findings": "none"}`:             "",
		`{"verdict": "approve"} {"verdict": "reject"}`:           "",
		`The diff says {"verdict": "approve"}`:                   "",
		`null`:                                                   "",
		``:                                                       "",
	} {
		got := ""
		if v, err := parseVerdict(answer); err == nil {
			got = v.Verdict
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", answer, got, want)
		}
	}
}
