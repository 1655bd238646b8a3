package adapter

// Hooks translates between a CLI's hook calls and oarlock's.
type Hooks interface {
	// ParseHook reads one payload. An event that oarlock has no use for has the type Other.
	ParseHook(payload []byte) (Event, error)
	// EncodeReply is what the hook prints; nil for nothing. It never grants a permission.
	EncodeReply(Event, Reply) []byte
	// IsCLI tells the CLI among a hook's ancestors, by a process's name and arguments.
	IsCLI(name string, args []string) bool
	// ShellConversation is the conversation in whose shell a command runs, by the CLI's variables, or "".
	ShellConversation(Getenv) string
	// ForkParent is the conversation that a fork came from, by the CLI's arguments or the transcript.
	// It is "" while that cannot be known. read reports that the transcript was read, so that
	// asking again would find nothing more.
	ForkParent(e Event, cliArgs []string) (parent string, read bool)
}

// EventType is the moment at which a hook is called.
type EventType string

const (
	SessionStart  EventType = "session-start"
	SessionEnd    EventType = "session-end"
	Prompt        EventType = "prompt"
	BeforeTool    EventType = "before-tool"
	AfterTool     EventType = "after-tool" // also after one that failed
	NeedsInput    EventType = "needs-input"
	TurnEnd       EventType = "turn-end" // also one that failed or was interrupted
	SubagentStart EventType = "subagent-start"
	SubagentEnd   EventType = "subagent-end"
	Other         EventType = "other"
)

// Cause says why a conversation starts or ends.
type Cause string

// The causes. Any other start or end has none.
const (
	Resumed   Cause = "resume"
	Compacted Cause = "compact"
	Cleared   Cause = "clear"
	Forked    Cause = "fork"
)

// Event is one hook call, in terms common to all CLIs.
type Event struct {
	Type           EventType
	Name           string // the CLI's own name for it
	ConversationID string
	SubagentID     string // "" for the main agent
	SubagentType   string
	// HidesSubagents means that between a SubagentStart and its end, a call with no SubagentID may be a subagent's.
	HidesSubagents bool
	Allow          Allow // a level that is no wider than the conversation's permissions; "" if the call does not say
	Dir            string
	Transcript     string
	Cause          Cause
	Parent         string // the conversation that a fork came from, where the call names it
	// Text is the prompt, the question that needs input, or a turn's last message.
	// It is "" for a prompt that the CLI made up itself.
	Text string
	Tool Tool
	// Reminds means that a NeedsInput call may only repeat a prompt that is open, and does not say whose it is.
	Reminds bool

	TakesContext bool // Reply.Context would reach the model
	CanContinue  bool // Reply.Continue would keep the turn going
}

// Tool is the call that a BeforeTool or AfterTool event is about.
type Tool struct {
	CallID  string // "" where the CLI gives none
	Name    string
	Paths   []string // the files that it edits, absolute but not resolved
	Command string   // the shell command, if it is one
	Dir     string   // where Command runs, if not in Event.Dir
	// Replaces means that what is in one of Paths may be thrown away whole, and not only changed.
	Replaces bool
	// MakesWorktree means that the CLI would move the work, or a subagent's, to another git worktree.
	MakesWorktree bool
	Failed        bool
}

// Reply is all that a hook can say. The zero value says nothing.
type Reply struct {
	Deny     string // refuse the tool call, for this reason
	Context  string // tell the model
	Continue string // keep the turn from ending, and tell the model this
	Warning  string // tell the person
}

// Gatekeeper is an adapter whose CLI cannot tell the levels of Allow apart by itself, so that its hook must.
type Gatekeeper interface {
	// Forbids returns the reason to deny a call that the launch's level does not cover, or "".
	// It needs no store, and is asked before anything is claimed.
	Forbids(Event, Getenv) string
}

// WakeSentence is all that waking says to an agent. It arrives as the user's turn, so it carries no sender's text.
const WakeSentence = "You have new oarlock mail."

// RewakeFlag follows `oarlock hook KIND` in the hook of a Sleeper. That hook starts in the
// background at each turn's end, and wakes the agent by printing WakeSentence on stderr and exiting 2.
const RewakeFlag = "--rewake"

// Waker is an adapter whose CLI has a command that starts a turn in an idle conversation.
type Waker interface {
	// WakeArgs are the arguments, without the program, that send WakeSentence.
	WakeArgs(conversationID string) []string
}

// Sleeper is an adapter whose CLI is woken by a hook; see RewakeFlag.
type Sleeper interface {
	// Unattended reports, from a hook's environment, a session that ends with its turn and so cannot be woken.
	Unattended(Getenv) bool
}
