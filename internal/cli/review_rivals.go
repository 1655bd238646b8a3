package cli

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/rivo/uniseg"

	"oarlock/internal/git"
	"oarlock/internal/overview"
	"oarlock/internal/text"
)

// picksAmong gives the rivals of each choice that waits for the person.
func picksAmong(all []overview.Piece) (picks [][]overview.Piece) {
	for _, p := range all {
		if overview.Kind(p.Need) != overview.Pick {
			continue
		}
		i := slices.IndexFunc(picks, func(known []overview.Piece) bool { return known[0].Owner == p.Owner && known[0].Try.Of == p.Try.Of })
		if i < 0 {
			i, picks = len(picks), append(picks, nil)
		}
		picks[i] = append(picks[i], p)
	}
	return picks
}

// choose stays with some rivals until the person has picked one, or moves on.
func (r *review) choose(ctx context.Context, rivals []overview.Piece, position string) (quit bool) {
	title := fmt.Sprintf("%s/%s (%s)  pick one", rivals[0].Owner.Name, rivals[0].Try.Of, position)
	var choices []string
	for _, p := range rivals {
		choices = append(choices, strconv.Itoa(p.Try.Number)+" "+p.Task)
	}
	for show := true; ; {
		if show {
			if err := r.showRivals(ctx, title, rivals); err != nil {
				r.refused(err)
				return false
			}
		}
		key := r.askKey(append(choices, "view", "next", "quit")...)
		i := slices.IndexFunc(choices, func(choice string) bool { return choice[0] == key })
		if show = key == 'v'; show {
			continue
		} else if i < 0 {
			return key == 'q'
		}
		if _, err := r.control.Pick(ctx, rivals[i].Handle); err != nil {
			r.refused(err)
			continue
		}
		r.remark("%s is being merged", rivals[i].Name)
		r.tally["picked"]++
		return false
	}
}

func (r *review) showRivals(ctx context.Context, title string, rivals []overview.Piece) error {
	const gutter, narrowest = " │ ", 36
	sc := r.screen()
	// As many stand beside each other as can be read there, and the rest below them.
	abreast := min(len(rivals), max(1, (sc.width+3)/(narrowest+3)))
	column := screen{width: max(0, (sc.width+3)/abreast-3), color: sc.color}
	var out strings.Builder
	fmt.Fprintf(&out, "\n%s\n", sc.line("── "+title, strong))
	for some := range slices.Chunk(rivals, abreast) {
		heads, patches := make([][]cell, len(some)), make([][]cell, len(some))
		for i, p := range some {
			var err error
			if heads[i], patches[i], err = r.describeRival(ctx, p, column.width); err != nil {
				return err
			}
		}
		out.WriteString(column.beside(heads, gutter) + column.beside(patches, gutter) + "\n")
	}
	r.page(ctx, pagerOf(ctx, git.Bare(rivals[0].Owner.Repo)), out.String())
	return nil
}

// describeRival gives the lines of a rival's column: those about it, and those of its change.
func (r *review) describeRival(ctx context.Context, p overview.Piece, width int) (head, patch []cell, err error) {
	d, err := r.control.Diff(ctx, p.Handle)
	var raw strings.Builder
	if err == nil {
		err = d.Patch(ctx, &raw, false)
	}
	if err != nil {
		return nil, nil, err
	}
	say := func(words string, t tone) {
		for line := range strings.Lines(strings.TrimSpace(words)) {
			head = append(head, cells(screen{width: width}.wrapped(line, plain), t)...)
		}
	}
	say(fmt.Sprintf("[%d] %s", p.Try.Number, p.Task), strong)
	say(strings.Join(slices.DeleteFunc([]string{string(p.Agent), sizeOf(d.Files), pieceCost(p)}, func(fact string) bool { return fact == "" }), ", "), faint)
	say(string(p.Report), plain)
	for _, w := range slices.Concat(p.Warnings, d.Warnings) {
		say("warning: "+w, warning)
	}
	tones := map[byte]tone{'+': good, '-': bad, '@': active, 'd': strong}
	for line := range strings.Lines(raw.String()) {
		patch = append(patch, cells(folded(text.Clean(strings.ReplaceAll(strings.TrimRight(line, "\r\n"), "\t", "    ")), width), tones[line[0]])...)
	}
	return head, append([]cell{{}}, patch...), nil
}

// folded breaks a line of code wherever it reaches the width, so that none of it is hidden.
func folded(line string, width int) (lines []string) {
	start, used := 0, 0
	for characters := uniseg.NewGraphemes(line); width > 0 && characters.Next(); used += characters.Width() {
		if at, _ := characters.Positions(); used+characters.Width() > width {
			lines, start, used = append(lines, line[start:at]), at, 0
		}
	}
	return append(lines, line[start:])
}

// beside sets columns of this width side by side. Their lines must fit.
func (s screen) beside(columns [][]cell, gutter string) string {
	var out strings.Builder
	for row := range len(slices.MaxFunc(columns, func(a, b []cell) int { return len(a) - len(b) })) {
		parts := make([]string, len(columns))
		for i, column := range columns {
			var c cell
			if row < len(column) {
				c = column[row]
			}
			parts[i] = s.paint(c.text, c.tone) + strings.Repeat(" ", max(0, s.width-uniseg.StringWidth(c.text)))
		}
		out.WriteString(strings.TrimRight(strings.Join(parts, s.paint(gutter, faint)), " ") + "\n")
	}
	return out.String()
}
