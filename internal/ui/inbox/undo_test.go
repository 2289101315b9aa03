package inbox

import (
	"context"
	"net/url"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/writehold/writehold/internal/approval/reversal"
	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/authority/passkey/passkeytest"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/gate"
	"github.com/writehold/writehold/internal/policy"
	"github.com/writehold/writehold/internal/testenv"
)

// A till is the kind of a payment that can be refunded, and of its refund.
type till struct {
	refunds *atomic.Int32
}

func (till) Route(*authority.Snapshot, *call.Call) (string, *call.Refusal)     { return "a till", nil }
func (till) Admit(context.Context, *gate.Subject) *call.Refusal                { return nil }
func (till) WhyNoUndo(*gate.Subject, policy.Facts) string                      { return "" }
func (till) Keep(context.Context, *gate.Subject, policy.Facts) ([]byte, error) { return nil, nil }

func (till) Reverse(context.Context, *gate.Subject, []byte, gate.Answer) (*reversal.Reversal, error) {
	return &reversal.Reversal{Sender: "till", Tool: "refund"}, nil
}

func (k till) Execute(_ context.Context, d *gate.Dispatch) gate.Answer {
	if d.Undo != nil {
		k.refunds.Add(1)
	}
	return gate.Answer{Outcome: call.Outcome{State: call.Succeeded}}
}

func TestATokenWithoutItsPasskeySendsNoUndo(t *testing.T) {
	w := newWorld(t)
	inForce := testenv.Must(w.Authority.Refresh())
	file := *inForce.File
	rules := testenv.Must(config.Parse("p.yaml", []byte(
		"servers: {till: {command: [till]}}\nrules: [{name: all, allow: till.*}]"))).File
	file.Servers, file.Rules = rules.Servers, rules.Rules
	w.check(w.Authority.Apply(inForce, &file, signer("dana")))
	kind := till{refunds: new(atomic.Int32)}
	w.gate.SendUndos("till", func(*gate.Undo) (gate.Kind, func()) { return kind, func() {} })
	from := call.Origin{Requester: call.Requester{Agent: "clerk", For: "omar"}, RunID: "run"}
	payment := w.gate.Call(t.Context(), &gate.Request{Kind: kind, From: from, Server: "till", Tool: "pay"})
	if payment.Refusal != nil {
		t.Fatal(payment.Refusal)
	}
	paid := payment.Call.ID

	omar := w.signIn("omar")
	stamp := regexp.MustCompile(`name="stamp" value="([^"]+)"`).FindStringSubmatch(omar.page("/undo/call/" + paid))[1]
	form := url.Values{"call": {paid}, "stamp": {stamp}}
	withoutPasskey := omar
	withoutPasskey.device = passkeytest.New(w.origin)
	result := withoutPasskey.submit("undo", form)
	if open := testenv.Must(w.Store.OpenCalls()); result.Error == "" || kind.refunds.Load() != 0 || len(open) != 0 {
		t.Fatalf("with the token alone: %+v, %d sent, %d left open", result, kind.refunds.Load(), len(open))
	}
	if result := omar.submit("undo", form); !strings.Contains(result.Done, "Undid 1") || kind.refunds.Load() != 1 {
		t.Errorf("with the passkey: %+v, %d sent", result, kind.refunds.Load())
	}
}
