package claim

import (
	"os"
	"path/filepath"
	"testing"

	"oarlock/internal/testkit"
)

// A link from .GIT to .git is no proof that case is ignored, since Lstat tells them apart.
func TestCaseIsKeptWhereItMatters(t *testing.T) {
	dir := testkit.Must(filepath.EvalSymlinks(t.TempDir()))(t)
	testkit.OK(t, os.MkdirAll(filepath.Join(dir, ".git"), 0o755))
	if os.Symlink(".git", filepath.Join(dir, ".GIT")) != nil {
		testkit.Equal(t, "a file system on which .GIT exists already ignores case", ignoresCase(dir), true)
		return
	}
	testkit.Equal(t, "ignores case", ignoresCase(dir), false)
}

func TestSplitGlob(t *testing.T) {
	t.Chdir(t.TempDir())
	testkit.OK(t, os.Mkdir("what?", 0o755))
	for arg, want := range map[string][2]string{
		"a.go":                 {"a.go", ""},
		"*.go":                 {".", "*.go"},
		"/*":                   {"/.", "*"},
		"../src/**/*.{go,md}":  {"../src/.", "**/*.{go,md}"},
		"app/[id]/page.tsx":    {"app/[id]/page.tsx", ""},
		"app/[user-id]/x.tsx":  {"app/[user-id]/x.tsx", ""},
		"app/[[...slug]]/*.ts": {"app/[[...slug]]/.", "*.ts"},
		"v[0-9].txt":           {".", "v[0-9].txt"},
		"[a-m]*.go":            {".", "[a-m]*.go"},
		"what?/a.go":           {"what?/a.go", ""},
	} {
		literal, pattern := splitGlob(arg)
		testkit.Equal(t, arg, [2]string{literal, pattern}, want)
	}
}
