//go:build e2e

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"oarlock/e2e/mockgithub"
	"oarlock/e2e/mockmodel"
	"oarlock/internal/testkit"
)

func TestTheCrontabLineOpensAPullRequestEachNight(t *testing.T) {
	t.Parallel()
	w := NewWorld(t, mockmodel.Claude)
	github := mockgithub.Start(w.World)
	// gh has its login in a file, as after: gh auth login --insecure-storage
	w.Write(w.Home+"/.config/gh/config.yml", "version: \"1\"\n")
	w.Write(w.Home+"/.config/gh/hosts.yml", "github.localhost: {user: me, oauth_token: "+mockgithub.Token+"}\n")
	night := w.Cron(slices.DeleteFunc(slices.Clone(w.Env), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return slices.Contains([]string{"PATH", "HOME", "SHELL", "LANG", "OARLOCK_HOME", "GH_TOKEN"}, name) // the rest leads to the mocks
	})...)
	w.Write(w.Home+"/nightly.yaml", `{agents: {claude: {allow: shell}}, verify: node -e 0,
  tasks: [{id: tidy, each: '*.src', agent: claude, prompt: 'Tidy ${item}', proof: 'grep -q tidy "$OARLOCK_ITEM"', attempts: 1}]}`)
	w.Sh("touch private.src && git add . && git commit -qm Private && git switch -qc mine")
	expect := func(theirs string, status int, parts ...string) {
		t.Helper()
		w.In("../peer").Sh(theirs + " && git add . && git commit -qm Theirs && git push -q")
		log, got := night()
		t.Log(log)
		testkit.Contains(t, log, parts...)
		testkit.Equal(t, "exit", got, status)
	}
	tidy := func(file string) {
		w.Model.Script("Tidy "+file, mockmodel.Shell("echo tidy > "+file), mockmodel.Say("Done."))
	}

	tidy("a.src")
	expect("echo messy > a.src", 0, "opened "+mockgithub.Address+"/pull/1")
	testkit.Equal(t, "files", w.Git("-C", "../remote.git", "diff", "--name-only", "main", "oarlock/nightly"), "a.src")

	tidy("b.src")
	w.Model.Script("Tidy c.src", mockmodel.Shell("echo worse > c.src"), mockmodel.Say("Done."))
	expect("rm a.src && echo messy | tee b.src c.src", 1, "still open", "/pull/2", "it is a draft")
	testkit.Contains(t, github.Pulls()[1].Body, "1 of 2 tasks done")

	tidy("d.src")
	expect("git fetch -q && git merge -q origin/oarlock/nightly-2 && git push -q origin :oarlock/nightly-2 && rm b.src c.src && echo messy > d.src", 0, "/pull/3")

	var pulls []string
	for _, pull := range github.Pulls() {
		pulls = append(pulls, fmt.Sprint(pull.Branch, " ", pull.Base, " ", pull.Draft))
	}
	testkit.Equal(t, "pull requests", strings.Join(pulls, ", "), "oarlock/nightly main false, oarlock/nightly-2 main true, oarlock/nightly-3 main false")
}
