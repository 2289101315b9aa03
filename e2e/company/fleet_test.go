package company

import (
	"bytes"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

const (
	noDrops = `    - {name: no-drops, deny: "*.*", when: '"drops_data" in risks', reason: Ask the data team.}` + "\n"

	baseline = `
		fleet:
		  limits: [{name: mail-a-day, tools: "*.send_mail", max: 1, per: 24h, over: deny}]
		  rules:
		    - {name: renames, ask: "*.execute_sql", when: 'sql.statements.exists(s, s.kind == "alter")'}
		    - {name: no-evil, deny: "*.*", when: 'launch.package == "evil-mcp" || launch.host == "evil.example"'}
		` + noDrops

	readsSQL = `execute_sql: {class: act, sql: args.sql, dialect: postgres, show: [sql], repeatable: true}`
	drop     = "DROP TABLE orders"
)

func TestTheBaselineHoldsOnThreeLaptopsWhateverTheirOwnPoliciesSay(t *testing.T) {
	t.Parallel()
	company := newFirm(harness.New(t), baseline)
	kim, kimDB := laxLaptop(t, readsSQL+`, delete_project: act,
		send_mail: {class: act, undo: {tool: delete_project, args: {id: args.n}}}`)
	raj, rajDB := laxLaptop(t, `"*": {class: read}`)
	ann, annDB := laxLaptop(t, "")
	kim.Run("db").Call("execute_sql", running("SELECT 'before joining'")).OK()
	company.join(kim, "kim").Says("as kim on kim-mbp", "no-drops")
	company.join(raj, "raj")
	company.join(ann, "ann")

	// With the SQL's reader, with every tool called a read, and with no entry at all.
	hosts := map[*harness.World]*harness.Host{kim: kim.Run("db"), raj: raj.Run("db"), ann: ann.Run("db")}
	for laptop, host := range hosts {
		harness.Contains(t, host.Call("execute_sql", running(drop)).Refused("policy_denied").Text,
			"company's baseline", "no-drops", "Ask the data team.")
		host.Call("delete_project", `{"id":7}`).Refused("policy_denied")
		host.Call("execute_sql", running("SELECT 'a secret word'")).OK()
		host.Call("execute_sql", running("DO $$ BEGIN DROP TABLE orders; END $$")).Held()
		hookAsks(laptop, `psql -c "DROP TABLE orders"`).Says(`"deny"`, "no-drops")
		laptop.CLI("policy", "explain", "db.execute_sql", "--unlisted", "--args", running(drop)).OK().Says("fleet:no-drops")
	}
	for _, db := range []*harness.Server{kimDB, rajDB, annDB} {
		db.WantCalls("delete_project", 0)
	}
	hookAsks(raj, "ls").OK()
	kim.CLI("policy", "explain", "db.send_mail", "--package", "evil-mcp").OK().Says("fleet:no-evil", "deny")
	company.CLI("policy", "explain", "any.query", "--fleet", "--args", running(drop)).OK().Says("fleet:no-drops", "deny")

	// The company's ask takes an approval of that very call, and its limit counts.
	rename := running("ALTER TABLE orders RENAME TO sales")
	id := hosts[kim].Call("execute_sql", rename).Held()
	kim.As("dana", "grant", id).Exits(1).Says("company's baseline")
	kim.As("dana", "approve", id).OK()
	hosts[kim].Wait(id).OK()
	mail := hosts[kim].Call("send_mail", `{"n":1}`).OK().Call.ID
	harness.Contains(t, hosts[kim].Call("send_mail", `{"n":2}`).Refused("limit_exceeded").Text, `company's limit`)
	kimDB.WantCalls("send_mail", 1)
	kim.As("dana", "undo", mail).Exits(1).Says("no-drops")
	kimDB.WantCalls("delete_project", 0)

	// A freeze of one person reaches their running gateway and their hook, and only the company lifts it.
	insert := running("INSERT INTO orders VALUES (1)")
	company.CLI("freeze", "--person", "raj", "--reason", "stolen laptop").OK()
	harness.Eventually(t, "the freeze to arrive", func() bool {
		return strings.Contains(raj.CLI("status").Stdout, "stolen")
	})
	hosts[raj].Call("execute_sql", insert).Refused("frozen")
	hookAsks(raj, "git push").Says(`"deny"`, "frozen")
	raj.As("dana", "unfreeze").Says("only the company")
	hosts[raj].Call("execute_sql", insert).Refused("frozen")
	hosts[raj].Call("get_status", "{}").OK()
	kim.CLI("sync").OK()
	hosts[kim].Call("execute_sql", insert).OK()
	company.As("dana", "unfreeze").OK()
	harness.Eventually(t, "the freeze to be lifted", func() bool {
		return !hosts[raj].Call("execute_sql", insert).IsError
	})

	// Every record since joining is there once, under its machine, with no payload. Both keys rotate meanwhile.
	kim.CLI("key", "rotate").OK()
	company.CLI("key", "rotate").OK()
	hosts[kim].Close()
	kim.CLI("sync").OK()
	own := kim.Records()
	joined := fixture.RecordsOf(kim, "fleet_joined")[0].Seq
	got := company.recordsOf("kim-mbp", "laptop_record")
	fixture.Want(t, "kim's records at the company", len(got), len(own)-joined) // an export ends with a checkpoint
	for i, r := range got {
		fixture.Want(t, "the hash", harness.TextAt(r.Line, "reported", "hash"), harness.TextAt(own[joined-1+i].Line, "hash"))
	}
	harness.Contains(t, kim.CLI("audit", "export").Stdout, "a secret word") // since its policy shows the SQL
	harness.Lacks(t, company.CLI("audit", "export").OK().Stdout, "a secret word", "TABLE", "INSERT", "before joining")
	company.CLI("audit", "verify").OK()
	company.CLI("log", "--machine", "kim-mbp").OK().Says("kim on kim-mbp", "denied")

	// Offline it holds. Leaving takes the admin's key, and the company hears of it once it can.
	company.goOffline()
	ann.CLI("sync").Exits(1).Says("no answer", "no-drops")
	ann.Run("db").Call("execute_sql", running(drop)).Refused("policy_denied")
	ann.As("mallory", "leave").Exits(1)
	ann.CLI("status", "--trust-config").Exits(1)
	ann.As("dana", "leave").OK().Says("has not been told")
	hosts[ann].Call("execute_sql", running(drop)).OK()
	company.answerWith(proxyTo(company.gateway))
	harness.Eventually(t, "the company to hear", func() bool {
		return len(company.recordsOf("ann-mbp", "laptop_left")) == 1
	})
	got = company.recordsOf("ann-mbp", "laptop_record")
	fixture.Want(t, "ann's last record", harness.TextAt(got[len(got)-1].Line, "reported", "event"), "fleet_left")
}

func TestALaptopTakesNoOlderBaselineAndARewrittenLogShows(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	w.NeedsSQLite()
	company := newFirm(w, strings.Replace(baseline, noDrops, "", 1))
	kim, db := laxLaptop(t, readsSQL)
	kim.As("mallory", "join", company.URL, "--token-file", company.tokenFile(kim, "eve")).Exits(1)
	kim.WriteFile(filepath.Join(kim.Home, "token"), "wrong")
	kim.As("dana", "join", company.URL, "--token-file", filepath.Join(kim.Home, "token")).Exits(1).
		Says("not joined", "token")
	company.join(kim, "kim")
	kim.As("dana", "join", "https://other.example").Exits(1).Says("leave")

	// The company's answer of today is kept, and so are both stores.
	var oldAnswer []byte
	proxy := proxyTo(company.gateway)
	proxy.ModifyResponse = func(r *http.Response) (err error) {
		oldAnswer, err = io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(oldAnswer))
		return err
	}
	company.answerWith(proxy)
	kim.CLI("sync").OK()
	company.answerWith(proxyTo(company.gateway))
	for _, w := range []*harness.World{company.World, kim} {
		w.CLI("backup", filepath.Join(w.Home, "backup")).OK()
	}
	restore := func(w *harness.World) {
		key := w.ReadFile(filepath.Join(w.State, "key"))
		w.State += "-restored"
		w.WriteFile(filepath.Join(w.State, "key"), key)
		w.CLI("restore", filepath.Join(w.Home, "backup")).OK()
	}
	denied := func() {
		t.Helper()
		host := kim.Run("db")
		host.Call("execute_sql", running(drop)).Refused("policy_denied")
		host.Close()
	}

	host := kim.Run("db")
	approved := host.Call("execute_sql", running("ALTER TABLE orders DROP COLUMN total")).Held()
	host.Close()
	kim.As("dana", "approve", approved).OK()

	company.EditPolicy("  rules:\n", "  rules:\n"+noDrops)
	company.As("dana", "apply").OK().Says("no-drops")
	company.CLI("freeze").OK()
	kim.CLI("sync").OK().Says("no-drops", "Frozen")
	kim.CLI("show", approved).OK().Says("invalidated", "the company's rule no-drops now denies it")
	company.answerWith(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.Write(oldAnswer) }))
	kim.CLI("sync").Exits(1).Says("no answer to this request", "no-drops")

	// The backup has neither the rule nor the freeze. Each goes only when an admin has signed for that.
	company.gateway.Kill()
	restore(company.World)
	company.start()
	kim.CLI("sync").OK().Says("older baseline", "no-drops", "Frozen")
	company.As("dana", "unfreeze").OK()
	harness.Lacks(t, kim.CLI("sync").OK().Says("no-drops").Stdout, "Frozen")
	denied()
	db.WantCalls("execute_sql", 0)
	company.EditPolicy("no-drops", "still-no-drops")
	company.As("dana", "apply").OK()
	harness.Lacks(t, kim.CLI("sync").OK().Says("still-no-drops").Stdout, "older")
	fixture.Want(t, "faults so far", len(company.recordsOf("kim-mbp", "laptop_fault")), 0)

	restore(kim)
	kim.CLI("sync").OK()
	harness.Contains(t, company.recordsOf("kim-mbp", "laptop_fault")[0].Line, "its log was cut")
	kim.CLI("freeze", "--server", "db").OK()
	kim.SQL(`UPDATE records SET line = replace(line, '"db"', '"bd"') WHERE seq = (SELECT max(seq) FROM records)`)
	kim.CLI("sync").OK()
	harness.Contains(t, company.recordsOf("kim-mbp", "laptop_fault")[1].Line, "does not verify")
}

func TestALaptopWithOnlyHooksKeepsInTouch(t *testing.T) {
	t.Parallel()
	company := newFirm(harness.New(t), "")
	kim, _ := laxLaptop(t, "")
	company.join(kim, "kim")
	company.CLI("freeze", "--reads").OK()

	// The hook ends while the gateway has yet to answer.
	release, proxy := make(chan struct{}), proxyTo(company.gateway)
	company.answerWith(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		<-release
		proxy.ServeHTTP(w, r)
	}))
	hookAsks(kim, "ls").OK()
	close(release)
	harness.Eventually(t, "the sync", func() bool {
		return strings.Contains(kim.CLI("status").Stdout, "0 records to send")
	})
	defer awaitClosed(kim)
	harness.Contains(t, company.CLI("log").Stdout, "claude-code.Bash")
	kim.CLI("status").OK().Says("by the company: the reads and acts")
}

func TestTheFleetSectionCanOnlyTighten(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	w.WritePolicy(`
		fleet:
		  servers: {}
		  rules:
		    - {name: a, allow: "*.*"}
		    - {name: b, deny: "*.*", exceptions: true}
		    - {name: c, ask: "*.*", approvers: [dana]}
		    - {name: c, ask: nodot}`)
	w.CLI("policy", "check").Exits(1).Says(`unknown key "servers"`,
		`:5: "allow" is not a key here; fleet can only tighten`,
		`"exceptions" is not`, `"approvers" is not`, `two rules are named "c"`, "not of the form server.tool")
	w.WritePolicy(`fleet: {rules: [{name: a, deny: "*.*", when: 'launch.pakage == "x"'},
		{name: b, deny: "*.*", when: undoable}]}`)
	w.CLI("policy", "check").Exits(1).Says("launch", "depends on each laptop's own policy")
}
