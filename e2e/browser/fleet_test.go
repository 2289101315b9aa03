package browser

import (
	"path/filepath"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

// looksAtTheFleet joins a laptop to the gateway, and has the admin who is signed in to b find and forget it.
func looksAtTheFleet(t *testing.T, b *tab, gateway, token string) {
	const tab = `.top nav a[href="/fleet"]`
	b.until(find(tab) + ".offsetParent == null")
	l := Laptop{World: harness.New(t)}
	l.Env = []string{"TOKEN=" + token, "PATH=" + filepath.Join(l.Home, "bin")}
	l.Signed(`approvers: {dana: {key: {{key "dana"}}}}`)
	l.List(filepath.Join(l.Home, ".cursor", "mcp.json"), Local("<b>db</b>", "npx", "-y", "@acme/db-mcp"))
	l.As("dana", "join", gateway, "--token-env", "TOKEN", "--machine", "<i>omars-laptop").OK()

	b.click(tab)
	b.sees("#fleet-summary", "1 laptop: 1 with problems.")
	b.sees(".events", "<b>db</b> in cursor bypasses writehold")
	b.inspect("fleet")
	b.click(`.views a[href="/fleet?view=servers"]`)
	b.sees(".events", "1 ungated")
	b.inspect("fleet-servers")
	b.click(`.events a[href*="db-mcp"]`)
	b.sees(".events", "<i>omars-laptop")
	b.click(".events a")
	b.sees("#page", "cursor has no working hook")
	harness.Lacks(t, b.eval(find("#page")+".innerHTML"), "<b>", "<i>")
	b.inspect("laptop")
	b.click("#forget")
	b.sees("#page", "No laptop")
}
