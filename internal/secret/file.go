package secret

import (
	"cmp"
	"encoding/json"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// Whole folders may be copied, before every attempt, so only this much of them is read.
const (
	maxFiles    = 500
	maxFileSize = 256 << 10
	maxRead     = 1 << 20
	maxFound    = 5000
)

// Likeliest picks the files that are worth a look: first those that are named for secrets, and then those nearest the top.
func Likeliest(names []string) []string {
	names = slices.DeleteFunc(slices.Clone(names), isInstalled)
	rank := make(map[string]int, len(names))
	for _, name := range names {
		if !holdsSecrets(name) {
			rank[name] = 1 + strings.Count(name, "/")
		}
	}
	slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(rank[a], rank[b]) })
	return names[:min(len(names), maxFiles)]
}

// InFiles picks from the text files among the likeliest of names.
func InFiles(folder fs.FS, names []string) ([]Secret, error) {
	var f found
	left := int64(maxRead)
	for _, name := range Likeliest(names) {
		info, absent := fs.Stat(folder, name)
		if absent != nil || !info.Mode().IsRegular() || info.Size() > min(left, maxFileSize) {
			continue
		}
		content, err := fs.ReadFile(folder, name)
		if err != nil {
			return nil, err
		}
		if text := string(content); !strings.Contains(text, "\x00") {
			left -= info.Size()
			f.file(name, strings.TrimPrefix(text, "\ufeff"))
		}
	}
	return f[:min(len(f), maxFound)], nil
}

// isInstalled reports a file of somebody else's package.
func isInstalled(name string) bool {
	return slices.ContainsFunc(strings.Split(path.Dir(name), "/"), func(folder string) bool {
		return folder == "node_modules" || folder == "site-packages" || folder == "vendor"
	})
}

// holdsSecrets reports a file such as .env.local, .dev.vars or secrets/db.yml, in which every value is suspect.
func holdsSecrets(name string) bool {
	return namesSecret(name) || slices.ContainsFunc(wordsOf(path.Base(name)), func(word string) bool {
		return slices.Contains([]string{"ENV", "ENVRC", "VARS", "TFVARS", "PGPASS"}, word)
	})
}

const quoted = `"(?:[^"\\]|\\.)*"|'[^']*'`

// The groups of both patterns are a name and its value.
var (
	// lineSetting is a line of a .env, YAML, TOML, INI or properties file, even one that is commented out.
	lineSetting = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?m)^[ \t#;-]*(?:export +)?["']?([\w.-]+)["']?[ \t]*[:=][ \t]*(` + quoted + `|.*)`)
	})
	// innerSetting stands anywhere in a line: in JSON, XML, source code, .npmrc or .netrc.
	innerSetting = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`([\w-]+)(?:["']?[ \t]*(?:=>|[:=>])[ \t]*|["'], *)(` + quoted + `|[^\s"'<>,;{}()\[\]]+)|\b(password)[ \t]+([^\s=:]\S*)`)
	})
)

func (f *found) file(name, content string) {
	suspect := holdsSecrets(name)
	for _, pattern := range []*regexp.Regexp{lineSetting(), innerSetting()} {
		for _, match := range pattern.FindAllStringSubmatch(content, -1) {
			groups := slices.DeleteFunc(match[1:], func(group string) bool { return group == "" })
			if len(groups) < 2 {
				continue
			}
			key, written := groups[0], groups[1]
			label := strings.TrimLeft(strings.TrimSuffix(match[0], written), " \t")
			if strings.ContainsAny(written[:1], `"'`) {
				label += written[:1]
			}
			for _, value := range readings(written) {
				f.setting(key, value, namesSecret(key) || suspect && !plain(value), label)
			}
		}
	}
	// A line that is no setting is the secret itself, as in a file with one password.
	for line := range strings.Lines(content) {
		line = strings.TrimSpace(line)
		if suspect && !strings.HasPrefix(line, "#") && !lineSetting().MatchString(line) && (namesSecret(name) || !plain(line)) {
			f.add(line)
		}
	}
	f.keysIn(content)
}

// readings gives a value as it is written, and as a program that reads the file would have it.
func readings(written string) []string {
	if last := len(written) - 1; last > 0 && written[0] == written[last] && strings.ContainsAny(written[:1], `"'`) {
		var decoded string
		_ = json.Unmarshal([]byte(written), &decoded) // what has no such escapes stands as it is written
		return []string{written[1:last], decoded}
	}
	value, _, _ := strings.Cut(written, " #")
	return []string{value}
}
