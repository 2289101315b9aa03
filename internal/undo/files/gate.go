package files

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/writehold/writehold/internal/approval/reversal"
	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/gate"
	"github.com/writehold/writehold/internal/policy"
)

// Sender is the name under which the gate knows this package's undos.
const Sender = "files"

// An Undoer is the gate.Undoer of calls whose tools run on the gateway's own machine, if it is not serving.
type Undoer struct{ Gate *gate.Gate }

// WhyNoUndo makes the copy that Keep would, since nothing less shows that it can be made.
func (u Undoer) WhyNoUndo(s *gate.Subject, facts policy.Facts) string {
	if _, err := u.copy(s, facts); err != nil {
		return err.Error()
	}
	return ""
}

// Keep returns a Copy.
func (u Undoer) Keep(_ context.Context, s *gate.Subject, facts policy.Facts) ([]byte, error) {
	c, err := u.copy(s, facts)
	if err != nil {
		return nil, err
	}
	return encode(c)
}

func (u Undoer) copy(s *gate.Subject, facts policy.Facts) (*Copy, error) {
	if why := s.Tool.WhyNoRestore(s.Call.Effects); why != "" {
		return nil, errors.New(why)
	}
	if u.Gate.Serving {
		return nil, errors.New("under serve, writehold cannot tell that its own disk has the agent's files")
	}
	return Keep(s.Tool, facts, u.bounds)
}

func (u Undoer) bounds(path string) error {
	if u.Gate.Shares != nil && !u.Gate.Shares(path) {
		return errors.New("is outside the project, or is one of the files that exec guards")
	}
	return nil
}

func encode(value any) ([]byte, error) {
	text, err := json.Marshal(value)
	if err != nil {
		return nil, errors.New("a file's name is not UTF-8")
	}
	return text, nil
}

// kept is the Data of a reversal.
type kept struct {
	*Change `json:",embed"`
	Machine string `json:"machine"`
}

// machineOf tells whose files they are. Only a store in PostgreSQL can be another machine's.
func machineOf(g *gate.Gate) (name string) {
	if g.Store.Shared() {
		name, _ = os.Hostname()
	}
	return fmt.Sprint(os.Geteuid(), "@", name)
}

// Reverse gives the undo the call's own tool and arguments, so that it meets
// the rules, risks and approvers of that very write. Its preview says what it does.
func (u Undoer) Reverse(_ context.Context, s *gate.Subject, before []byte, _ gate.Answer) (*reversal.Reversal, error) {
	var c Copy
	if err := json.Unmarshal(before, &c); err != nil {
		return nil, errors.New("the copy of its files cannot be read")
	}
	change, err := c.Compare(u.bounds)
	if err != nil {
		return nil, err
	}
	data, err := encode(kept{change, machineOf(u.Gate)})
	return &reversal.Reversal{
		Sender: Sender, Tool: s.Call.Tool, Params: s.Params, Data: data,
		Preview: change.Preview(slices.Sorted(maps.Keys(s.Args))), Touches: change.Touches(),
	}, err
}

// Reach returns the way in which a gateway sends these undos.
func Reach(g *gate.Gate) gate.UndoReach {
	return func(u *gate.Undo) (gate.Kind, func()) {
		var k kept
		if g.Serving || json.Unmarshal(u.Reversal.Data, &k) != nil || k.Change == nil || k.Machine != machineOf(g) {
			return nil, nil
		}
		return &restorer{k.Change, u}, func() {}
	}
}

// A restorer is the gate.Kind of an undo that writehold carries out itself.
type restorer struct {
	change *Change
	undo   *gate.Undo
}

func (r *restorer) Route(_ *authority.Snapshot, c *call.Call) (launch string, refusal *call.Refusal) {
	c.Instance = r.undo.Original.Instance
	return "none: writehold puts the files back itself", nil
}

func (r *restorer) Admit(context.Context, *gate.Subject) *call.Refusal { return nil }

func (r *restorer) Look(context.Context, *gate.Subject) (map[string]string, error) {
	return r.change.Look()
}

func (r *restorer) Execute(context.Context, *gate.Dispatch) gate.Answer {
	begun, err := r.change.Restore()
	switch {
	case err == nil:
		return gate.Answer{Outcome: call.Outcome{State: call.Succeeded}}
	case begun:
		why := call.Refuse(call.CodeOutcomeUncertain, "only some of its files may have been put back").Because(err)
		return gate.Answer{Outcome: call.Outcome{State: call.Uncertain, Refusal: *why}}
	}
	why := call.Refuse(call.CodeStalePreview, "its files could not be put back, and none was changed").Because(err)
	return gate.Answer{Outcome: call.Outcome{State: call.NotSent, Refusal: *why}}
}
