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
	field(k, "approvers", "The people who may approve calls, by name. See policy.md.",
		byName(approverShape), &f.Approvers)
	field(k, "admins", "Who must sign a change of this file. Write a list of names and groups, or a mapping. "+
		"See trust.md. Default: all approvers who have keys.", adminsShape, &f.Admins)
	field(k, "auditors", "The people who may read every call and record, by name. For somebody who is also an "+
		"approver, write `NAME: {}`. See gateway.md.", byName(auditorShape), &f.Auditors)
	field(k, "agents", "The agents that call tools, by name. See policy.md.", byName(agentShape), &f.Agents)
	field(k, "removed", "The names and identities of people who have left. writehold accepts no token or sign-in of "+
		"theirs. See incidents.md.", set(oidcIdentity), &f.Removed)
	field(k, "approval", "Who may approve a held call, and how long everybody waits. A server or a rule can "+
		"override each of these keys. See approvals.md.", object(approvalKeys), &f.Approval)
	field(k, "retention",
		"How long, and how much of, calls' arguments, previews and results are kept. See evidence.md.",
		retentionShape, &f.Retention)
	field(k, "servers", "The MCP servers, sites and hosts' built-in tools, by name. See policy.md.",
		byName(serverShape), &f.Servers)
	field(k, "rules", "The rules that allow, ask about or deny calls. Their order never matters. See policy.md.",
		ruleList, &f.Rules)
	field(k, "limits",
		"Limits on the number of calls, or on the sum of their amounts, in a period of time. See limits.md.",
		limitList, &f.Limits)
	field(k, "observe",
		"Until a date, lets calls pass that would be held only because no rule allows them. See testing-policies.md.",
		observeShape, &f.Observe)
	field(k, "autonomy", "The most that an agent may do, if it has no `autonomy` of its own or is not listed. See "+
		"limits.md. Default: `bounded`.", autonomyShape, &f.Autonomy)
	field(k, "notify", "How people are told that something is waiting for them. See notifications.md.",
		notifyShape, &f.Notify)
	field(k, "guardrails", "Checks that can hold or refuse a call, whatever the rules say. See limits.md.",
		guardrailsShape, &f.Guardrails)
	field(k, "exec", "What an agent under `writehold exec` may reach, beyond its project. See exec.md.",
		execShape, &f.Exec)
	field(k, "store", "The address of a PostgreSQL database that several gateways share. Give its password as a "+
		"reference. See gateway.md. Default: a SQLite file in the state folder.", storeShape, &f.Store)
	field(k, "issuers",
		"The identity providers whose access tokens agents may present to `writehold serve`. See identity.md.",
		issuerList, &f.Issuers)
	field(k, "sso", "How people sign in to the web inbox with OpenID Connect. See identity.md.",
		pointer(ssoShape), &f.SSO)
	field(k, "evidence", "Where copies of the record, and checkpoints of it, are sent. See evidence.md.",
		evidenceShape, &f.Evidence)
	field(k, "fleet", "The baseline: rules and limits for every laptop that joins this gateway. See fleet.md.",
		fleetShape, &f.Fleet)
	k.refuse("sandbox", "put it under each server")
	k.refuse("credentials", "put it under each server")
})

var (
	ruleList   = unordered(ruleShape, func(r Rule) string { return r.Name })
	limitList  = unordered(limitShape, func(l Limit) string { return l.Name })
	issuerList = unordered(issuerShape, func(i Issuer) string { return i.Name })
)

var approverShape = object(func(k *keys, a *Approver) {
	field(k, "key",
		"Their OpenSSH public key. Each key may be listed once. Somebody who has an `oidc` identity needs none.",
		publicKey, &a.Key)
	field(k, "recovery",
		"The public key that belongs to their recovery code. `writehold approver add` writes it. See trust.md.",
		publicKey, &a.Recovery)
	field(k, "groups", "The groups that they belong to. You can name a group wherever you list approvers.",
		textSet, &a.Groups)
	field(k, "slack",
		"Their Slack member id, so that they can decide calls with Slack's buttons. See notifications.md.",
		slackUser, &a.Slack)
	field(k, "oidc", "What your identity provider calls them, such as their email address. Write `none` if they "+
		"have no account. See identity.md.", set(oidcIdentity), &a.OIDC)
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
	field(k, "for", "The person for whom the agent acts. Default: the OS user.", text, &a.For)
	field(k, "token",
		"Its bearer token for `writehold serve`, as `sha256:HEX` or as a reference to the token. See identity.md.",
		token, &a.Token)
	field(k, "autonomy",
		"The most that the agent may do, whatever the rules allow. See limits.md. Default: the file's `autonomy`.",
		autonomyShape, &a.Autonomy)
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
	field(k, "approvers", "The names and groups of those who may approve. `operator` stands for the person for whom "+
		"the agent acts, who otherwise may not. Default: any approver.", filled(textSet), &d.Approvers)
	field(k, "quorum", "How many different people must approve. Default: 1.", integer(1, 100), &d.Quorum)
}

var adminsShape = orShort(object(func(k *keys, d *Demand) {
	field(k, "approvers", "The names and groups of the admins. Default: all approvers who have keys.",
		filled(textSet), &d.Approvers)
	field(k, "quorum",
		"How many of them must sign. Default: the highest quorum in the file, or all the admins if they are fewer.",
		integer(1, 100), &d.Quorum)
}), filled(textSet), func(d *Demand) *[]string { return &d.Approvers })

func approvalKeys(k *keys, a *Approval) {
	demandKeys(k, &a.Demand)
	field(k, "wait", "How long the agent's request stays open while the call is held. `0s` tells the agent at once "+
		"that it is waiting. Default: `45s`.", pointer(durationOrZero), &a.Wait)
	field(k, "expires", "How long approvers have to decide. Default: `1h`, or `24h` with `send`.", duration, &a.Expires)
	field(k, "collect", "How long after its approval the call may still be sent. Default: `15m`.", duration, &a.Collect)
	field(k, "escalate", "Adds approvers for a call that is still undecided after a time. It is inherited only "+
		"together with `approvers`.", escalationShape, &a.Escalate)
	field(k, "send", "Sends a call as soon as it is approved, even if its agent has gone.", pointer(boolean), &a.Send)
}

var retentionShape = object(func(k *keys, r *Retention) {
	field(k, "details", "How long arguments, previews and results are kept. Default: `7d`.", duration, &r.Details)
	field(k, "mib_per_requester", "How many MiB of them are kept for each agent and person. Held, approved and "+
		"other sent calls each get this much, and the oldest are erased first. See operations.md. Default: 1024.",
		integer(1, 1<<30), &r.MiB)
})

var serverShape = object(func(k *keys, s *Server) {
	field(k, "command", "The program and its arguments. No shell is used. You may leave out both this and `url` if "+
		"the host gives them to `writehold run`.", commandShape, &s.Command)
	field(k, "url", "The address of an HTTP server, in place of `command`. For a site, it is where the site really "+
		"is, if not at its name.", text, &s.URL)
	field(k, "transport", "Write `sse` for a server that has only the older HTTP+SSE transport. Default: detected.",
		oneOf("sse"), &s.Transport)
	field(k, "env", "Environment variables for the program.", byName(verbatim), &s.Env)
	field(k, "headers", "Headers to send with every request to `url`.", byName(verbatim), &s.Headers)
	field(k, "cwd", "The program's working directory.", text, &s.Cwd)
	siteKeys(k, &s.Site)
	field(k, "timeout", "How long the server has to start, and to answer a call. Unless you set it, listing tools "+
		"gets 30 seconds, and so does a start for `init`, `trust` or `doctor`. A site gets 8 more seconds for each "+
		"MiB of a write. Default: `10m`.", duration, &s.Timeout)
	field(k, "approval", "Overrides the file's `approval` for this server, key by key. See approvals.md.",
		object(approvalKeys), &s.Approval)
	field(k, "observe", "Replaces the file's `observe` for this server. See testing-policies.md.",
		observeShape, &s.Observe)
	field(k, "tools",
		"What each tool can change, by its name or a glob. Write a class alone, or a mapping. See policy.md.",
		byName(toolShape), &s.Tools)
	field(k, "pins", "`follow` accepts and records every change of the server's tool definitions. Use it for a "+
		"server that you are developing. See trust.md.", oneOf(PinsFollow), &s.Pins)
	field(k, "shared", "Under `serve`, all agents share one connection to the server, unless each reads with a "+
		"login or token of its own. See gateway.md.", boolean, &s.Shared)
	field(k, "gateway",
		"The server is another writehold, so it is believed when it says that it sent nothing. See gateway.md.",
		boolean, &s.Gateway)
	field(k, "bridge",
		"Offers hosts the newest revision of MCP, even if the server does not speak it. See protocol.md.",
		boolean, &s.Bridge)
	field(k, "methods", "Globs of the methods outside MCP that may be passed to the server. See protocol.md.",
		textSet, &s.Methods)
	field(k, "allow_http", "Lets credentials go to an `http://` address on another machine, as on a private "+
		"network. Without it, such a server is refused if it has any header, `oauth`, `credentials`, or a password "+
		"or token in its address.", boolean, &s.AllowHTTP)
	field(k, "oauth",
		"The settings for signing in to the server that writehold cannot discover by itself. See oauth.md.",
		pointer(oauthShape), &s.OAuth)
	field(k, "resources", "What the server's resources and prompts may contain. See limits.md.",
		resourcesShape, &s.Resources)
	k.refuse("returns", "put it on each tool, or under resources:")
	k.refuse("args", "put the arguments in the command's list, as in command: [npx, -y, some-server]")
	field(k, "credentials", "Separate credentials for reading, staging and writing. See credentials.md.",
		credentialsShape, &s.Credentials)
	field(k, "sandbox",
		"Limits what the server's program may read, write and connect to. It works on Linux only. See credentials.md.",
		pointer(sandboxShape), &s.Sandbox)
	field(k, "allow_unsandboxed", "Lets the program run without a `sandbox` although people approve through Slack "+
		"or single sign-on. The program could then forge those approvals. See identity.md.",
		boolean, &s.AllowUnsandboxed)
	field(k, "intents", "The entry is not an MCP server. It describes calls that a host or your own program makes "+
		"itself, after asking writehold. See hooks.md.", boolean, &s.Intents)
})

var commandShape = shape[[]string]{schema: list(verbatim).schema, read: func(r *reader, n *node) []string {
	if n.form == scalar && strings.ContainsAny(n.text, " \t\n") {
		r.fail(n.line, "command is one string with spaces, and no shell will split it", "write a list, as in command: [npx, -y, some-server]")
	}
	return filled(list(verbatim)).read(r, n)
}}

var oauthShape = object(func(k *keys, o *OAuth) {
	field(k, "account",
		"Whether `serve` uses each person's own login, or one login for everybody. Default: `personal`.",
		oneOf(AccountPersonal, AccountShared), &o.Account)
	field(k, "grant", "`client_credentials` makes the gateway sign in as itself, without a person.",
		oneOf("client_credentials"), &o.Grant)
	field(k, "client_id", "The id of a client that you have registered with the issuer.", text, &o.ClientID)
	field(k, "client_secret", "A reference to the client's secret.", secret, &o.ClientSecret)
	field(k, "private_key", "A reference to the client's unencrypted PEM key, for `private_key_jwt`. It may be RSA "+
		"(RS256), ECDSA (ES256, ES384 or ES512) or Ed25519 (EdDSA).", secret, &o.PrivateKey)
	field(k, "client_metadata_url", "The https address of a client ID metadata document that you host.",
		text, &o.ClientMetadataURL)
	field(k, "issuer", "The only issuer to use. You need it for an issuer with a private address, and for "+
		"`client_credentials` with a `client_secret`.", text, &o.Issuer)
	field(k, "redirect_uri", "The redirect address on this machine, as it is registered with the issuer. Default: "+
		"`http://127.0.0.1/callback`.", redirectURI, &o.RedirectURI)
	field(k, "redirect_port", "The port for a `redirect_uri` that names none. Default: a free port.",
		integer(0, 65535), &o.RedirectPort)
	field(k, "scopes", "The exact scopes to ask for.", textSet, &o.Scopes)
})

var (
	class   = oneOf(call.Read, call.Stage, call.Act)
	effects = set(oneOf(call.Mutating, call.External, call.Destructive))
)

var toolShape = orShort(object(func(k *keys, t *Tool) {
	field(k, "class", "`read` changes nothing, `stage` prepares a change without committing it, and `act` is any "+
		"other write. Default: treated as `act`.", class, &t.Class)
	field(k, "effects",
		"What else is true of the tool's calls. An `act` is always `mutating`, and a `read` may be `external`.",
		effects, (*[]call.Effect)(&t.Effects))
	field(k, "read_when", "An expression over `args`. When it is true, the call is a read, and keeps only the "+
		"effect `external`. If it fails, the class stays.", text, &t.ReadWhen)
	readingKeys(k, &t.Reading)
	field(k, "purpose", "A sentence that tells approvers what the tool does.", text, &t.Purpose)
	field(k, "show", "The fields that are safe to put in records and notifications, such as `draft_id`, "+
		"`lines.0.amount` or `preview.total`. A value over 1 KiB is replaced by its size.", textSet, &t.Show)
	field(k, "scope", "The fields that say where a call reaches, such as `path` or `[to, cc]`. Approvers see them "+
		"first, they bound grants, and they are recorded as `show` fields are. See grants.md.", fieldSet, &t.Scope)
	field(k, "preview", "A read that writehold makes first, to show what a call would change. See previews.md.",
		pointer(previewShape), &t.Preview)
	field(k, "stage", "Also offers the tool `stage_TOOL`, which prepares a call that the agent sends later with "+
		"`writehold_submit`. See grants.md.", boolean, &t.Stage)
	field(k, "always_ask", "Holds every call for approval, even if a rule allows it.", boolean, &t.AlwaysAsk)
	field(k, "repeatable", "Treats a repeat of the same call as a new call, as for pressing a key. See calls.md.",
		boolean, &t.Repeatable)
	field(k, "counterparty", "An expression over `args` and `preview` that says whom a call deals with. Rules can "+
		"then use `counterparty_seen`. See limits.md.", text, &t.Counterparty)
	field(k, "once_per", "Expressions over `args` and `preview` that together identify something which may be acted "+
		"on only once, such as an invoice. See limits.md.", filled(textList), &t.OncePer)
	field(k, "once_with",
		"Another tool, as `server.tool`, with which this one shares its `once_per` keys. See limits.md.",
		text, &t.OnceWith)
	field(k, "errors",
		"Write `uncertain` if the tool may have made its change even when it answers with an error. See limits.md.",
		oneOf(ErrorsUncertain), &t.Errors)
	field(k, "retain",
		"How long this tool's arguments, previews and results are kept. See evidence.md. Default: `retention.details`.",
		duration, &t.Retain)
	field(k, "ignore", "The fields of the tool's definition that may change without review, such as a `description` "+
		"that differs at every start. See trust.md.", textSet, &t.Ignore)
	field(k, "returns", "The labels that a run gets when it calls the tool. See limits.md.", labels, &t.Returns)
	field(k, "redact",
		"What to remove from the tool's results: the word `credentials`, or regular expressions. See limits.md.",
		patterns, &t.Redact)
	field(k, "call_id", "The argument in which writehold passes the call's id to the server. See change-tokens.md.",
		text, &t.CallID)
	field(k, "reconcile", "A read that finds out whether a call with an uncertain outcome took effect. See calls.md.",
		pointer(reconcileShape), &t.Reconcile)
	field(k, "undo", "How to undo a call of this tool. Write `files` alone, or a mapping. See undo.md.",
		pointer(undoShape), &t.Undo)
}), class, func(t *Tool) *call.Class { return &t.Class })

var previewShape = object(func(k *keys, p *Preview) {
	field(k, "tool",
		"A tool of the same server. The call to it must be a read. Leave it out for a server with `intents`.",
		text, &p.Tool)
	field(k, "args", "The arguments for that tool. Each is an expression over `args`.", byName(text), &p.Args)
	field(k, "creates",
		"An expression over `args`. When it is true, the call creates something new, so nothing is read.",
		text, &p.Creates)
	field(k, "pick", "Takes one item out of a list in the result.", pickShape, &p.Pick)
	field(k, "missing",
		"An expression over `args`, `result` and `error`. When it is true, what the call writes does not exist yet.",
		text, &p.Missing)
	field(k, "take", "An expression over `args` and `result` that gives the part of the result to keep as the preview.",
		text, &p.Take)
	field(k, "ignore", "The fields that change by themselves, such as `updated_at`. They are dropped from the preview.",
		fieldSet, &p.Ignore)
	field(k, "before",
		"An expression over `args` and `preview` that gives what is there now. Default: the whole preview.",
		text, &p.Before)
	field(k, "after",
		"An expression over `args` and `preview` that gives what the call leaves there, or `null` if it deletes it.",
		text, &p.After)
	field(k, "edits", "In place of `after`, an expression that gives the list of `{oldText, newText}` which the "+
		"call applies to `before`.", text, &p.Edits)
})

var pickShape = object(func(k *keys, p *Pick) {
	field(k, "from", "The field that holds the list. Default: the result itself.", fieldPath, &p.From)
	field(k, "where", "An expression over `args` and `item` that is true for exactly one item.", text, &p.Where)
}).requiring("where")

var reconcileShape = object(func(k *keys, r *Reconcile) {
	field(k, "tool", "A tool of the same server. The call to it must be a read.", text, &r.Tool)
	field(k, "args", "The arguments for that tool. Each is an expression over `args` and `call_id`.",
		byName(text), &r.Args)
	field(k, "when",
		"An expression over `args`, `call_id`, `result` and `error` that is true if the write took effect.",
		text, &r.When)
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
	field(k, "name", "A unique name, which records and refusals use.", text, &r.Name)
	verdictKeys(k, r, call.Allow, call.Ask, call.Deny)
	field(k, "when", "An expression. The rule matches only the calls for which it is true. Default: every call.",
		text, &r.When)
	field(k, "reason", "What the model and approvers are told when the rule matches.", text, &r.Reason)
	field(k, "despite", "Lets an `allow` rule apply even after the agent has read untrusted content. Its `when` "+
		"must depend on the call. See limits.md.", filled(set(oneOf(call.Untrusted))), &r.Despite)
	field(k, "exceptions",
		"Lets people turn this `deny` rule into an `ask`, for one run and a set time. See limits.md.",
		boolean, &r.Exceptions)
	approvalKeys(k, &r.Approval)
}).requiring("name")

var verdictDescriptions = map[call.Verdict]string{
	call.Allow: "The tools whose calls pass, as globs of `server.tool`. A rule has one of `allow`, `ask` and `deny`.",
	call.Ask:   "The tools whose calls are held for approval, as globs of `server.tool`.",
	call.Deny:  "The tools whose calls are refused, as globs of `server.tool`.",
}

func verdictKeys(k *keys, rule *Rule, verdicts ...call.Verdict) {
	for _, verdict := range verdicts {
		read := func(r *reader, n *node) []string {
			if rule.Verdict != "" {
				r.fail(n.line, "a rule has both "+string(rule.Verdict)+" and "+string(verdict), "make it two rules")
			}
			rule.Verdict = verdict
			return filled(textSet).read(r, n)
		}
		field(k, string(verdict), verdictDescriptions[verdict], shape[[]string]{read, textSet.schema}, &rule.Tools)
	}
}
