package web_test

import (
	"bytes"
	"context"
	"encoding/json"
	"html"
	"image"
	"image/png"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"oarlock/internal/testkit"
)

// changed is words for a diff: a line follows its sign, and what is marked in it is in brackets.
func changed(page string) string {
	for kind, sign := range map[string]string{"add": "+", "remove": "-"} {
		page = regexp.MustCompile(`<tr class="`+kind+`"><td>\d*</td><td>\d*</td><td>`).ReplaceAllString(page, " "+sign)
	}
	return words(strings.NewReplacer("<mark>", "[", "</mark>", "]").Replace(page))
}

// changeOf commits what one script makes, has the job "work" run another, and returns its Changes page.
func changeOf(w *testkit.World, before, work string) (client, string) {
	w.Sh(before)
	w.Commit("Before")
	w.OK("start", "--name", "work", "--worktree", "--", work)
	w.OK("wait", "work")
	c := serve(w)
	return c, c.get("/jobs/work/diff")
}

// behind follows the button with that label.
func (c client) behind(page, label string) string {
	c.t.Helper()
	return c.get(c.find(page, `data-source="([^"]*)"[^>]*>`+label))
}

func (c client) shown(page string) string { return c.find(page, `name="shown" value="(\w+)"`) }

func comment(t *testing.T, path string, line int, code, text string) string {
	return string(testkit.Must(json.Marshal(testkit.Fields{"path": path, "line": line, "code": code, "text": text}))(t))
}

func TestWhatChangedInsideALineShows(t *testing.T) {
	t.Parallel()
	w := testkit.New(t)
	long := strings.Repeat("word ", 400)
	w.Write("../long", long+"two\n")
	w.Write("long", long+"one\n")
	c, page := changeOf(w, `printf 'a\nb\n' > ends; printf 'a\r\nb\r\n' > dos; echo x > last; echo user > hidden; printf 'f(a, b)\nkeep\n' > call`,
		`cp `+w.Path("../long")+` long; printf 'a\r\nb\r\n' > ends; printf 'a\r\nc\r\n' > dos; printf x > last; printf 'us\342\200\213er\n' > hidden
		printf '// new\nf(x, b, c)\nkeep\n' > call`)
	testkit.Contains(t, changed(page), "word [one]", "word [two]", "1600 more", "-a -b +a[ CR ] +b[ CR ]", "-b +c", "-x +x no newline",
		"U+200B", "-f([a], b) +// new +f([x], b[, c])")
	testkit.Contains(t, changed(c.behind(page, "Show the long lines whole")), "+"+long+"[two]")
}

func TestEachFileSaysWhatBecameOfItAndImagesShow(t *testing.T) {
	t.Parallel()
	w := testkit.New(t)
	var picture bytes.Buffer
	testkit.OK(t, png.Encode(&picture, image.NewGray(image.Rect(0, 0, 2, 2))))
	w.Write("../logo.png", picture.String())
	c, page := changeOf(w, `for f in gone bare tool swapped; do echo $f > $f; done; seq 50 > from; printf '\0' > old.bin`,
		`rm gone old.bin swapped; : > bare; chmod +x tool; mv from to; echo 'diff --git a b' > new; : > void; ln -s new swapped
		cp `+w.Path("../logo.png")+` .; printf '<script>\0' > false.png`)
	testkit.Contains(t, changed(page), "gone deleted +0 −1", "bare emptied +0 −1", "new added +1 −0 @@ -0,0 +1 @@ +diff --git a b", "void added empty",
		"from → to renamed", "tool plain file → executable", "old.bin deleted binary", "logo.png added binary", "swapped plain file → link", "-swapped", "+new")
	for name, status := range map[string]int{"logo.png": 200, "false.png": 409} {
		r := c.do("GET", c.find(page, `(?s)data-path="`+name+`" open.*?data-source="([^"]*)"`), "")
		testkit.Equal(t, name, r.status, status)
		testkit.Equal(t, name+" is sent", r.body == picture.String() && r.header.Get("Content-Type") == "image/png", status == 200)
	}
	for _, path := range []string{"/image/HEAD", "/lines?from=--output%3Dx&to=HEAD&path=new", "/diff?page=x"} {
		testkit.Equal(t, path, c.do("GET", "/jobs/work"+path, "").status, 400)
	}
	testkit.Contains(t, c.read("/jobs/work/diff?since=--all"), "not the full id")
}

func TestALargeFileLeavesRoomForSmallOnesAndLoadsOnRequest(t *testing.T) {
	t.Parallel()
	c, page := changeOf(testkit.New(t), "echo one > a", "seq 6000 > m.lock; echo first > a; echo last > z")
	testkit.Contains(t, changed(page), "+first", "+last")
	lacks(t, changed(page), "+5999")
	part := c.behind(page, "Show 6000 changed lines")
	all := changed(part)
	for strings.Contains(part, "Show more") {
		part = c.behind(part, "Show more")
		all += " " + changed(part)
	}
	testkit.Equal(t, "lines", len(regexp.MustCompile(` \+\d+\b`).FindAllString(" "+all, -1)), 6000+1) // and the hunk's header
}

func TestEveryFileOfALargeChangeCanBeReached(t *testing.T) {
	t.Parallel()
	c, page := changeOf(testkit.New(t), "echo > a", `for i in $(seq 1001 2001); do echo "in $i" > f$i; done`)
	testkit.Contains(t, changed(page), "1001 files", "+in 1001", "More files")
	testkit.Contains(t, changed(c.get(c.find(page, `data-source="([^"]*f2000[^"]*)"`))), "+in 2000")
	testkit.Contains(t, changed(c.get("/jobs/work/diff?page=2")), "+in 2001", "Earlier files")
}

func TestLandTakesWhatWasShownOrSaysThatItHasChanged(t *testing.T) {
	t.Parallel()
	w := testkit.New(t)
	c, page := changeOf(w, "echo > a", "echo seen > a")
	w.In(w.Git("for-each-ref", "--format=%(worktreepath)", "refs/heads/oarlock/work")).Sh("echo unseen > b; git add b; git commit -qm More")
	version := `id="heading" data-version="(\w+)"`
	testkit.Equal(t, "the page can tell", c.find(page, version) != c.find(c.get("/jobs/work/diff"), version), true)
	testkit.Contains(t, c.post(409, "/jobs/work/land", "confirmed", "yes", "shown", c.shown(page)), "has changed since you saw it")
	testkit.Equal(t, "it has landed", w.Exists("b"), false)
	c.post(200, "/jobs/work/land", "confirmed", "yes", "shown", c.shown(c.get("/jobs/work/diff")))
	testkit.Equal(t, "what has landed", w.Read("a")+w.Read("b"), "seen\nunseen\n")
}

func TestEveryLandButtonRefusesWorkThatHasChangedSinceItsPage(t *testing.T) {
	t.Parallel()
	w := testkit.New(t).UseStandIn()
	w.OK("start", "--name", "fix", "--worktree", "--", "echo more >> job.txt")
	w.OK("wait", "fix")
	w.Write("../plan.yaml", `{name: shop, tasks: [{id: cart, agent: claude, prompt: "@write cart.txt first"}]}`)
	w.OK("run", "../plan.yaml")
	c := serve(w)
	form := regexp.MustCompile(`(?s)action="([^"]*/land)"[^>]*>\s*<input type="hidden" name="shown" value="(\w+)">`)
	press := func(status int, pages ...string) (pressed int) {
		for _, page := range pages {
			for _, button := range form.FindAllStringSubmatch(page, -1) {
				answer := c.post(status, button[1], "confirmed", "yes", "shown", button[2])
				testkit.Equal(t, "it is refused as changed", strings.Contains(answer, "work_changed"), status == 409)
				pressed++
			}
		}
		return pressed
	}
	pages := func() []string {
		return []string{c.get("/runs/shop/tasks/cart"), c.get("/runs/shop"), c.get("/jobs/fix"), c.get("/")}
	}
	before := pages()
	testkit.Equal(t, "versions in the Changes page's heading", form.MatchString(c.get("/jobs/fix/diff")), false)
	w.OK("resume", "fix")
	w.OK("wait", "fix")
	w.OK("resume", "shop/cart", "--prompt", "@write cart.txt second")
	testkit.Equal(t, "buttons", press(409, before...), 5)
	testkit.Equal(t, "files", w.Git("ls-files", "*.txt"), "")
	testkit.Equal(t, "buttons", press(200, pages()...), 5)
	testkit.Equal(t, "what has landed", w.Read("job.txt")+w.Read("cart.txt"), "more\nmore\nsecond\n")
}

func TestAJobThatWasRebasedAndLandedShowsOnlyItsOwnFiles(t *testing.T) {
	t.Parallel()
	for name, script := range map[string]string{
		"by land":              `oarlock land work`,
		"in its worktree":      `git -C "$TREE" rebase -q main && oarlock land work`,
		"merged by hand":       `git -C "$TREE" rebase -q main && git merge -q oarlock/work`,
		"without its worktree": `git worktree remove -f -f "$TREE" && git rebase -q main oarlock/work && git switch -q main && oarlock land work`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := testkit.New(t)
			c, _ := changeOf(w, "echo > a", "echo mine > own")
			w.Write("theirs", "x\n")
			w.Commit("Theirs")
			w.With("TREE=" + w.Git("for-each-ref", "--format=%(worktreepath)", "refs/heads/oarlock/work")).Sh(script)
			page := changed(c.get("/jobs/work/diff"))
			testkit.Contains(t, page, "1 file", "+mine")
			lacks(t, page, "theirs")
		})
	}
}

func TestALandingsWordsAreTrueAndStayWithTheWork(t *testing.T) {
	t.Parallel()
	w := testkit.New(t)
	c, page := changeOf(w, "echo > a", "echo > bad")
	testkit.Contains(t, page, "There is no verify")
	testkit.Contains(t, c.get("/"), "There is no verify")

	w.Write(".oarlock.yaml", `verify: 'until test -e "$HOME/go"; do sleep 0.05; done; test ! -e bad'`)
	w.Commit("Verify")
	testkit.Contains(t, c.get("/jobs/work/diff"), "passed verify (until")
	ctx, leave := context.WithCancel(t.Context())
	go func() {
		if answer, err := http.DefaultClient.Do(c.request("POST", "/jobs/work/land", "confirmed=yes").WithContext(ctx)); err == nil {
			answer.Body.Close()
		}
	}()
	c.await("/jobs/work", "It is landing: verifying")
	leave()
	testkit.Contains(t, c.read("/jobs/work/diff"), "It is landing: verifying")
	testkit.Contains(t, c.read("/"), "Landing: verifying")
	w.Write(w.Home+"/go", "")
	c.await("/jobs/work/diff", "It has not landed. work fails on top of main")
}

func TestCommentsGoBackAsOneRevisionAndThenOnlyWhatIsNewShows(t *testing.T) {
	t.Parallel()
	w := testkit.New(t).UseStandIn()
	w.OK("start", "--name", "fix", "--agent", "claude", "--allow", "shell", "--worktree", "Fix it\n@sh seq 3 > a; echo kept > b\n@say I was not sure.")
	w.OK("wait", "fix")
	c := serve(w)
	page := c.get("/jobs/fix/diff")
	testkit.Contains(t, changed(page), "I was not sure.", "+kept")
	c.post(400, "/jobs/fix/revise", "prompt", " ")
	c.post(400, "/jobs/fix/revise", "comment", comment(t, "a", 0, "", "Where?"))

	// The agent also takes in what main has gained, which is not its own change.
	w.Write("theirs", "x\n")
	w.Commit("Theirs")
	c.post(200, "/jobs/fix/revise", "prompt", `@sh cp "$STANDIN_PROMPT" "$HOME/told"; git rebase -q main; echo 4 >> a`,
		"comment", comment(t, "a", 3, "3", "Count to four."), "comment", comment(t, "b", 1, "kept", "Fine."))
	w.OK("wait", "fix")
	testkit.Contains(t, w.Read(w.Home+"/told"), "1. \"a:3\"\n> 3\nCount to four.", "2. \"b:1\"\n> kept\nFine.")
	since := changed(c.get("/jobs/fix/diff?since=" + c.find(page, `data-range="([^"]*)"`)))
	testkit.Contains(t, since, "only what has changed", "1 file +1 −0", "+4")
	lacks(t, since, "kept", "theirs")
}

func TestARunsChangesAreShownByItsTasks(t *testing.T) {
	t.Parallel()
	w := testkit.New(t).UseStandIn()
	w.Write("../plan.yaml", `name: shop
tasks:
- {id: cart, agent: claude, prompt: "@write cart.go cart\n@write both one\n@say Please check the cart."}
- {id: docs, needs: [cart], run: 'echo docs > docs.md; echo two >> both'}
`)
	w.OK("run", "../plan.yaml")
	w.Sh("git switch -q oarlock/shop; echo mine > mine; git add mine; git commit -qm Mine; git switch -q main")
	c := serve(w)
	pieces := strings.Split(c.get("/runs/shop/diff"), `<section class="piece"`)[1:]
	testkit.Equal(t, "pieces", len(pieces), 3)
	for i, parts := range [][]string{{"Please check the cart.", "cart.go", "/revise"}, {"docs.md", "also changed by cart"}, {"Other commits", "mine"}} {
		testkit.Contains(t, html.UnescapeString(pieces[i]), parts...)
	}
	lacks(t, pieces[1], "/revise") // a command takes no comments
	alone := changed(c.get("/runs/shop/tasks/CART/diff"))
	testkit.Contains(t, alone, "Please check the cart.", "2 files", "+one")
	lacks(t, alone, "docs.md")
	testkit.Equal(t, "an unknown task", c.do("GET", "/runs/shop/tasks/none/diff", "").status, 404)
}

func TestOneTaskIsRevisedOneDroppedAndOneLandedAlone(t *testing.T) {
	t.Parallel()
	w := testkit.New(t).UseStandIn()
	w.Write("../plan.yaml", `name: shop
concurrency: 1
tasks:
- {id: cart, agent: claude, prompt: "@write cart.go draft\n@write kept.go kept"}
- {id: ads, run: 'echo ads > ads.go'}
- {id: docs, run: 'echo docs > docs.md'}
`)
	w.OK("run", "../plan.yaml")
	c := serve(w)
	before := map[string]string{"/runs/shop/diff": "", "/runs/shop/tasks/cart/diff": ""}
	for path := range before {
		before[path] = c.find(c.get(path), `data-range="([^"]*)"`)
	}
	c.post(200, "/runs/shop/tasks/cart/revise", "comment", comment(t, "cart.go", 1, "draft", "@write cart.go final"))
	w.OK("wait", "shop")
	for path, earlier := range before {
		since := changed(c.get(path + "?since=" + earlier))
		testkit.Contains(t, since, "1 file", "-draft +final")
		lacks(t, since, "docs.md")
	}

	c.post(200, "/runs/shop/tasks/ads/drop")
	w.OK("wait", "shop")
	testkit.Contains(t, c.read("/runs/shop/diff"), "3 files", "ads dropped", "Put back")
	testkit.Contains(t, c.read("/runs/shop"), "1 dropped")

	page := c.get("/runs/shop/tasks/cart/diff")
	testkit.Contains(t, changed(page), "2 files", "+final", "+kept")
	c.post(200, c.find(page, `action="([^"]*/land)"`), "confirmed", "yes", "shown", c.shown(page))
	testkit.Equal(t, "what has landed", w.Git("ls-files", "*.go", "docs.md"), "cart.go\nkept.go")
	c.await("/runs/shop/diff", "cart landed")
	testkit.Contains(t, c.read("/runs/shop/diff"), "1 file", "It has landed, so it is left out here")

	c.post(200, "/runs/shop/drop")
	c.await("/runs/shop/diff", "succeeded dropped")
	c.post(200, "/runs/shop/drop?undo")
	page = c.get("/runs/shop/diff")
	c.post(200, "/runs/shop/land", "confirmed", "yes", "shown", c.shown(page))
	testkit.Equal(t, "what has landed", w.Git("ls-files", "*.go", "docs.md"), "cart.go\ndocs.md\nkept.go")
}

func TestAJobIsDroppedPutBackAndOpenedAsAPullRequest(t *testing.T) {
	t.Parallel()
	w := testkit.New(t)
	c, page := changeOf(w, "echo > a", "echo new > a")
	lacks(t, words(page), "pull request") // there is no remote
	c.post(200, "/jobs/work/drop")
	c.await("/jobs/work/diff", "succeeded dropped")
	lacks(t, c.read("/jobs/work/diff"), "Land")
	c.post(200, c.find(c.get("/jobs/work/diff"), `action="([^"]*undo)"`))

	w.Sh("git clone -q --bare . ../origin.git; git remote add origin ../origin.git; git fetch -q")
	w.Script("gh", `case "$*" in *create*) cat >/dev/null; echo https://github.com/acme/shop/pull/7 ;; *) echo '[]' ;; esac`)
	c.await("/jobs/work/diff", "Open a pull request")
	testkit.Contains(t, c.post(200, c.find(c.get("/jobs/work/diff"), `action="([^"]*land\?pr)"`), "confirmed", "yes", "shown", c.shown(page)), "pull/7")
	testkit.Contains(t, c.get("/jobs/work/diff"), `href="https://github.com/acme/shop/pull/7"`)
	testkit.Equal(t, "the checkout", w.Read("a"), "\n")
}

func TestWorkThatConflictsGoesBackToItsAgent(t *testing.T) {
	t.Parallel()
	w := testkit.New(t).UseStandIn()
	w.OK("start", "--name", "fix", "--agent", "claude", "--worktree", "@write a mine\n@next\n@write a both")
	w.OK("wait", "fix")
	w.Write("a", "theirs\n")
	w.Commit("Theirs")
	c := serve(w)
	c.post(409, "/jobs/fix/land", "confirmed", "yes")
	c.post(200, c.find(c.get("/jobs/fix/diff"), `action="([^"]*rebase)"`))
	w.OK("wait", "fix")
	testkit.Contains(t, changed(c.get("/jobs/fix/diff")), "-theirs +both")
}
