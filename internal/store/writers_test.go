package store_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"oarlock/internal/store"
	. "oarlock/internal/testkit"
)

// writers has each table with the one package, under internal, that writes it. Any package may read it.
var writers = map[string]string{
	"events": "store", "resources": "store",
	"agents": "agent",
	"claims": "claim", "waits": "claim", "calls": "claim", "stashes": "claim",
	"messages": "mail", "deliveries": "mail",
	"presence": "presence",
	"copies":   "rescue",
	"secrets":  "secret",
	"ports":    "worktree", "slots": "worktree",
	"jobs": "job/supervisor", "holds": "limit",
	"tickets": "fleet", "loans": "fleet", "spending": "fleet",
	"runs": "run", "plans": "run", "tasks": "run", "attempts": "run", "handoffs": "run", "orders": "run",
	"locks":    "run/step",
	"landings": "work", "refusals": "work", "replays": "work", "drops": "work",
	"land_journals": "land", "pulls": "work", "rounds": "round",
	"dismissals": "overview", "collected": "overview",
	"keeps":     "gc",
	"followers": "follow", "probes": "follow", "intakes": "intake", "issues": "intake",
}

// anyTable is the one function that computes the name of a table to write: a purge takes a repository out of all of them.
const anyTable = "store.ForgetRepo"

// written finds the tables that SQL writes. The name is empty where the text ends before it.
var written = regexp.MustCompile(`\b(?:(?:INSERT|REPLACE)(?: OR [A-Z]+)?\s+INTO|DELETE\s+FROM|UPDATE(?: OR [A-Z]+)?)\s+(SET\b|\w*)`)

func TestEveryTableHasAWriter(t *testing.T) {
	s := Must(store.Open(t.TempDir()))(t)
	defer s.Close()
	for _, table := range Must(store.Get(s, func(tx *store.Tx) ([]string, error) {
		return store.Column[string](tx, "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%'")
	}))(t) {
		if writers[table] == "" {
			t.Errorf("the table %s is not in writers", table)
		}
	}
}

func TestOnlyItsWriterWritesATable(t *testing.T) {
	OK(t, fs.WalkDir(os.DirFS("../.."), ".", func(file string, _ fs.DirEntry, err error) error {
		inProgram := strings.HasPrefix(file, "internal/") || strings.HasPrefix(file, "cmd/")
		if err != nil || !inProgram || !strings.HasSuffix(file, ".go") || strings.HasSuffix(file, "_test.go") {
			return err
		}
		pkg := strings.TrimPrefix(path.Dir(file), "internal/")
		for _, declaration := range Must(parser.ParseFile(token.NewFileSet(), "../../"+file, nil, parser.SkipObjectResolution))(t).Decls {
			if f, ok := declaration.(*ast.FuncDecl); ok && pkg+"."+f.Name.Name == anyTable {
				continue
			}
			for _, table := range tablesWritten(declaration) {
				if writers[table] != pkg {
					t.Errorf("%s writes the table %q, whose writer is %q", file, table, writers[table])
				}
			}
		}
		return nil
	}))
}

func tablesWritten(code ast.Node) (tables []string) {
	for node := range ast.Preorder(code) {
		literal, ok := node.(*ast.BasicLit)
		if !ok || literal.Kind != token.STRING {
			continue
		}
		sql, _ := strconv.Unquote(literal.Value)
		for _, match := range written.FindAllStringSubmatch(sql, -1) {
			if match[1] != "SET" { // ON CONFLICT DO UPDATE SET
				tables = append(tables, match[1])
			}
		}
	}
	return tables
}
