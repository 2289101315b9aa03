package gate

import (
	"context"
	"slices"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/launch"
	"github.com/writehold/writehold/internal/mcp/protocol"
	"github.com/writehold/writehold/internal/policy"
	"github.com/writehold/writehold/internal/policy/opinion"
	"github.com/writehold/writehold/internal/secret/credential"
)

// heldIn returns where a call to an external tool has a credential that this process holds.
func (a *attempt) heldIn() []credential.Finding {
	if !a.tool.Effects.Has(call.External) {
		return nil
	}
	return a.link.gate.held.Find(a.arguments)
}

// consult asks the external check about a call that is not denied, and judges
// the call again with the answer. It asks anew only if the preview has changed.
func (a *attempt) consult(ctx context.Context) {
	c := &a.call
	if c.Verdict == call.Deny || !a.tool.Checked(c) {
		return
	}
	if a.opinion.Verdict == "" || a.opinionOn != c.PreviewDigest {
		a.identify(call.NewID())
		a.runLabels()
		question := opinion.Question{Call: c, Arguments: a.digested(), Preview: a.preview.Raw}
		a.opinion, a.opinionOn = opinion.Ask(ctx, a.route.snapshot.File.Guardrails.Check, question), c.PreviewDigest
		if a.opinion.Reason = a.link.gate.held.Hide(a.opinion.Reason); a.opinion.Failed {
			a.link.gate.options.Warn("refusing call " + c.ID + ", because the external check failed: " + a.opinion.Reason)
		}
	}
	facts := a.facts
	facts.Guards.Check = a.opinion
	a.decide(facts)
}

// guardrailDetail tells the requester what a guardrail objected to.
func (a *attempt) guardrailDetail() string {
	if found := a.decision.Findings; found != nil && a.opinion.Reason == "" {
		return "see " + found[0].Place
	}
	return a.opinion.Reason
}

// redact removes from a server's answer, and from what is said about it, what
// the policy names for the tool. What writehold holds went as the answer came in.
func redact(tool *policy.Tool, reply *protocol.Reply, detail *string) {
	if tool == nil || tool.Redactor == nil {
		return
	}
	*detail = tool.Redactor(*detail)
	reply.Error = credential.EditStrings(reply.Error, tool.Redactor)
	reply.Result = slices.Clone(reply.Result)
	for i, member := range reply.Result {
		reply.Result[i].Value = wire.Value(credential.EditStrings(member.Value, tool.Redactor))
	}
}

// holdCredentials has the guardrails look out for the credentials that a policy names.
func (g *Gate) holdCredentials(file *config.File) {
	if g.heldOf.Load() != file {
		g.held.Add(launch.Credentials(file)...)
		g.heldOf.Store(file)
	}
}
