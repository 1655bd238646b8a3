package work_test

import (
	"strings"
	"testing"

	. "oarlock/internal/testkit"
)

func TestASecretIsInNoCommitThatLands(t *testing.T) {
	t.Parallel()
	for name, script := range map[string]string{
		"no longer ignored":                      ": > .gitignore; save All",
		"added by force":                         "git add -f .env; save Env; git rm -q --cached .env",
		"made by the setup":                      ": > .gitignore; save All; cp token.gen token.txt",
		"in a backup":                            "sed -i.bak s/hunter2/other/ .env",
		"in a second backup":                     "sed -i.bak '$a A=1' .env; sed -i.bak '$a B=1' .env",
		"in an edited copy":                      "cp .env env.test; echo MODE=test >> env.test",
		"in an edited copy that is then removed": "cp .env notes.txt; echo more >> notes.txt; save Notes; echo harmless > notes.txt; save Better",
		"moved":                                  "mv .env settings.txt; save Move",
		"over a tracked file":                    "cp .env conf.ini",
		"committed and then removed":             "cp .env notes.txt; save Notes; echo harmless > notes.txt; save Better",
		"typed and then untracked":               "echo hunter2 >> conf.ini; save Conf; git rm -q --cached conf.ini; echo conf.ini >> .gitignore",
		"in a file that it untracks":             "git rm -q --cached conf.ini; echo conf.ini >> .gitignore; echo hunter2 > conf.ini",
	} {
		t.Run(name, func(t *testing.T) {
			forBoth(t, func(t *testing.T, w world) {
				w.Write(".oarlock.yaml", "setup: echo TOKEN=hunter$((1+1)) > token.gen\n")
				w.do(script + "; edit 30 fix")
				w.OK("land", "w", "--push", "--branch", "out")
				Contains(t, w.land(), "+fix")
				history := w.Git("log", "--patch", "main") + w.Git("-C", "../origin.git", "log", "--patch", "out")
				Equal(t, "the secret is in "+history, strings.Contains(history, "hunter2"), false)
			})
		})
	}
}

func TestWhatASealCannotHoldIsKeptAndNamed(t *testing.T) {
	forBoth(t, func(t *testing.T, w world) {
		r := w.do(`mkdir -p src/cache node_modules/x .GIT; echo lru > src/cache/lru.py; touch node_modules/x/y; echo odd > .GIT/x
			sed -i.bak s/hunter2/other/ .env; head -c 9000000 /dev/zero > big.gen; edit 30 fix`)
		Equal(t, "what landed", w.land(), "-30 +fix")
		Contains(t, r.warnings(), "src/cache/lru.py", ".env.bak", ".GIT/x", "go with the worktree: big.gen")
		Equal(t, "a folder of packages is named", strings.Contains(r.warnings(), "node_modules"), false)
		w.collect()
		Equal(t, "the copies", w.rescued(".env.bak")+w.rescued(".env"), "KEY=hunter2\nKEY=other\n")
		w.OK("rescue", "--restore", "src/cache/lru.py")
		Equal(t, "the file", w.Read("src/cache/lru.py"), "lru\n")
	})
}

func TestAnIgnoredFileThatTheWorkAddsByForceLands(t *testing.T) {
	forBoth(t, func(t *testing.T, w world) {
		r := w.do("mkdir -p src/cache; echo lru > src/cache/lru.py; git add -f src/cache/lru.py")
		Equal(t, "what landed", w.land()+r.warnings(), "+lru")
	})
}

func TestACopyOfWhatIsTrackedAnywayLands(t *testing.T) {
	forBoth(t, func(t *testing.T, w world) {
		w.Sh("cp conf.ini .env")
		w.do("cp .env sample.ini")
		Equal(t, "what landed", w.land(), "+plain")
	})
}

func TestALinkIntoTheCheckoutOrTheHomeIsLeftOut(t *testing.T) {
	forBoth(t, func(t *testing.T, w world) {
		r := w.do(`ln -s ` + w.Repo + `/node_modules .; ln -s ../../../repo/list.txt back; ln -s "$PWD/list.txt" own; save Links; ln -s list.txt good; ln -s /etc/hosts system`)
		w.land()
		Equal(t, "links in history", w.Git("log", "--format=", "--name-only", "old..main", "--", ":!*.txt"), "good\nsystem")
		Contains(t, r.warnings(), "back, node_modules, own")
	})
}

func TestTheNextTaskDoesNotNoticeAFolderThatWasMadeReadOnly(t *testing.T) {
	t.Parallel()
	w := newWorld(t, true)
	w.Sh("mkdir src; touch src/a; save Src")
	w.Write("../w.yaml", `
concurrency: 1
tasks:
  - {id: a, run: 'chmod a-w src/a src; git status'}
  - {id: b, run: 'test -z "$(find src ! -perm -200)" && echo b > src/b'}`)
	w.OK("run", "../w.yaml")
	Equal(t, "what landed", w.land(), "+b")
}

func TestGCByItselfLeavesARecentIgnoredFile(t *testing.T) {
	t.Parallel()
	w := newWorld(t, false)
	tree := w.do("head -c 9000000 /dev/zero > model.gen; echo result").Worktree
	w.OK("gc", "--auto", "--min-free", "1000TiB")
	Equal(t, "the file is there", w.Exists(tree+"/model.gen"), true)
	Equal(t, "the log", w.OK("logs", "w"), "result")
}
