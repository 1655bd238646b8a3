package guard_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"oarlock/internal/guard"
	"oarlock/internal/guard/facts"
)

var maya = guard.Owner{Name: "maya", Task: "add rate limits"}

// world is the fixture's checkout on a machine with made-up processes.
type world struct {
	*facts.Machine
	root   string
	stakes guard.Stakes
}

func realPath(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	dir, base := filepath.Split(strings.TrimRight(path, "/"))
	if dir == "" || len(path) > 4096 {
		return filepath.Clean(path)
	}
	return filepath.Join(realPath(dir), base)
}

func newWorld(t testing.TB) *world {
	root := filepath.Join(realPath(t.TempDir()), "shop")
	script, err := os.ReadFile("testdata/fixture.sh")
	if err == nil {
		err = os.Mkdir(root, 0o755)
	}
	if err != nil {
		t.Fatal(err)
	}
	if out, err := bash(root, string(script)); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	w := &world{Machine: facts.New(context.Background(), realPath), root: root}
	for _, file := range []string{"a.go", "api/limit.go", "fresh/new.go", "build/peer.out", "done.go", "docs"} {
		w.stakes.Claims = append(w.stakes.Claims, guard.Claim{Path: root + "/" + file, Owner: maya, Lapses: file != "docs"})
	}
	for _, file := range []string{"b.go", "mine.go", "scratch/mine.txt", "run.log"} {
		w.stakes.Claims = append(w.stakes.Claims, guard.Claim{Path: root + "/" + file, Own: true, Lapses: true})
	}
	stashes := w.Repo(root).Stashes()
	w.stakes.Stashes = map[string]guard.Owner{stashes[0]: {}, stashes[1]: maya}
	w.stakes.Pids = map[int]guard.Owner{100: maya, 101: maya, 200: {Name: "build", Job: true}}
	return w
}

func (w *world) LookupEnv(name string) (string, bool) { return filepath.Dir(w.root), name == "HOME" }

func (*world) Processes() []guard.Process {
	return []guard.Process{
		{Pid: 100, Parent: 1, Group: 100, Name: "claude", Args: []string{"claude"}},
		{Pid: 101, Parent: 100, Group: 100, Name: "node", Args: []string{"node", "vite", "--port", "5173"}},
		{Pid: 200, Parent: 1, Group: 200, Name: "cargo", Args: []string{"cargo", "build"}},
		{Pid: 300, Parent: 1, Group: 300, Name: "node", Args: []string{"node", "mine.js"}},
	}
}

func (*world) PortUsers(port int) []int { return map[int][]int{5173: {101}, 3000: {300}}[port] }

func (w *world) judge(command string) *guard.Denial {
	return guard.Judge(guard.Read(command, w.root, w).Effects, w.root, w, w.stakes)
}

func bash(dir, script string) (string, error) {
	cmd := exec.Command("bash", "-c", script)
	cmd.Dir = dir
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + filepath.Dir(dir), "GIT_CONFIG_NOSYSTEM=1", "GIT_EDITOR=true"}
	out, err := cmd.CombinedOutput()
	return string(out), err
}

// gitless is a world whose checkout panics at any question that needs a git process.
type gitless struct{ *world }

type rootOnly struct {
	guard.Repo
	root string
}

func (r rootOnly) Root() string          { return r.root }
func (g gitless) Repo(string) guard.Repo { return rootOnly{root: g.root} }

type row struct{ verdict, command string }

func table(t testing.TB) []row {
	data, err := os.ReadFile("testdata/commands.txt")
	if err != nil {
		t.Fatal(err)
	}
	var rows []row
	for line := range strings.Lines(string(data)) {
		if verdict, command, _ := strings.Cut(line, " "); command != "" && line[0] != '#' {
			rows = append(rows, row{verdict, strings.ReplaceAll(strings.TrimSpace(command), "⏎", "\n")})
		}
	}
	return rows
}

func TestVerdicts(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	for _, row := range table(t) {
		if row.verdict == "read" {
			if effects := guard.Read(row.command, w.root, gitless{w}).Effects; len(effects) > 0 {
				t.Errorf("%s: has the effects %+v", row.command, effects)
			}
			continue
		}
		switch denial := w.judge(row.command); {
		case denial == nil && strings.HasPrefix(row.verdict, "deny"):
			t.Errorf("%s: passes", row.command)
		case denial != nil && strings.HasPrefix(row.verdict, "pass"):
			t.Errorf("%s: %s", row.command, denial.Message())
		case denial != nil && denial.Instead != "" && w.judge(denial.Instead) != nil:
			t.Errorf("%s: suggests %s, which is denied too", row.command, denial.Instead)
		}
	}
	if err := w.Err(); err != nil {
		t.Error(err)
	}
}

func TestDenialsNameTheHolderAndTheNarrowCommand(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	for command, wants := range map[string][]string{
		"git add -A":                           {`stage a.go, fresh/new.go, held by maya ("add rate limits")`, "fine: git add b.go mine.go scratch/mine.txt\n"},
		"git commit -am wip":                   {"commit a.go, api/limit.go,", "fine: git add b.go && git commit -m MESSAGE -- b.go\n"},
		"git add mine.go && git commit -m wip": {"fine: git add mine.go && git commit -m MESSAGE -- mine.go\n"},
		"git stash":                            {"fine: git stash push -- b.go\n", "oarlock send maya"},
		"git checkout .":                       {"discard the changes to a.go,", "fine: git restore b.go\n"},
		"git clean -fd":                        {"fine: git clean -f -- mine.go scratch/mine.txt\n"},
		"git switch other":                     {"change the branch under a.go", "git worktree add", "oarlock claim --wait a.go"},
		"git checkout a.go":                    {"Nothing was run.\nLeave those files alone, wait with: oarlock claim --wait a.go"},
		"git stash clear":                      {"drop the stashed changes to stashed.go, held by maya"},
		"cd api && rm -f *.go":                 {"delete api/limit.go,", "fine: cd api && rm -f routes.go\n"},
		"kill -9 200 300":                      {"pid 200 of the job build", "fine: kill -9 300\n", "oarlock stop build"},
	} {
		message := w.judge(command).Message()
		for _, want := range wants {
			if !strings.Contains(message, want) {
				t.Errorf("%s: no %q in:\n%s", command, want, message)
			}
		}
	}
}

func TestGlobClaims(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.stakes = guard.Stakes{Claims: []guard.Claim{{Path: w.root, Glob: "**/*.md", Owner: maya}}}
	for command, denied := range map[string]bool{
		"rm -r tpl": true, "echo > lib/new.md": true, "git merge docs-change": true, "git switch docs-change": true,
		"rm -r tpl/api": false, "git reset --hard": false, "git switch other": false,
	} {
		if got := w.judge(command) != nil; got != denied {
			t.Errorf("%s: denied is %v", command, got)
		}
	}
}

func TestLossesAndClaims(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	for _, c := range []struct{ command, lost, written string }{
		{"git reset --hard", "a.go api/limit.go b.go notes.txt", ""},
		{"git add mine.go && git reset --hard", "a.go api/limit.go b.go notes.txt mine.go", ""},
		{"git clean -fdX", ".env run.log build/peer.out", ""},
		{"git stash drop", "lib/util.go", ""},
		{"git stash pop", "", "lib/util.go"},
		{"git stash", "", ""},
		{"git stash push notes.txt && git stash drop", "notes.txt", ""},
		{"git stash push notes.txt; git stash clear", "notes.txt lib/util.go stashed.go", ""},
		{"git stash push notes.txt; git stash drop 1", "lib/util.go", ""},
		{"git stash push clean.go; git stash drop", "lib/util.go", ""},
		{"git stash push notes.txt; git stash pop", "", ""},
		{"git checkout -- $(./list)", "a.go b.go notes.txt", ""},
		{"git checkout $(./list)", "a.go b.go notes.txt", ""},
		{"mv notes.txt old.txt && rm old.txt", "notes.txt", "notes.txt"},
		{"echo x > notes.txt; echo x > clean.go; echo x >> b.go", "notes.txt", "b.go clean.go notes.txt"},
		{"rm -r scratch api", "api/limit.go scratch/mine.txt", "api/limit.go api/routes.go"},
		{"cd ../..; rm -r " + filepath.Dir(w.root), "a.go api/limit.go b.go notes.txt fresh/new.go mine.go scratch/mine.txt .env run.log build/peer.out", ""},
		{"git checkout other -- clean.go lib; git merge docs-change", "", "clean.go"},
		{"mv b.go c.go", "", "b.go c.go"},
		{"echo > tmp.txt; rm tmp.txt .git/index.lock; echo > ../out", "", ""},
	} {
		effects := guard.Read(c.command, w.root, w).Effects
		var lost []string
		for _, loss := range guard.Losses(effects, w, w.stakes.Claims) {
			lost = append(lost, loss.Path)
		}
		short := func(paths []string) string { return strings.ReplaceAll(strings.Join(paths, " "), w.root+"/", "") }
		if got := short(slices.Compact(lost)); got != c.lost {
			t.Errorf("%s: loses %q, want %q", c.command, got, c.lost)
		}
		if got := short(guard.Written(effects, w)); got != c.written {
			t.Errorf("%s: writes %q, want %q", c.command, got, c.written)
		}
	}
}

func TestPatchesThroughTheShell(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	const patch = "*** Begin Patch\n*** Update File: f\n+costs $5\n*** End Patch\n"
	for script, want := range map[string]string{
		"apply_patch <<'EOF'\nPATCHEOF":                        "f",
		"applypatch <<EOF\nPATCHEOF":                           "f",
		"cd 'lib' && apply_patch <<'EOF'\nPATCHEOF":            "lib/f",
		"cd tpl; cd api\napply_patch 'PATCH'":                  "tpl/api/f",
		"cd .. && apply_patch \"PATCH\"":                       "",
		"(cd lib && ls); apply_patch <<< 'PATCH'":              "f",
		"(cd lib && apply_patch 'PATCH'); apply_patch 'PATCH'": "f lib/f",
		"cat <<'EOF' | apply_patch\nPATCHEOF":                  "f",
		"apply_patch \"$(cat <<'EOF'\nPATCHEOF\n)\"":           "f",
		"bash -lc \"cd lib && apply_patch <<'EOF'\nPATCHEOF\"": "lib/f",
		"cat > ../p <<'EOF'\nPATCHEOF\napply_patch < ../p":     "f",
		"cat > apply_patch.md <<'EOF'\nPATCHEOF":               "apply_patch.md",
		"echo apply_patch 'PATCH'":                             "",
		"apply_patch 'PATCH":                                   "",
	} {
		written := guard.Written(guard.Read(strings.ReplaceAll(script, "PATCH", patch), w.root, w).Effects, w)
		if got := strings.ReplaceAll(strings.Join(written, " "), w.root+"/", ""); got != want {
			t.Errorf("%q: %q, want %q", script, got, want)
		}
	}
}

func TestWhatIsNotFollowedIsWatched(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	for _, command := range []string{
		"find . -size -10k -delete", "find . -perm 644 | xargs rm", "rsync -a --include '*.go' tpl/ .", "git apply --exclude b.go a.patch",
		`awk '{print > "a.go"}' b.go`, "curl -O localhost/a.go", "git sparse-checkout set lib",
	} {
		if !guard.Read(command, w.root, w).Unseen {
			t.Errorf("%s: is taken for harmless", command)
		}
	}
}

func TestHugeCommands(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	if w.judge("cat > a.go <<'END'\n"+strings.Repeat("line of text\n", 100_000)+"END") == nil {
		t.Error("a large here-document onto a held file passes")
	}
	for name, command := range map[string]string{
		"nesting":   strings.Repeat("( ", 1_000_000),
		"chain":     strings.Repeat("ls && ", 100_000) + "ls",
		"recursion": "f() { f; f; }; f",
		"braces":    "echo " + strings.Repeat("{a,b}", 20_000),
		"sequences": "echo " + strings.Repeat("{1..9999}", 3),
		"words":     "echo " + strings.Repeat(strings.Repeat("{a,b}", 12)+" ", 2_000),
		"redirects": redirections(1 << 20),
		"doubling":  "a=x; " + strings.Repeat("a=$a$a; ", 100),
		"loops":     "for a in {1..9999}; do for b in {1..9999}; do :; done; done",
	} {
		if !guard.Read(command, w.root, w).Partial {
			t.Errorf("%s: followed to its end", name)
		}
	}
}

func redirections(size int) string {
	var script strings.Builder
	for i := 0; script.Len() < size; i++ {
		fmt.Fprintf(&script, "echo x >f%d\n", i)
	}
	return script.String()
}

func TestBracesAreBoundedBeforeTheyExpand(t *testing.T) {
	w := newWorld(t)
	for _, pairs := range []int{30, 200, 20_000} {
		command := "echo " + strings.Repeat("{a,b}", pairs) + "; rm {a,b}.go"
		var effects []guard.Effect
		if n := testing.AllocsPerRun(1, func() { effects = guard.Read(command, w.root, w).Effects }); n > 2_000 || len(effects) != 2 {
			t.Errorf("%d pairs: %v allocations, and %d effects of what follows them", pairs, n, len(effects))
		}
	}
}

// confined keeps generated commands from sending the guard through the rest of the disk.
type confined struct{ *world }

func (c confined) ReadDir(path string) ([]os.DirEntry, error) {
	if !strings.HasPrefix(realPath(path), c.root) {
		return nil, os.ErrPermission
	}
	return c.world.ReadDir(path)
}

func FuzzGuard(f *testing.F) {
	w := confined{newWorld(f)}
	for _, row := range table(f) {
		f.Add(row.command)
	}
	f.Fuzz(func(t *testing.T, command string) {
		reading := guard.Read(command, w.root, w)
		guard.Bounds{Worktree: w.root, Checkout: "/nowhere", Outside: func(string) bool { return false }}.Judge(reading, w)
		effects := reading.Effects
		guard.Losses(effects, w, w.stakes.Claims)
		guard.Written(effects, w)
		if denial := guard.Judge(effects, w.root, w, w.stakes); denial != nil && strings.Contains(denial.Message(), "\x1b") {
			t.Errorf("%q: a terminal escape in the denial", command)
		}
		if guard.Judge(effects, w.root, w, guard.Stakes{}) != nil {
			t.Errorf("%q: denied with no peers", command)
		}
	})
}
