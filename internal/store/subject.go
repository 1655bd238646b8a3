package store

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"oarlock/internal/problem"
	"oarlock/internal/text"
)

// SubjectType is one of the three things that have names. Each has a table, named in the plural,
// with the columns uuid, name, repo, start_time and end_time.
type SubjectType string

const (
	Agent SubjectType = "agent"
	Job   SubjectType = "job"
	Run   SubjectType = "run"
)

func (t SubjectType) table() string { return string(t) + "s" }

// Subject is an agent, a job or a run, as far as names and events need to know it.
type Subject struct {
	Type SubjectType
	UUID string
	Name string
	Repo string // git.Checkout.Repo; "" outside any repository
}

type candidate struct {
	Subject
	start Time
	ended bool
}

// minPrefix is the shortest start of a uuid that is taken for one.
const minPrefix = 4

// Resolve finds what a user means by name, among the given types or else all. A name means, in order:
// a subject of this repository, one of the only other repository that has it, the start of a uuid.
// Of several with one name, those that have not ended come first, and then the newest.
func (tx *Tx) Resolve(repo, name string, types ...SubjectType) (Subject, error) {
	if len(types) == 0 {
		types = []SubjectType{Run, Job, Agent}
	}
	// Newest first and few: a name can have been used any number of times.
	found, err := tx.candidates(types, "name = ? AND repo = ? ORDER BY start_time DESC, rowid DESC LIMIT 8", name, repo)
	if err == nil && len(found) == 0 {
		found, err = tx.candidates(types, "name = ?", name)
	}
	if err != nil {
		return Subject{}, err
	}
	if len(found) > 0 {
		return pick(name, found)
	}
	if prefix := strings.ToLower(name); len(prefix) >= minPrefix {
		if found, err = tx.candidates(types, "uuid >= ?1 AND uuid < ?1 || 'g' AND instr(uuid, ?1) = 1 LIMIT 2", prefix); err != nil {
			return Subject{}, err
		}
	}
	switch len(found) {
	case 0:
		return Subject{}, tx.unknownName(repo, name, types)
	case 1:
		return found[0].Subject, nil
	}
	return Subject{}, problem.New(problem.UnknownName, "several uuids start with %q", name).WithHint("give more of it")
}

func (tx *Tx) candidates(types []SubjectType, where string, args ...any) ([]candidate, error) {
	var all []candidate
	for _, kind := range types {
		found, err := All(tx, func(c *candidate) []any {
			c.Type = kind
			return []any{&c.UUID, &c.Name, &c.Repo, &c.start, &c.ended}
		}, "SELECT uuid, name, repo, start_time, end_time IS NOT NULL FROM "+kind.table()+" WHERE "+where, args...)
		if err != nil {
			return nil, err
		}
		all = append(all, found...)
	}
	return all, nil
}

func pick(name string, found []candidate) (Subject, error) {
	if slices.ContainsFunc(found, func(c candidate) bool { return c.Repo != found[0].Repo }) {
		return Subject{}, problem.New(problem.UnknownName, "several other repositories have something named %q", name).
			WithHint("change to the one you mean, or give the uuid")
	}
	best := first(found)
	// A job lends its name to its agent, and its record holds the agent's.
	if jobs := slices.DeleteFunc(found, func(c candidate) bool { return c.Type != Job }); best.Type == Agent && len(jobs) > 0 {
		best = first(jobs)
	}
	return best.Subject, nil
}

func first(found []candidate) candidate {
	return slices.MinFunc(found, func(a, b candidate) int {
		switch {
		case a.ended == b.ended:
			return b.start.Compare(a.start.Time)
		case a.ended:
			return 1
		}
		return -1
	})
}

// RecentNames lists the names that a person may mean in a repository. A plan's jobs go by RUN/TASK.
func (tx *Tx) RecentNames(repo string, types ...SubjectType) (names []string, err error) {
	for _, kind := range types {
		alone := ""
		if kind == Job {
			alone = " AND run = ''"
		}
		recent, err := Column[string](tx, "SELECT name FROM "+kind.table()+" WHERE repo = ?"+alone+" ORDER BY end_time IS NULL DESC, rowid DESC LIMIT 500", repo)
		if err != nil {
			return nil, err
		}
		names = append(names, recent...)
	}
	return names, nil
}

func (tx *Tx) unknownName(repo, name string, types []SubjectType) error {
	names, err := tx.RecentNames(repo, types...)
	if err != nil {
		return err
	}
	var nouns []string
	for _, kind := range types {
		nouns = append(nouns, string(kind))
	}
	unknown := problem.New(problem.UnknownName, "no %s is named %q", strings.Join(nouns, " or "), text.Cap(name, 200))
	if near := text.Suggest(name, names); near != "" {
		return unknown.WithHint("did you mean %s?", near)
	}
	lister := "status"
	if len(types) == 1 {
		lister = types[0].table()
	}
	return unknown.WithHint("see the names with: oarlock %s", lister)
}

// NamesInUse lists the subjects of a repository that have this name, in any letter case, and are not
// on record as ended. The caller decides whether they are alive.
func (tx *Tx) NamesInUse(repo, name string) ([]Subject, error) {
	found, err := tx.candidates([]SubjectType{Run, Job, Agent}, "name = ? AND repo = ? AND end_time IS NULL", name, repo)
	subjects := make([]Subject, len(found))
	for i, c := range found {
		subjects[i] = c.Subject
	}
	return subjects, err
}

// NameKnown reports whether any agent, job or run on record has this name, in any repository.
func (tx *Tx) NameKnown(name string) (bool, error) {
	found, err := tx.candidates([]SubjectType{Agent, Job, Run}, "name = ? LIMIT 1", name)
	return len(found) > 0, err
}

// ForgetRepo removes a repository's rows from every table that has a column repo, whichever package writes it.
// Resources stay on record, since they could not be released.
func (tx *Tx) ForgetRepo(repo string) error {
	tables, err := Column[string](tx, `SELECT t.name FROM sqlite_schema t, pragma_table_info(t.name) c
		WHERE t.type = 'table' AND c.name = 'repo' AND t.name <> 'resources'`)
	for _, table := range tables {
		err = errors.Join(err, tx.Do("DELETE FROM "+strconv.Quote(table)+" WHERE repo = ?", repo))
	}
	return err
}

// Repos lists the repositories that have an agent, a job or a run on record.
func (tx *Tx) Repos() ([]string, error) {
	return Column[string](tx, "SELECT DISTINCT repo FROM agents UNION SELECT DISTINCT repo FROM jobs UNION SELECT DISTINCT repo FROM runs")
}
