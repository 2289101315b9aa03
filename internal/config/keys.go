package config

import (
	"maps"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/crypto/ssh"

	"github.com/writehold/writehold/internal/call"
)

// Schema returns a JSON Schema of writehold.yaml, for editors.
func Schema() []byte {
	root := maps.Clone(fileShape.schema)
	root["$schema"], root["title"] = "http://json-schema.org/draft-07/schema#", "writehold.yaml"
	return append(marshal(root, json.Deterministic(true), jsontext.WithIndent("  ")), '\n')
}

var fileShape = object([]key[File]{
	field("approvers", "The people who may sign, by name.", byName(approverShape), func(f *File) *map[string]Approver { return &f.Approvers }),
	field("admins", "Who must sign a change of this file.", adminsShape, func(f *File) *Demand { return &f.Admins }),
	field("agents", "The programs that call tools, by name.", byName(agentShape), func(f *File) *map[string]Agent { return &f.Agents }),
	field("approval", "Who answers a held call, and how long everybody waits.", object(approvalKeys), func(f *File) *Approval { return &f.Approval }),
	field("retention", "How long payloads are kept.", retentionShape, func(f *File) *Retention { return &f.Retention }),
	field("servers", "The MCP servers, by name.", byName(serverShape), func(f *File) *map[string]Server { return &f.Servers }),
	field("rules", "Rules that allow, ask about or deny calls. Their order never matters.", list(ruleShape), func(f *File) *[]Rule { return &f.Rules }),
	field("limits", "Counts and sums that calls may not exceed in a sliding window.", list(limitShape), func(f *File) *[]Limit { return &f.Limits }),
	field("autonomy", "The autonomy of an agent that sets none, or is not listed.", autonomyShape, func(f *File) *Autonomy { return &f.Autonomy }),
	field("notify", "How people learn that something waits for them.", notifyShape, func(f *File) *Notify { return &f.Notify }),
	field("guardrails", "Checks that tighten a verdict whatever the rules say.", guardrailsShape, func(f *File) *Guardrails { return &f.Guardrails }),
	field("store", "The PostgreSQL database that replicas share. Left out, the store is a file in the state folder.", storeShape, func(f *File) *string { return &f.Store }),
	field("issuers", "Whose access tokens agents may present to serve.", list(issuerShape), func(f *File) *[]Issuer { return &f.Issuers }),
	field("sso", "How people sign in to the inbox with OpenID Connect.", pointer(ssoShape), func(f *File) **SSO { return &f.SSO }),
	field("evidence", "Where checkpoints and records are sent.", evidenceShape, func(f *File) *Evidence { return &f.Evidence }),
	refused[File]("sandbox", "is not a key here", "put it under each server"),
	refused[File]("credentials", "is not a key here", "put it under each server"),
})

var approverShape = object([]key[Approver]{
	field("key", "An OpenSSH public key.", publicKey, func(a *Approver) *string { return &a.Key }),
	field("recovery", "The public key that their recovery code stands for.", publicKey, func(a *Approver) *string { return &a.Recovery }),
	field("groups", "The groups that they belong to.", list(text), func(a *Approver) *[]string { return &a.Groups }),
	field("slack", "Their Slack member id, for deciding calls with buttons.", slackUser, func(a *Approver) *string { return &a.Slack }),
	field("oidc", "What the issuer calls them, such as their email address; or none.", list(oidcIdentity), func(a *Approver) *[]string { return &a.OIDC }),
})

var publicKey = single(schema{"type": "string"}, "one OpenSSH public key", func(s string) (string, string) {
	key, _, options, _, err := ssh.ParseAuthorizedKey([]byte(s))
	_, isCertificate := key.(*ssh.Certificate)
	if err != nil || isCertificate || len(options) > 0 || strings.Contains(strings.TrimSpace(s), "\n") {
		return "", "paste the line of a .pub file, or run `writehold approver add`"
	}
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key))), ""
})

var agentShape = object([]key[Agent]{
	field("for", "The person it acts for.", text, func(a *Agent) *string { return &a.For }),
	field("token", "sha256:HEX of its bearer token, or a reference to the token.", token, func(a *Agent) *string { return &a.Token }),
	field("autonomy", "The most that it may do, whatever the rules allow.", autonomyShape, func(a *Agent) *Autonomy { return &a.Autonomy }),
})

var tokenDigest = regexp.MustCompile(`^sha256:[0-9a-f]{64}$`)

var token = single(schema{"type": "string"}, "sha256:HEX or a reference", func(s string) (string, string) {
	if digest := strings.ToLower(s); tokenDigest.MatchString(digest) {
		return digest, ""
	}
	if isReference(s) {
		return s, ""
	}
	return "", "run `writehold agent add`, or write ${env:NAME} or ${file:PATH}"
})

var secret = single(schema{"type": "string"}, "a reference", func(s string) (string, string) {
	if isReference(s) {
		return s, ""
	}
	return "", "keep the secret out of this file: write ${env:NAME}, ${file:PATH} or ${secret:NAME}"
})

var demandKeys = []key[Demand]{
	field("approvers", "Names and groups of those who may answer, or operator.", filled(list(text)), func(d *Demand) *[]string { return &d.Approvers }),
	field("quorum", "How many different people must agree.", integer(1, 100), func(d *Demand) *int { return &d.Quorum }),
}

var adminsShape = orShort(object(demandKeys), filled(list(text)), func(d *Demand) *[]string { return &d.Approvers })

var approvalKeys = append(within(demandKeys, func(a *Approval) *Demand { return &a.Demand }),
	field("wait", "How long a held call stays open; 0s answers at once.", pointer(duration(true)), func(a *Approval) **Duration { return &a.Wait }),
	field("expires", "How long approvers have.", duration(false), func(a *Approval) *Duration { return &a.Expires }),
	field("collect", "How long after approval the call may still be sent.", duration(false), func(a *Approval) *Duration { return &a.Collect }),
)

var retentionShape = object([]key[Retention]{
	field("details", "How long arguments, previews and results are kept.", duration(false), func(r *Retention) *Duration { return &r.Details }),
})

var serverShape = object([]key[Server]{
	field("command", "The program and its arguments.", commandShape, func(s *Server) *[]string { return &s.Command }),
	field("url", "The address of an HTTP server.", text, func(s *Server) *string { return &s.URL }),
	field("transport", "sse for an HTTP+SSE server. Left out, writehold finds out.", oneOf("sse"), func(s *Server) *string { return &s.Transport }),
	field("env", "Variables for the program.", byName(verbatim), func(s *Server) *map[string]string { return &s.Env }),
	field("headers", "Headers for every HTTP request.", byName(verbatim), func(s *Server) *map[string]string { return &s.Headers }),
	field("cwd", "The program's working directory.", text, func(s *Server) *string { return &s.Cwd }),
	field("timeout", "How long the server has to answer a call.", duration(false), func(s *Server) *Duration { return &s.Timeout }),
	field("approval", "Approval settings for this server.", object(approvalKeys), func(s *Server) *Approval { return &s.Approval }),
	field("tools", "What each tool can change, by name or glob.", byName(toolShape), func(s *Server) *map[string]Tool { return &s.Tools }),
	field("pins", "follow accepts and records every change of definitions.", oneOf(PinsFollow), func(s *Server) *string { return &s.Pins }),
	field("shared", "Under serve, one connection for all requesters.", boolean, func(s *Server) *bool { return &s.Shared }),
	field("bridge", "Offer hosts the modern revision even if the server lacks it.", boolean, func(s *Server) *bool { return &s.Bridge }),
	field("methods", "Globs of methods outside MCP that may pass.", list(text), func(s *Server) *[]string { return &s.Methods }),
	field("allow_http", "Its credentials may go to an http:// url on another machine.", boolean, func(s *Server) *bool { return &s.AllowHTTP }),
	field("oauth", "What cannot be discovered about signing in.", pointer(oauthShape), func(s *Server) **OAuth { return &s.OAuth }),
	field("resources", "What its resources and prompts hold.", resourcesShape, func(s *Server) *Resources { return &s.Resources }),
	refused[Server]("returns", "is not a key here", "put it on each tool, or under resources:"),
	refused[Server]("args", "is not a key here", "put the arguments in the command's list, as in command: [npx, -y, some-server]"),
	field("credentials", "What it reads, stages and writes with.", credentialsShape, func(s *Server) *Credentials { return &s.Credentials }),
	field("sandbox", "What its program may read, write and connect to. Linux only.", pointer(sandboxShape), func(s *Server) **Sandbox { return &s.Sandbox }),
	field("allow_unsandboxed", "Its program may run without a sandbox, though it could then forge Slack and sign-on answers.", boolean, func(s *Server) *bool { return &s.AllowUnsandboxed }),
	field("intents", "It is no MCP server: a program asks before it makes these writes itself.", boolean, func(s *Server) *bool { return &s.Intents }),
})

var commandShape = shape[[]string]{schema: list(verbatim).schema, read: func(r *reader, n *node) []string {
	if n.form == scalar && strings.ContainsAny(n.text, " \t\n") {
		r.fail(n.line, "command is one string with spaces, and no shell will split it", "write a list, as in command: [npx, -y, some-server]")
	}
	return filled(list(verbatim)).read(r, n)
}}

var oauthShape = object([]key[OAuth]{
	field("grant", "client_credentials signs in without a person.", oneOf("client_credentials"), func(o *OAuth) *string { return &o.Grant }),
	field("client_id", "The id of a registered client.", text, func(o *OAuth) *string { return &o.ClientID }),
	field("client_secret", "A reference to the client's secret.", secret, func(o *OAuth) *string { return &o.ClientSecret }),
	field("private_key", "A reference to a PEM key, for private_key_jwt.", secret, func(o *OAuth) *string { return &o.PrivateKey }),
	field("client_metadata_url", "The address of a client ID metadata document.", text, func(o *OAuth) *string { return &o.ClientMetadataURL }),
	field("issuer", "The only issuer that the client's secret may go to.", text, func(o *OAuth) *string { return &o.Issuer }),
	field("redirect_port", "The loopback port for the redirect; 0 picks a free one.", integer(0, 65535), func(o *OAuth) *int { return &o.RedirectPort }),
	field("scopes", "The scopes to ask for.", list(text), func(o *OAuth) *[]string { return &o.Scopes }),
})

var (
	class   = oneOf(call.Read, call.Stage, call.Act)
	effects = list(oneOf(call.Mutating, call.External, call.Destructive))
)

var toolShape = orShort(object([]key[Tool]{
	field("class", "What the tool can change.", class, func(t *Tool) *call.Class { return &t.Class }),
	field("effects", "How far it reaches.", effects, func(t *Tool) *[]call.Effect { return (*[]call.Effect)(&t.Effects) }),
	field("read_when", "CEL over args: when it holds, the call is a read.", text, func(t *Tool) *string { return &t.ReadWhen }),
	field("purpose", "What approvers are told that the tool does.", text, func(t *Tool) *string { return &t.Purpose }),
	field("show", "Fields that are safe in records and notifications.", list(text), func(t *Tool) *[]string { return &t.Show }),
	field("scope", "The arguments that say where a call reaches, for approvers and the record.", list(fieldPath), func(t *Tool) *[]string { return &t.Scope }),
	field("preview", "A read whose result shows what a call would change.", pointer(previewShape), func(t *Tool) **Preview { return &t.Preview }),
	field("stage", "Also offer stage_TOOL, which prepares a call for writehold_submit.", boolean, func(t *Tool) *bool { return &t.Stage }),
	field("always_ask", "Ask even if a rule allows the call.", boolean, func(t *Tool) *bool { return &t.AlwaysAsk }),
	field("repeatable", "The same call again is simply a new call.", boolean, func(t *Tool) *bool { return &t.Repeatable }),
	field("counterparty", "CEL: whom a call deals with, for counterparty_seen.", text, func(t *Tool) *string { return &t.Counterparty }),
	field("once_per", "CEL: the parts of a business key that may be acted on once.", filled(list(text)), func(t *Tool) *[]string { return &t.OncePer }),
	field("once_with", "A server.tool whose once_per keys this tool shares.", text, func(t *Tool) *string { return &t.OnceWith }),
	field("errors", "uncertain, if the tool's error answer may hide a write.", oneOf(ErrorsUncertain), func(t *Tool) *string { return &t.Errors }),
	field("retain", "How long this tool's payloads are kept.", duration(false), func(t *Tool) *Duration { return &t.Retain }),
	field("ignore", "Fields of the definition that may change freely.", list(text), func(t *Tool) *[]string { return &t.Ignore }),
	field("returns", "The labels that a run gets by calling it.", labels, func(t *Tool) *[]call.Label { return &t.Returns }),
	field("redact", "What to remove from its results: credentials, or regular expressions.", patterns, func(t *Tool) *[]string { return &t.Redact }),
	field("call_id", "The argument that receives the call's id.", text, func(t *Tool) *string { return &t.CallID }),
	field("reconcile", "A read that tells whether an uncertain call happened.", pointer(reconcileShape), func(t *Tool) **Reconcile { return &t.Reconcile }),
}), class, func(t *Tool) *call.Class { return &t.Class })

var previewShape = object([]key[Preview]{
	field("tool", "A read tool of the same server.", text, func(p *Preview) *string { return &p.Tool }),
	field("args", "Its arguments, each CEL over args.", byName(text), func(p *Preview) *map[string]string { return &p.Args }),
	field("creates", "CEL over args: when it holds there is nothing to read yet.", text, func(p *Preview) *string { return &p.Creates }),
	field("pick", "Takes one item out of a list in the result.", pickShape, func(p *Preview) *Pick { return &p.Pick }),
	field("missing", "CEL over result and error: when it holds, what the call writes does not exist yet.", text, func(p *Preview) *string { return &p.Missing }),
	field("ignore", "Fields that change by themselves, and are dropped from the preview.", list(fieldPath), func(p *Preview) *[]string { return &p.Ignore }),
	field("before", "CEL over args and preview: what is there now.", text, func(p *Preview) *string { return &p.Before }),
	field("after", "CEL over args and preview: what the call leaves there, or null if it deletes it.", text, func(p *Preview) *string { return &p.After }),
	field("edits", "CEL over args: a list of {oldText, newText} that the call applies to before.", text, func(p *Preview) *string { return &p.Edits }),
}).requiring("tool")

var pickShape = object([]key[Pick]{
	field("from", "The field that holds the list. Left out, the result is the list.", fieldPath, func(p *Pick) *string { return &p.From }),
	field("where", "CEL over args and item, which holds for exactly one item.", text, func(p *Pick) *string { return &p.Where }),
}).requiring("where")

var fieldPath = single(anyScalar, "a field", func(s string) (string, string) {
	s = strings.TrimSpace(s)
	if strings.Contains("."+s+".", "..") {
		return "", "write it like path or payee.name"
	}
	return s, ""
})

var ruleShape = object([]key[Rule]{
	field("name", "What records and refusals call the rule.", text, func(r *Rule) *string { return &r.Name }),
	verdictKey(call.Allow), verdictKey(call.Ask), verdictKey(call.Deny),
	field("when", "CEL: the rule matches only when it holds.", text, func(r *Rule) *string { return &r.When }),
	field("reason", "What the model and approvers are told.", text, func(r *Rule) *string { return &r.Reason }),
	field("despite", "untrusted: this allow holds even after untrusted input, since its when bounds the destination.", filled(list(oneOf(call.Untrusted))), func(r *Rule) *[]call.Label { return &r.Despite }),
	field("exceptions", "People can lift this deny to an ask, for one run and a set time.", boolean, func(r *Rule) *bool { return &r.Exceptions }),
}, within(approvalKeys, func(r *Rule) *Approval { return &r.Approval })).requiring("name")

func verdictKey(verdict call.Verdict) key[Rule] {
	k := field(string(verdict), "Globs of server.tool.", filled(list(text)), func(r *Rule) *[]string { return &r.Tools })
	readTools := k.read
	k.read = func(r *reader, n *node, rule *Rule) {
		if rule.Verdict != "" {
			r.fail(n.line, "a rule has both "+string(rule.Verdict)+" and "+string(verdict), "make it two rules")
		}
		rule.Verdict = verdict
		readTools(r, n, rule)
	}
	return k
}
