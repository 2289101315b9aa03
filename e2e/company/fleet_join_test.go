package company

import (
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/writehold/writehold/e2e/harness"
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

	company.As("dana", "person", "remove", "ines@example.com").OK()
	ines.CLI("sync").Exits(1).Says("has removed ines@example.com", "no-drops")
	ines.Run("db").Call("execute_sql", running(drop)).Refused("policy_denied")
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
