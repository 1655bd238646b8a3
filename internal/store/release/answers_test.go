package release_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/rogpeppe/go-internal/txtar"

	. "oarlock/internal/testkit"
)

// checkAnswers runs the commands in testdata/answers.txtar.gz. Each must print all that the release did, and may print more fields.
func (p *pinned) checkAnswers() {
	p.T.Helper()
	for _, answer := range txtar.Parse(p.gunzip("answers.txtar.gz")).Files {
		r := p.Run(append([]string{"--json"}, strings.Fields(answer.Name)...)...)
		if r.Status != 0 {
			p.T.Errorf("oarlock %s: exit %d\n%s%s", answer.Name, r.Status, r.Stdout, r.Stderr)
			continue
		}
		for _, difference := range p.compare("", "", p.documents(string(answer.Data)), p.documents(r.Stdout)) {
			p.T.Errorf("oarlock %s: %s", answer.Name, difference)
		}
	}
}

func (p *pinned) documents(output string) (all []any) {
	for decoder := json.NewDecoder(strings.NewReader(strings.ReplaceAll(output, madeIn, p.Root))); decoder.More(); {
		var document any
		OK(p.T, decoder.Decode(&document))
		all = append(all, document)
	}
	return all
}

// compare lists what got lacks of want. Both are the value of field, which is at path.
func (p *pinned) compare(path, field string, want, got any) (differences []string) {
	switch want := want.(type) {
	case map[string]any:
		got, ok := got.(map[string]any)
		if !ok {
			break
		}
		if name, ok := want["name"].(string); ok {
			path += "(" + name + ")"
		}
		for _, key := range slices.Sorted(maps.Keys(want)) {
			if value, ok := got[key]; ok {
				differences = append(differences, p.compare(path+"."+key, key, want[key], value)...)
			} else {
				differences = append(differences, path+"."+key+" is gone")
			}
		}
		return differences
	case []any:
		got, ok := got.([]any)
		mayGrow := field == "warnings" || field == "needsYou"
		if !ok || !mayGrow && len(got) != len(want) {
			break
		}
		for i, item := range want {
			at := fmt.Sprintf("%s[%d]", path, i)
			if !mayGrow {
				differences = append(differences, p.compare(at, field, item, got[i])...)
			} else if !slices.ContainsFunc(got, func(other any) bool { return p.compare(at, field, item, other) == nil }) {
				differences = append(differences, fmt.Sprintf("%s is gone: %s", at, brief(item)))
			}
		}
		return differences
	case string:
		if got, _ := got.(string); got != "" && p.madeOnReading(path, field, want) {
			return nil
		}
		if got == want {
			return nil
		}
	default:
		if got == want {
			return nil
		}
	}
	return []string{fmt.Sprintf("%s is %s, and was %s", path, brief(got), brief(want))}
}

var commitID = regexp.MustCompile(`^[0-9a-f]{40}$`)

// madeOnReading reports a value that the release did not store but made as it answered, so that any other will do:
// the host's name, the time at which it noticed a death, the seal that it then made, and its own wording.
func (p *pinned) madeOnReading(path, field, value string) bool {
	if at, err := time.Parse(time.RFC3339, value); err == nil {
		return at.After(p.died) && at.Before(p.died.Add(time.Hour))
	}
	worded := slices.Contains([]string{"evidence", "fix", "warnings"}, field) ||
		strings.Contains(path, ".needsYou") && (field == "text" || field == "action")
	return field == "machine" || (worded || commitID.MatchString(value)) && !p.stored(value)
}

func (p *pinned) stored(value string) bool {
	inJSON := strings.Trim(string(Must(json.Marshal(value))(p.T)), `"`)
	return strings.Contains(p.dump, strings.ReplaceAll(inJSON, "'", "''"))
}

func brief(value any) string {
	encoded, _ := json.Marshal(value)
	return fmt.Sprintf("%.400s", encoded)
}
