package config

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v4"
)

const (
	keyA = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAINoUbUvxl8F+Sc+X+W7ddv+tQ+gzqL+sjIIJFucWIGdF"
	keyB = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIGDqfPpqPzlqNuMb3EqJ4Kvn66CIYmOTVJq/qh3nQY1O"
	keyC = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAICOCC9quS/PhLEi0LoC4GIMjJcrJ73RoDrvEiEQveV6R"

	two = "approvers: {dana: {key: " + keyA + ", groups: finance}, lena: {key: " + keyB + "}}\n"

	// everything sets every field of a File.
	everything = `
fleet: {rules: [{name: no-drops, deny: "*.drop"}], limits: [{name: few, tools: "*.*", max: 9, per: 1h}]}
removed: [gone@example.com]
approvers:
  dana: {key: ` + keyA + ` a comment, recovery: ` + keyC + `, groups: [ops, finance], oidc: [Dana@example.com, "17"]}
  lena: {key: ` + keyB + `, slack: u01, oidc: none}
sso: {issuer: "https://example.com", client_id: c, client_secret: "${env:S}", scopes: groups, person_claim: sub, groups_claim: roles,
  session: 2h, max_age: 5m, approvers: finance, auditors: audit, admins: platform}
issuers:
  - {name: corp, issuer: "https://example.com", kind: people, jwks_url: "https://example.com/k", audience: [b, a], scopes: s,
    require: {hd: [b, a]}, agent_claim: azp, person_claim: sub, groups_claim: roles, run_claim: sid}
admins: {approvers: [finance], quorum: 1}
agents:
  bot: {for: omar, token: "${env:BOT}", autonomy: bounded}
autonomy: supervised
limits: [{name: l, tools: local.put, when: "true", sum: args.x, by: [agent, args.x], max: 10.50, per: 24h, over: deny}]
approval: {approvers: [lena, dana], quorum: 1, wait: 0s, expires: 90m, collect: 1m, send: false,
  escalate: {after: 1m, approvers: finance}}
observe: {until: "2025-06-01"}
retention: {details: 1w, mib_per_requester: 100}
guardrails: {credentials: deny, check: {url: "https://example.com/c", token: "${env:C}", tools: local.put, timeout: 2s, payloads: true}}
evidence:
  checkpoints: {file: /var/evidence/checkpoints, interval: 5m}
  stream: {webhook: "https://example.com/records", secret: "${env:S}", authorization: "${env:A}"}
notify:
  desktop: false
  inbox_url: https://example.com/
  remind: 0s
  slack: {workspace: T01, bot_token: "${env:B}", app_token: "${env:A}", api_url: "https://example.com/api"}
  channels:
    hook: {webhook: "https://example.com/${env:P}", secret: "${env:S}"}
    phone: {ntfy: "https://example.com/topic", token: "${env:T}", escalate: 5m}
    team: {slack: C01}
exec: {read: ~/sdk, write: ~/out, env: KEY, ports: 5432, publish: 3000}
servers:
  local:
    command: [x, "a b", "it's \"so\"", "", "null", "\u202e\n", "-", "*"]
    env: {A: b}
    cwd: C:\dir
    sandbox: {read: [b, a], write: ~/c, network: [443, 53]}
    timeout: 1.5s
    pins: follow
    shared: true
    bridge: true
    gateway: true
    allow_unsandboxed: true
    methods: [v/*]
    resources: {returns: [untrusted, private], redact: [credentials, "a+"], local: true}
    approval: {quorum: 2}
    tools:
      get: read
      put: {class: act, effects: [external], read_when: "!has(args.x)", purpose: "Puts: # it.", show: [x], always_ask: true,
        repeatable: true, retain: 7y, ignore: [description], scope: x, preview: {tool: get, args: {id: args.x},
          creates: "false", pick: {from: a, where: "true"}, missing: "false", take: result, ignore: b, before: preview.a, after: args.x}}
      edit: {class: act, stage: true, counterparty: args.x, once_per: args.x, once_with: local.edit, errors: uncertain, reconcile: {tool: get, args: {id: call_id}, when: result.a},
        preview: {tool: get, edits: args.x},
        undo: {tool: put, args: {id: result.id}, restore: x, when: "true", check: "true", reason: no, any_order: true}}
  outside: {intents: true}
  forge: {site: [example.com, "*.example.com:8443"], speaks: git, ca: /ca.pem}
  model: {site: model.example, unopened: true}
  traded:
    credentials:
      write: {exchange: {issuer: "https://example.com", client_id: c, client_secret: "${env:S}", resource: r, audience: a, scopes: s, details: none}}
  checking:
    credentials: {write: {change_token: {audience: a, lifetime: 10s}}}
    tools:
      put: {class: act, call_id: ref, files: path, external_when: args.far, destructive_when: args.hard}
      run: {class: act, shell: args.command, workdir: args.cwd, remarks: description}
      query: {class: act, sql: args.sql, dialect: sqlite, rows_from: query}
      apply: {class: act, patch: args.patch}
  helped: {credentials: {read: {git_helper: "https://example.com"}}}
  keyed:
    credentials:
      read: {secret: "${env:R}", headers: {X-Key: "{token}"}}
      stage: {vault: {address: "https://example.com", token: "${env:V}", path: a/b, namespace: n, parameters: {ttl: 1m}}, env: {P: "{password}"}}
      write: {github_app: {app: a, private_key: "${file:/g}", installation: 1, permissions: {contents: write}, api_url: "https://example.com", owner: o, repo: r}}
  cluster:
    site: cluster.example.com
    speaks: kubernetes
    server_name: api
    credentials: {write: {kubeconfig: {context: c, file: /k}}}
  remote:
    url: https://example.com/mcp
    transport: sse
    allow_http: true
    headers: {Authorization: "Bearer ${env:T}"}
    oauth: {account: shared, grant: client_credentials, client_id: c, client_secret: "${env:S}", private_key: "${file:/k}",
      client_metadata_url: "https://example.com/c", issuer: "https://example.com", redirect_port: 1, redirect_uri: "http://localhost/back", scopes: [a]}
rules:
  - {name: r, ask: [local.put], when: args.x == "y", reason: Why., quorum: 2, expires: 24h}
  - {name: s, allow: local.put, when: args.x == "z", despite: untrusted}
  - {name: t, deny: local.edit, exceptions: true, quorum: 2}
`
)

func mustParse(t *testing.T, text string) *Source {
	t.Helper()
	source, err := Parse("p.yaml", []byte(text))
	if err != nil {
		t.Fatalf("%s\n%v", text, err)
	}
	return source
}

func TestProblems(t *testing.T) {
	bomb := "a0: &a0 [x, x]\n"
	for i := 1; i < 40; i++ {
		bomb += fmt.Sprintf("a%d: &a%d [*a%d, *a%d]\n", i, i, i-1, i-1)
	}
	rule := "servers: {ledger: {}}\nrules:\n- name: r\n  "
	for _, c := range [][2]string{
		{"\nserver: {}", `p.yaml:2: unknown key "server" in the file; did you mean "servers"?`},
		{"rules: [{name: r, allow: a.b, despite: untrusted}]", "despite is for an allow rule"},
		{"rules: [{name: r, ask: a.b, when: x, despite: untrusted}]", "despite is for an allow rule"},
		{"rules: [{name: r, allow: a.b, exceptions: true}]", "only a deny rule has exceptions"},
		{"guardrails: {check: {url: 'http://example.com/'}}", "must be https://"},
		{"servers: {s: {url: 'http://example.com', headers: {A: b}}}", "allow_http"},
		{"servers: {s: {url: 'http://u:p@example.com'}}", "allow_http"},
		{"servers: {s: {url: 'http://example.com/?api_key=k9Qw7Lm2Xp4Z'}}", "allow_http"},
		{"servers: {s: {url: 'http://example.com', credentials: {write: {secret: '${env:W}'}}}}", "allow_http"},
		{"servers: {a: {tools: {b: {redact: 'x*'}}}}", "at least one character"},
		{"store: x", `store must be a PostgreSQL address; write it like postgres://`},
		{"store: postgres://me:hunter2@db/x", `replace its password with ${env:NAME}`},
		{"store: postgres://db/x?password=hunter2", `replace its password with ${env:NAME}`},
		{"limits: [{name: a, tools: s.t, max: 5}]", `has no per`},
		{"limits: [{name: a, tools: s.t, max: -5, per: 1h}]", `max must be a number that is not negative`},
		{"limits: [{name: a, tools: s.t, max: 5, per: 1h}, {name: a, tools: s.u, max: 5, per: 1h}]", `two limits are named "a"`},
		{"servers: {s: {tools: {t: {class: read, once_per: args.id}}}}", `once_per means nothing here`},
		{"servers: {s: {tools: {t: {once_per: args.id, once_with: s.u}}}}", `"s.u" is not a tool with once_per`},
		{"servers: {s: {tools: {t: {once_per: args.id, once_with: s.*}}}}", `"s.*" is not a tool with once_per`},
		{"servers: {s: {tools: {t: {once_with: s.u}, u: {once_per: args.id}}}}", `0 parts here and 1 on "s.u"`},
		{"servers: {s: {tools: {t: {once_per: args.id, once_with: s.u}, u: {once_per: args.id, once_with: s.v}, v: {once_per: args.id}}}}", `itself shares the keys of "s.v"`},
		{"rules: [{name: recent_twin, deny: '*'}]", `for a verdict that no rule gave`},
		{"agents: {a: {autonomy: readonly}}", `autonomy must be read_only or`},
		{"servers: {s: {args: [a]}}", "put the arguments in the command's list"},
		{"rules: []\nrules: []", `p.yaml:2: "rules" appears twice, first on line 1`},
		{"rules: []\n---\nservers: {}", "a second YAML document"},
		{"hello", "must hold keys and values"},
		{"servers:\n\ts: {}", "not tabs"},
		{"a: \xe9", "save it as UTF-8"},
		{bomb, "more than the limit"},
		{"servers: &a {s: *a}", "refer to themselves"},
		{strings.Repeat("#", MaxSize+1), "larger than the limit"},
		{"servers: {s: {command: npx -y MARKER}}", "write a list"},
		{"servers:\n  s:\n    command: [x, ${env:A}]", "put a reference in quotes"},
		{"servers: {s: {command: [x], url: 'http://localhost'}}", "both command and url"},
		{"servers: {s: {url: 'MARKER.example.com'}}", "not an http"},
		{"servers: {s: {env: {A: '${env:B'}}}", "no closing }"},
		{"servers: {s: {oauth: {client_secret: MARKER}}}", "must be a reference"},
		{"servers: {s: {timeout: 30}}", "write it like 45s"},
		{"servers: {s: {}, S: {}}", "differ only by case"},
		{"agents: {" + strings.Repeat("a", 513) + ": {for: omar}}", "over the limit of 512 bytes"},
		{"issuers: [{name: " + strings.Repeat("a", 65) + ", issuer: 'https://id.example.com'}]", "up to 64"},
		{"servers: {s: {tools: {t: raed}}}", `did you mean "read"?`},
		{"servers: {s: {tools: {t: }}}", "t has no value"},
		{"servers: {s: {tools: {t: {class: read, effects: mutating}}}}", "a read cannot be"},
		{"servers: {s: {tools: {g: read, t: {preview: {tool: g, after: args.a, edits: args.b}}}}}", "remove one of them"},
		{"servers: {s: {tools: {t: {scope: preview.a}}}}", "is a scope, but the tool has no preview"},
		{"servers: {s: {tools: {t: {scope: a..b}}}}", "must be a field"},
		{"servers: {s: {tools: {g: stage, t: {preview: {tool: g}}}}}", "not classed read"},
		{"servers:\n  s:\n    tools:\n      *_x: read", "p.yaml:4: not valid YAML"},
		{"agents: {a: {token: MARKER}}", "sha256:HEX"},
		{"rules: [{deny: '*'}]", "has no name"},
		{"rules: [{name: a, deny: '*'}, {name: a, deny: '*'}]", "also named"},
		{rule + "reason: x", "has no verdict"},
		{rule + "deny: *.x", "starts with * in quotes"},
		{rule + "deny: []", "deny is empty"},
		{rule + "deny: drop", "not of the form server.tool"},
		{rule + "deny: ledger.a, ledger.b", "several as a list"},
		{rule + "deny: ledgr.x", `p.yaml:4: "ledgr.x" names no server in this file; did you mean "ledger"?`},
		{rule + "deny: ledger.x\n  allow: ledger.y", "both deny and allow"},
		{rule + "allow: ledger.x\n  quorum: 2", "asks nobody"},
		{rule + "allow: ledger.x\n  when:", "when has no value"},
		{rule + "allow: ledger.x\n  when: !has(args.x)", "for a tag"},
		{rule + "allow: ledger.x\n  when: ! has(args.x)", "for a tag"},
		{rule + "allow: ledger.x\n  when: &w ! has(args.x)", "for a tag"},
		{rule + "ask: ledger.resources/read", "can only deny"},
		{two + rule + "ask: ledger.x\n  quorum: 3", "p.yaml:6: a quorum of 3 cannot be met"},
		{two + "agents: {bot: {for: Dana}}\napproval: {quorum: 2}", `cannot be met for agent "bot"`},
		{two + "approval: {approvers: [finanse]}", `did you mean "finance"?`},
		{two + "approval: {approvers: []}", "approvers is empty"},
		{two + "admins: {approvers: lena, quorum: 2}", "cannot be met by 1 admins"},
		{two + "admins: operator", "name the admins"},
		{"approvers: {a: {key: " + keyA + "}, b: {key: " + keyB + ", recovery: " + keyA + " x}}", "already listed"},
		{"approvers: {a: {key: " + keyA + ", groups: a}}", "both an approver and a group"},
		{"approvers: {Operator: {key: " + keyA + "}}", "another name"},
		{"approvers: {a: {key: MARKER}}", "OpenSSH public key"},
	} {
		_, err := Parse("p.yaml", []byte(c[0]))
		problems, _ := errors.AsType[Problems](err)
		if len(problems) != 1 || !strings.Contains(err.Error(), c[1]) || strings.Contains(err.Error(), "MARKER") {
			t.Errorf("%.200s\n got %v\nwant %s", c[0], err, c[1])
		}
	}
	if _, err := Parse("p", []byte("a: 1\nservers: {s: {b: 1}, S: {}}\nadmins: x")); len(err.(Problems)) != 4 {
		t.Errorf("not all problems at once: %v", err)
	}
	if _, err := Load(filepath.Join(t.TempDir(), "none")); !errors.Is(err, fs.ErrNotExist) {
		t.Error(err)
	}
}

func TestWarnings(t *testing.T) {
	for text, want := range map[string]string{
		"servers: {s: {env: {GITHUB_TOKEN: MARKER}}}":                                  "looks like a secret",
		"servers: {s: {url: 'https://u:MARKER@example.com'}}":                          "looks like a secret",
		"servers: {s: {env: {A: '${HOME}'}}}":                                          "passed on as it is written",
		"servers: {s: {url: 'http://example.com', headers: {A: b}, allow_http: true}}": "",
		"servers: {s: {url: 'http://example.com/?page=2'}}":                            "",
		"servers: {s: {url: 'http://[::1]:1', headers: {A: b}}}":                       "",
		"rules: {name: r, deny: s.t}":                                                  "names no server",
		"servers: {s: {tools: {post: act}}}\nrules: {name: r, deny: s.psot}":           `did you mean "post"?`,
		"servers: {s: {tools: {get_*: read}}}\nrules: {name: r, deny: s.*_keys}":       "",
	} {
		source := mustParse(t, text)
		got := Problems(source.Warnings).Error()
		if len(source.Warnings) != min(len(want), 1) || !strings.Contains(got, want) || strings.Contains(got+source.YAML(), "MARKER") {
			t.Errorf("%s\ngot %s\n%s", text, got, source.YAML())
		}
	}
}

func TestMaskHidesNoHost(t *testing.T) {
	const address = "https://one.example:443#@two.example"
	if got := mustParse(t, "servers: {s: {url: '"+address+"'}}").YAML(); !strings.Contains(got, address) {
		t.Error(got)
	}
}

func TestSameMeaning(t *testing.T) {
	windows := strings.ReplaceAll(everything, "\n", "\r\n")
	for _, c := range [][2]string{
		{"", "# nothing\n---\n"},
		{"", "servers:\nrules:\napproval:\n"},
		{everything, "\ufeff" + windows},
		{everything, inUTF16(binary.LittleEndian, windows)},
		{everything, inUTF16(binary.BigEndian, everything)},
		{everything, mustParse(t, everything).YAML()},
		{two + "admins: [lena, dana]", two + "admins: {approvers: [dana, lena, dana]}"},
		{"retention: {details: 36h}", "retention: {details: 1d720m}"},
		{"rules: [{name: a, deny: [s.x, s.y]}, {name: b, deny: s.x}]", "rules: [{deny: [s.x], name: b}, {name: a, deny: [s.y, s.x]}]"},
		{"servers: {s: {tools: {t: Read}, shared: Yes}}", "servers: {s: {shared: true, tools: {t: {class: read}}}}"},
		{"servers: {s: {command: [x, 1.10, 010, no, ~], env: {A: 1e3}}}", `servers: {s: {command: [x, "1.10", "010", "no", "~"], env: {A: "1e3"}}}`},
		{"servers: {a: &a {cwd: x, shared: true}, b: {cwd: y, <<: *a}}", "servers: {a: {cwd: x, shared: true}, b: {cwd: y, shared: true}}"},
	} {
		if a, b := mustParse(t, c[0]).Canonical(), mustParse(t, c[1]).Canonical(); !bytes.Equal(a, b) {
			t.Errorf("%s\n%s", a, b)
		}
	}
}

// Signed revisions are digests of this form, so it may never change.
func TestCanonicalForm(t *testing.T) {
	const want = `{"approval":{"quorum":1,"wait":"0s"},"servers":{"a":{},"b":{"command":["z","a"],"timeout":"1y2d3h4m5.5s"}},` +
		`"rules":[{"name":"r","verdict":"ask","tools":["a.x"],"expires":"1d"}]}`
	got := mustParse(t, "rules: {name: r, ask: a.x, expires: 24h}\nservers: {b: {command: [z, a], timeout: 367d184m5500ms}, a: }\napproval: {wait: 0, quorum: 1}").Canonical()
	if string(got) != want {
		t.Errorf("got %s", got)
	}
	if got := Revision([]byte("{}")); got != "44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a" {
		t.Error(got)
	}
	canonical := mustParse(t, everything).Canonical()
	if file, err := Decode(canonical); err != nil || !bytes.Equal(file.Canonical(), canonical) {
		t.Errorf("round trip: %v", err)
	}
	if _, err := Decode([]byte(`{"servers":{"s":{"novel":{}}}}`)); !strings.Contains(fmt.Sprint(err), "/servers/s/novel") {
		t.Error(err)
	}
}

func TestEveryFieldIsRead(t *testing.T) {
	canonical := string(mustParse(t, everything).Canonical())
	var walk func(reflect.Type)
	walk = func(typ reflect.Type) {
		switch typ.Kind() {
		case reflect.Map, reflect.Slice, reflect.Pointer:
			walk(typ.Elem())
		case reflect.Struct:
			if typ == reflect.TypeFor[time.Time]() {
				return
			}
			for field := range typ.Fields() {
				walk(field.Type)
				name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
				if !field.Anonymous && name != "-" && !strings.Contains(canonical, `"`+name+`":`) {
					t.Errorf("%s.%s is missing from the loader", typ, field.Name)
				}
			}
		}
	}
	walk(reflect.TypeFor[File]())
}

func TestSchema(t *testing.T) {
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(Schema()))
	compiler := jsonschema.NewCompiler()
	if err := errors.Join(err, compiler.AddResource("urn:writehold", document)); err != nil {
		t.Fatal(err)
	}
	schema := compiler.MustCompile("urn:writehold")
	for text, valid := range map[string]bool{
		everything: true, two + "admins: [dana]": true, "servers: {s: }": true,
		"store: [x]": false, "servers: {s: {tools: {t: write}}}": false, "rules: [{deny: s.t}]": false, "approval: {wait: soon}": false,
	} {
		var value any
		if err := yaml.Unmarshal([]byte(text), &value); err != nil {
			t.Fatal(err)
		}
		if err := schema.Validate(value); (err == nil) != valid {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func TestDuration(t *testing.T) {
	var d Duration
	if err := d.UnmarshalText([]byte("1w1d1h")); err != nil || time.Duration(d) != 193*time.Hour {
		t.Error(d, err)
	}
	for _, text := range []string{"", "5", "-1s", "1d-1s", "1.5d", "293y", "292y9999h", "99999999999999999999d"} {
		if d.UnmarshalText([]byte(text)) == nil {
			t.Errorf("%q was read as %v", text, d)
		}
	}
}

func TestWhoMayAnswer(t *testing.T) {
	pair, solo := mustParse(t, two), mustParse(t, "approvers: {dana: {key: "+keyA+"}}")
	for _, c := range []struct {
		file                  *Source
		list, actingFor, want string
	}{
		{pair, "", "root", "dana lena"},
		{pair, "", "DANA", "lena"},
		{pair, "finance", "dana", ""},
		{pair, "finance operator", "Lena", "dana lena"},
		{pair, "operator", "root", ""},
		{solo, "operator", "root", "dana"},
		{solo, "", "dana", ""},
	} {
		if got := strings.Join(c.file.Eligible(strings.Fields(c.list), c.actingFor), " "); got != c.want {
			t.Errorf("%q for %s: got %q", c.list, c.actingFor, got)
		}
	}
	const strict = "servers: {s: {approval: {quorum: 2}}}\n"
	for text, want := range map[string]string{
		"": "{[dana lena] 1}", strict: "{[dana lena] 2}", strict + "admins: [dana, lena]": "{[dana lena] 2}",
		strict + "admins: finance": "{[dana] 1}", strict + "admins: {quorum: 1}": "{[dana lena] 1}",
	} {
		demand := mustParse(t, two+text).AdminDemand()
		if got := fmt.Sprintf("{%v %d}", demand.Approvers, demand.Quorum); got != want {
			t.Errorf("%s: got %s", text, got)
		}
	}
}

func TestStrictestGlobWins(t *testing.T) {
	server := mustParse(t, `
servers:
  s:
    tools:
      get_*: {class: read, effects: external}
      "*_keys": {class: act, repeatable: true, read_when: args.dry}
      "*_all_*": {class: stage, always_ask: true}
      get_my_keys: read
`).Servers["s"]
	for name, want := range map[string]string{
		"get_my_keys":  `{"class":"read"}`,
		"get_keys":     `{"class":"act","effects":["external"],"read_when":"args.dry","repeatable":true}`,
		"get_all_keys": `{"class":"act","effects":["external"],"always_ask":true}`,
		"other":        `{}`,
	} {
		if tool, _ := server.Tool(name); string(marshal(tool)) != want {
			t.Errorf("%s: got %s", name, marshal(tool))
		}
	}
}

func TestExpand(t *testing.T) {
	path := filepath.Join(t.TempDir(), "secret")
	if err := os.WriteFile(path, []byte("\ufeffs\n\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("WRITEHOLD_TEST", "${env:AGAIN}")
	if got, err := Expand("${env:WRITEHOLD_TEST} ${file:" + path + "} ${HOME} $x"); err != nil || got != "${env:AGAIN} s ${HOME} $x" {
		t.Errorf("%q, %v", got, err)
	}
	for text, want := range map[string]string{"${env:WRITEHOLD_UNSET}": "WRITEHOLD_UNSET is not set", "${file:" + path + "x}": "cannot be read", "${env:}": "empty"} {
		if _, err := Expand(text); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(everything)
	f.Add("servers: {a: &a {cwd: x}, b: {<<: [*a]}}\nagents:\n  a: # c\n    for: b\n")
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := Parse("p", []byte(text)); err != nil {
			return
		}
		if edited, err := SetAgent([]byte(text), "a", Agent{For: "z"}); err == nil && mustParse(t, string(edited)).Agents["a"].For != "z" {
			t.Errorf("the edit was lost:\n%s", edited)
		}
	})
}

func TestIssuedTokenIsASecretWhateverItsVariableIsCalled(t *testing.T) {
	const body = "R7mK2xQ9vB4nT6wZ1cY8dF3hJ5sL0pGaE2uN"
	for value, secret := range map[string]bool{"npm_" + body: true, "ghp_" + body: true, "sk-" + body: true, "eu-west-1": false} {
		if got := isLiteralSecret("SETTING", value); got != secret {
			t.Errorf("isLiteralSecret(%q) = %v", value, got)
		}
	}
}
