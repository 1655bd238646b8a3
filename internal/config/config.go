// Package config reads the user's settings.
package config

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"time"

	"go.yaml.in/yaml/v4"

	"oarlock/internal/problem"
	"oarlock/internal/text"
)

// User is config.yaml.
type User struct {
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

// Load reads the settings. With no file, and beside an error, it returns the defaults.
func Load() (User, error) {
	defaults := User{
		KeepAwake: true, BackgroundWait: text.Duration(2 * time.Hour), Notifications: true,
		AutoGC: true, MinFree: 2 << 30, OlderThan: text.Duration(30 * 24 * time.Hour),
	}
	content, err := text.ReadIfThere(Path(), Path(), 1<<20)
	if err != nil || len(content) == 0 {
		return defaults, err
	}
	user := defaults
	decoder := yaml.NewDecoder(bytes.NewReader(content))
	decoder.KnownFields(true)
	if err := decoder.Decode(&user); err != nil && !errors.Is(err, io.EOF) {
		return defaults, problem.New(problem.InvalidInput, "%s: %s", Path(), text.Line(err.Error(), 500)).
			WithHint("the settings are keepAwake, backgroundWait, limitPatterns, notifications, notify, autoGC, minFree and olderThan")
	}
	return user, nil
}
