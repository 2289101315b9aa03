package writer

import (
	"testing"
	"time"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/protocol"
	"github.com/writehold/writehold/internal/store"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAClaimIsRenewedOnlyWhileItStands(t *testing.T) {
	s, err := store.OpenOrCreate(t.Context(), t.TempDir())
	must(t, err)
	defer s.Close()
	w, err := New(s)
	must(t, err)
	turn, err := w.Turn(t.Context(), "instance", false)
	must(t, err)
	c, claim := &call.Call{ID: call.NewID(), Class: call.Act}, new(Claim)
	must(t, s.Update(func(tx *store.Tx) (err error) {
		claim, err = turn.Claim(tx, c)
		return err
	}))
	began := time.Now()
	claim.sendBy = began.Add(-time.Minute)
	far, past := began.Add(time.Hour), began.Add(-time.Second)

	if sendBy, refusal := claim.renew(far); refusal != nil || !sendBy.After(began) || time.Until(sendBy) > store.SendWithin {
		t.Errorf("renewed until %v: %v", sendBy, refusal)
	}
	if sendBy, _ := claim.renew(past); !sendBy.Equal(past) {
		t.Errorf("renewed past its limit, until %v", sendBy)
	}
	claim.epoch--
	if _, refusal := claim.renew(far); refusal == nil {
		t.Error("renewed after a new statement")
	}
	claim.epoch++
	must(t, s.Update(func(tx *store.Tx) error { return tx.Move(c, call.Uncertain, call.CodeOutcomeUncertain, "") }))
	if _, refusal := claim.renew(far); refusal == nil {
		t.Error("renewed after its sender was taken for dead")
	}
}

func TestASpentChangeTokenMayHideTheWrite(t *testing.T) {
	for answer, want := range map[string]call.State{
		`{"code":403,"data":{"reason":"spent"}}`:   call.Uncertain,
		`{"code":403,"data":{"reason":"expired"}}`: call.Failed,
		`{"code":403}`: call.Failed,
	} {
		if end := Judge(protocol.Reply{Error: wire.Value(answer)}, nil, nil); end.State != want {
			t.Errorf("%s: %s", answer, end.State)
		}
	}
}
