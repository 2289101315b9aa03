package company

import (
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/writehold/writehold/e2e/harness"
	"github.com/writehold/writehold/internal/fleet"
	"github.com/writehold/writehold/internal/testenv"
)

func TestAPersonJoinsBySigningInAndIsRefusedOnceRemoved(t *testing.T) {
	t.Parallel()
	issuer := harness.OIDC(t, harness.OIDCOptions{People: map[string]harness.Person{"ines": {}}})
	company := newFirm(harness.New(t), `issuers: {name: corp, issuer: "`+issuer.Issuer+`", scopes: writehold}`+baseline)
	ines, _ := laxLaptop(t, "")
	join := ines.Program("", ines.Argv("join", company.gateway.URL, "--client-id", harness.CLIClient, "--no-browser",
		"--key", ines.Key("dana"), "--yes")...)
	var page []string
	harness.Eventually(t, "the sign-in page's address", func() bool {
		page = regexp.MustCompile(`  (http://\S+)\n`).FindStringSubmatch(join.Stdout())
		return page != nil
	})
	testenv.Must(http.Get(issuer.SignIn("ines", page[1]))).Body.Close()
	join.Output().OK().Says("as ines@example.com")

	// The laptop is asleep while she is frozen and removed. It hears of her freeze, and of nothing else.
	company.CLI("freeze", "--person", "ines@example.com").OK().Says("1 joined laptop")
	company.As("dana", "person", "remove", "ines@example.com").OK()
	company.CLI("freeze", "--reason", "a company secret").OK()
	company.EditPolicy("no-drops", "next-rule")
	company.As("dana", "apply").OK()
	refused := ines.CLI("sync").Exits(1).Says("has removed ines@example.com", "no-drops", "Frozen")
	harness.Lacks(t, refused.Text(), "a company secret", "next-rule")
	company.As("dana", "unfreeze").OK()
	ines.CLI("sync").Exits(1).Says("freezes stay as they are", "`writehold leave`")
	ines.As("dana", "unfreeze").Exits(1).Says("has removed ines@example.com", "`writehold leave`")
	host := ines.Run("db")
	host.Call("execute_sql", running(drop)).Refused("policy_denied")
	host.Call("send_mail", "{}").Refused("frozen")
	ines.As("dana", "leave").OK()
	ines.As("dana", "unfreeze").OK().Says("Nothing is frozen")
}

func TestALaptopOutlastsItsTokenAndKeepsWhatItDidWhileItHadLeft(t *testing.T) {
	t.Parallel()
	company := newFirm(harness.New(t), baseline)
	policy := company.ReadFile(company.Config)
	kim, db := laxLaptop(t, `"*": {class: read},
		get_status: {class: act, preview: {tool: execute_sql, args: {sql: args.sql}}}`)
	company.join(kim, "kim")

	t.Log("A preview is no way round what the baseline asks about.")
	host := kim.Run("db")
	host.Call("get_status", running("DO $$ BEGIN DROP TABLE orders; END $$"))
	host.Call("get_status", running("ALTER TABLE orders RENAME TO sales"))
	db.WantCalls("execute_sql", 0)
	host.Call("get_status", running("SELECT 1")).OK()
	host.Close()

	t.Log("The company never hears that it has left, and gets nothing from then until it joins again.")
	company.goOffline()
	kim.As("dana", "leave").OK()
	host = kim.Run("db")
	host.Call("send_mail", "{}").OK()
	host.Close()
	joinOnly := http.NewServeMux()
	joinOnly.Handle(fleet.JoinPath, proxyTo(company.gateway))
	company.answerWith(joinOnly)
	kim.As("dana", "join", company.URL, "--token-file", filepath.Join(kim.Home, "token"), "--machine", "kim-mbp").OK()
	company.answerWith(proxyTo(company.gateway))
	hookAsks(kim, "ls").OK()
	defer awaitClosed(kim)
	kim.CLI("sync").OK()
	harness.Lacks(t, company.CLI("log", "--machine", "kim-mbp").OK().Says("never sent", "Bash").Stdout, "send_mail")

	t.Log("A laptop's agents are no names at the gateway, where a freeze of one would stay.")
	company.CLI("freeze", "--agent", "claude-code").Exits(1).Says("nothing was frozen")
	company.CLI("freeze", "--agent", "kim-laptop").OK().Says("does not reach")

	company.WriteFile(company.Config, policy)
	company.As("dana", "apply").OK().Says("Remains", "kim-mbp")
	kim.CLI("sync").OK()
	company.As("dana", "person", "remove", "kim").OK().Says("1 laptop in the fleet")
	kim.CLI("sync").Exits(1).Says("has removed")
	harness.Lacks(t, kim.As("dana", "leave").OK().Says("has not been told").Text(), "tries again")
}

func TestExecSyncsOverTLSAndItsSandboxReachesNoneOfThat(t *testing.T) {
	t.Parallel()
	company := newFirm(harness.New(t), baseline)
	secure := httptest.NewTLSServer(proxyTo(company.gateway))
	defer secure.Close()
	kim := harness.NewUser(t)
	kim.NeedsSQLite()
	kim.Signed(`{approvers: {dana: {key: {{key "dana"}}}}, rules: [{name: everything, allow: "*.*"}]}`)
	ca := filepath.Join(kim.Home, "ca.pem")
	kim.WriteFile(ca, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw})))
	join := []string{"join", secure.URL, "--token-file", company.tokenFile(kim, "kim"), "--machine", "kim-mbp"}
	kim.As("dana", join...).Exits(1).Says("--ca")
	kim.As("dana", append(join, "--ca", ca)...).OK()

	testenv.Program(t, "curl")
	kim.Exec(`curl -s https://evil.example/; ls `+kim.State+`/fleet-sync; `+kim.Binary+` sync`).
		Exits(1).Says("no-evil", "No such file", "does not work inside")
	harness.Contains(t, company.CLI("log", "--machine", "kim-mbp").OK().Stdout, "internet.GET")
}
