// Package model tests that what lands is what was done. It draws what agents and the person do with
// git, plays that through the real binary, and judges the outcome with an oracle that knows only
// which lines each of them wrote and removed. It imports nothing of the product.
//
//	go test ./internal/work/model -v -timeout 0 -rapid.checks 500 -rapid.seed 7
//
// rapid derives each sequence's seed by adding to the one before, so processes that share a search
// need seeds that are far apart. These variables narrow a search; all but the first take a list with commas:
//
//	OARLOCK_MODEL_BINARY      another oarlock to test, in place of this tree's
//	OARLOCK_MODEL_SHAPES      job, chain, parallel
//	OARLOCK_MODEL_MOVES       names from the tables agentMoves and personMoves; stop, push, undo
//	OARLOCK_MODEL_PROPERTIES  the values of the type property
//
// With OARLOCK_MODEL_TRANSCRIPTS set to a folder, each failing sequence is written there and the search continues.
package model

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"oarlock/internal/testkit"
)

func TestMain(m *testing.M) {
	// The command line is parsed later, and wins.
	for name, value := range map[string]string{"rapid.checks": "16", "rapid.seed": "1", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	m.Run()
}

func TestWhatLandsIsWhatWasDone(t *testing.T) {
	machine := newMachine(t)
	wanted := chosen(t, "PROPERTIES", properties)
	sequences := drawSequences(t)
	transcripts := os.Getenv("OARLOCK_MODEL_TRANSCRIPTS")
	// Shrinking comes back to the same sequence many times.
	played := map[string]*verdict{}
	tally := map[string]int{}
	defer func() { t.Logf("%d different sequences: %v", len(played), tally) }()

	rapid.Check(t, func(rt *rapid.T) {
		s := sequences.Draw(rt, "sequence")
		v, known := played[s.GoString()]
		if !known {
			v = machine.play(s)
			v.faults = slices.DeleteFunc(v.faults, func(f fault) bool { return !slices.Contains(wanted, f.property) })
			played[s.GoString()] = v
			for _, fact := range v.facts {
				tally[fact]++
			}
		}
		switch {
		case len(v.faults) == 0:
		case transcripts == "":
			rt.Log("\n" + v.String())
			rt.Fatal(v.faults[0])
		case !known:
			file := filepath.Join(transcripts, fmt.Sprintf("%s-%02d-%d-%d.txt", v.faults[0].property, s.length(), os.Getpid(), len(played)))
			machine.Write(file, s.GoString()+"\n"+v.String())
			tally["failed"]++
		}
	})
	testkit.Equal(t, "failing sequences in "+transcripts, tally["failed"], 0)
}

// chosen is the part of all that the variable OARLOCK_MODEL_name lists, or all of it.
func chosen[T ~string](t *testing.T, name string, all []T) []T {
	list := os.Getenv("OARLOCK_MODEL_" + name)
	if list == "" {
		return all
	}
	words := strings.Split(list, ",")
	for _, word := range words {
		if !slices.Contains(all, T(word)) {
			t.Fatalf("OARLOCK_MODEL_%s: %q is not one of %v", name, word, all)
		}
	}
	return slices.DeleteFunc(slices.Clone(all), func(v T) bool { return !slices.Contains(words, string(v)) })
}
