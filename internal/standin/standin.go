// Package standin is a scripted stand-in for Claude Code, for the demo and for tests. It has no model.
// It calls the hooks that it is given as Claude Code does, and obeys their denials.
//
// With -p it runs the lines of its prompt that start with "@", and prints Claude Code's stream:
//
//	@write PATH TEXT   write TEXT and a newline with the Write tool; \n in TEXT starts a line
//	@sh COMMAND        run COMMAND with the Bash tool; $STANDIN_PROMPT is a file with this launch's prompt
//	@background CMD    start CMD with the Bash tool's run_in_background
//	@wait              end the turn, and begin another once those commands have ended; a script's end does the same
//	@say TEXT          say TEXT, with \n as above; the last one is the final text
//	@cost USD          spend that much; the reported cost adds up over a conversation
//	@answer JSON       give a structured answer
//	@fail TEXT         end with that API error
//	@limit DURATION    end with a usage limit that resets after DURATION
//	@next              what follows is for the conversation's next launch; the last part repeats
//
// A resumed conversation keeps its script, unless the new prompt has one. The same prompt in a new
// conversation starts from the first part.
//
// Without -p it stays alive as an interactive session does. Each line of its input is a JSON Request,
// and it answers each with a JSON Response.
package standin

import (
	"cmp"
	"fmt"
	"io"
	"os"

	"github.com/google/uuid"
	"github.com/spf13/pflag"
)

// Program is the name under which oarlock's binary acts as the stand-in. Link it there.
const Program = "claude"

// Main runs the stand-in with Claude Code's arguments, and returns its exit status.
func Main(args []string, in io.Reader, out, errOut io.Writer) int {
	flags := pflag.NewFlagSet(Program, pflag.ContinueOnError)
	flags.ParseErrorsAllowlist.UnknownFlags = true
	headless := flags.BoolP("print", "p", false, "")
	settings := flags.String("settings", "", "")
	id := flags.String("session-id", "", "")
	resume := flags.String("resume", "", "")
	budget := flags.Float64("max-budget-usd", 0, "")

	status := 0
	err := flags.Parse(args)
	s := &session{id: cmp.Or(*resume, *id, uuid.NewString())}
	if err == nil {
		s.dir, err = os.Getwd()
	}
	if err == nil {
		err = s.loadHooks(*settings)
	}
	switch {
	case err != nil:
	case *headless:
		status, err = (&launch{session: s, out: out, resumed: *resume != "", budget: *budget}).run(in)
	default:
		err = s.serve(in, out)
	}
	if err != nil {
		fmt.Fprintln(errOut, "scripted stand-in:", err)
		return 1
	}
	return status
}
