package step

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"oarlock/internal/run/board"
	"oarlock/internal/store"
	"oarlock/internal/text"
)

const (
	approve = "approve"
	reject  = "reject"

	maxFindings = 100
	maxFinding  = 2 << 10
)

// verdictSchema requires every key and allows no other, as OpenAI's models demand.
const verdictSchema = `{"type":"object","additionalProperties":false,"required":["verdict","summary","findings"],"properties":{` +
	`"verdict":{"type":"string","enum":["approve","reject"]},"summary":{"type":"string"},` +
	`"findings":{"type":"array","items":{"type":"object","additionalProperties":false,"required":["file","line","message"],"properties":{` +
	`"file":{"type":["string","null"]},"line":{"type":["integer","null"]},"message":{"type":"string"}}}}}}`

// parseVerdict takes an answer only if the whole of it is a verdict. One that is found inside other text
// may have been quoted from the change.
func parseVerdict(answer string) (*board.Verdict, error) {
	var v board.Verdict
	if err := json.Unmarshal([]byte(unfenced(answer)), &v); err != nil {
		return nil, errNoJSON
	}
	v.Verdict = strings.ToLower(v.Verdict)
	switch {
	case v.Verdict != approve && v.Verdict != reject:
		return nil, fmt.Errorf("its verdict is %s, not approve or reject", text.Quote(v.Verdict, 40))
	case v.Verdict == reject && strings.TrimSpace(v.Summary) == "" && len(v.Findings) == 0:
		return nil, errors.New("it rejects the change without saying why")
	}
	v.Summary, v.Findings = text.Cap(v.Summary, maxFinding), append([]board.Finding{}, v.Findings[:min(len(v.Findings), maxFindings)]...)
	for i := range v.Findings {
		f := &v.Findings[i]
		f.File, f.Message = store.Text(text.Line(string(f.File), 500)), text.Cap(f.Message, maxFinding)
	}
	return &v, nil
}

// rejection is a verdict as the next attempt hears it.
func rejection(v *board.Verdict, reviewer string) *board.Failure {
	lines := []string{v.Summary}
	for _, f := range v.Findings {
		lines = append(lines, f.String())
	}
	output := strings.TrimSpace(strings.Join(lines, "\n"))
	return board.NewFailure(board.StepReview, fmt.Sprintf("%s rejected the change: %s", reviewer, cmp.Or(v.Summary, output)), output)
}

var errNoJSON = errors.New("its answer is not the JSON object that was asked for")

func unfenced(answer string) string {
	answer = strings.TrimSpace(answer)
	if fenced, ok := strings.CutPrefix(answer, "```"); ok {
		return strings.TrimSuffix(strings.TrimPrefix(fenced, "json"), "```")
	}
	return answer
}
