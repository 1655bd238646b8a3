package sandbox

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"oarlock/internal/secret"
)

// What ordinary toolchains need of the person's home. A tool's own folder is never shown whole, since a login often lies beside its cache.

type cache struct {
	program string // if that is on PATH the cache is made, so that what setup fetches is there for the next step
	path    string
	kind    mountKind
}

func (v *view) caches(getenv func(string) string) []cache {
	in := func(variable, otherwise string) string {
		return cmp.Or(getenv(variable), filepath.Join(v.home, otherwise))
	}
	all, data := in("XDG_CACHE_HOME", ".cache"), in("XDG_DATA_HOME", ".local/share")
	uv := cmp.Or(getenv("UV_CACHE_DIR"), all+"/uv")
	if onMac {
		all = v.home + "/Library/Caches"
	}
	written, _ := os.ReadFile(filepath.Join(v.home, goSettings())) // by go env -w
	goenv := func(name string) string {
		return cmp.Or(getenv(name), lookup(strings.Split(string(written), "\n"))(name))
	}
	gopath, _, _ := strings.Cut(cmp.Or(goenv("GOPATH"), v.home+"/go"), ":")
	cargo := in("CARGO_HOME", ".cargo")
	return []cache{
		{"go", cmp.Or(goenv("GOCACHE"), all+"/go-build"), rebuilt},
		{"go", cmp.Or(goenv("GOMODCACHE"), gopath+"/pkg/mod"), writable},
		{"go", gopath + "/pkg/sumdb", writable},
		{"golangci-lint", all + "/golangci-lint", rebuilt},
		{"npm", cmp.Or(getenv("npm_config_cache"), in("NPM_CONFIG_CACHE", ".npm")) + "/_cacache", writable},
		{"corepack", in("XDG_CACHE_HOME", ".cache") + "/node/corepack", writable},
		{"yarn", all + "/yarn", writable},
		{"yarn", v.home + "/.yarn/berry/cache", writable},
		{"pnpm", data + "/pnpm/store", writable},
		{"bun", v.home + "/.bun/install/cache", writable},
		{"deno", all + "/deno/npm", writable},
		{"", all + "/node-gyp", writable},
		{"", all + "/ms-playwright", writable},
		{"pip", cmp.Or(getenv("PIP_CACHE_DIR"), all+"/pip"), rebuilt},
		{"uv", uv, writable},
		{"poetry", all + "/pypoetry", writable},
		{"cargo", cargo + "/registry", writable},
		{"cargo", cargo + "/git", writable},
		{"mvn", v.home + "/.m2/repository", writable},
		{"ccache", all + "/ccache", rebuilt},
	}
}

func (v *view) showCaches(getenv func(string) string) {
	folders := filepath.SplitList(getenv("PATH"))
	for _, c := range v.caches(getenv) {
		installed := func(folder string) bool { return exists(filepath.Join(folder, c.program)) }
		if c.program != "" && filepath.IsAbs(c.path) && !exists(c.path) && exists(v.home) && slices.ContainsFunc(folders, installed) {
			_ = os.MkdirAll(c.path, 0o755) // without it the tool has an empty one
		}
		v.offer(c.kind, c.path)
	}
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// showTools shows what is on PATH, and what version managers keep behind their shims.
func (v *view) showTools(getenv func(string) string) {
	for variable, folder := range map[string]string{
		"NVM_DIR": ".nvm", "PYENV_ROOT": ".pyenv", "RUSTUP_HOME": ".rustup", "RBENV_ROOT": ".rbenv", "ASDF_DATA_DIR": ".asdf", "VOLTA_HOME": ".volta",
		"MISE_DATA_DIR": ".local/share/mise", "UV_PYTHON_INSTALL_DIR": ".local/share/uv/python", "GOROOT": "sdk", "JAVA_HOME": ".sdkman/candidates",
	} {
		v.offer(readable, cmp.Or(getenv(variable), filepath.Join(v.home, folder)))
	}
	for _, file := range []string{".tool-versions", ".python-version", ".nvmrc", ".config/git/ignore", ".config/git/attributes", ".local/lib"} {
		v.offer(readable, filepath.Join(v.home, file))
	}
	for _, folder := range filepath.SplitList(getenv("PATH")) {
		real, _ := v.resolve(folder)
		// The system's own programs lead nowhere else, and there are thousands.
		if real == "" || v.at(real).writes() || slices.Contains([]string{"/usr/bin", "/usr/sbin", "/bin", "/sbin"}, real) || v.holdsPrivate(real) {
			continue
		}
		v.showInstallation(real)
		v.show(readable, folder)
		entries, _ := os.ReadDir(real)
		for _, entry := range entries {
			if entry.Type()&os.ModeSymlink != 0 {
				v.showProgram(filepath.Join(real, entry.Name()))
			}
		}
	}
}

// showProgram follows a link on PATH to where its program is installed.
func (v *view) showProgram(path string) {
	real, _ := v.resolve(path)
	if info, err := os.Stat(real); err != nil || !info.Mode().IsRegular() || info.Mode()&0o111 == 0 {
		return
	}
	if v.at(real).Kind == hidden {
		if before, _, ok := strings.Cut(real, "/node_modules/"); ok {
			v.offer(readable, before+"/node_modules")
		} else if filepath.Base(filepath.Dir(real)) == "bin" {
			v.showInstallation(filepath.Dir(real))
		}
	}
	v.show(readable, path)
}

// showInstallation shows a folder of programs, with the libraries that lie beside it.
func (v *view) showInstallation(bin string) {
	prefix := filepath.Dir(bin)
	switch has := func(name string) bool { return exists(filepath.Join(prefix, name)) }; {
	case v.at(prefix).Kind != hidden || slices.Contains(v.private, prefix):
	case filepath.Base(prefix) == "node_modules", has("pyvenv.cfg"), has("conda-meta"), has("pkg/tool"):
		v.offer(readable, prefix)
	case filepath.Base(bin) == "bin":
		for _, name := range []string{"lib", "lib64", "libexec", "include"} {
			v.offer(readable, filepath.Join(prefix, name))
		}
	}
	v.offer(readable, bin)
}

func goSettings() string {
	if onMac {
		return "Library/Application Support/go/env"
	}
	return ".config/go/env"
}

// fillHome gives the command's home the tools' settings, such as a mirror's address, without their logins.
func (b *Box) fillHome(s scratch, readSettings func() (gitSettings, error)) error {
	settings, err := readSettings()
	shown := view{mounts: b.Mounts}
	write := func(name, content string) {
		if file := filepath.Join(s.home(), name); shown.at(filepath.Join(b.Home, name)).Kind == hidden {
			err = errors.Join(err, os.MkdirAll(filepath.Dir(file), 0o700), os.WriteFile(file, []byte(content), 0o600))
		}
	}
	for _, name := range []string{
		goSettings(), ".npmrc", ".yarnrc", ".yarnrc.yml", ".config/pip/pip.conf", ".pip/pip.conf", ".config/uv/uv.toml", ".cargo/config.toml",
	} {
		if content, missing := os.ReadFile(filepath.Join(b.Home, name)); missing == nil {
			write(name, withoutLogins(string(content)))
		}
	}
	write(".gitconfig", settings.only(isPersonal).String())
	return err
}

// withoutLogins drops a settings file's comments, the lines that hold a secret and the users in its URLs.
// A line that only names a variable stays, for the plan that lets that variable in.
func withoutLogins(settings string) string {
	var kept strings.Builder
	reference := regexp.MustCompile(`^["']?\$\{\w+\}["']?$`)
	for line := range strings.Lines(settings) {
		line, _, _ = strings.Cut(strings.TrimRight(line, "\r\n"), " #")
		line = withoutUsers(line)
		name, value, found := strings.Cut(line, "=")
		if yamlName, yamlValue, isYAML := strings.Cut(line, ": "); isYAML && (!found || len(yamlName) < len(name)) {
			name, value = yamlName, yamlValue
		} else if fields := strings.Fields(line); !found && len(fields) > 1 {
			name, value = fields[0], fields[1]
		}
		name, value = strings.TrimSpace(name), strings.TrimSpace(value)
		if comment := strings.HasPrefix(name, "#") || strings.HasPrefix(name, ";"); !comment && (reference.MatchString(value) || !secret.Holds(name, value)) {
			kept.WriteString(line + "\n")
		}
	}
	return kept.String()
}

// withoutUsers takes the user and the password out of each URL in a text. A token may stand for either.
func withoutUsers(s string) string {
	if !strings.Contains(s, "@") {
		return s
	}
	return regexp.MustCompile(`://[^/\s]*@`).ReplaceAllString(s, "://")
}
