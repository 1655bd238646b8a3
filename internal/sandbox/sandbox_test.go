package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"oarlock/internal/git"
	. "oarlock/internal/testkit"
)

func privateTree(w *World) git.Checkout {
	return git.Checkout{Root: w.State + "/worktrees/a", Repo: w.Repo + "/.git", GitDir: w.Repo + "/.git/worktrees/a/oarlock-private"}
}

func TestOnlyWhatToolsNeedIsShownOfTheHome(t *testing.T) {
	w := New(t)
	tree := privateTree(w)
	want := map[string]mountKind{
		".ssh/id": hidden, ".npmrc": hidden, ".config/gh/hosts.yml": hidden, ".cargo/credentials.toml": hidden, ".cache/huggingface/token": hidden,
		".local/share/keyrings/login": hidden, "go/src/other/.env": hidden, ".npm/_logs/log": hidden, "../state/oarlock.db": hidden,
		"../repo/.env": hidden, "../repo/.git/config": hidden, "../state/worktrees/b/file": hidden, "secret/bin/x": hidden,
		".cargo/bin/cargo": readable, ".rustup/settings.toml": readable, ".nvm/versions/node/v1/lib/x": readable, ".pyenv/versions/3/x": readable,
		".local/share/pipx/venvs/tool/lib/x": readable, "go/bin/x": readable, "../repo/.git/objects/x": readable,
		"go/pkg/mod/x": writable, ".cargo/registry/x": writable, ".npm/_cacache/x": writable, "../state/worktrees/a/file": writable,
	}
	for name := range want {
		w.Write(filepath.Join(w.Home, name), "")
	}
	w.In(w.Home).Sh(`mkdir -p .local/bin; cd .local/share/pipx/venvs/tool; mkdir bin; touch pyvenv.cfg bin/tool; chmod +x bin/tool; ln -s $PWD/bin/tool ~/.local/bin
		ln -s ~/secret/bin ` + tree.Root + `/planted; ln -s ~/.ssh/id ~/.local/bin/key`)
	path := strings.ReplaceAll("PATH=~:~/.cargo/bin:~/go/bin:~/.local/bin:/:"+w.Repo+":"+tree.Root+"/planted", "~", w.Home)
	r := Request{Tree: tree, Env: []string{"HOME=" + w.Home, path, "GOCACHE=" + w.Home}, Hidden: []string{w.State, w.Repo}}
	v := Must(viewOf(r))(t)
	for name, kind := range want {
		Equal(t, name, v.at(filepath.Join(w.Home, name)).Kind, kind)
	}

	r.Write = []string{w.Root}
	v = Must(viewOf(r))(t)
	for path, kind := range map[string]mountKind{w.Home: writable, w.State: hidden, w.Repo: hidden, tree.Root: writable, tree.Repo + "/objects": readable} {
		Equal(t, "widened: "+path, v.at(path).Kind, kind)
	}
}

func TestOnlyHarmlessAndNamedVariablesPass(t *testing.T) {
	kept := []string{"PATH=/bin", "GOFLAGS=-mod=mod", "npm_config_registry=https://mirror.example/", "NPM_TOKEN=named", "LC_ALL=C"}
	env := slices.Concat([]string{
		"PATH=/earlier", "HOME=/home/me", "AWS_PROFILE=prod", "GOOGLE_API_KEY=x", "SSH_AUTH_SOCK=/tmp/s", "NODE_AUTH_TOKEN=x", "CARGO_REGISTRY_TOKEN=x",
		"npm_config__auth=x", "PIP_INDEX_URL=https://token@pypi.example/", "GOPROXY=https://me:secret@go.example", "HTTPS_PROXY=http://proxy", "DATABASE_URL=x",
	}, kept)
	b := Box{Named: []string{"NPM_TOKEN"}}
	Equal(t, "variables", strings.Join(b.environment(env), " "), strings.Join(kept, " "))
}

func TestToolsKeepTheirSettingsAndLoseTheirLogins(t *testing.T) {
	Equal(t, "settings", withoutLogins(`registry=https://me:hunter22@npm.example/
//npm.example/:_authToken=hunter22
; _auth=hunter22
//other.example/:_authToken=${NPM_TOKEN}
  npmAuthToken: "hunter22="
"//npm.example/:_password" "hunter22"
[registries.own]
token = "hunter22"
own = { index = "sparse+https://crates.example/", token = "hunter22" }
`), "registry=https://npm.example/\n//other.example/:_authToken=${NPM_TOKEN}\n[registries.own]\n")
}

func TestTheSeatbeltProfileDeniesAllButWhatIsShown(t *testing.T) {
	b := Box{
		Tree:   git.Checkout{Root: "/u/w.1", GitDir: "/r/private"},
		Mounts: []mount{{Path: "/opt", Kind: readable}, {Path: `/opt/"x`, Kind: hidden}, {Path: "/u/w.1", Kind: writable}},
	}
	ports := listeningPorts("Proto Recv-Q Send-Q Local Foreign (state)\ntcp4 0 0 127.0.0.1.5432 *.* LISTEN\ntcp6 0 0 ::1.5432 *.* LISTEN\ntcp4 0 0 10.0.0.1.9 10.0.0.2.443 ESTABLISHED\n")
	rest := b.seatbeltProfile(ports)
	Equal(t, "ports", strings.Join(ports, " "), "5432")
	Equal(t, "network", strings.Contains(rest, `"*:*"`), false)
	for _, rule := range []string{
		"(deny default)", `(allow file-read* file-map-executable (subpath "/opt"))`, `(deny file-read-data file-write* (subpath "/opt/\"x"))`,
		`file-write* (subpath "/u/w.1"))`, `(regex "^/u/w\\.1/(.*/)?\\.[gG][iI][tT](/|$)")`, `(deny file-write* (subpath "/r/private/config"))`,
		`(allow network-outbound (remote tcp "localhost:*"))`, `(deny network-outbound (remote tcp "localhost:5432"))`,
	} {
		var found bool
		if _, rest, found = strings.Cut(rest, rule); !found {
			t.Fatalf("%s is missing, or out of order", rule)
		}
	}
	b.Network = true
	Contains(t, b.seatbeltProfile(nil), `(allow network-outbound (remote ip "*:*")`)
}

func TestOnlyDataComesBackFromGit(t *testing.T) {
	w := New(t)
	tree, s := w.Checkout(), scratch(w.Root+"/scratch")
	OK(t, os.Mkdir(string(s), 0o700))
	w.Git("branch", "dropped")
	settings := w.Read(".git/config")
	l, _, err := lend(t.Context(), tree, s, func() (gitSettings, error) { return nil, nil })
	OK(t, err)
	w.Sh(`git init -q inner; cd inner; git commit -q --allow-empty -m a; git config core.fsmonitor 'touch ../../ran'; cd ..
		mkdir pointed; echo "gitdir: $PWD/inner/.git" > pointed/.git; export GIT_DIR=` + s.git() + `; echo $PWD/.git/objects > $GIT_DIR/objects/info/alternates
		git add inner 2>/dev/null; git commit -qm Mine; git branch -D dropped; git config core.fsmonitor 'touch ../ran'
		cd $GIT_DIR; echo /elsewhere > commondir; touch hooks/pre-commit; ln -s ~/.gitconfig logs/leak
		mkdir rebase-merge; printf 'exec touch ran\npick abc\n' > rebase-merge/git-rebase-todo`)
	OK(t, l.takeBack(t.Context(), s))

	Equal(t, "history", w.Git("log", "--format=%s%d"), "Mine (HEAD -> main)\nStart")
	Equal(t, "settings", w.Read(".git/config"), settings)
	Equal(t, "the rebase", w.Read(".git/rebase-merge/git-rebase-todo"), "pick abc\n")
	w.Git("status")
	Equal(t, "the inner history", w.Git("-C", "inner", "log", "--format=%s"), "a")
	for _, name := range []string{"../ran", ".git/commondir", ".git/hooks/pre-commit", ".git/logs/leak", "pointed/.git"} {
		Equal(t, name, w.Exists(name), false)
	}
}

func TestWorkIsRefusedWhereTheSandboxCannotBeEnforced(t *testing.T) {
	if onMac {
		t.Skip("Seatbelt is always there")
	}
	w := New(t)
	w.Script("bwrap", "echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1")
	w.OK("start", "--name", "earlier", "--worktree", "--", "touch a")
	w.OK("wait", "earlier")
	Equal(t, "doctor, where nothing asks for it", w.Run("doctor").Status, 0)
	w.Write(".oarlock.yaml", "sandbox: true\nsetup: touch "+w.Root+"/ran\nverify: touch "+w.Root+"/ran\n")
	w.Commit("Confine")
	w.Write("../plan.yaml", "tasks: [{id: a, run: touch "+w.Root+"/ran}]")
	for _, args := range [][]string{{"run", "../plan.yaml"}, {"start", "--worktree", "--", "true"}, {"land", "earlier"}, {"doctor"}} {
		r := w.Run(args...)
		Equal(t, args[0], r.Status, 1)
		Contains(t, r.Stdout+r.Stderr, "the sandbox cannot be enforced here: bwrap: setting up uid map", "user namespaces")
	}
	Equal(t, "ran", w.Exists("../ran"), false)
	Equal(t, "runs", w.OK("runs", "--json"), "[]")
}
