// Package config reads the user's settings.
package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"

	"oarlock/internal/problem"
	"oarlock/internal/text"
)

// User is config.yaml.
type User struct {
	Fleet `yaml:",inline"`

	// Agents is read with a repository's settings, by package project.
	Agents yaml.Node `yaml:"agents"`

	// KeepAwake lets a running job keep the machine from sleeping.
	KeepAwake bool `yaml:"keepAwake"`
	// BackgroundWait is how long a job waits for what its agent has left in the background at the end of a turn.
	BackgroundWait text.Duration `yaml:"backgroundWait"`
	// LimitPatterns are tried on a coding CLI's errors before the built-in ones.
	LimitPatterns []LimitPattern `yaml:"limitPatterns"`

	// Notifications can be switched off. Notify is a shell command that takes the desktop's place.
	Notifications bool   `yaml:"notifications"`
	Notify        string `yaml:"notify"`

	// AutoGC lets gc run by itself. MinFree and OlderThan are the defaults of its flags.
	AutoGC    bool          `yaml:"autoGC"`
	MinFree   text.Size     `yaml:"minFree"`
	OlderThan text.Duration `yaml:"olderThan"`
}

// Fleet binds all the headless agents of a machine. Zero is no limit.
type Fleet struct {
	MaxAgents   int              `yaml:"maxAgents"`
	DailyBudget float64          `yaml:"dailyBudget"` // in USD
	Prices      map[string]Price `yaml:"prices"`      // by model
}

// Price is in USD for a million tokens. Cached is for the input that was read from a cache.
type Price struct{ Input, Cached, Output float64 }

// UnmarshalYAML takes one number for all tokens, or input, output and perhaps cached.
func (p *Price) UnmarshalYAML(node *yaml.Node) error {
	var each map[string]float64
	if node.Decode(&p.Input) == nil {
		each = map[string]float64{"input": p.Input, "output": p.Input}
	} else if err := node.Decode(&each); err != nil {
		return err
	}
	if _, given := each["cached"]; !given && each != nil {
		each["cached"] = each["input"]
	}
	*p = Price{each["input"], each["cached"], each["output"]}
	if !slices.Equal(slices.Sorted(maps.Keys(each)), []string{"cached", "input", "output"}) || !isAmount(p.Input) || !isAmount(p.Cached) || !isAmount(p.Output) {
		return fmt.Errorf("line %d: a price is a number of dollars, or {input: N, output: N} with perhaps cached: N", node.Line)
	}
	return nil
}

func isAmount(usd float64) bool { return usd >= 0 && !math.IsInf(usd, 0) }

// LimitPattern gives a class of failure to the messages that match a regular expression.
type LimitPattern struct {
	Class   string `yaml:"class"`
	Pattern string `yaml:"pattern"`
}

// Path is where the settings are, by the environment.
func Path() string {
	dir := os.Getenv("XDG_CONFIG_HOME")
	if !filepath.IsAbs(dir) {
		dir = filepath.Join("/", os.Getenv("HOME"), ".config")
	}
	return filepath.Join(dir, "oarlock", "config.yaml")
}

// Read gives the file as it is, or nothing if there is none.
func Read() ([]byte, error) { return text.ReadIfThere(Path(), Path(), 1<<20) }

// Load reads the settings. With no file, and beside an error, it returns the defaults.
func Load() (User, error) {
	defaults := User{
		KeepAwake: true, BackgroundWait: text.Duration(2 * time.Hour), Notifications: true,
		AutoGC: true, MinFree: 2 << 30, OlderThan: text.Duration(30 * 24 * time.Hour),
	}
	content, err := Read()
	if err != nil || len(content) == 0 {
		return defaults, err
	}
	user := defaults
	decoder := yaml.NewDecoder(bytes.NewReader(content))
	decoder.KnownFields(true)
	if err = decoder.Decode(&user); err == nil {
		err = checkLimits(content)
	}
	if rest := any(nil); err == nil && !errors.Is(decoder.Decode(&rest), io.EOF) && rest != nil {
		err = errors.New("it has a second document; remove the --- between them")
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return defaults, problem.New(problem.InvalidInput, "%s: %s", Path(), text.Line(plainWords(err), 500)).
			WithHint("the settings are agents, maxAgents, dailyBudget, prices, keepAwake, backgroundWait, limitPatterns, notifications, notify, autoGC, minFree and olderThan")
	}
	return user, nil
}

// plainWords takes Go's names out of what the decoder says.
func plainWords(err error) string {
	said := regexp.MustCompile(`field (\S+) not found in type \S+`).ReplaceAllString(err.Error(), "$1 is not a setting")
	said = regexp.MustCompile(`cannot construct !!\w+ (.*?) into int`).ReplaceAllString(said, "$1 is not a whole number")
	said = regexp.MustCompile(`cannot construct !!\w+ (.*?) into float64`).ReplaceAllString(said, "$1 is not a plain number")
	return strings.TrimPrefix(said, "yaml: construct errors:")
}

// checkLimits refuses a zero, which some would write for no limit and others for no agent.
func checkLimits(content []byte) error {
	var given struct {
		MaxAgents   *int     `yaml:"maxAgents"`
		DailyBudget *float64 `yaml:"dailyBudget"`
	}
	switch err := yaml.Unmarshal(content, &given); {
	case err != nil:
		return err
	case given.MaxAgents != nil && *given.MaxAgents < 1:
		return errors.New("maxAgents must be a whole number from 1; leave it out for no limit")
	case given.DailyBudget != nil && (*given.DailyBudget == 0 || !isAmount(*given.DailyBudget)):
		return errors.New("dailyBudget must be more than 0 dollars; leave it out for no limit")
	}
	return nil
}
