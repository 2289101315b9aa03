package manual

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/guide"
	"github.com/writehold/writehold/e2e/harness"
)

// A company is the machines of three guides, of which two follow on from the first.
type company struct {
	gateway, ana   *guide.Machine
	dana, kim, raj *guide.Developer
	address        string // the gateway's
}

func TestGuidesForACompany(t *testing.T) {
	t.Parallel()
	c := company{
		gateway: guide.NewMachine(t, "gateway"),
		ana:     guide.NewMachine(t, "ana", "sed"),
		dana:    guide.NewDeveloper(t, "dana", "ssh-keygen"),
		kim:     guide.NewDeveloper(t, "kim", "ssh-keygen"),
		raj:     guide.NewDeveloper(t, "raj"),
		address: guide.FreeAddress(t),
	}
	certificate, key := SelfSigned(t)
	c.gateway.WriteFile(c.gateway.Path("cert.pem"), certificate)
	c.gateway.WriteFile(c.gateway.Path("key.pem"), key)
	for _, laptop := range []*guide.Developer{c.dana, c.kim, c.raj} {
		laptop.Env = append(laptop.Env, "WRITEHOLD_CA="+c.gateway.Path("cert.pem"))
	}
	c.dana.Init()
	c.kim.Init()

	c.runForATeam(t)
	c.giveEvidence(t)
	c.rollOut(t)
}

func (c company) follow(t *testing.T, path string) *guide.Reader {
	r := guide.Follow(t, path, c.dana.Machine, c.kim.Machine, c.raj.Machine, c.gateway, c.ana)
	r.StandIn("gateway.example.com:7413", c.address)
	r.StandIn("--listen :7413", "--listen "+c.address)
	r.StandIn("/home/raj", c.raj.Home)
	return r
}

func (c company) runForATeam(t *testing.T) {
	db := shopDatabase(t, c.gateway)
	r := c.follow(t, "docs/team.md")
	r.Untyped = map[string]string{"npm install": npmInstall}
	r.StandIn(shopURL, db.URL)

	c.dana.WriteFile(c.dana.Path("company/writehold.yaml"), r.Block())
	r.Until("writehold approver add")
	c.kim.Send("kim.pub", c.dana.Machine, "company/kim.pub")

	r.Until("writehold apply --signed")
	c.dana.Send("raj.token", c.raj.Machine, "raj.token")
	c.dana.Send("company/writehold.yaml", c.gateway, ".config/writehold/writehold.yaml")
	r.Start("writehold apply --signed").Ends(1)
	r.Until("writehold apply --signed")
	c.dana.Send("company/writehold.yaml.sig", c.gateway, ".config/writehold/writehold.yaml.sig")
	r.Start("writehold serve").Stays(`listening on .*\n`)

	servers := c.raj.Path("shop/.mcp.json")
	c.raj.WriteFile(servers, r.Block())
	agent := c.raj.Connect(servers, "shop")
	agent.Call("execute_sql", running(countPaid)).OK()
	update := held(agent, markPaid)
	r.Until("writehold approve")
	Want(t, "paid orders before the approval", db.SQL(countPaid)[0], "1")
	r.Finish()
	update().OK()
	Want(t, "paid orders", db.SQL(countPaid)[0], "3")
}

func (c company) giveEvidence(t *testing.T) {
	r := c.follow(t, "docs/auditor.md")
	c.dana.Add(c.dana.Path("company/writehold.yaml"), r.Block())
	r.Until("export KEY")
	c.dana.Send("company/checkpoint.txt", c.ana, "checkpoint.txt")
	c.dana.Send("company/record.jsonl", c.ana, "record.jsonl")
	r.Start("writehold audit verify forged.jsonl").Ends(1)
	r.Until("writehold audit verify receipt.json")
	c.dana.Send("company/receipt.json", c.ana, "receipt.json")
	r.Finish()
	harness.Contains(t, c.ana.ReadFile(c.ana.Path("receipt.json")), markPaid)
	harness.Lacks(t, c.ana.ReadFile(c.ana.Path("record.jsonl")), markPaid)
}

func (c company) rollOut(t *testing.T) {
	r := c.follow(t, "docs/rollout.md")
	c.dana.Add(c.dana.Path("company/writehold.yaml"), r.Block())
	r.Shows(func() string { return c.refuseRaj(t, "git push --force") })
	r.Shows(func() string { return c.refuseRaj(t, "git status") })
	r.Finish()
}

// refuseRaj also waits for the sync that his hook may leave running, which could otherwise report out of turn.
func (c company) refuseRaj(t *testing.T, command string) (told string) {
	told = c.raj.Refused(command)
	harness.Eventually(t, "the hook's sync to end", func() bool {
		processes, _ := filepath.Glob("/proc/[0-9]*/cmdline")
		return !slices.ContainsFunc(processes, func(path string) bool {
			line, _ := os.ReadFile(path) // one that has ended has none
			return strings.Contains(string(line), c.raj.State)
		})
	})
	return told
}
