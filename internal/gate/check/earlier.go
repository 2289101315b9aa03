package check

import "github.com/writehold/writehold/internal/call"

// These checks make sure that a held or staged call is still the one that was looked at.

func sameInstance(k *Case) *finding {
	switch {
	case k.Earlier == nil || k.Earlier.Instance == k.Call.Instance:
		return nil
	case k.held():
		return refuse(call.CodePolicyChanged, "the server's command, address or settings have changed")
	}
	return refuse(call.CodeUnknownCall, "the change was staged on another launch of the server")
}

func sameSandbox(k *Case) *finding {
	if !k.held() || k.Earlier.Sandbox == k.Call.Sandbox {
		return nil
	}
	return &finding{refusal: SandboxChanged()}
}

// SandboxChanged is why a held call ends when its requester comes back in a sandbox with other terms.
func SandboxChanged() *call.Refusal {
	return call.Refuse(call.CodePolicyChanged, "what the agent's sandbox allows has changed")
}

func stillTrusted(k *Case) *finding {
	was := k.Earlier
	if was == nil {
		return nil
	}
	_, trusted := k.Snapshot.File.Server(was.Server) // which is all the trust there is for a server without a launch
	if was.Fingerprint != "" || was.Intent {
		trusted = k.Snapshot.StillTrusted(was.Server, was.Fingerprint)
	}
	switch {
	case !trusted:
		return refuse(call.CodeServerUntrusted, "the server is no longer trusted")
	case k.Snapshot.Removed(was.Server, was.Revision) != nil:
		return refuse(call.CodePolicyChanged, "the server is no longer in the policy")
	}
	return nil
}

func sameDefinition(k *Case) *finding {
	was := k.Earlier
	switch {
	case was == nil:
	case was.Method != "" && !k.Snapshot.Policy.Passes(was.Server, was.Method):
		return refuse(call.CodePolicyChanged, "the server's methods no longer list it")
	case was.ToolDigest != "" && k.held() && !k.Snapshot.Pinned(was.Server, was.Tool, was.ToolDigest):
		return refuse(call.CodeDefinitionChanged, "the tool's definition is no longer accepted")
	case was.ToolDigest != k.Call.ToolDigest && k.held():
		return refuse(call.CodeDefinitionChanged, "the server no longer offers the definition that the approvers were shown")
	case was.ToolDigest != k.Call.ToolDigest:
		return refuse(call.CodeDefinitionChanged, "the tool's definition has changed since the change was staged")
	}
	return nil
}

// sameToolEntry ends a held call that today's policy would have stored or shown differently.
func sameToolEntry(k *Case) *finding {
	var change string
	switch {
	case !k.held():
		return nil
	case !k.Earlier.Governed() && k.Call.Governed():
		change = "no longer takes it for a plain read"
	case k.LacksCallID:
		change = "now puts the call's id in an argument"
	case k.Tool.NeedsPreview(k.Call.Class) && k.Earlier.PreviewDigest == "":
		change = "now shows approvers a preview of it"
	case k.Tool.Preview == nil && !k.Tool.HasBuiltinPreviews() && k.Earlier.PreviewDigest != "" && k.Approval != nil &&
		k.Call.Undoes == "":
		change = "the preview that the approvers saw cannot be fetched again"
	default:
		return nil
	}
	return refuse(call.CodePolicyChanged, "the policy changed, and "+change)
}

func validApproval(k *Case) *finding {
	a := k.Approval
	if a == nil {
		return nil
	}
	switch deadline := a.Latest.Add(k.rules.Collect); {
	case !a.Met && a.Suspended:
		return refuse(call.CodeFrozen, "somebody who approved it is frozen")
	case !a.Met:
		return refuse(call.CodePolicyChanged, "it lacks valid signatures from the approvers that the policy now demands")
	case k.Earlier.CollectBy.After(deadline) && !k.Facts.Now.Before(deadline):
		return refuse(call.CodePolicyChanged, "its approval is older than the policy now allows")
	case a.Unattended:
		return refuse(call.CodeUpstreamUnavailable,
			"neither an approver nor the policy has asked to send it without the agent")
	}
	return nil
}

func samePaths(k *Case) *finding {
	if !k.PathsChanged {
		return nil
	}
	return refuse(call.CodeStalePreview, "a path in it no longer leads where it did when it was judged")
}

func samePreview(k *Case) *finding {
	switch {
	case !k.PreviewChanged:
		return nil
	case k.held():
		return &finding{refusal: StalePreview()}
	}
	return refuse(call.CodeStalePreview, "what it would change is no longer what it was when it was staged, so it has to be staged again")
}

// StalePreview is why a held call ends when its preview is seen to have changed.
func StalePreview() *call.Refusal {
	return call.Refuse(call.CodeStalePreview, "what it would change is no longer what the approvers were shown")
}
