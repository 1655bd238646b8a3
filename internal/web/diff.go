package web

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	"oarlock/internal/git"
	"oarlock/internal/problem"
	"oarlock/internal/store"
	"oarlock/internal/text"
	"oarlock/internal/work"
)

// A page comes with the lines of its first files. Its script fetches those of the others as they come into view.
const (
	filesPerPage = 1000
	firstFiles   = 20
	firstLines   = 150 // that have changed
	firstBytes   = 1 << 20
)

// The limits of one file.
const (
	foldedFile   = 400 // with more changed lines, it is fetched only on request
	linesPerPart = 2000
	fileBytes    = 32 << 20 // of its patch
	imageBytes   = 16 << 20
)

type diffView struct {
	*work.Diff
	Problem string // why there is none
	// Range names the whole change, so that a later page can show what is new since.
	Range          string
	Added, Deleted int
	Files, Shown   []*diffFile
}

type diffFile struct {
	work.File
	Number int
	Others []string // the other tasks that have changed it
	Source string   // the address of its lines
	Part   *linesView
	Images []image
}

type image struct{ Label, Source string }

// linesView is some of a file's lines.
type linesView struct {
	Lines []diffLine
	// More and Whole are the addresses of the next part, and of this one with nothing left out of a line.
	More, Whole string
	Left        int  // lines after this part
	Cut         bool // the patch is too large to read to its end
}

type diffLine struct {
	Kind      string
	Old, New  int // line numbers; 0 for none
	Spans     []span
	NoNewline bool // it ends its file without one
	text      string
}

// diff reads a change, or what is new in it since an earlier Range. A page has more to show, so a failure stays in the view.
func (s *Server) diff(ctx context.Context, w *work.Work, since string) *diffView {
	change, err := w.Diff(ctx, s.store)
	if err != nil {
		return &diffView{Diff: &work.Diff{}, Problem: problem.Of(err).Message}
	}
	v := &diffView{Diff: change, Range: change.From + ".." + change.To}
	if from, to, _ := strings.Cut(since, ".."); since != "" {
		if err := change.Since(ctx, from, to); err != nil {
			return &diffView{Diff: &work.Diff{}, Problem: "the earlier version cannot be read: " + problem.Of(err).Message}
		}
	}
	for i, f := range change.Files {
		file := newDiffFile(w.Subject, change, f)
		file.Number, v.Files = i, append(v.Files, file)
		if f.Added != nil {
			v.Added, v.Deleted = v.Added+*f.Added, v.Deleted+*f.Deleted
		}
	}
	return v
}

func newDiffFile(of store.Subject, d *work.Diff, f work.File) *diffFile {
	file := &diffFile{File: f}
	query := url.Values{"from": {d.From}, "to": {d.To}, "path": {f.Path}}
	if f.OldPath != "" {
		query.Add("path", string(f.OldPath))
	}
	if file.Size() > 0 {
		file.Source = addressOf(of, "") + "/lines?" + query.Encode()
	}
	extension := strings.ToLower(path.Ext(f.Path))
	if f.Added != nil || !slices.Contains([]string{".png", ".jpg", ".jpeg", ".gif", ".webp", ".bmp", ".ico"}, extension) {
		return file
	}
	if !f.Change.Added() && f.Change.OldBlob != f.Change.NewBlob {
		file.Images = append(file.Images, image{"Before", addressOf(of, "") + "/image/" + f.Change.OldBlob})
	}
	if !f.Change.Deleted() {
		file.Images = append(file.Images, image{"After", addressOf(of, "") + "/image/" + f.Change.NewBlob})
	}
	return file
}

// Size is the number of lines that have changed.
func (f *diffFile) Size() int {
	if f.Added == nil {
		return 0
	}
	return *f.Added + *f.Deleted
}

// Folded reports that its lines are fetched only on request.
func (f *diffFile) Folded() bool { return f.Size() > foldedFile }

// Folder is its path up to its Name.
func (f *diffFile) Folder() string { return strings.TrimSuffix(f.Path, f.Name()) }

func (f *diffFile) Name() string { return path.Base(f.Path) }

// Fate is one word for what has become of the file.
func (f *diffFile) Fate() string {
	switch c := f.Change; {
	case c.Added():
		return "added"
	case c.Deleted():
		return "deleted"
	case f.OldPath != "":
		return "renamed"
	case git.IsEmptyBlob(c.NewBlob) && c.OldBlob != c.NewBlob:
		return "emptied"
	}
	return "changed"
}

// Notes tell what the lines do not.
func (f *diffFile) Notes() (notes []string) {
	c := f.Change
	kinds := map[string]string{"100644": "plain file", "100755": "executable", "120000": "link", "160000": "submodule"}
	mode, blob := c.Mode, c.NewBlob
	if c.Deleted() {
		mode, blob = c.OldMode, c.OldBlob
	}
	switch {
	case !c.Added() && c.OldMode != mode:
		notes = append(notes, kinds[c.OldMode]+" → "+kinds[mode])
	case mode != "100644":
		notes = append(notes, kinds[mode])
	}
	if f.Added == nil {
		notes = append(notes, "binary")
	}
	if git.IsEmptyBlob(blob) && f.Fate() != "emptied" {
		notes = append(notes, "empty")
	}
	return notes
}

// show puts files on the page, the first of them with their lines. Any whose lines do not come now are fetched later.
func (v *diffView) show(ctx context.Context, files []*diffFile) {
	v.Shown = files
	var first []work.File
	room := firstLines
	for _, f := range files {
		if f.Source != "" && !f.Folded() && room > 0 && len(first) < firstFiles {
			first, room = append(first, f.File), room-f.Size()
		}
	}
	if len(first) == 0 {
		return
	}
	hunks, cut, _ := readHunks(ctx, v.Diff, first, firstBytes) // the later request tells of a failure
	for _, f := range files {
		if patch := hunks.of(f.Change); patch != "" && !cut && !f.Folded() {
			f.Part = f.part(patch, 0, false)
		}
	}
}

// hunks has the text of each file's hunks, by the ids of its two blobs. Unlike a path, those are never quoted.
type hunks map[string]string

func readHunks(ctx context.Context, d *work.Diff, files []work.File, limit int) (all hunks, cut bool, err error) {
	head := text.NewHead(limit)
	head.FailWhenFull = true
	err = d.PatchOf(ctx, head, files)
	patch, cut := head.Kept()
	if err != nil && !cut {
		return nil, false, err
	}
	all = make(hunks)
	for section := range strings.SplitSeq(patch, "\ndiff --git ") {
		header, body, hasHunks := strings.Cut(section, "\n@@ ")
		if _, index, _ := strings.Cut(header, "\nindex "); hasHunks && index != "" {
			all[strings.Fields(index)[0]] = "@@ " + strings.TrimSuffix(body, "\n") + "\n"
		}
	}
	return all, cut, nil
}

func (h hunks) of(c git.Change) string {
	if c.Added() || c.Deleted() || c.OldMode[:2] == c.Mode[:2] {
		return h[c.OldBlob+".."+c.NewBlob]
	}
	// git shows a file that became a link as one that went and one that came.
	none := strings.Repeat("0", len(c.NewBlob))
	return h[c.OldBlob+".."+none] + h[none+".."+c.NewBlob]
}

// part is the lines of the file's hunks after the first skip. Unless whole, it leaves out the middle of long ones.
func (f *diffFile) part(patch string, skip int, whole bool) *linesView {
	lines := parseHunks(patch)
	skip = min(skip, len(lines))
	end := min(skip+linesPerPart, len(lines))
	for at := 0; at < end; {
		added := runOf(lines, at, "remove")
		next := runOf(lines, added, "add")
		if next > skip {
			markChanges(lines[at:added], lines[added:next])
		}
		at = max(next, at+1)
	}
	v := &linesView{Lines: lines[skip:end], Left: len(lines) - end}
	if v.Left > 0 {
		v.More = fmt.Sprintf("%s&skip=%d", f.Source, end)
	}
	for i := range v.Lines {
		line := &v.Lines[i]
		if line.Spans == nil {
			line.Spans = []span{{Text: line.text}}
		}
		if short, cut := shorten(line.Spans); cut && !whole {
			line.Spans, v.Whole = short, fmt.Sprintf("%s&skip=%d&whole", f.Source, skip)
		}
	}
	return v
}

// runOf is where the lines of one kind that start at some place end.
func runOf(lines []diffLine, at int, kind string) int {
	for at < len(lines) && lines[at].Kind == kind {
		at++
	}
	return at
}

func parseHunks(patch string) (lines []diffLine) {
	var before, after int
	allCRLF := true
	for raw := range strings.Lines(patch) {
		line := diffLine{text: strings.TrimSuffix(raw[1:], "\n")}
		switch raw[0] {
		case '@':
			_, added, _ := strings.Cut(raw, " +")
			_, _ = fmt.Sscanf(raw, "@@ -%d", &before)
			_, _ = fmt.Sscanf(added, "%d", &after)
			lines = append(lines, diffLine{Kind: "hunk", text: strings.TrimRight(raw, "\r\n")})
			continue
		case '\\':
			lines[len(lines)-1].NoNewline = true
			continue
		case '+':
			line.Kind, line.New, after = "add", after, after+1
		case '-':
			line.Kind, line.Old, before = "remove", before, before+1
		default:
			line.Old, line.New, before, after = before, after, before+1, after+1
		}
		lines, allCRLF = append(lines, line), allCRLF && strings.HasSuffix(line.text, "\r")
	}
	for i := range lines {
		if allCRLF { // it is no news
			lines[i].text = strings.TrimSuffix(lines[i].text, "\r")
		}
	}
	return lines
}

// linesPart answers the address in a file's Source.
func (s *Server) linesPart(r *http.Request) (page, error) {
	subject, err := s.workSubject(r)
	if err != nil {
		return page{}, err
	}
	query := r.URL.Query()
	skip, err := number(cmp.Or(query.Get("skip"), "0"))
	if err != nil {
		return page{}, err
	}
	d, err := work.Between(r.Context(), subject.Repo, query.Get("from"), query.Get("to"), query["path"]...)
	if err != nil {
		return page{}, err
	}
	i := slices.IndexFunc(d.Files, func(f work.File) bool { return f.Path == query.Get("path") })
	if i < 0 {
		return page{}, problem.New(problem.UnknownName, "%.200q is not in this change", query.Get("path"))
	}
	all, cut, err := readHunks(r.Context(), d, d.Files[i:i+1], fileBytes)
	v := newDiffFile(subject, d, d.Files[i]).part(all.of(d.Files[i].Change), int(skip), query.Has("whole"))
	v.Cut = cut && v.Left == 0
	return page{Template: "lines", Data: v}, err
}

// image sends a blob that is a raster image. An SVG can hold a script, and shows as the text that it is.
func (s *Server) image(w http.ResponseWriter, r *http.Request) {
	subject, err := s.workSubject(r)
	head := text.NewHead(imageBytes)
	head.FailWhenFull = true
	if err = cmp.Or(err, work.CheckIDs(r.PathValue("blob"))); err == nil {
		cmd := git.Bare(subject.Repo).Command(r.Context(), "cat-file", "blob", r.PathValue("blob"))
		cmd.Stdout = head
		_, err = cmd.Bytes()
	}
	content, cut := head.Kept()
	kind := http.DetectContentType([]byte(content))
	switch {
	case cut:
		err = problem.New(problem.Failed, "it is larger than %s", text.Size(imageBytes))
	case err == nil && !strings.HasPrefix(kind, "image/"):
		err = problem.New(problem.Failed, "it is not an image")
	}
	if err != nil {
		writeProblem(w, httpStatus(err), err)
		return
	}
	w.Header().Set("Content-Type", kind)
	_, _ = io.WriteString(w, content)
}
