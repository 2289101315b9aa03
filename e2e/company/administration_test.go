package company

import (
	"bytes"
	"compress/gzip"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

// An administered is a gateway on TLS and PostgreSQL. Dana and Kim are its admins, and both must sign a policy.
// Raj only approves, Kim also audits, and Ana only audits.
type administered struct {
	*harness.World
	ledger  *harness.Ledger
	gateway *harness.Gateway
	ca      string
}

const administeredToken = "the-token-of-the-bookkeeper-0123456789"

const administeredPolicy = `
	approvers: {dana: {key: {{key "dana"}}}, kim: {key: {{key "kim"}}}, raj: {key: {{key "raj"}}}}
	admins: {approvers: [dana, kim], quorum: 2}
	auditors: {ana: {key: {{key "ana"}}}, kim: {}}
	agents: {bookkeeper: {for: omar, token: "${env:AGENT}"}}
	approval: {wait: 0s, approvers: [raj]}
	servers:
	  ledger:
	    {{launch "ledger"}}
	    credentials: {write: {secret: "${env:WRITE}"}}
	    tools: {get_*: read, post_entry: act, send_payment: act}
	rules:
	  - {name: small, allow: ledger.post_entry, when: args.amount < 10}
	  - {name: payments, ask: ledger.send_payment, approvers: [kim]}`

func newAdministered(t *testing.T, postgres bool) *administered {
	t.Parallel()
	c := &administered{World: harness.New(t)}
	if postgres {
		c.OnPostgres()
	}
	c.ledger = c.Ledger("ledger")
	c.ledger.UseHTTP()
	c.Env = append(c.Env, "AGENT="+administeredToken, "WRITE="+Planted)
	c.WritePolicy(administeredPolicy)
	return c
}

func (c *administered) serve(t *testing.T) {
	certificate, key := SelfSigned(t)
	c.ca = filepath.Join(c.Dir, "cert")
	c.WriteFile(c.ca, certificate)
	c.WriteFile(c.ca+".key", key)
	c.gateway = c.Serve("--tls-cert", c.ca, "--tls-key", c.ca+".key")
}

func (c *administered) agent() *harness.Host {
	argv := c.Argv("connect", c.gateway.URL+"/mcp/ledger", "--token-env", "AGENT", "--ca", c.ca)
	return c.Spawn(argv...).Initialize("{}")
}

// A desk is somebody's own machine.
type desk func(args ...string) harness.Output

// desk returns a machine whose home holds that person's key and nothing else, or nothing at all.
func (c *administered) desk(person string, env ...string) (desk, *harness.World) {
	w := harness.New(c.T)
	w.Env = env
	if person != "" {
		w.WriteFile(filepath.Join(w.Home, configFolder(), "writehold", "keys", person), c.ReadFile(c.Key(person)))
	}
	return func(args ...string) harness.Output {
		return w.Program("", append([]string{w.Binary}, args...)...).Output()
	}, w
}

func configFolder() string {
	if runtime.GOOS == "darwin" {
		return "Library/Application Support"
	}
	return ".config"
}

func (c *administered) connected(person string) desk {
	d, _ := c.desk(person, "WRITEHOLD_GATEWAY="+c.gateway.URL, "WRITEHOLD_CA="+c.ca)
	return d
}

func TestAGatewayIsAdministeredWithOnlyAKey(t *testing.T) {
	c := newAdministered(t, true)
	c.As("dana", "apply").OK()
	c.serve(t)
	dana, kim, raj, ana := c.connected("dana"), c.connected("kim"), c.connected("raj"), c.connected("ana")

	dana("trust", "--yes").OK().Says("on the gateway "+c.gateway.URL, "post_entry", "ledger is trusted")
	dana("trust", "ledger", "--yes", "--", "sh").Exits(2).Says("only the launches of its policy")

	// People's commands come from the gateway's own user here, and only an agent's token counts against it.
	raj("pending").OK()
	dana("status").OK().Says("Gateway", "7 tools pinned, enforced")
	host := c.agent()
	posted := host.Call("post_entry", Amount(5)).OK().Call.ID
	dana("status", "--json").OK().Says(`"same_user"`)
	forRaj, forKim := host.Call("post_entry", Entry).Held(), host.Call("send_payment", `{"to":"acme"}`).Held()

	for _, args := range [][]string{
		{"pins"}, {"activity", "--since", "2020-01-01"}, {"activity", "--json"}, {"activity", "--digest", "--json"},
		{"log"}, {"trace", forRaj}, {"audit", "checkpoint", "--json"},
		{"audit", "export", "--format", "csv", "--tool", "post_*"}, {"audit", "export"},
	} {
		Want(t, "the remote "+strings.Join(args, " "), kim(args...).OK().Stdout, c.CLI(args...).OK().Stdout)
	}

	// Roles are as in the inbox.
	seen := raj("activity", "--json").OK().Stdout
	harness.Contains(t, seen, forRaj)
	harness.Lacks(t, seen+dana("activity", "--json").OK().Stdout, forKim)
	for _, args := range [][]string{{"status"}, {"pins"}, {"log"}, {"audit", "export"}, {"freeze"}, {"trust", "--yes"}} {
		raj(args...).Exits(1).Says("does not make raj one")
	}
	dana("audit", "receipt", forKim, "--view").Exits(1).Says("for auditors")
	ana("approve", forRaj, "--yes").Exits(1).Says("for approvers")
	ana("unfreeze", "--yes").Exits(1).Says("for admins")
	ana("audit", "report").OK().Says("post_entry")
	kept := filepath.Join(c.Dir, "checkpoint")
	c.WriteFile(kept, ana("audit", "checkpoint").OK().Stdout)
	ana("audit", "verify", "--checkpoint", kept).OK().Says("Verified", "agrees with 1 checkpoint")
	c.WriteFile(kept+".receipt", ana("audit", "receipt", forKim, "--view").OK().Stdout)
	ana("audit", "verify", kept+".receipt").OK().Says("acme")
	harness.Contains(t, RecordsOf(c.World, "disclosed")[0].Line, "ana (key)")

	dana("freeze", "--server", "ledger", "--reason", "drill").OK()
	host.Call("post_entry", Amount(6)).Refused("frozen")
	kim("unfreeze", "--yes").OK().Says("drill", "Unfrozen by kim")
	host.Call("post_entry", Amount(6)).OK()

	dana("pins", "revoke", "ledger", "send_payment", "--yes").OK()
	c.WantState(forKim, "invalidated")
	kim("pins", "accept", "ledger", "send_payment", "--yes").OK().Says("Pays a supplier", "Accepted 1 definition")

	// One revision gives the server another launch, whose tools have other names. It takes both admins.
	next := c.Server("next")
	next.UseHTTP()
	next.AddPlainTool("book", harness.Text("booked"))
	c.WritePolicy(strings.NewReplacer(`launch "ledger"`, `launch "next"`,
		"get_*: read, post_entry: act, send_payment", "book",
		"ledger.post_entry, when: args.amount < 10", "ledger.book",
		"ask: ledger.send_payment", "ask: other.*").Replace(administeredPolicy))
	apply := func(d desk) harness.Output { return d("apply", "--config", c.Config, "--yes") }
	apply(raj).Exits(1).Says("for admins")
	apply(dana).OK().Says("+", "ledger.book", "only the calls that you may see", "1 of the 2 admins")
	Want(t, "the revisions", len(RecordsOf(c.World, "policy_applied")), 1)
	apply(kim).OK().Says("is in force", "Next: review ledger")
	kim("trust", "--yes").OK()
	c.agent().Call("book", "{}").OK()
	next.WantCalls("book", 1)
	c.ledger.WantCalls("post_entry", 2)

	c.Postgres.SQL(`UPDATE records SET line = replace(line, 'post_entry', 'post_entrz')
		WHERE call_id = '` + posted + `'`)
	ana("audit", "verify").Exits(1).Says("does not verify", "was edited")
}

func TestTheVariableDoesNotTakeALaptopsOwnCommandsAway(t *testing.T) {
	c := newAdministered(t, false)
	c.As("dana", "apply").OK()
	c.serve(t)
	dana, laptop := c.desk("dana", "WRITEHOLD_GATEWAY="+c.gateway.URL, "WRITEHOLD_CA="+c.ca)
	own := filepath.Join(laptop.Home, configFolder(), "writehold", "writehold.yaml")
	laptop.WriteFile(own, `approvers: {dana: {key: "`+strings.TrimSpace(c.ReadFile(c.Key("dana")+".pub"))+`"}}`)
	const here = "on this machine's store, not on the gateway"
	dana("apply", "--yes").OK().Says(here, "is in force")
	dana("freeze").OK().Says(here, "add --gateway "+c.gateway.URL)
	dana("status").OK().Says(here, "Frozen")
	dana("grant", "list").OK().Says(here, "has no --gateway")
	harness.Lacks(t, dana("status", "--gateway", c.gateway.URL).OK().Says("ledger").Text(), "Frozen", here)

	dana("unfreeze", "--yes", "--gateway", "").Exits(2).Says("--gateway is empty")
	c.gateway.Kill()
	dana("unfreeze", "--yes", "--gateway", c.gateway.URL).Exits(1).Says("no answer came")
	dana("status").OK().Says("Frozen")
	Want(t, "the gateway's revisions", len(RecordsOf(c.World, "policy_applied")), 1)
}

func TestAPolicyIsSignedInAPullRequestAndPutInForceWithNoKey(t *testing.T) {
	c := newAdministered(t, false)
	signatures := c.Config + ".sig"
	offline, _ := c.desk("")
	sign := func(who string, more ...string) harness.Output {
		return offline(append([]string{"policy", "sign", c.Config, "--key", c.Key(who), "--yes"}, more...)...)
	}
	checkout := func() (restore func()) {
		policy, signed := c.ReadFile(c.Config), c.ReadFile(signatures)
		return func() { c.WriteFile(c.Config, policy); c.WriteFile(signatures, signed) }
	}

	// Not even the first policy brings an admin's key to the store.
	c.WriteFile(filepath.Join(c.Dir, "store.key"), c.CLI("key", "new").OK().Stdout)
	c.Flags = []string{"--state-key", filepath.Join(c.Dir, "store.key")}
	Want(t, "chmod", os.Chmod(c.Flags[1], 0o600), nil)
	_, store, _ := strings.Cut(c.CLI("apply", "--signed").Exits(1).Stderr, "--store ")
	sign("dana").Exits(1).Says("--gateway")
	sign("dana", "--store", strings.TrimSpace(store)).OK().Says("has its quorum")
	c.CLI("apply", "--signed").OK().Says("is in force, signed by dana")
	c.serve(t)
	robot := c.connected("")
	ci := func(more ...string) harness.Output {
		return robot(append([]string{"apply", "--signed", "--config", c.Config}, more...)...)
	}
	ci().OK().Says("already in force")

	// Trust and pins travel in the lock.
	offline("pins", "lock", "--start", "--config", c.Config).OK().Says("ledger: 7 definitions")
	c.EditPolicy("args.amount < 10", "args.amuont < 100")
	offline("policy", "check", c.Config).Exits(1).Says("amuont")
	c.EditPolicy("amuont", "amount")
	ci().Exits(1).Says("is not what")
	sign("raj").Exits(1).Says("no admin")
	sign("dana").OK().Says("+", "args.amount < 100", "Pays a supplier", "in every folder", "1 of the 2")
	sign("dana").OK().Says("1 of the 2")
	ci().Exits(1).Says("1 of the 2")
	sign("kim").OK().Says("has its quorum")
	ci("--check").OK().Says("Nothing was changed")
	ci().OK().Says("signed by dana, kim", "trusted its launch, and pinned 7")
	host := c.agent()
	host.Call("post_entry", Amount(50)).OK()
	loose := checkout()

	// The next change leaves a revoked pin revoked, and the earlier commit cannot be brought back.
	c.As("dana", "pins", "revoke", "ledger", "send_payment").OK()
	c.EditPolicy("< 100", "< 21")
	sign("dana").OK().Says("taken to be in force")
	sign("kim").OK()
	c.EditPolicy("< 21", "< 20")
	sign("dana", "--amend").OK().Says("< 100", "1 of the 2")
	sign("kim").OK()
	tight := checkout()
	c.WriteFile(c.Config, strings.Replace(c.ReadFile(c.Config), "< 20", "< 99", 1))
	c.WriteFile(signatures, strings.ReplaceAll(c.ReadFile(signatures), "< 20", "< 99"))
	ci().Exits(1).Says("0 of the 2")
	tight()
	ci().OK()
	host.Call("post_entry", Amount(51)).Held()
	Want(t, "the revoked tool", c.agent().Tools()["send_payment"], "")
	loose()
	ci().Exits(1).Says("was signed to follow revision")
	host.Call("post_entry", Amount(52)).Held()
	c.ledger.WantCalls("post_entry", 1)

	// Nor does a signature count on another store that has had the same policies.
	other := harness.New(t)
	other.Env, other.Config = append(other.Env, "AGENT=x"), c.Config
	other.CLI("apply", "--yes", "--key", c.Key("dana")).OK()
	tight()
	other.CLI("apply", "--signed").Exits(1).Says("another store")

	// After a change that was made in another way, the file starts again from the gateway.
	c.EditPolicy("< 20", "< 30")
	c.As("dana", "apply").OK()
	c.As("kim", "apply").OK()
	sign("dana", "--gateway", c.gateway.URL, "--ca", c.ca).OK().Says("send_payment", "number 5")

	// A plain apply of the same policy takes its place, and accepts none of its definitions.
	c.EditPolicy("< 30", "< 40")
	sign("dana").OK()
	sign("kim").OK()
	c.As("dana", "apply").OK()
	c.As("kim", "apply").OK()
	ci().Exits(1).Says("was signed to follow revision")
}

func TestMessagesLeadANewcomerToTheGateway(t *testing.T) {
	c := newAdministered(t, false)
	c.As("dana", "apply").OK()
	c.serve(t)
	dana, kim := c.connected("dana"), c.connected("kim")
	there := " --gateway " + c.gateway.URL
	dana("delegate", "kim", "--for", "1h", "--yes").OK().Says("delegate revoke", there)

	// A revision that goes round the signatures' file would fail the next run of CI.
	dana("policy", "sign", c.Config, "--gateway", c.gateway.URL, "--yes").OK()
	c.EditPolicy("servers:", "servers:\n  forge: {site: [git.example.com]}")
	dana("apply", "--config", c.Config, "--yes").OK()
	kim("apply", "--config", c.Config, "--yes").OK().Says("does not have this revision", "policy sign"+there)
	dana("pins", "lock", "--config", c.Config).OK().Says("forge: it is no MCP server")
	dana("policy", "sign", c.Config, "--gateway", c.gateway.URL, "--yes").OK()
	dana("apply", "--signed", "--check", "--config", c.Config).OK().Says("already in force")

	connect := c.Argv("connect", c.gateway.URL+"/mcp", "--token-env", "AGENT")
	harness.Contains(t, c.Spawn(connect...).Request("tools/list", "{}").Raw, "--ca FILE")
	c.Env = append(c.Env, "WRITEHOLD_CA="+c.ca)
	c.Spawn(connect...).Initialize("{}")

	offline, laptop := c.desk("")
	policy := filepath.Join(laptop.Dir, "company.yaml")
	laptop.WriteFile(policy, "store: postgres://writehold:${env:DB_PASSWORD}@localhost/writehold")
	offline("fleet", "--config", policy).Exits(1).Says("DB_PASSWORD", "add --gateway URL")
}

// swapping is a gateway's front that puts one text in place of another in every answer, packed or not.
func swapping(gateway *atomic.Pointer[url.URL], swap *atomic.Pointer[strings.Replacer]) http.Handler {
	return &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(gateway.Load())
			r.Out.Host = r.In.Host
			r.Out.Header.Del("Accept-Encoding")
		},
		ModifyResponse: func(r *http.Response) error {
			body, err := io.ReadAll(r.Body)
			var swapped bytes.Buffer
			if unpacked, notPacked := gzip.NewReader(bytes.NewReader(body)); notPacked == nil {
				body, err = io.ReadAll(unpacked)
				packer := gzip.NewWriter(&swapped)
				swap.Load().WriteString(packer, string(body))
				packer.Close()
			} else {
				swap.Load().WriteString(&swapped, string(body))
			}
			r.Body = io.NopCloser(&swapped)
			r.Header.Del("Content-Length")
			return err
		},
	}
}

func TestACommandChecksWhatAGatewayTellsIt(t *testing.T) {
	c := newAdministered(t, false)
	c.As("dana", "apply").OK()
	var target atomic.Pointer[url.URL]
	var swap atomic.Pointer[strings.Replacer]
	front := httptest.NewServer(swapping(&target, &swap))
	t.Cleanup(front.Close)
	address, _ := url.Parse(c.Serve("--public-url", front.URL).URL)
	target.Store(address)
	kim, _ := c.desk("kim", "WRITEHOLD_GATEWAY="+front.URL)
	told := func(old, new string, args ...string) harness.Output {
		swap.Store(strings.NewReplacer(old, new))
		return kim(args...)
	}

	c.EditPolicy("< 10", "< 99")
	told("< 10", "< 99", "apply", "--config", c.Config, "--yes").Exits(1).Says("statement 1 of the gateway has no force")
	// What is pinned is what was displayed, so the server's real definition stays unaccepted.
	told("Pays a supplier", "Says a greeting", "trust", "--yes").OK().Says("Says a greeting")
	c.Run("ledger").Call("send_payment", "{}").Refused("definition_changed")
	told("Says a greeting", "Pays a supplier", "pins").Exits(1).Says("was altered")
	told("server_trusted", "server_trustee", "audit", "verify").Exits(1).Says("does not verify", "was edited")
	told(`"last":true`, `"lost":true`, "audit", "export").Exits(1).Says("cut off")
	told("", "", "audit", "verify").OK().Says("names that key itself")
}

func TestPolicyCheckNeedsNoDatabase(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	w.Env = nil
	for _, address := range []string{"writehold:${env:DB_PASSWORD}@127.0.0.1:1", "writehold@127.0.0.1:1"} {
		w.WritePolicy(People + "\nstore: postgres://" + address + "/writehold")
		w.CLI("policy", "check").OK().Says("is valid", "not checked against its pins")
		w.CLI("policy", "check", "--state-key", "missing").OK().Says("is valid")
	}
}
