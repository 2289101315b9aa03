package intent

import (
	"context"

	"github.com/writehold/writehold/internal/approval/preview"
	"github.com/writehold/writehold/internal/approval/preview/local"
	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/gate"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/policy"
	"github.com/writehold/writehold/internal/undo/files"
)

// A kind is one request about an intent, as a gate.Kind.
type kind struct {
	files.Undoer
	instance, place string
	here            bool       // the requester is this process's user, on this machine, and in no sandbox
	arguments       wire.Value // as the gate handed them over
}

// Route leads to nothing that could be started: the entry in the policy is all the trust there is.
func (k *kind) Route(snapshot *authority.Snapshot, c *call.Call) (launch string, refusal *call.Refusal) {
	if !snapshot.File.Servers[c.Server].Intents {
		return "", call.Refuse(call.CodeServerUntrusted, "the policy in force has no server of this name that takes intents")
	}
	c.Instance, c.ModeCause = k.instance, call.CauseIntents
	launch = "none: the agent runs this call itself"
	if k.place != "" {
		launch += ", and says that it will run in " + k.place
	}
	return launch, nil
}

// Admit stands in for the pin and the schema, which an intent lacks.
func (k *kind) Admit(_ context.Context, s *gate.Subject) *call.Refusal {
	folded := make(map[string]bool, len(s.Args))
	for name := range s.Args {
		folded[wire.Fold(name)] = true
	}
	if len(folded) < len(s.Args) { // a rule would read one, and a program perhaps the other
		return call.Refuse(call.CodeInvalidArguments, "two arguments have names that differ only by case")
	}
	return nil
}

// Preview makes kind a gate.Previewer.
func (k *kind) Preview(s *gate.Subject, facts policy.Facts) func(context.Context) preview.Preview {
	return local.Preview(s.Tool, facts, k.here)
}

// Execute hands the stored arguments to the requester.
func (k *kind) Execute(_ context.Context, d *gate.Dispatch) gate.Answer {
	k.arguments = d.Params.Get("arguments")
	outcome := call.Outcome{State: call.Sending}
	if !d.Claimed() {
		outcome.Reason = "the agent makes this read itself, and does not report how it went"
	}
	return gate.Answer{Outcome: outcome}
}

// status says what the requester does next.
func (k *kind) status(result gate.Result) Status {
	c := result.Call
	s := Status{ID: c.ID, State: c.State, Next: StepStop}
	if result.Receipt != nil {
		result.Receipt(true)
	}
	if result.Refusal == nil {
		s.Deadline = c.Deadline()
	}
	switch {
	case result.Executed:
		s.Next, s.Arguments = StepRun, k.arguments
		return s
	case result.Refusal == nil && c.State == call.Approved:
		s.Next = StepClaim
		return s
	case result.Refusal == nil && c.State == call.Pending:
		s.Next = StepWait
	}
	notice := result.Notice(func(string) string {
		return "Later, make the same call again, with exactly the same input, to get the outcome."
	})
	if notice == nil {
		notice = &gate.Notice{Text: result.WithoutReply()}
	}
	s.Code, s.Message, s.Retry = notice.Code, notice.Text, notice.Retry
	return s
}
