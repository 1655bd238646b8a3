package remote

import (
	"bytes"
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"oarlock/internal/git"
)

// DataCommit is a commit that carries files which are no part of the project.
type DataCommit struct {
	Message string
	Tree    string // to start from, if any
	Files   map[string][]byte
	Folders map[string]string // trees, by path
	Parents []string          // travel with it
}

// WriteData makes the commit, under no ref, with one git command.
func (r Remote) WriteData(ctx context.Context, p DataCommit) (commit, tree string, err error) {
	const scratch = git.OwnRefs + "scratch"
	var in bytes.Buffer
	fmt.Fprintf(&in, "commit %s\nmark :1\ncommitter oarlock <oarlock@localhost> %d +0000\ndata %d\n%s\n", scratch, time.Now().Unix(), len(p.Message), p.Message)
	for _, parent := range p.Parents {
		fmt.Fprintf(&in, "merge %s\n", parent)
	}
	if p.Tree != "" {
		fmt.Fprintf(&in, "M 040000 %s \"\"\n", p.Tree)
	}
	for path, tree := range p.Folders {
		fmt.Fprintf(&in, "M 040000 %s %s\n", tree, path)
	}
	for name, content := range p.Files {
		fmt.Fprintf(&in, "M 100644 inline %s\ndata %d\n%s\n", name, len(content), content)
	}
	fmt.Fprintf(&in, "\nget-mark :1\nls :1 \"\"\nreset %s\n\n", scratch)
	cmd := r.Repo.Command(ctx, "-c", syncOnce, "fast-import", "--quiet")
	cmd.Stdin = &in
	out, err := cmd.Text()
	if err != nil {
		return "", "", err
	}
	var mode, kind string
	_, err = fmt.Sscan(out, &commit, &mode, &kind, &tree)
	return commit, tree, err
}

// Object is a git object on this machine.
type Object struct {
	ID      string
	Content []byte
}

// Read gives the objects with those names, such as COMMIT:FILE. One that is not on this machine is zero.
func (r Remote) Read(ctx context.Context, names ...string) ([]Object, error) {
	objects := make([]Object, len(names))
	if len(names) == 0 {
		return objects, nil
	}
	out, err := r.Repo.Command(ctx, "cat-file", "--batch=%(objectname) %(objectsize)").Given(names, "\n").Bytes()
	if err != nil {
		return nil, err
	}
	for i := range objects {
		var header []byte
		header, out, _ = bytes.Cut(out, []byte("\n"))
		id, length, _ := strings.Cut(string(header), " ")
		if size, err := strconv.Atoi(length); err == nil && size < len(out) {
			objects[i], out = Object{ID: id, Content: out[:size]}, out[size+1:]
		}
	}
	return objects, nil
}
