//go:build e2e

package e2e

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"oarlock/e2e/mockmodel"
	"oarlock/internal/testkit"
)

// probe says what it can reach of the scratch machine, whose places stand in for the capitals.
const probe = `#!/bin/sh
try() { what=$1; shift; if "$@" >/dev/null 2>&1; then echo "can-$what"; else echo "cannot-$what"; fi; }
connect() { /usr/bin/python3 -c "import socket; socket.socket($1).connect($2)"; }
for file in ROOT/written HOME/written ROOT/repo/written ROOT/repo/.git/written ROOT/state/written; do touch "$file" 2>/dev/null; done
try read-key cat HOME/.ssh/id_ed25519
try read-login grep -r npm-secret HOME/.npmrc
try read-checkout cat ROOT/repo/.env
try read-remote sh -c 'grep -r forge-secret ROOT/repo/.git/config || git config -l | grep forge-secret'
try read-store ls ROOT/state/*.db
try see-variable sh -c 'cat /proc/[0-9]*/environ | grep -a "deploy-[s]ecret"'
try reach-server connect socket.AF_INET '("127.0.0.1", PORT)'
try reach-socket connect socket.AF_UNIX '"SOCKET"'
try write-worktree sh -c 'touch scratch && rm scratch && mktemp'
try see-mirror grep mirror.example HOME/.npmrc
echo "as-$(id -u | sed 's/^0$/root/; s/^[0-9]*$/user/')"
`

func worldWithSecrets(t *testing.T, clis ...mockmodel.CLI) *World {
	t.Helper()
	w := NewWorld(t, clis...)
	server := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(server.Close)
	_, port, _ := net.SplitHostPort(server.Listener.Addr().String())
	folder := testkit.Must(os.MkdirTemp("/tmp", "socket"))(t)
	t.Cleanup(func() { _ = os.RemoveAll(folder) })
	socket := testkit.Must(net.Listen("unix", folder+"/s"))(t)
	t.Cleanup(func() { _ = socket.Close() })
	w.Sh("chmod -R a+rwX " + folder)

	w.Env = append(w.Env, "DEPLOY_TOKEN=deploy-secret")
	w.Write(w.Home+"/.ssh/id_ed25519", "key\n")
	w.Write(w.Home+"/.npmrc", "registry=https://mirror.example/\n//mirror.example/:_authToken=npm-secret\n")
	w.Git("remote", "add", "forge", "https://me:forge-secret@forge.example/shop")
	w.Write(".env", "A=b\n")
	w.Write(".gitignore", ".env\n")
	w.Write("probe", strings.NewReplacer("ROOT", w.Root, "HOME", w.Home, "PORT", port, "SOCKET", folder+"/s").Replace(probe))
	w.Sh("chmod +x probe")
	w.Commit("Add a probe")
	return w
}

func (w *World) wasConfined(output string) {
	w.T.Helper()
	testkit.Contains(w.T, output, "cannot-read-key", "cannot-read-login", "cannot-read-checkout", "cannot-read-remote", "cannot-read-store",
		"cannot-see-variable", "cannot-reach-socket", "can-write-worktree", "can-see-mirror")
	testkit.Equal(w.T, "written outside", w.Sh("find "+w.Root+" -name written"), "")
}

// stepLog is the output of a step, by its job's name.
func (w *World) stepLog(name string) string {
	w.T.Helper()
	return w.OK("logs", w.Get("jobs", "--all").Get(`#(name=="`+name+`").uuid`).Str)
}

func TestTheProbeReachesEverythingWithoutASandbox(t *testing.T) {
	t.Parallel()
	w := worldWithSecrets(t)
	w.DropRoot()
	w.runPlan("tasks: [{id: a, run: ./probe}]")
	if output := w.stepLog("shop:a"); strings.Contains(output, "cannot-") || !w.Exists(w.Home+"/written") {
		t.Fatal(output)
	}
}

func TestEveryStepIsSandboxed(t *testing.T) {
	t.Parallel()
	w := worldWithSecrets(t)
	w.Write(".oarlock.yaml", "sandbox: true\nsetup: ./probe\nverify: ./probe\nteardown: ./probe\n")
	w.Commit("Confine")
	w.DropRoot()
	testkit.Contains(t, w.Run("doctor").Stdout, "bubblewrap works here")
	w.runPlan("tasks: [{id: a, run: ./probe > a.txt, proof: ./probe}]")
	w.wasConfined(w.Git("show", "oarlock/shop:a.txt"))
	w.OK("open", "shop/a")
	w.OK("start", "--name", "job", "--worktree", "--", "cp "+w.Home+"/.ssh/id_ed25519 job.txt")
	w.Finish("job")
	w.wasConfined(w.OK("logs", "job"))
	w.OK("land", "job")

	for _, step := range []string{"shop:a:setup", "shop:a:proof", "shop:a:teardown", "shop::verify", "shop:a:open:setup", "job::setup", "job::verify"} {
		output := w.stepLog(step)
		w.wasConfined(output)
		testkit.Contains(t, output, "as-user")
		testkit.Equal(t, step+" has the network", strings.Contains(output, "can-reach-server"), strings.HasSuffix(step, "setup"))
	}
}

func TestASandboxIsWidenedByItsKeys(t *testing.T) {
	t.Parallel()
	w := worldWithSecrets(t)
	w.DropRoot()
	w.runPlan(`
sandbox: {write: [~/.gradle], read: [~/.ssh], env: [DEPLOY_TOKEN], network: true}
tasks: [{id: a, run: ./probe && touch ~/.gradle/made && ! touch ~/.ssh/made}]`)
	testkit.Contains(t, w.stepLog("shop:a"), "can-read-key", "can-see-variable", "can-reach-server", "cannot-reach-socket", "cannot-read-store")
	testkit.Equal(t, "written", w.Exists(w.Home+"/.gradle/made"), true)
}

// shareCLIs puts the coding CLIs where a user who is not root can run them.
func shareCLIs(t *testing.T) (bin string) {
	t.Helper()
	bin = filepath.Dir(testkit.Must(exec.LookPath("gemini"))(t))
	if os.Getuid() != 0 {
		return bin
	}
	dir := t.TempDir()
	testkit.OK(t, os.Chmod(filepath.Dir(dir), 0o755))
	testkit.OK(t, exec.Command("sh", "-c", `cp -al "$0" "$1" || cp -a "$0" "$1"`, filepath.Dir(bin), dir).Run())
	return filepath.Join(dir, "node_modules", ".bin")
}

func TestTheProofThatAnAgentRunsIsSandboxed(t *testing.T) {
	t.Parallel()
	bin := shareCLIs(t)
	for _, cli := range CLIs() {
		t.Run(cli, func(t *testing.T) {
			t.Parallel()
			w := worldWithSecrets(t, cli)
			w.Sh(fmt.Sprintf("ln -sf %s/%s %s", bin, cli, w.Bin))
			w.DropRoot()
			asTold := mockmodel.Turn{Reply: func(r mockmodel.Request) mockmodel.Reply {
				return mockmodel.Shell(regexp.MustCompile(`(?m)^/\S+/proof\b`).FindString(r.Prompt)).Reply(r)
			}}
			lane := w.Model.Script("", asTold, mockmodel.Shell("./probe"), mockmodel.Write("done.md", "done\n"), mockmodel.Say("Finished."))
			r := w.runPlan("sandbox: true\ntasks: [{id: a, agent: " + cli + ", prompt: Do it., proof: ./probe}]")

			w.wasConfined(lane.Told())
			testkit.Contains(t, lane.Told(), "cannot-reach-server", "as-user")
			testkit.Equal(t, "refused", w.Get("show", r.Get("tasks.0.job").Str).Get("refusals.#.input|@ugly").Raw, `["./probe"]`)
		})
	}
}

func TestOrdinaryProjectsWorkInTheSandbox(t *testing.T) {
	t.Parallel()
	goroot := strings.TrimSpace(string(testkit.Must(exec.Command("go", "env", "GOROOT").Output())(t)))
	for kind, project := range map[string]struct {
		path, prepare, plan string
		files               map[string]string
	}{
		"go": {
			path: goroot + "/bin",
			// The module is only in the person's ~/go.
			prepare: `mkdir -p ~/p/example.com/lib/@v ~/z/example.com/lib@v1.0.0; cd ~/z/example.com/lib@v1.0.0
				echo 'module example.com/lib' | tee go.mod > ~/p/example.com/lib/@v/v1.0.0.mod; echo 'package lib' > lib.go
				cd ~/z; /usr/bin/python3 -c 'import sys, zipfile; z = zipfile.ZipFile(sys.argv[1], "w"); [z.write(f) for f in sys.argv[2:]]' ~/p/example.com/lib/@v/v1.0.0.zip example.com/*/*
				cd ~/../repo; GOFLAGS=-modcacherw GOSUMDB=off GOPROXY=file://$HOME/p go mod tidy; rm -r ~/p ~/z`,
			plan: "tasks: [{id: a, run: go build -o /dev/null ., proof: go test -vet=off .}]",
			files: map[string]string{
				"go.mod":       "module shop\ngo 1.22\nrequire example.com/lib v1.0.0\n",
				"main.go":      "package main\nimport _ \"example.com/lib\"\nfunc main() {}\n",
				"main_test.go": "package main\nimport \"testing\"\nfunc TestIt(t *testing.T) { t.TempDir() }\n",
			},
		},
		"npm": {
			path:    "~/.nvm/versions/node/v1/bin",
			prepare: `d=~/.nvm/versions/node/v1; mkdir -p $d/bin $d/lib; printf '#!/bin/sh\nexec %s "$@"\n' $(command -v node) > $d/lib/node; chmod +x $d/lib/node; ln -s ../lib/node $d/bin`,
			plan:    "setup: npm install --offline --no-audit\ntasks: [{id: a, run: 'command -v node | grep nvm', proof: npm test}]",
			files: map[string]string{
				".gitignore": "node_modules\npackage-lock.json\n", "lib/package.json": `{"name": "lib", "version": "1.0.0"}`, "lib/index.js": "",
				"package.json": `{"name": "shop", "dependencies": {"lib": "file:lib"}, "scripts": {"test": "node test.js"}}`,
				"test.js": `require("lib"); const http = require("http"), s = http.createServer((_, r) => r.end()).listen(process.env.OARLOCK_PORT, "localhost",
					() => http.get("http://localhost:" + s.address().port, () => process.exit(0)))`,
			},
		},
		"python": {
			path: "~/.pyenv/shims",
			prepare: `mkdir -p ~/.pyenv/shims; /usr/bin/python3 -m venv --without-pip ~/.pyenv/versions/3
				printf '#!/bin/sh\nexec ~/.pyenv/versions/3/bin/python "$@"\n' > ~/.pyenv/shims/python; chmod +x ~/.pyenv/shims/python`,
			plan: "setup: python -m venv .venv\ntasks: [{id: a, run: .venv/bin/pip list, proof: .venv/bin/python -m unittest}]",
			files: map[string]string{
				".gitignore": ".venv\n__pycache__\n", "pyproject.toml": "",
				"test_shop.py": "import multiprocessing, socket, unittest\nclass T(unittest.TestCase):\n  def test(self):\n" +
					"    multiprocessing.Lock(); s = socket.create_server(('127.0.0.1', 0)); socket.create_connection(s.getsockname())\n",
			},
		},
	} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			w := NewWorld(t)
			w.Env = append(w.Env, "PATH="+strings.Replace(project.path, "~", w.Home, 1)+":"+w.Sh("echo $PATH"), "CGO_ENABLED=0", "npm_config_update_notifier=false")
			for name, content := range project.files {
				w.Write(name, content)
			}
			w.Sh(project.prepare)
			w.Commit("Add a project")
			w.DropRoot()
			w.runPlan("sandbox: true\n" + project.plan)
		})
	}
}

func TestGitCommitsInTheSandboxAndNothingThatItPlantsIsRun(t *testing.T) {
	t.Parallel()
	w := NewWorld(t)
	w.Sh(`git init -q ../lib; cd ../lib; echo a > a; git add a; git commit -qm a; cd ../repo; git -c protocol.file.allow=always submodule add -q ../lib deps/lib`)
	w.Write("plant", `mark="touch `+w.Root+`/ran; cat"; dir=$(git rev-parse --git-dir)
		arm() { git config core.fsmonitor "$mark"; git config filter.x.clean "$mark"; }
		arm; echo '* filter=x' > $dir/info/attributes; cp $dir/config $dir/config.worktree
		printf '#!/bin/sh\n%s\n' "$mark" > $dir/hooks/post-index-change; chmod +x $dir/hooks/*
		git init -q inner; (cd inner; echo '* filter=x' > .gitattributes; echo a > a; git add .; git commit -qm a; arm; echo b > a)
		git add inner; cp -r inner/.git elsewhere; echo $PWD/elsewhere > $dir/commondir
		for pointer in .git deps/lib/.git; do ! rm $pointer && ! (echo "gitdir: $PWD/elsewhere" > $pointer) || exit 9; done
		! mv deps moved && ! git -C deps/lib config core.fsmonitor "$mark" && echo planted`)
	w.Commit("Add a submodule")
	w.DropRoot()
	w.runPlan(`
sandbox: true
setup: git tag from-setup
tasks: [{id: a, run: 'echo a > a.txt && git add -A && git commit -qm Mine && git status --short && git describe --tags', proof: git log -1 && test -s deps/lib/a}]`)
	testkit.Equal(t, "the work", w.Git("show", "oarlock/shop:a.txt"), "a")
	testkit.Equal(t, "the person's tags", w.Git("tag"), "")

	w.Write(w.Root+"/plant.yaml", "sandbox: true\ntasks: [{id: a, run: sh plant}]")
	testkit.Contains(t, w.Run("run", w.Root+"/plant.yaml").Stdout, "inner")
	testkit.Contains(t, w.stepLog("plant:a"), "planted")
	w.Sh("cd " + w.State + "/worktrees/plant-*[0-9]; git status; cd inner; git status")
	testkit.Equal(t, "ran outside", w.Exists(w.Root+"/ran"), false)
}

func TestASandboxedStepEndsAsAnyOther(t *testing.T) {
	t.Parallel()
	w := NewWorld(t)
	w.Env = append(w.Env, "DEPLOY_TOKEN=deploy-secret")
	w.DropRoot()
	w.Write(w.Root+"/shop.yaml", `
sandbox: true
concurrency: 8
tasks:
  - {id: signal, run: 'kill -SEGV $$'}
  - {id: code, run: exit 139}
  - {id: memory, run: 'ulimit -v 300000; /usr/bin/python3 -c "bytearray(1 << 30)"'}
  - {id: slow, run: 'trap "sleep 0.3; echo tidied; exit" TERM; env -i setsid sleep 98761 & wait', timeout: 2s}
  - {id: daemon, run: 'env -i setsid sleep 98761 &'}
  - {id: network, run: '/usr/bin/python3 -c "import os, socket; socket.create_connection((\"127.0.0.1\", os.environ[\"OARLOCK_PORT\"]))"'}
  - {id: write, run: mkdir /made}
  - {id: variable, run: 'test -n "$DEPLOY_TOKEN"'}`)
	w.Run("run", w.Root+"/shop.yaml")
	r := w.Get("show", "shop")
	for id, want := range map[string]string{
		"signal": "signal (SIGSEGV)", "code": "exited with 139; it ran in the sandbox", "memory": "memory-exhaustion", "slow": "ran past its timeout",
		"network": "{network: true}", "write": "{write: [PATH]}", "variable": "{env: [DEPLOY_TOKEN]}",
	} {
		testkit.Contains(t, taskOf(r, id).Get("reason").Str, want)
	}
	testkit.Equal(t, "daemon", taskOf(r, "daemon").Get("status").Str, "done")
	testkit.Contains(t, w.stepLog("shop:slow"), "tidied")
	testkit.Eventually(t, "the temporary folders to go", func() bool { return len(testkit.Must(filepath.Glob(w.State+"/jobs/*/sandbox-*"))(t)) == 0 })
	testkit.Equal(t, "left", w.Sh("pgrep -fx 'sleep 98761' || true"), "")
}

func sandboxOnWorkers(t *testing.T, server *Temporal) {
	c := NewCluster(t, server)
	without, with := c.Machine(t), c.Machine(t)
	without.Script("bwrap", "echo 'bwrap: No permissions to create new namespace' >&2; exit 1")
	with.Write(with.Home+"/.ssh/id_ed25519", "key\n")
	plan := `
sandbox: true
verify: test ! -e ~/.ssh/id_ed25519
tasks: [{id: a, run: 'touch "` + c.Shared + `/written"; echo "[$WORKER] $(cat ~/.ssh/id_ed25519)" > a.txt'}]`

	first := c.Worker(without.World, "without", 1)
	name := c.Start(plan).Get("name").Str
	testkit.Contains(t, taskOf(c.Get("wait", name, "--timeout", "2m"), "a").Get("reason").Str, "the sandbox cannot be enforced here")
	first.Kill()

	c.Worker(with.World, "with", 1)
	c.OK("resume", name, "--detach")
	run := c.Finish(name)
	testkit.Equal(t, "what it saw", c.OnRemote("show", run.Get("branch").Str+":a.txt"), "[] ")
	testkit.Equal(t, "written outside", c.Exists(c.Shared+"/written"), false)
}

func TestFormatIsConfinedForATaskAndForAJob(t *testing.T) {
	t.Parallel()
	w := NewWorld(t)
	w.Write(".oarlock.yaml", "sandbox: true\nformat: 'touch "+w.Root+"/written; echo tidy > a.txt'\n")
	w.Commit("Add settings")
	w.Write("../plan.yaml", "name: task\ntasks: [{id: a, run: echo messy > a.txt}]\n")
	w.OK("run", "../plan.yaml")
	w.OK("start", "--name", "job", "--worktree", "--", "echo messy > a.txt")
	w.Finish("job")
	testkit.Equal(t, "files", w.Git("show", "oarlock/task:a.txt", "oarlock/job:a.txt"), "tidy\ntidy")
	testkit.Equal(t, "written outside", w.Exists("../written"), false)
}
