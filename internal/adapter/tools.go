package adapter

// ToolClass says what one of a CLI's own tools can do to the work, and so how its calls are guarded.
type ToolClass string

const (
	Unclassed ToolClass = ""
	Inert     ToolClass = "inert"     // it reads, plans or talks
	Edits     ToolClass = "edits"     // ParseHook gives its Paths
	Runs      ToolClass = "runs"      // ParseHook gives its Command
	Delegates ToolClass = "delegates" // what it starts makes calls of its own, which reach the hooks
	Moves     ToolClass = "moves"     // it can take the work elsewhere, and ParseHook sets MakesWorktree when it would
	Unseen    ToolClass = "unseen"    // it can act, and the CLI shows that to no hook
)

// Classifier is an adapter that knows its CLI's tools. An e2e test fails when the CLI offers one that is Unclassed.
type Classifier interface {
	ClassOf(tool string) ToolClass
}

// Versioned is an adapter that has been tested with the real CLI.
type Versioned interface {
	// TestedVersion is the newest such version, which .ci/install pins.
	TestedVersion() string
}
