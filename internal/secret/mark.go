package secret

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"net/url"
	"strings"
	"unicode/utf16"

	"oarlock/internal/store"
)

// Mark recognises one spelling of a secret, and does not hold it.
type Mark struct {
	repo   string // salts the digest
	digest int64
	start  uint32 // a short hash of the first bytes, which says where the digest is worth taking
	size   int
	label  int // how many of its bytes are the label
}

const startBits = 20

func startOf(text []byte) uint32 {
	first := uint64(binary.LittleEndian.Uint32(text)) | uint64(binary.LittleEndian.Uint16(text[4:minSize]))<<32
	return uint32(first * 0x9e3779b97f4a7c15 >> (64 - startBits))
}

func digestOf(repo string, text []byte) int64 {
	sum := sha256.Sum256(append(append(append(make([]byte, 0, 512), repo...), 0), text...))
	return int64(binary.LittleEndian.Uint64(sum[:])) //nolint:gosec // any 64 bits will do
}

// Marks gives a mark for each way in which the secrets may be spelt.
func Marks(repo string, secrets []Secret) []Mark {
	var marks []Mark
	seen, spellings := make(map[Secret]bool), spellings()
	for _, s := range secrets {
		if seen[s] {
			continue
		}
		for _, spell := range spellings {
			spelt := Secret{spell(s.Label), spell(s.Value)}
			if text := []byte(spelt.Label + spelt.Value); len(text) >= minSize && !seen[spelt] {
				seen[spelt] = true
				marks = append(marks, Mark{repo, digestOf(repo, text), startOf(text), len(text), len(spelt.Label)})
			}
		}
	}
	return marks
}

// spellings write a text as it is, on one line, in a URL, in JSON as various programs do, and in JSON that is
// quoted in JSON, as in an agent's stream.
func spellings() []func(string) string {
	var all []func(string) string
	for _, first := range []func(string) string{
		func(s string) string { return s },
		func(s string) string { return strings.Join(strings.Fields(s), " ") },
		url.QueryEscape,
		url.PathEscape,
		func(s string) string { return inJSON(s, false) },
		func(s string) string { return inJSON(s, true) },
		func(s string) string { return inASCII(inJSON(s, false)) },
		func(s string) string { return strings.ReplaceAll(inJSON(s, false), "/", `\/`) },
	} {
		all = append(all, first,
			func(s string) string { return inJSON(first(s), false) },
			func(s string) string { return inJSON(first(s), true) })
	}
	return all
}

func inJSON(s string, escapeHTML bool) string {
	if !strings.ContainsFunc(s, func(r rune) bool { return r < ' ' || r > '~' || strings.ContainsRune(`"\<>&`, r) }) {
		return s // most are, and this runs before every job
	}
	var quoted bytes.Buffer
	encoder := json.NewEncoder(&quoted)
	encoder.SetEscapeHTML(escapeHTML)
	_ = encoder.Encode(s) // any string can be encoded
	return quoted.String()[len(`"`) : quoted.Len()-len("\"\n")]
}

func inASCII(s string) string {
	var out strings.Builder
	for _, unit := range utf16.Encode([]rune(s)) {
		if unit < 0x80 {
			out.WriteByte(byte(unit))
		} else {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	}
	return out.String()
}

const columns = "repo, digest, start, size, label"

func (m *Mark) fields() []any { return []any{&m.repo, &m.digest, &m.start, &m.size, &m.label} }

// Remember stores the marks of secrets that a repository's work is about to be given. It writes only if one is new.
// They stay until the repository is purged, since what was printed once may be quoted anywhere later.
func Remember(s *store.Store, repo string, secrets []Secret) error {
	marks := Marks(repo, secrets)
	var fresh []Mark
	err := s.Read(func(tx *store.Tx) error {
		for _, m := range marks {
			known, err := store.Column[int](tx, "SELECT 1 FROM secrets WHERE repo = ? AND digest = ? AND label = ?", m.repo, m.digest, m.label)
			if err != nil {
				return err
			}
			if len(known) == 0 {
				fresh = append(fresh, m)
			}
		}
		return nil
	})
	if err != nil || len(fresh) == 0 {
		return err
	}
	return s.Write(func(tx *store.Tx) error {
		for _, m := range fresh {
			if err := tx.Do("INSERT OR IGNORE INTO secrets ("+columns+") VALUES (?, ?, ?, ?, ?)", m.fields()...); err != nil {
				return err
			}
		}
		return nil
	})
}

// Remembered gives the marks of every repository.
func Remembered(s *store.Store) ([]Mark, error) {
	return store.Get(s, func(tx *store.Tx) ([]Mark, error) {
		return store.All(tx, (*Mark).fields, "SELECT "+columns+" FROM secrets")
	})
}
