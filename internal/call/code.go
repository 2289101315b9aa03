package call

// A Code names why a call was not simply answered by its server.
type Code string

// The codes. docs/reference/codes.md is generated from their comments, each of which says
// what happened, whether anything was sent, and what to do next.
const (
	// CodeApprovalPending means that the call is waiting for a person's decision. Nothing was sent. Tell an approver,
	// and then repeat the same call or wait for it. Repeating it does not make a second request. See approvals.md.
	CodeApprovalPending Code = "approval_pending"

	// CodeRejected means that a person refused the call, and the text gives their reason. Nothing was sent. Do not
	// retry it, but change course as the reason says.
	CodeRejected Code = "rejected"

	// CodeExpired means that nobody decided before `approval.expires`, or the approved call was not sent within
	// `approval.collect`. Nothing was sent. Make the call again if it is still needed.
	CodeExpired Code = "expired"

	// CodeWithdrawn means that an approver took back their approval, or the person for whom the agent acts cancelled
	// the call. Nothing was sent. Do not retry it.
	CodeWithdrawn Code = "withdrawn"

	// CodePolicyDenied means that a `deny` rule matched or could not be evaluated, in your policy or in your company's
	// baseline. It is also the code when the baseline needs a newer writehold, the agent's person has been removed, or
	// the call's exception has ended. Nothing was sent. Do not retry it. `writehold policy explain ID` shows the rules
	// behind it. See policy.md.
	CodePolicyDenied Code = "policy_denied"

	// CodePolicyChanged means that the policy changed while the call waited, and now denies it or needs more
	// approvals, or that its signatures are no longer valid. Nothing was sent. Make the call again, and it is judged
	// afresh.
	CodePolicyChanged Code = "policy_changed"

	// CodeInvalidArguments means that the arguments are malformed or too large, or do not fit the tool's schema.
	// Nothing was sent. Correct them and call again. See calls.md.
	CodeInvalidArguments Code = "invalid_arguments"

	// CodeInvalidResult means that the server's answer was malformed or did not fit the tool's output schema, so it is
	// withheld. The call was sent, so do not repeat a write. Report the fault to the server's authors. See calls.md.
	CodeInvalidResult Code = "invalid_result"

	// CodeDefinitionChanged means that the tool is new, or its definition differs from the one that was accepted.
	// Nothing was sent. An admin can review it with `writehold pins accept NAME`. See trust.md.
	CodeDefinitionChanged Code = "definition_changed"

	// CodeServerUntrusted means that nobody has trusted this server's command or URL here, or no policy is in force.
	// Nothing was sent. An admin can run `writehold trust` or `writehold apply`. See trust.md.
	CodeServerUntrusted Code = "server_untrusted"

	// CodeStalePreview means that what the call would change is no longer as it was shown. For an undo, it is no
	// longer as the original call left it. Nothing was sent. Read the present state, and make the call again only if
	// it is still right. See previews.md.
	CodeStalePreview Code = "stale_preview"

	// CodeLimitExceeded means that the call would exceed a limit, too many calls are waiting, or too many were
	// rejected. Nothing was sent. Wait before you make more such calls. See limits.md.
	CodeLimitExceeded Code = "limit_exceeded"

	// CodeDuplicate means that this has been done already, or is being done: another call has the same `once_per` key,
	// the record shows that this call was sent or has ended, or it would undo a call a second time. Nothing was sent
	// this time. Do not retry it. See limits.md.
	CodeDuplicate Code = "duplicate"

	// CodeAutonomyExceeded means that the agent's `autonomy` does not allow calls of this class. Nothing was sent. Do
	// not retry it unless an admin changes the policy. See limits.md.
	CodeAutonomyExceeded Code = "autonomy_exceeded"

	// CodeGuardrail means that a guardrail refused the call, or your external check failed. Nothing was sent. Do not
	// reword or encode the call to get it through. See limits.md.
	CodeGuardrail Code = "guardrail"

	// CodeFrozen means that somebody has frozen such calls, here or at your company, or has frozen a person who
	// approved this one. Nothing was sent, and an approval stays valid until its deadline. Try again after an admin
	// has run `writehold unfreeze`. See incidents.md.
	CodeFrozen Code = "frozen"

	// CodeRestored means that the store was restored from a backup or lost its latest records, so it no longer knows
	// what became of the call. It may have been sent. Do not retry it until a person has checked the server. See
	// operations.md.
	CodeRestored Code = "restored"

	// CodeOutcomeUncertain means that this call, or an identical earlier one, got no clear answer. It was sent once,
	// and may or may not have taken effect. Do not retry it. A person has to check the server and run `writehold
	// resolve`. See calls.md.
	CodeOutcomeUncertain Code = "outcome_uncertain"

	// CodeUpstreamUnavailable means that the server could not be reached, turned the request away, or is busy with
	// another write. The text says whether the request was sent. Try again in a moment.
	CodeUpstreamUnavailable Code = "upstream_unavailable"

	// CodeCredentialUnavailable means that the server's credential could not be obtained, or the agent's person has
	// not connected their account. Nothing was sent. The text says what a person has to do. See credentials.md and
	// oauth.md.
	CodeCredentialUnavailable Code = "credential_unavailable"

	// CodeStoreUnavailable means that writehold cannot write its record. The text names the cause, such as a full disk
	// or a process that holds the store. Nothing was sent, unless the text says otherwise. Try again once that is
	// fixed. See operations.md.
	CodeStoreUnavailable Code = "store_unavailable"

	// CodeOverloaded means that the gateway has no room for this agent's call, or for the answer to its read. No write
	// was sent. Try again in a moment, with fewer calls at once. See load.md.
	CodeOverloaded Code = "overloaded"

	// CodeUnknownCall means that this agent has no call with that id on this server. This request sent nothing. Check
	// the id, or make the original call again.
	CodeUnknownCall Code = "unknown_call"

	// CodeUnknownTool means that the server has no such tool. Nothing was sent. List the tools again, and use one of
	// those.
	CodeUnknownTool Code = "unknown_tool"

	// CodeUnknownMethod means that the request's method is not one that writehold passes on. Nothing was sent. If the
	// server needs it, an admin can list it under the server's `methods`. See protocol.md.
	CodeUnknownMethod Code = "unknown_method"
)
