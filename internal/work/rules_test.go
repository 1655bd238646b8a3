package work_test

import (
	"testing"

	. "oarlock/internal/testkit"
)

func TestProtectedFilesDoNotLand(t *testing.T) {
	t.Parallel()
	for _, file := range []string{".oarlock.yaml", "CLAUDE.md", "conf.ini", "check.sh"} {
		t.Run(file, func(t *testing.T) {
			forBoth(t, func(t *testing.T, w world) {
				w.Sh("printf 'verify: sh check.sh\nprotect: [conf.ini]\n' > .oarlock.yaml; echo true > check.sh; save Rules")
				r := w.do("echo '# more' >> " + file)
				if w.asTask {
					Contains(t, r.Reason, "protect: ", file)
					return
				}
				code, message := w.refusal("land", "w")
				Equal(t, "land", code, "protected")
				Contains(t, message+r.warnings(), file, "--allow-protected")
				Contains(t, w.Agent().Run("land", "w", "--allow-protected").Stderr, "only the person")
				Equal(t, "what landed", w.land("--allow-protected"), "+# more")
			})
		})
	}
}

func TestATaskMayChangeWhatVerifyRunsIfItsWritesNameThat(t *testing.T) {
	t.Parallel()
	w := newWorld(t, true)
	w.Sh("echo true > check.sh; echo true > prove.sh; save Check")
	w.Write("../w.yaml", `
verify: sh check.sh
tasks: [{id: t, run: 'echo true | tee -a check.sh prove.sh', writes: [check.sh, prove.sh], proof: sh prove.sh}]`)
	w.OK("run", "../w.yaml")
	Contains(t, w.show().warnings(), "task t: it changes what its proof names: prove.sh", "what verify names: check.sh")
}

func TestWeakenedChecksGiveAWarning(t *testing.T) {
	forBoth(t, func(t *testing.T, w world) {
		w.Sh(`mkdir a b c; seq 9 > a_test.go; seq 20 > b_test.go
			echo '{"scripts": {"test": "jest", "dev": "vite"}}' | tee a/package.json b/package.json
			printf 'build:\n\tcc\ncheck:\n\t./run\n' | tee Makefile c/Makefile; save Project`)
		r := w.do(`rm a_test.go; mv b_test.go c/b_test.go
			sed -i.x s/jest/true/ a/package.json; sed -i.x s/vite/other/ b/package.json
			sed -i.x s,./run,true, Makefile; sed -i.x s/cc/clang/ c/Makefile`)
		Equal(t, "warnings", len(r.Warnings), 2)
		Contains(t, r.warnings()+"\n", "deletes tests: a_test.go\n", "how tests are run, in Makefile, a/package.json\n")
	})
}
