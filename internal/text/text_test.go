package text_test

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"pgregory.net/rapid"

	"oarlock/internal/text"
)

func hostile(seed int) string {
	piece := rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{"\x1b[2J", "\u009b", "\r", "\n", "\u202e", "\xff", "'", `"`, "$(x)", "!", " ", "é"}))
	return strings.Join(rapid.SliceOf(piece).Example(seed), "")
}

func TestTextStaysShortAndHarmless(t *testing.T) {
	for seed := range 500 {
		s, limit := hostile(seed), seed%90
		line := text.Line(s, limit)
		if len(line) > limit || !utf8.ValidString(line) || strings.ContainsFunc(line, unicode.IsControl) || strings.Contains(line, "\u202e") {
			t.Fatalf("Line(%q, %d) = %q", s, limit, line)
		}
		if cut := text.HeadTail(s, limit); len(cut) > limit {
			t.Fatalf("HeadTail(%q, %d) = %q", s, limit, cut)
		}
		for line := range strings.Lines(text.QuoteBlock(s, 1000)) {
			if !strings.HasPrefix(line, "> ") {
				t.Fatalf("QuoteBlock(%q) has the line %q", s, line)
			}
		}
	}
}

func TestShellWordsArriveExactly(t *testing.T) {
	words := []string{"", "a b", "it's", `"$HOME"`, "*", "!x", "a;b", "~", "é", "a=b", "two\nlines", "tab\there", "\x1b", "\xff"}
	out, err := exec.Command("sh", "-c", text.Shell(append([]string{"printf", `%s\0`}, words...)...)).Output()
	if got := strings.Split(strings.TrimSuffix(string(out), "\x00"), "\x00"); err != nil || !slices.Equal(got, words) {
		t.Fatalf("got %q, %v", got, err)
	}
}

func TestSuggest(t *testing.T) {
	choices := []string{"maple", "run", "id", "needs"}
	for word, want := range map[string]string{"mapel": "maple", "rnu": "run", "di": "id", "Need": "needs", "verify": "", "xy": ""} {
		if got := text.Suggest(word, choices); got != want {
			t.Errorf("Suggest(%q) = %q, want %q", word, got, want)
		}
	}
}

func TestUnits(t *testing.T) {
	for s, want := range map[string]text.Size{"32MiB": 32 << 20, "2g": 2 << 30, "1.5 KB": 1536, "0": 0, "-1": -1, "lots": -1, "1e30": -1} {
		got := text.Size(-1)
		if err := got.Set(s); got != want || (err != nil) != (want < 0) {
			t.Errorf("size %q = %d, %v", s, got, err)
		}
	}
	for s, want := range map[string]time.Duration{"90s": 90 * time.Second, "30d": 720 * time.Hour, "0": 0, "5": -1, "-1s": -1} {
		got := text.Duration(-1)
		if err := got.Set(s); time.Duration(got) != want || (err != nil) != (want < 0) {
			t.Errorf("duration %q = %d, %v", s, got, err)
		}
	}
}

func TestRead(t *testing.T) {
	for _, saved := range []string{"é\n", "\xef\xbb\xbfé\n", "\xff\xfe\xe9\x00\n\x00"} {
		if got, err := text.Read(strings.NewReader(saved), "f", 3); string(got) != "é\n" || err != nil {
			t.Errorf("%q: got %q, %v", saved, got, err)
		}
	}
	if _, err := text.Read(strings.NewReader("four"), "f", 3); err == nil {
		t.Error("the limit did not hold")
	}
}

func TestHeadKeepsTheStartAndSaysIfThereWasMore(t *testing.T) {
	head := text.NewHead(30)
	fmt.Fprint(head, strings.Repeat("é", 15))
	if got := head.String(); got != strings.Repeat("é", 15) {
		t.Errorf("what just fits: %q", got)
	}
	if n, err := fmt.Fprint(head, "more"); n != 4 || err != nil {
		t.Errorf("past the limit: wrote %d, %v", n, err)
	}
	if got := head.String(); got != "éééé\n[the rest is cut off]" {
		t.Errorf("past the limit: %q", got)
	}
	head.FailWhenFull = true
	if _, err := fmt.Fprint(head, "more"); err == nil {
		t.Error("a full head took more")
	}
}

func TestTailKeepsWholeLinesOfTheEnd(t *testing.T) {
	tail := text.Tail{Limit: 10}
	for _, step := range [][2]string{{"one\ntwo\n", "one\ntwo\n"}, {"three\n", "three\n"}, {"a very long line", " long line"}} {
		fmt.Fprint(&tail, step[0])
		if got := tail.String(); got != step[1] {
			t.Errorf("after %q: got %q, want %q", step[0], got, step[1])
		}
	}
}
