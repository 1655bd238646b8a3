package web

import (
	"context"
	"fmt"
	"strings"

	"oarlock/internal/problem"
	"oarlock/internal/store"
	"oarlock/internal/text"
	"oarlock/internal/work"
)

// A page shows so much of a change. `oarlock diff` has all of it.
const (
	diffBytes     = 1 << 20
	diffLines     = 5000
	diffFiles     = 500
	diffLineBytes = 1000
	foldedFile    = 400 // lines
)

type diffView struct {
	Warnings              []string
	Name                  string
	Problem               string // why there is none
	InProgress, Cut       bool
	Count, Added, Deleted int
	Files                 []diffFile
}

type diffFile struct {
	work.File
	Lines []diffLine
}

// Open reports that the file is shown unfolded.
func (f diffFile) Open() bool { return len(f.Lines) <= foldedFile }

type diffLine struct {
	Kind     string
	Old, New int // line numbers; 0 for none
	Text     string
}

// diff reads a change. A page has more to show than its diff, so a failure stays in the view.
func (s *Server) diff(ctx context.Context, of store.Subject, task string) *diffView {
	var change *work.Diff
	w, err := work.Find(ctx, s.store, of, task)
	if err == nil {
		change, err = w.Diff(ctx, s.store)
	}
	patch := text.NewHead(diffBytes)
	patch.FailWhenFull = true
	if err == nil {
		err = change.Patch(ctx, patch, false)
	}
	kept, cut := patch.Kept()
	if err != nil && !cut {
		return &diffView{Problem: problem.Of(err).Message}
	}
	v := &diffView{Name: change.Name, InProgress: change.InProgress, Count: len(change.Files), Warnings: change.Warnings}
	for i, f := range change.Files {
		if f.Added != nil && f.Deleted != nil {
			v.Added, v.Deleted = v.Added+*f.Added, v.Deleted+*f.Deleted
		}
		if i < diffFiles {
			v.Files = append(v.Files, diffFile{File: f})
		}
	}
	v.Cut = !fillLines(v.Files, kept) || cut
	return v
}

// fillLines gives each file its part of a patch that has them in the same order. It reports whether all of that fitted.
func fillLines(files []diffFile, patch string) bool {
	file, room := -1, diffLines
	var header string
	var before, after int
	var inHunk bool
	for raw := range strings.Lines(patch) {
		if strings.HasPrefix(raw, "diff --git ") {
			if raw != header { // a file that became a link has two parts
				file++
			}
			header, inHunk = raw, false
			continue
		}
		if file < 0 || file >= len(files) || room == 0 {
			return false
		}
		line := diffLine{Kind: "hunk", Text: text.Cap(strings.TrimSuffix(raw, "\n"), diffLineBytes)}
		switch {
		case strings.HasPrefix(raw, "@@ "):
			_, added, _ := strings.Cut(raw, " +")
			_, _ = fmt.Sscanf(raw, "@@ -%d", &before)
			_, _ = fmt.Sscanf(added, "%d", &after)
			inHunk = true
		case !inHunk:
			if !strings.Contains(raw, " mode ") || strings.HasSuffix(raw, "file mode 100644\n") || !strings.HasPrefix(raw, "new ") {
				continue // of a header, only a mode that is out of the ordinary is news
			}
		case raw[0] == '+':
			line.Kind, line.New, after = "add", after, after+1
		case raw[0] == '-':
			line.Kind, line.Old, before = "remove", before, before+1
		case raw[0] != '\\':
			line.Kind, line.Old, line.New, before, after = "", before, after, before+1, after+1
		}
		files[file].Lines, room = append(files[file].Lines, line), room-1
	}
	return true
}
