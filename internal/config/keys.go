package config

import (
	"maps"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/crypto/ssh"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/lazyregexp"
)

// Schema returns a JSON Schema of writehold.yaml, for editors.
func Schema() []byte {
	root := maps.Clone(fileShape.schema)
	root["$schema"], root["title"] = "http://json-schema.org/draft-07/schema#", "writehold.yaml"
	return append(marshal(root, json.Deterministic(true), jsontext.WithIndent("  ")), '\n')
}

var fileShape = object(func(k *keys, f *File) {
	field(k, "approvers", "The people who may sign, by name.", byName(approverShape), &f.Approvers)
	field(k, "admins", "Who must sign a change of this file.", adminsShape, &f.Admins)
	field(k, "auditors", "The people who may read every call and record, by name.", byName(auditorShape), &f.Auditors)
	field(k, "agents", "The programs that call tools, by name.", byName(agentShape), &f.Agents)
	field(k, "removed", "The names of people who have left. No token or sign-in of theirs is taken.",
		set(oidcIdentity), &f.Removed)
	field(k, "approval", "Who answers a held call, and how long everybody waits.", object(approvalKeys), &f.Approval)
	field(k, "retention", "How long payloads are kept.", retentionShape, &f.Retention)
	field(k, "servers", "The MCP servers and sites, by name.", byName(serverShape), &f.Servers)
	field(k, "rules", "Rules that allow, ask about or deny calls. Their order never matters.", ruleList, &f.Rules)
	field(k, "limits", "Counts and sums that calls may not exceed in a sliding window.", limitList, &f.Limits)
	field(k, "observe", "Until a date, calls that would ask by default pass.", observeShape, &f.Observe)
	field(k, "autonomy", "The autonomy of an agent that sets none, or is not listed.", autonomyShape, &f.Autonomy)
	field(k, "notify", "How people learn that something waits for them.", notifyShape, &f.Notify)
	field(k, "guardrails", "Checks that tighten a verdict whatever the rules say.", guardrailsShape, &f.Guardrails)
	field(k, "exec", "What an agent under `writehold exec` may reach, beyond its project.", execShape, &f.Exec)
	field(k, "store", "The PostgreSQL database that replicas share. Left out, the store is a file in the state folder.", storeShape, &f.Store)
	field(k, "issuers", "Whose access tokens agents may present to serve.", issuerList, &f.Issuers)
	field(k, "sso", "How people sign in to the inbox with OpenID Connect.", pointer(ssoShape), &f.SSO)
	field(k, "evidence", "Where checkpoints and records are sent.", evidenceShape, &f.Evidence)
	field(k, "fleet", "The baseline of every laptop that joins this gateway.", fleetShape, &f.Fleet)
	k.refuse("sandbox", "put it under each server")
	k.refuse("credentials", "put it under each server")
})

var (
	ruleList   = unordered(ruleShape, func(r Rule) string { return r.Name })
	limitList  = unordered(limitShape, func(l Limit) string { return l.Name })
	issuerList = unordered(issuerShape, func(i Issuer) string { return i.Name })
)

var approverShape = object(func(k *keys, a *Approver) {
	field(k, "key", "An OpenSSH public key.", publicKey, &a.Key)
	field(k, "recovery", "The public key that their recovery code stands for.", publicKey, &a.Recovery)
	field(k, "groups", "The groups that they belong to.", textSet, &a.Groups)
	field(k, "slack", "Their Slack member id, for deciding calls with buttons.", slackUser, &a.Slack)
	field(k, "oidc", "What the issuer calls them, such as their email address; or none.", set(oidcIdentity), &a.OIDC)
})

var publicKey = single(anyString, "one OpenSSH public key", func(s string) (string, string) {
	key, _, options, _, err := ssh.ParseAuthorizedKey([]byte(s))
	_, isCertificate := key.(*ssh.Certificate)
	if err != nil || isCertificate || len(options) > 0 || strings.Contains(strings.TrimSpace(s), "\n") {
		return "", "paste the line of a .pub file, or run `writehold approver add`"
	}
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key))), ""
})

var agentShape = object(func(k *keys, a *Agent) {
	field(k, "for", "The person it acts for.", text, &a.For)
	field(k, "token", "sha256:HEX of its bearer token, or a reference to the token.", token, &a.Token)
	field(k, "autonomy", "The most that it may do, whatever the rules allow.", autonomyShape, &a.Autonomy)
})

var autonomyShape = oneOf(ReadOnly, StageOnly, Supervised, Bounded)

var tokenDigest = lazyregexp.Compile(`^sha256:[0-9a-f]{64}$`)

var token = single(anyString, "sha256:HEX or a reference", func(s string) (string, string) {
	if digest := strings.ToLower(s); tokenDigest().MatchString(digest) {
		return digest, ""
	}
	if isReference(s) {
		return s, ""
	}
	return "", "run `writehold agent add`, or write ${env:NAME} or ${file:PATH}"
})

var secret = passing(anyString, "a reference",
	"keep the secret out of this file: write ${env:NAME}, ${file:PATH} or ${secret:NAME}", isReference)

func demandKeys(k *keys, d *Demand) {
	field(k, "approvers", "Names and groups of those who may answer, or operator.", filled(textSet), &d.Approvers)
	field(k, "quorum", "How many different people must agree.", integer(1, 100), &d.Quorum)
}

var adminsShape = orShort(object(demandKeys), filled(textSet), func(d *Demand) *[]string { return &d.Approvers })

func approvalKeys(k *keys, a *Approval) {
	demandKeys(k, &a.Demand)
	field(k, "wait", "How long a held call stays open; 0s answers at once.", pointer(durationOrZero), &a.Wait)
	field(k, "expires", "How long approvers have.", duration, &a.Expires)
	field(k, "collect", "How long after approval the call may still be sent.", duration, &a.Collect)
	field(k, "escalate", "More approvers, for a call that is still undecided after a time.", escalationShape, &a.Escalate)
	field(k, "send", "Send a call once it is approved, even if its agent has gone.", pointer(boolean), &a.Send)
}

var retentionShape = object(func(k *keys, r *Retention) {
	field(k, "details", "How long arguments, previews and results are kept.", duration, &r.Details)
	field(k, "mib_per_requester", "How many MiB of them are kept for each requester.", integer(1, 1<<30), &r.MiB)
})

var serverShape = object(func(k *keys, s *Server) {
	field(k, "command", "The program and its arguments.", commandShape, &s.Command)
	field(k, "url", "The address of an HTTP server.", text, &s.URL)
	field(k, "transport", "sse for an HTTP+SSE server. Left out, writehold finds out.", oneOf("sse"), &s.Transport)
	field(k, "env", "Variables for the program.", byName(verbatim), &s.Env)
	field(k, "headers", "Headers for every HTTP request.", byName(verbatim), &s.Headers)
	field(k, "cwd", "The program's working directory.", text, &s.Cwd)
	siteKeys(k, &s.Site)
	field(k, "timeout", "How long the server has to answer a call.", duration, &s.Timeout)
	field(k, "approval", "Approval settings for this server.", object(approvalKeys), &s.Approval)
	field(k, "observe", "Until a date, its calls that would ask by default pass.", observeShape, &s.Observe)
	field(k, "tools", "What each tool can change, by name or glob.", byName(toolShape), &s.Tools)
	field(k, "pins", "follow accepts and records every change of definitions.", oneOf(PinsFollow), &s.Pins)
	field(k, "shared", "Under serve, one connection for all requesters.", boolean, &s.Shared)
	field(k, "gateway", "The server is another writehold, and is believed when it says that it sent nothing.",
		boolean, &s.Gateway)
	field(k, "bridge", "Offer hosts the modern revision even if the server lacks it.", boolean, &s.Bridge)
	field(k, "methods", "Globs of methods outside MCP that may pass.", textSet, &s.Methods)
	field(k, "allow_http", "Its credentials may go to an http:// url on another machine.", boolean, &s.AllowHTTP)
	field(k, "oauth", "What cannot be discovered about signing in.", pointer(oauthShape), &s.OAuth)
	field(k, "resources", "What its resources and prompts hold.", resourcesShape, &s.Resources)
	k.refuse("returns", "put it on each tool, or under resources:")
	k.refuse("args", "put the arguments in the command's list, as in command: [npx, -y, some-server]")
	field(k, "credentials", "What it reads, stages and writes with.", credentialsShape, &s.Credentials)
	field(k, "sandbox", "What its program may read, write and connect to. Linux only.", pointer(sandboxShape), &s.Sandbox)
	field(k, "allow_unsandboxed", "Its program may run without a sandbox, though it could then forge Slack and sign-on answers.", boolean, &s.AllowUnsandboxed)
	field(k, "intents", "It is no MCP server: a program asks before it makes these writes itself.", boolean, &s.Intents)
})

var commandShape = shape[[]string]{schema: list(verbatim).schema, read: func(r *reader, n *node) []string {
	if n.form == scalar && strings.ContainsAny(n.text, " \t\n") {
		r.fail(n.line, "command is one string with spaces, and no shell will split it", "write a list, as in command: [npx, -y, some-server]")
	}
	return filled(list(verbatim)).read(r, n)
}}

var oauthShape = object(func(k *keys, o *OAuth) {
	field(k, "account", "Whose login serve uses: each person's own, or one for all. Left out, personal.",
		oneOf(AccountPersonal, AccountShared), &o.Account)
	field(k, "grant", "client_credentials signs in without a person.", oneOf("client_credentials"), &o.Grant)
	field(k, "client_id", "The id of a registered client.", text, &o.ClientID)
	field(k, "client_secret", "A reference to the client's secret.", secret, &o.ClientSecret)
	field(k, "private_key", "A reference to a PEM key, for private_key_jwt.", secret, &o.PrivateKey)
	field(k, "client_metadata_url", "The address of a client ID metadata document.", text, &o.ClientMetadataURL)
	field(k, "issuer", "The only issuer that the client's secret may go to.", text, &o.Issuer)
	field(k, "redirect_uri", "The loopback redirect, as it is registered.", redirectURI, &o.RedirectURI)
	field(k, "redirect_port", "The loopback port for the redirect; 0 picks a free one.", integer(0, 65535), &o.RedirectPort)
	field(k, "scopes", "The scopes to ask for.", textSet, &o.Scopes)
})

var (
	class   = oneOf(call.Read, call.Stage, call.Act)
	effects = set(oneOf(call.Mutating, call.External, call.Destructive))
)

var toolShape = orShort(object(func(k *keys, t *Tool) {
	field(k, "class", "What the tool can change.", class, &t.Class)
	field(k, "effects", "How far it reaches.", effects, (*[]call.Effect)(&t.Effects))
	field(k, "read_when", "CEL over args: when it holds, the call is a read.", text, &t.ReadWhen)
	readingKeys(k, &t.Reading)
	field(k, "purpose", "What approvers are told that the tool does.", text, &t.Purpose)
	field(k, "show", "Fields that are safe in records and notifications.", textSet, &t.Show)
	field(k, "scope", "The fields that say where a call reaches, for approvers, grants and the record.",
		fieldSet, &t.Scope)
	field(k, "preview", "A read whose result shows what a call would change.", pointer(previewShape), &t.Preview)
	field(k, "stage", "Also offer stage_TOOL, which prepares a call for writehold_submit.", boolean, &t.Stage)
	field(k, "always_ask", "Ask even if a rule allows the call.", boolean, &t.AlwaysAsk)
	field(k, "repeatable", "The same call again is simply a new call.", boolean, &t.Repeatable)
	field(k, "counterparty", "CEL: whom a call deals with, for counterparty_seen.", text, &t.Counterparty)
	field(k, "once_per", "CEL: the parts of a business key that may be acted on once.", filled(textList), &t.OncePer)
	field(k, "once_with", "A server.tool whose once_per keys this tool shares.", text, &t.OnceWith)
	field(k, "errors", "uncertain, if the tool's error answer may hide a write.", oneOf(ErrorsUncertain), &t.Errors)
	field(k, "retain", "How long this tool's payloads are kept.", duration, &t.Retain)
	field(k, "ignore", "Fields of the definition that may change freely.", textSet, &t.Ignore)
	field(k, "returns", "The labels that a run gets by calling it.", labels, &t.Returns)
	field(k, "redact", "What to remove from its results: credentials, or regular expressions.", patterns, &t.Redact)
	field(k, "call_id", "The argument that receives the call's id.", text, &t.CallID)
	field(k, "reconcile", "A read that tells whether an uncertain call happened.", pointer(reconcileShape), &t.Reconcile)
	field(k, "undo", "The call that takes one of this tool's back.", pointer(undoShape), &t.Undo)
}), class, func(t *Tool) *call.Class { return &t.Class })

var previewShape = object(func(k *keys, p *Preview) {
	field(k, "tool", "A tool of the same server, which is a read for these arguments. None with intents.",
		text, &p.Tool)
	field(k, "args", "Its arguments, each CEL over args.", byName(text), &p.Args)
	field(k, "creates", "CEL over args: when it holds there is nothing to read yet.", text, &p.Creates)
	field(k, "pick", "Takes one item out of a list in the result.", pickShape, &p.Pick)
	field(k, "missing", "CEL over result and error: when it holds, what the call writes does not exist yet.", text, &p.Missing)
	field(k, "take", "CEL over args and result: the part of the result that is the preview.", text, &p.Take)
	field(k, "ignore", "Fields that change by themselves, and are dropped from the preview.", fieldSet, &p.Ignore)
	field(k, "before", "CEL over args and preview: what is there now.", text, &p.Before)
	field(k, "after", "CEL over args and preview: what the call leaves there, or null if it deletes it.", text, &p.After)
	field(k, "edits", "CEL over args: a list of {oldText, newText} that the call applies to before.", text, &p.Edits)
})

var pickShape = object(func(k *keys, p *Pick) {
	field(k, "from", "The field that holds the list. Left out, the result is the list.", fieldPath, &p.From)
	field(k, "where", "CEL over args and item, which holds for exactly one item.", text, &p.Where)
}).requiring("where")

var reconcileShape = object(func(k *keys, r *Reconcile) {
	field(k, "tool", "A tool of the same server, which is a read for these arguments.", text, &r.Tool)
	field(k, "args", "Its arguments, each CEL over args and call_id.", byName(text), &r.Args)
	field(k, "when", "CEL over args, call_id, result and error: when it holds, the write happened.", text, &r.When)
}).requiring("tool", "when")

var fieldSet = set(fieldPath)

var fieldPath = single(anyScalar, "a field", func(s string) (string, string) {
	s = strings.TrimSpace(s)
	if strings.Contains("."+s+".", "..") {
		return "", "write it like path or payee.name"
	}
	return s, ""
})

var ruleShape = object(func(k *keys, r *Rule) {
	field(k, "name", "What records and refusals call the rule.", text, &r.Name)
	verdictKeys(k, r, call.Allow, call.Ask, call.Deny)
	field(k, "when", "CEL: the rule matches only when it holds.", text, &r.When)
	field(k, "reason", "What the model and approvers are told.", text, &r.Reason)
	field(k, "despite", "untrusted: this allow holds even after untrusted input, since its when bounds the destination.", filled(set(oneOf(call.Untrusted))), &r.Despite)
	field(k, "exceptions", "People can lift this deny to an ask, for one run and a set time.", boolean, &r.Exceptions)
	approvalKeys(k, &r.Approval)
}).requiring("name")

func verdictKeys(k *keys, rule *Rule, verdicts ...call.Verdict) {
	for _, verdict := range verdicts {
		read := func(r *reader, n *node) []string {
			if rule.Verdict != "" {
				r.fail(n.line, "a rule has both "+string(rule.Verdict)+" and "+string(verdict), "make it two rules")
			}
			rule.Verdict = verdict
			return filled(textSet).read(r, n)
		}
		field(k, string(verdict), "Globs of server.tool.", shape[[]string]{read, textSet.schema}, &rule.Tools)
	}
}
