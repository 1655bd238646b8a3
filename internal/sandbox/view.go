package sandbox

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

type mountKind string

const (
	readable mountKind = "read"
	writable mountKind = "write"
	// rebuilt is a writable cache that a tool can do without.
	rebuilt mountKind = "cache"
	hidden  mountKind = "hide"
	link    mountKind = "link"
)

// mount says what a command finds at a real path, and under it unless a deeper mount says otherwise.
type mount struct {
	Path string    `json:"path"`
	Kind mountKind `json:"kind"`
	From string    `json:"from,omitzero"` // a link's target, or what is shown there in place of Path
}

func (m mount) writes() bool { return m.Kind == writable || m.Kind == rebuilt }

// useless reports a cache that an outer sandbox has made read-only. Without it the tool starts an empty one.
func (m mount) useless() bool { return m.Kind == rebuilt && unix.Access(m.Path, unix.W_OK) != nil }

func inOrder(mounts []mount) []mount {
	slices.SortStableFunc(mounts, func(a, b mount) int { return cmp.Compare(len(a.Path), len(b.Path)) })
	return mounts
}

func within(dir, path string) bool {
	return strings.HasPrefix(path, dir) && (len(path) == len(dir) || dir == "/" || path[len(dir)] == '/')
}

// view gathers mounts.
type view struct {
	mounts  []mount
	home    string
	private []string // what no folder that was merely found may hold
}

func (v *view) sorted() []mount { return inOrder(v.mounts) }

// at is the mount that decides about a real path.
func (v *view) at(path string) mount {
	found := mount{Kind: hidden}
	for _, m := range v.mounts {
		if m.Kind != link && within(m.Path, path) && len(m.Path) >= len(found.Path) {
			found = m
		}
	}
	return found
}

// resolve gives a path's real name and the links on the way to it. It gives "" for what is not there, and for
// what lies behind a link that a sandboxed command could have made.
func (v *view) resolve(path string) (real string, links []mount) {
	const mostLinks = 40
	if !filepath.IsAbs(path) {
		return "", nil
	}
	real = "/"
	for rest := strings.Split(path, "/"); len(rest) > 0; {
		next := filepath.Join(real, rest[0])
		rest = rest[1:]
		info, err := os.Lstat(next)
		if err != nil {
			return "", nil
		}
		if info.Mode()&os.ModeSymlink == 0 {
			real = next
			continue
		}
		target, err := os.Readlink(next)
		if err != nil || len(links) == mostLinks || v.at(next).writes() {
			return "", nil
		}
		links, rest = append(links, mount{Path: next, Kind: link, From: target}), append(strings.Split(target, "/"), rest...)
		if filepath.IsAbs(target) {
			real = "/"
		}
	}
	return real, links
}

// show adds a path that someone has named.
func (v *view) show(kind mountKind, path string) {
	real, links := v.resolve(path)
	if real == "" {
		return
	}
	if now := v.at(real); now.Kind == hidden || kind != readable && !now.writes() {
		v.mounts = slices.DeleteFunc(v.mounts, func(m mount) bool {
			return within(real, m.Path) && (m.Path == real || m.Kind == link || m.Kind == readable && kind == readable) && !v.hiddenBetween(real, m.Path)
		})
		v.mounts = append(v.mounts, mount{Path: real, Kind: kind})
	}
	for _, l := range links {
		if v.at(l.Path).Kind == hidden && !slices.Contains(v.mounts, l) {
			v.mounts = append(v.mounts, l)
		}
	}
}

// hiddenBetween reports that path lies in a private folder inside dir, so that showing dir does not show it.
func (v *view) hiddenBetween(dir, path string) bool {
	return slices.ContainsFunc(v.private, func(p string) bool { return p != dir && p != path && within(dir, p) && within(p, path) })
}

// offer adds a path that a tool may need, unless it would uncover a private folder, as a home on PATH would.
func (v *view) offer(kind mountKind, path string) {
	if real, _ := v.resolve(path); real != "" && !v.holdsPrivate(real) {
		v.show(kind, path)
	}
}

func (v *view) holdsPrivate(real string) bool {
	return slices.ContainsFunc(v.private, func(p string) bool { return within(real, p) })
}

// systemView has the system's programs and settings. /run, /var and other homes are not among them, and so nor are their sockets.
func systemView(private []string) *view {
	v := &view{}
	folders := []string{"/usr", "/bin", "/sbin", "/etc", "/opt", "/nix/store", "/gnu/store"}
	if onMac {
		folders = append(folders, "/System/Library", "/System/Cryptexes", "/System/Volumes/Preboot/Cryptexes", "/Library/Apple", "/Library/Developer",
			"/Library/Frameworks", "/Library/Java", "/Applications", "/var/db/timezone", "/var/db/dyld", "/var/db/xcode_select_link", "/var/select")
	} else {
		folders = append(folders, "/lib", "/lib32", "/lib64", "/libx32", "/sys", "/snap", "/home/linuxbrew/.linuxbrew", "/var/cache/fontconfig")
	}
	for _, folder := range folders {
		v.show(readable, folder)
	}
	if os.Getuid() == 0 { // who owns these, and needs no privilege to read them
		private = append(private, "/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/gshadow-", "/etc/ssh", "/etc/ssl/private")
	}
	for _, path := range private {
		if real, _ := v.resolve(path); real != "" && real != "/" {
			v.private = append(v.private, real)
		}
	}
	v.hide(v.private)
	return v
}

// hide covers those of the paths that lie inside what is shown.
func (v *view) hide(paths []string) {
	for _, path := range paths {
		if real, _ := v.resolve(path); real != "" && v.at(real).Kind != hidden && v.at(real).Path != real {
			v.mounts = append(v.mounts, mount{Path: real, Kind: hidden})
		}
	}
}

func viewOf(r Request) (*view, error) {
	getenv := lookup(r.Env)
	home, err := filepath.EvalSymlinks(getenv("HOME"))
	if err != nil || !filepath.IsAbs(home) || home == "/" || home == "/tmp" {
		home = "/home/sandbox"
	}
	inHome := func(path string) string {
		if rest, ok := strings.CutPrefix(path, "~"); ok {
			return home + rest
		}
		return path
	}
	apart := append([]string{r.Tree.Repo}, r.Hidden...)
	v := systemView(append([]string{home, os.Getenv("HOME")}, apart...))
	v.home = home
	v.private = append(v.private, "/tmp", "/run", "/var", filepath.Join(home, ".config"), filepath.Join(home, ".local/share"), filepath.Join(home, ".cache"))
	_, links := v.resolve(getenv("HOME"))
	v.mounts = append(v.mounts, slices.DeleteFunc(links, func(l mount) bool { return v.at(l.Path).Kind != hidden })...)

	v.show(writable, r.Tree.Root)
	for _, path := range r.Write {
		if _, err := os.Lstat(inHome(path)); err != nil {
			if err := os.MkdirAll(inHome(path), 0o700); err != nil {
				return nil, fmt.Errorf("make %s, which the sandbox may write to: %w", path, err)
			}
		}
		v.show(writable, inHome(path))
	}
	// What was widened may hold oarlock's home or the person's checkout.
	v.hide(apart)
	v.showCaches(getenv)
	for _, path := range r.Read {
		v.show(readable, inHome(path))
	}
	v.hide(apart)
	for _, path := range append(r.Files, r.Oarlock) {
		v.show(readable, path)
	}
	v.showTools(getenv)
	v.showRepository(r.Tree)
	if r.Network {
		v.showNetwork(getenv)
	}
	return v, nil
}

func (v *view) showNetwork(getenv func(string) string) {
	v.show(readable, "/etc/resolv.conf")
	// A database's client looks for its socket first. No other service of the host's is shown.
	for _, path := range []string{"/var/run/postgresql", "/var/run/mysqld", "/var/run/redis"} {
		v.show(readable, path)
	}
	for _, name := range certificateVariables() {
		v.offer(readable, getenv(name))
	}
}
