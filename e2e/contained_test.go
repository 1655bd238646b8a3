//go:build e2e

package e2e

import (
	"testing"

	"oarlock/internal/testkit"
)

func TestVerifyTestsTheTasksPythonPackageAndNotTheCheckouts(t *testing.T) {
	t.Parallel()
	// The two ways in which installers make a package editable.
	for name, install := range map[string]string{
		"a path": `echo "$PWD/src" > $site/shop.pth`,
		"a finder": `echo 'import shop_finder' > $site/shop.pth; cat > $site/shop_finder.py <<END
import importlib.util, sys
class Finder:
    @classmethod
    def find_spec(cls, name, path=None, target=None):
        return importlib.util.spec_from_file_location(name, "$PWD/src/shop/__init__.py") if name == "shop" else None
sys.meta_path.append(Finder)
END`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := testkit.New(t)
			w.Sh(`mkdir -p src/shop; echo 'price = 3' > src/shop/__init__.py; touch pyproject.toml; printf '.venv\n__pycache__\n' > .gitignore
				python3 -m venv --without-pip .venv; site=$(echo .venv/lib/*/site-packages)
				` + install)
			w.Commit("Add the package")
			w.Write("../p.yaml", `verify: python -c 'import shop; assert shop.price == 3'
tasks:
  - {id: fine, run: touch notes.txt}
  - {id: breaks, run: echo 'price = 4' > src/shop/__init__.py}
  - {id: deletes, run: rm -r src}`)
			tasks := w.Sh(`. .venv/bin/activate; oarlock run ../p.yaml >&2 || oarlock show p`)
			testkit.Contains(t, tasks, "1 of 3 done, 2 failed", "AssertionError", "ModuleNotFoundError")
			testkit.Equal(t, "the person's package", w.Sh(`.venv/bin/python -c 'import shop; print(shop.price)'`), "3")
		})
	}
}

func TestContainedWorkInOtherKindsOfRepository(t *testing.T) {
	t.Parallel()
	for name, clone := range map[string]string{
		"lfs":     `git lfs install >&2; git lfs track '*.bin' >&2; git add --renormalize .; git add -A; git commit -qm LFS; git clone -q . ../clone`,
		"partial": `git config uploadpack.allowFilter true; git clone -q --filter=blob:none "file://$PWD" ../clone`,
		"shallow": `git clone -q --depth 2 "file://$PWD" ../clone`,
		"sparse":  `git clone -q --sparse . ../clone`,
		"sha256":  `git init -q --object-format=sha256 ../clone; git fast-export main | git -C ../clone fast-import --quiet; git -C ../clone reset -q --hard`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := testkit.New(t)
			w.Link("git-lfs")
			w.Sh(`mkdir far; echo far > far/away; for v in old new; do echo $v | tee notes.txt > data.bin; git add -A; git commit -qm $v; done; ` + clone)
			w = w.In("../clone")
			w.OK("start", "--name", "j", "--worktree", "--",
				`set -e; grep -q new data.bin; git show "$(git log --format=%H --grep=^new)":notes.txt; git log -p >/dev/null; echo made > made.bin; git add -A; git commit -qm Made; echo later >> data.bin`)
			w.OK("wait", "j")
			w.OK("land", "j")
			w.OK("gc", "--older-than", "0s")
			testkit.Equal(t, "files", w.Sh("git gc -q --prune=now; git fsck --no-dangling >&2; git status --short; cat made.bin data.bin; git show main:far/away"), "made\nnew\nlater\nfar")
		})
	}
}
