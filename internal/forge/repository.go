package forge

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"oarlock/internal/git"
	"oarlock/internal/problem"
)

// defaultKey is where gh repo set-default keeps its choice: "base" for the remote's own repository, or else another's name.
func defaultKey(remote string) string { return "remote." + remote + ".gh-resolved" }

// DefaultRemote is the one that gh repo set-default has chosen, or "".
func DefaultRemote(ctx context.Context, repo git.Checkout, remotes []string) string {
	for _, remote := range remotes {
		if repo.Setting(ctx, defaultKey(remote)) != "" {
			return remote
		}
	}
	return ""
}

// OfRemote is the repository that gh takes a remote for. It makes the remote gh's default for its own calls, and gives gh no URL,
// since only gh's resolver follows ssh aliases. The user's GH_REPO still goes first.
func OfRemote(ctx context.Context, repo git.Checkout, remote string, remotes []string) GitHub {
	g := GitHub{Dir: cmp.Or(repo.Root, repo.GitDir)}
	count, _ := strconv.Atoi(os.Getenv("GIT_CONFIG_COUNT"))
	for _, name := range remotes {
		value := ""
		if name == remote {
			value = cmp.Or(repo.Setting(ctx, defaultKey(name)), "base")
		}
		g.env = append(g.env, fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", count, defaultKey(name)), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", count, value))
		count++
	}
	g.env = append(g.env, fmt.Sprint("GIT_CONFIG_COUNT=", count))
	return g
}

// ForkOwner is who owns the repository of the remote pushTo, or "" if pull requests for upstream are opened in that very one.
func ForkOwner(ctx context.Context, repo git.Checkout, pushTo, upstream string) string {
	// For host:OWNER/REPO.git, https://host/OWNER/REPO and OWNER/REPO.
	split := func(address string) (owner, name string) {
		address = strings.TrimSuffix(strings.TrimRight(strings.ReplaceAll(address, ":", "/"), "/"), ".git")
		return path.Base(path.Dir(address)), path.Base(address)
	}
	base := repo.Setting(ctx, defaultKey(upstream))
	if !strings.Contains(base, "/") {
		base = repo.Setting(ctx, "remote."+upstream+".url")
	}
	owner, name := split(repo.Setting(ctx, "remote."+pushTo+".url"))
	if baseOwner, baseName := split(base); strings.EqualFold(owner, baseOwner) && strings.EqualFold(name, baseName) {
		return ""
	}
	return owner
}

// address names a repository, and with a number an issue or a pull request in it.
type address struct {
	host, owner, name string
	number            int
}

func parseAddress(s string) (at address, ok bool) {
	u, err := url.Parse(s)
	if err != nil || u.Host == "" || u.Scheme != "https" && u.Scheme != "http" {
		return at, false
	}
	parts := strings.Split(strings.Trim(u.Path, "/"), "/")
	if len(parts) < 2 || !isName(parts[0]) || !isName(parts[1]) {
		return at, false
	}
	at = address{host: strings.TrimPrefix(strings.ToLower(u.Host), "www."), owner: parts[0], name: parts[1]}
	if len(parts) >= 4 && slices.Contains([]string{"pull", "issues"}, parts[2]) {
		at.number = parseNumber(parts[3])
	}
	return at, true
}

// parseNumber gives 0 for what is no issue's number.
func parseNumber(s string) int {
	n, err := strconv.ParseUint(s, 10, 31)
	if err != nil {
		return 0
	}
	return int(n)
}

func isName(s string) bool {
	return strings.Trim(s, ".") != "" && strings.Trim(strings.ToLower(s), "abcdefghijklmnopqrstuvwxyz0123456789._-") == ""
}

func parseItem(url string) (address, error) {
	at, ok := parseAddress(url)
	if !ok || at.number == 0 {
		return at, problem.New(problem.Usage, "%q is not the address of an issue or a pull request", url)
	}
	return at, nil
}

// path is that of a REST request.
func (a address) path(parts ...string) string {
	return strings.Join(append([]string{"repos", a.owner, a.name}, parts...), "/")
}

// repository is the start of a query. The names need no escapes.
func (a address) repository() string {
	return fmt.Sprintf("repository(owner: %q, name: %q)", a.owner, a.name)
}

// home asks gh which repository it would use.
func (g GitHub) home(ctx context.Context, doing string) (address, error) {
	args := []string{"repo", "view", "--json=url"}
	if named := os.Getenv("GH_REPO"); named != "" {
		args = append(args, "--", named) // this one command of gh's does not read it
	}
	var repo struct{ URL string }
	if err := g.read(ctx, &repo, doing, args...); err != nil {
		return address{}, err
	}
	at, ok := parseAddress(repo.URL)
	if !ok {
		return at, problem.New(Refused, "cannot %s: gh gives the repository's address as %q", doing, repo.URL)
	}
	return at, nil
}
