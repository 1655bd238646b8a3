package secret

import (
	"bytes"
	"os"
	"regexp"
	"slices"
	"sync"

	"oarlock/internal/store"
)

// maxToken is the most that one shape can take.
const maxToken = 16 << 10

// Set is what to mask: tokens of known shapes, and particular values.
type Set struct {
	*shapeSet
	values *Index
	reach  int // the length of the longest possible match
}

type shapeSet struct {
	shapes []shape         // at most 64
	byPair [1 << 16]uint64 // a bit for each shape that starts with these two bytes, in lower case
}

// shape is a kind of secret. Its pattern is tried only where its start stands, since a regular expression
// would take minutes to search a large log.
type shape struct {
	start    []byte
	pattern  *regexp.Regexp // from the start on; its group, if it has one, is the secret
	anyCase  bool           // start and pattern are for the text in lower case
	ownsWord bool           // it cannot begin inside a word: task-… is no sk-…
}

var allShapes = sync.OnceValue(func() *shapeSet {
	set := &shapeSet{shapes: knownShapes()}
	for i, shape := range set.shapes {
		set.byPair[pairAt(bytes.ToLower(shape.start), 0)] |= 1 << i
	}
	return set
})

// Load takes the secrets that this machine's jobs have been given, those of this process's environment, and more.
func Load(s *store.Store, more ...Secret) (*Set, error) {
	marks, err := Remembered(s)
	if err != nil {
		return nil, err
	}
	return NewSet(append(marks, Marks("", slices.Concat(more, InEnvironment(os.Environ())))...)), nil
}

// NewSet has the tokens of known shapes, and the values of those marks.
func NewSet(marks []Mark) *Set {
	values := NewIndex(marks)
	return &Set{shapeSet: allShapes(), values: values, reach: max(maxToken, values.Reach)}
}

func knownShapes() []shape {
	var shapes []shape
	add := func(s shape, start, rest string) {
		s.start, s.pattern = []byte(start), regexp.MustCompile("^"+regexp.QuoteMeta(start)+rest)
		shapes = append(shapes, s)
	}
	token, word, label := shape{}, shape{ownsWord: true}, shape{anyCase: true}

	add(token, "sk-ant-", `[\w-]{16,}`)                       // Anthropic
	add(word, "sk-", `[\w-]{20,}`)                            // OpenAI and others
	add(token, "AIza", `[\w-]{30,}`)                          // Google
	add(token, "ya29.", `[\w.-]{20,}`)                        // Google OAuth
	add(token, "github_pat_", `\w{20,}`)                      // GitHub
	add(token, "gh", `[pousr]_[A-Za-z0-9]{20,}`)              // GitHub
	add(token, "glpat-", `[\w.-]{20,}`)                       // GitLab
	add(word, "AKIA", `[A-Z0-9]{16}`)                         // AWS
	add(word, "ASIA", `[A-Z0-9]{16}`)                         // AWS
	add(token, "xox", `[abeprs]-[\w-]{10,}`)                  // Slack
	add(token, "hooks.slack.com/services/", `([\w/]+)`)       // Slack
	add(word, "sk_", `(?:live|test)_[A-Za-z0-9]{16,}`)        // Stripe
	add(word, "rk_", `(?:live|test)_[A-Za-z0-9]{16,}`)        // Stripe
	add(word, "npm_", `[A-Za-z0-9]{30,}`)                     // npm
	add(token, "pypi-AgE", `[\w-]{30,}`)                      // PyPI
	add(word, "hf_", `[A-Za-z0-9]{30,}`)                      // Hugging Face
	add(word, "eyJ", `[A-Za-z0-9]{8,}\.[\w-]{8,}\.[\w-]{8,}`) // a JSON Web Token
	add(token, "://", `[^\s:/@"\\]*:([^\s/@"\\]+)@`)          // a password in a URL
	add(token, "-----BEGIN ", `[A-Z ]*PRIVATE KEY[A-Z ]*-----(?:\s|\\+[nr])*((?:[\w+/=\s:,]|\\+[nr]|-\w)+[\w+/=])`)

	// No pattern takes a quote or a lone backslash, so masked JSON stays valid.
	const (
		quote = `\\*["']`
		value = `([^\s"'\\&;,]{8,})`
	)
	add(label, "bearer ", `([\w.~+/=-]{16,})`)
	add(label, "authorization", `(?:`+quote+`)?: ?(?:`+quote+`)?(?:basic|token) ([\w.~+/=-]{8,})`)
	for _, name := range []string{"password", "secret", "token", "api_key", "api-key", "apikey"} {
		add(label, name, `(?:_access_key|_key)?(?:=|(?:`+quote+`)? ?[:=] ?`+quote+`)`+value)
	}
	return shapes
}
