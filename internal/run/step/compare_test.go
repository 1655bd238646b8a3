package step

import "testing"

func TestARankingMustHaveEachChangeOnce(t *testing.T) {
	t.Parallel()
	got, err := parseRanking("```json\n"+`{"ranking": [{"label": "Change b", "reason": "shorter"}, {"label": "A", "reason": "longer"}]}`+"\n```", 2)
	if err != nil || got[0].Rank != 2 || got[1].Rank != 1 || got[1].Why != "shorter" {
		t.Errorf("got %+v, %v", got, err)
	}
	for _, answer := range []string{
		`B is best`, `{}`, `{"ranking": [{"label": "A"}]}`, `{"ranking": [{"label": "A"}, {"label": "A"}]}`, `{"ranking": [{"label": "A"}, {"label": "B"}, {"label": "C"}]}`,
	} {
		if _, err := parseRanking(answer, 2); err == nil {
			t.Errorf("%s is taken", answer)
		}
	}
}
