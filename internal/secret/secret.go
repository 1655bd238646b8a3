// Package secret tells which values in variables and files are secrets, and finds them again in other text
// from digests alone, so that no value has to be stored.
package secret

import (
	"net/url"
	"slices"
	"strings"
	"unicode"
)

// Secret is a value that is not to be shown. With a Label it counts only right after that text, since it
// would match ordinary words anywhere else.
type Secret struct{ Label, Value string }

const (
	minSize = 6 // a shorter text would match by chance
	// minPhrase is the length from which ordinary words, under a name that says nothing, may be a passphrase.
	minPhrase = 12
	// pieceSize is how much of a long key is known by itself, for output that has cut or wrapped the key.
	pieceSize = 16
)

// InEnvironment picks from a process's whole environment, as NAME=value, where only a name tells a secret.
func InEnvironment(environ []string) []Secret {
	var f found
	for _, variable := range environ {
		name, value, _ := strings.Cut(variable, "=")
		f.setting(name, value, namesSecret(name))
	}
	return f
}

// InVariables picks from the variables that someone wrote down for the work, as NAME=value: all but the harmless.
func InVariables(variables []string) []Secret {
	var f found
	for _, variable := range variables {
		if name, value, _ := strings.Cut(variable, "="); !strings.HasPrefix(name, "OARLOCK_") {
			f.setting(name, value, namesSecret(name) || !plain(value))
		}
	}
	return f
}

// Holds reports whether a setting has a secret: by its name, or in a URL or a list of settings that is its value.
func Holds(name, value string) bool {
	if namesSecret(name) && !isSwitch(value) {
		return true
	}
	var f found
	f.passwordsIn(strings.NewReplacer(" = ", "=", ",", " ", "{", " ").Replace(value))
	return len(f) > 0
}

type found []Secret

// setting adds a value if it is secret, and in any case a password inside it.
// labels are what stands before the value where it was read.
func (f *found) setting(name, value string, secret bool, labels ...string) {
	value = strings.TrimSpace(value)
	f.passwordsIn(value)
	switch {
	case !secret || value == "" || isSwitch(value):
	case ordinary(value):
		for _, label := range append(labels, name+"=", name+": ", `"`+name+`": "`, `"`+name+`":"`) {
			*f = append(*f, Secret{label, value})
		}
	default:
		f.add(value)
		for line := range strings.Lines(value) {
			f.add(strings.TrimSpace(line))
		}
		f.keysIn(value)
	}
}

func (f *found) add(value string) {
	if !ordinary(value) {
		*f = append(*f, Secret{Value: value})
	}
}

// passwordsIn takes those of a URL, its query and a connection string.
func (f *found) passwordsIn(value string) {
	if u, err := url.Parse(value); err == nil {
		password, _ := u.User.Password()
		f.add(password)
	}
	for part := range strings.FieldsFuncSeq(value, func(r rune) bool { return strings.ContainsRune("?&; ", r) }) {
		if name, inner, _ := strings.Cut(part, "="); namesSecret(name) {
			f.add(inner)
		}
	}
}

// keysIn takes each long word of a text that looks drawn at random.
func (f *found) keysIn(text string) {
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return !isAlphanumeric(r) && !strings.ContainsRune("+/_-", r) }) {
		if !isKey(word) {
			continue
		}
		f.add(word)
		for rest := word; len(rest) >= pieceSize; rest = rest[pieceSize:] {
			if isKey(rest[:pieceSize]) {
				f.add(rest[:pieceSize])
			}
		}
	}
}

func isAlphanumeric(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }

// isKey reports a long word that changes between letters and digits more often than names and versions do.
func isKey(word string) bool {
	changes, last := 0, ' '
	for _, r := range word {
		if isAlphanumeric(last) && isAlphanumeric(r) && unicode.IsDigit(last) != unicode.IsDigit(r) {
			changes++
		}
		last = r
	}
	return len(word) >= pieceSize && changes >= 3
}

func isSwitch(value string) bool {
	return slices.Contains([]string{"true", "false", "yes", "no", "on", "off", "0", "1", "null", "none"}, strings.ToLower(value))
}

// ordinary reports a value that logs and records are full of, even if it is somebody's password.
func ordinary(value string) bool {
	roundNumber := strings.Trim(value, "0123456789") == "" && strings.HasSuffix(value, "000")
	return len(value) < minSize || roundNumber || slices.Contains([]string{
		"password", "secret", "postgres", "example", "default", "development", "production", "staging", "testing", "localhost", "enabled", "disabled",
	}, strings.ToLower(value))
}

// plain reports a value made of words and small numbers: a mode, a host, a path, a flag or an address.
func plain(value string) bool {
	for word := range strings.FieldsFuncSeq(value, func(r rune) bool { return strings.ContainsRune(" -_./:,=@~${}", r) }) {
		if !plainWord(word) {
			return false
		}
	}
	return len(value) < minPhrase || strings.ContainsAny(value, "/.=") || strings.HasPrefix(value, "-")
}

// plainWord takes any short word, as v2 or utf8 is, a number of few digits, and letters in one case after the first.
func plainWord(word string) bool {
	const short, longestNumber = 6, 8
	switch {
	case strings.ContainsFunc(word, func(r rune) bool { return !isAlphanumeric(r) }):
		return false
	case strings.ContainsFunc(word, unicode.IsDigit):
		return len(word) <= short || len(word) <= longestNumber && !strings.ContainsFunc(word, unicode.IsLetter)
	}
	oneCase := word == strings.ToUpper(word) || !strings.ContainsFunc(word[1:], unicode.IsUpper)
	return len(word) <= short || len(word) < minPhrase && oneCase
}

// namesSecret judges a name such as DB_PASSWORD, apiKey or master.key.
func namesSecret(name string) bool {
	words := wordsOf(name)
	if len(words) == 0 || name == "PWD" || strings.HasPrefix(name, "GIT_CONFIG_KEY_") {
		return false
	}
	switch words[len(words)-1] {
	case "FILE", "PATH", "DIR", "SOCK", "TOKENS", "TTL", "MODE", "TYPE", "PROVIDER":
		return false // where a secret is, how it is used, or a count of a model's tokens
	}
	whole := strings.Join(words, "")
	for _, part := range []string{"TOKEN", "SECRET", "PASSWORD", "PASSWD", "PASSPHRASE", "CREDENTIAL", "APIKEY", "COOKIE", "WEBHOOK"} {
		if strings.Contains(whole, part) {
			return true
		}
	}
	return slices.ContainsFunc(words, func(word string) bool {
		return slices.Contains([]string{"KEY", "KEYS", "PASS", "PW", "PWD", "PIN", "PAT", "SALT", "AUTH", "AUTHORIZATION", "DSN", "JWT"}, word)
	})
}

// wordsOf splits a name at its signs and its humps, into upper case.
func wordsOf(name string) []string {
	var spaced strings.Builder
	last := ' '
	for _, r := range name {
		if unicode.IsLower(last) && unicode.IsUpper(r) {
			spaced.WriteByte(' ')
		}
		spaced.WriteRune(unicode.ToUpper(r))
		last = r
	}
	return strings.FieldsFunc(spaced.String(), func(r rune) bool { return !isAlphanumeric(r) })
}
