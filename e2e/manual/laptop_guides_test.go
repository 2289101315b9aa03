package manual

import (
	"strings"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/guide"
	"github.com/writehold/writehold/e2e/harness"
)

func TestGuideToProtectingACodingAgent(t *testing.T) {
	t.Parallel()
	dana := guide.NewDeveloper(t, "dana")
	if !DemoPushes(dana.World) {
		t.Skip("exec cannot confine on this machine")
	}
	r := dana.Follow(t, "docs/coding-agent.md")
	r.Untyped = map[string]string{
		"go install":               "the tests have built the program",
		"writehold exec -- claude": "it needs an account; compat runs the real hosts under exec",
	}

	r.Until("writehold pending")
	dana.Edit("cart.go", "return sum", "return sum + sum/5")
	dana.Bash(`git commit -am "Add tax to the total"`)
	push := dana.Held("git push")
	r.Until("writehold approve")
	Want(t, "what is pushed", dana.Pushed("main"), "Add the cart")
	r.Shows(func() string {
		push()
		return dana.Refused("cat .env")
	})
	Want(t, "what is pushed", dana.Pushed("main"), "Add tax to the total")

	r.Start("writehold exec -- cat").Ends(1)
	harness.Lacks(t, dana.ReadFile(dana.Path("shop/cart.go")), "sum/5")
	confined := r.Start("writehold exec -- git push")
	confined.Stays(`writehold approve .*\n`)
	r.Until("writehold exec -- claude")
	confined.Finish().OK()
	Want(t, "what is pushed", dana.Pushed("main"), "Take the tax out again")
	r.Finish()
	Want(t, "Claude Code's settings", dana.ReadFile(dana.Path(".claude/settings.json")), "{}\n")
}

func TestGuideToWritingAPolicy(t *testing.T) {
	t.Parallel()
	dana := guide.NewDeveloper(t, "dana")
	dana.Init()
	dana.Bash("git switch -c agent/tax")
	r := dana.Follow(t, "docs/writing-a-policy.md")

	for range 3 { // two rules and a limit
		dana.Add(dana.Config, r.Block())
	}
	dana.WriteFile(dana.Path(".config/writehold/writehold.test.yaml"), r.Block())
	r.Start("writehold policy test").Ends(1)
	dana.Add(dana.Config, r.Block())
	r.Shows(func() string { return dana.Refused("npm publish") })
	dana.Bash("git push -u origin agent/tax")
	Want(t, "what is pushed", dana.Pushed("agent/tax"), "Add the cart")
	r.Finish()
	Want(t, "what is pushed from the sandbox", dana.Pushed("agent/more"), "Add the cart")
}

// shopDatabase starts a PostgreSQL with some orders, and installs a real MCP server for it on a machine.
func shopDatabase(t *testing.T, on *guide.Machine) *harness.PostgresServer {
	dbhub := harness.Node(t, "node_modules/@bytebase/dbhub/dist/index.js")
	on.Install("node", dbhub[0])
	on.Install("dbhub", dbhub[1])
	db := harness.Postgres(t)
	db.SQL(`CREATE TABLE orders (id int PRIMARY KEY, customer int, total int, state text);
		INSERT INTO orders VALUES (17, 4, 120, 'open'), (18, 7, 45, 'paid'), (21, 4, 80, 'open'), (22, 9, 310, 'open')`)
	return db
}

const (
	shopURL    = "postgres://agent:PASSWORD@db.example.com/shop"
	markPaid   = "UPDATE orders SET state = 'paid' WHERE customer = 4"
	countPaid  = "SELECT count(*) FROM orders WHERE state = 'paid'"
	npmInstall = "e2e/node has the same version"
)

func running(sql string) string { return `{"sql":` + harness.Quote(sql) + `}` }

// held has an agent run SQL that waits for a person. The agent waits again if a slow machine makes it give up.
func held(agent *harness.Host, sql string) (outcome func() harness.Result) {
	open := BeginWatched(agent, "execute_sql", running(sql))
	return func() harness.Result {
		result := open.Result()
		if strings.Contains(result.Text, "approval_pending") {
			return agent.Wait(result.Held())
		}
		return result
	}
}

func TestGuideToGuardingADatabase(t *testing.T) {
	t.Parallel()
	dana := guide.NewDeveloper(t, "dana")
	db := shopDatabase(t, dana.Machine)
	dana.Init()
	r := dana.Follow(t, "docs/database.md")
	r.Untyped = map[string]string{"npm install": npmInstall}
	r.StandIn(shopURL, db.URL)

	servers := dana.Path("shop/.mcp.json")
	dana.WriteFile(servers, r.Block())
	r.Shows(func() string { return dana.ReadFile(dana.Config) })
	agent := dana.Connect(servers, "db")
	agent.Call("execute_sql", running(countPaid)).OK()

	update := held(agent, markPaid)
	r.Until("writehold approve")
	Want(t, "paid orders before the approval", db.SQL(countPaid)[0], "1")
	r.Until("writehold pending")
	update().OK()
	Want(t, "paid orders", db.SQL(countPaid)[0], "3")

	slip := held(agent, "UPDATE orders SET total = 0 -- WHERE id = 22")
	r.Shows(func() string { return slip().Text })

	dana.Add(dana.Config, r.Block())
	r.Shows(func() string { return agent.Call("execute_sql", running("DROP TABLE orders")).Text })
	agent.Call("execute_sql", running("INSERT INTO orders VALUES (23, 4, 5, 'open')")).OK()
	Want(t, "the orders' total", db.SQL("SELECT sum(total) FROM orders")[0], "560")
	r.Finish()
}

func TestGuideInTheReadme(t *testing.T) {
	t.Parallel()
	dana := guide.NewDeveloper(t, "dana")
	r := dana.Follow(t, "README.md")
	r.Untyped = map[string]string{"go ": "the tests have built the program, and the demo has tests of its own"}

	r.Until("writehold exec")
	dana.Edit("cart.go", "return sum", "return sum + sum/5")
	dana.Bash(`git commit -am "Add tax to the total"`)
	confined := r.Start("writehold exec")
	confined.Stays(`writehold approve .*\n`)
	Want(t, "what is pushed", dana.Pushed("main"), "Add the cart")
	r.Finish()
	confined.Finish().OK()
	Want(t, "what is pushed", dana.Pushed("main"), "Add tax to the total")
}
