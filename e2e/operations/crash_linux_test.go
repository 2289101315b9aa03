package operations

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

var (
	crashes   = flag.Int("crashes", 0, "how many faults TestManyCrashes injects on each store; -1 for all")
	crashHarm = flag.String("crash-harm", "", "keeps TestManyCrashes to the harms whose names hold this")
	crashSeed = flag.Uint64("crash-seed", 1, "chooses the faults of the crash tests")
)

var (
	allowing         = errand{name: "allow", server: "plain", tool: "send_payment"}
	allowingLeased   = errand{name: "allow with a credential", server: "leased", tool: "send_payment"}
	holding          = errand{name: "hold", server: "plain", tool: "post_draft"}
	approving        = errand{name: "approve", server: "plain", tool: "post_draft", from: "pending", decide: []string{"approve"}}
	rejecting        = errand{name: "reject", server: "plain", tool: "post_draft", from: "pending", decide: []string{"reject", "--reason", "no"}}
	collecting       = errand{name: "collect", server: "plain", tool: "post_draft", from: "approved"}
	collectingLeased = errand{name: "collect with a credential", server: "leased", tool: "post_draft", from: "approved"}
	resolving        = errand{name: "resolve", server: "plain", tool: "post_draft", from: "uncertain", decide: []string{"resolve", "--happened"}}

	errands = []errand{allowing, allowingLeased, holding, approving, rejecting, collecting, collectingLeased, resolving}
)

// Background writes share commits or not as timing has it, so this test keeps to
// steps that every interleaving has, and fails if a fault does not come.
func TestCrashes(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(*crashSeed, 0))
	anyWrite := func(late bool) harness.Step {
		return harness.Step{Op: harness.Write, Nth: 1 + random.IntN(8), Late: late}
	}
	arrival, lateSync := harness.Step{Op: harness.Arrival, Nth: 1}, harness.Step{Op: harness.Sync, Nth: 1, Late: true}
	decisionSync := harness.Step{Op: harness.Sync, Nth: 4} // after a new log's header, its folder, and the record of who opened the call
	closingSync := harness.Step{Op: harness.Sync, Nth: 5}

	commit, lateCommit := harness.Step{Op: harness.Commit, Nth: 1}, harness.Step{Op: harness.Commit, Nth: 1, Late: true}

	type chosen struct {
		errand errand
		harm   harness.Harm
		at     harness.Step
		ending string // empty if it depends on timing
	}
	onPostgreSQL := []chosen{
		{allowing, harness.LostConnection, commit, ""},
		{allowing, harness.Kill, lateCommit, ""},
		{collecting, harness.LostConnection, harness.Step{Op: harness.Query, Nth: 1 + random.IntN(2), Late: true}, ""},
		{collecting, harness.DamagedLog, arrival, "the store had lost its end, and said so"},
	}
	onSQLite := []chosen{
		{allowing, harness.TornWrite, lateSync, ""},
		{collecting, harness.DamagedLog, arrival, ""},
		{allowing, harness.PowerCut, arrival, "the agent was told nothing, outcome_uncertain, happened (replay)"},
		{allowing, harness.FullDisk, anyWrite(false), ""},
		{allowing, harness.Kill, lateSync, ""},
		{allowingLeased, harness.FailingSyncs, lateSync, "the agent was told succeeded"},
		{holding, harness.FullDisk, anyWrite(false), ""},
		{approving, harness.ErrorThenKill, decisionSync, "the decision was cut off, and kept"},
		{approving, harness.PowerCut, closingSync, "the decision was acknowledged, and kept"},
		{rejecting, harness.OneError, decisionSync, "the decision was reported as in doubt, and not kept"},
		{collecting, harness.OneError, anyWrite(false), ""},
		{collectingLeased, harness.Kill, anyWrite(true), ""},
	}
	onEachStore(t, func(t *testing.T, onPostgres bool) {
		t.Parallel()
		site := newCrashSite(t, onPostgres)
		for _, c := range map[bool][]chosen{false: onSQLite, true: onPostgreSQL}[onPostgres] {
			crash := crash{errand: c.errand, Fault: harness.Fault{Harm: c.harm, At: c.at}}
			t.Run(crash.String(), func(t *testing.T) {
				tr := site.try(t, crash)
				Want(t, "whether the fault came", tr.victim.Hit(), true)
				if c.ending != "" {
					Want(t, "the ending", tr.ending(), c.ending)
				}
			})
		}
	})
}

func TestManyCrashes(t *testing.T) {
	if *crashes == 0 {
		t.Skip("give -crashes=N; see docs/reference/faults.md")
	}
	onEachStore(t, tryManyCrashes)
}

func tryManyCrashes(t *testing.T, onPostgres bool) {
	plan := planCrashes(t, onPostgres)
	results := &crashResults{plan: plan, counts: map[string]int{}}
	t.Run("sites", func(t *testing.T) {
		for i := range flag.Lookup("test.parallel").Value.(flag.Getter).Get().(int) {
			t.Run(fmt.Sprint(i), func(t *testing.T) {
				t.Parallel()
				site := newCrashSite(t, onPostgres)
				for c, ok := results.next(t); ok; c, ok = results.next(t) {
					t.Run(c.String(), func(t *testing.T) { results.add(site.try(t, c)) })
				}
			})
		}
	})
	t.Logf("of %d possible faults, %d were tried and %d came", len(plan), results.tried, results.hits)
	for _, line := range slices.Sorted(maps.Keys(results.counts)) {
		t.Logf("%5d  %s", results.counts[line], line)
	}
	if results.tried < len(plan) && (*crashes < 0 || results.hits < *crashes) {
		t.Errorf("only %d faults came before the time ran out", results.hits)
	}
}

// planCrashes runs each errand unharmed to learn its steps, and returns every harm at
// every one, shuffled. There are many writes and queries, so the other steps get half the turns.
func planCrashes(t *testing.T, onPostgres bool) (plan []crash) {
	site, harms, sharing := newCrashSite(t, onPostgres), harness.Harms, []bool{false, true}
	if onPostgres {
		harms, sharing = harness.HarmsOnPostgres, []bool{false}
	}
	var writes, others []crash
	for _, e := range errands {
		for _, shared := range sharing {
			t.Run("unharmed/"+e.name, func(t *testing.T) {
				for _, step := range site.try(t, crash{errand: e, shared: shared}).victim.Steps() {
					for _, harm := range harms[step.Op] {
						switch c := (crash{e, harness.Fault{Harm: harm, At: step}, shared}); {
						case shared && harm.EndsTheMachine():
						case !strings.Contains(string(harm), *crashHarm):
						case step.Op == harness.Write || step.Op == harness.Query:
							writes = append(writes, c)
						default:
							others = append(others, c)
						}
					}
				}
			})
		}
	}
	t.Logf("%d faults at writes and queries, and %d at other steps", len(writes), len(others))
	random := rand.New(rand.NewPCG(*crashSeed, 0))
	for _, list := range [][]crash{writes, others} {
		random.Shuffle(len(list), func(i, j int) { list[i], list[j] = list[j], list[i] })
	}
	both := min(len(writes), len(others))
	for i := range both {
		plan = append(plan, others[i], writes[i])
	}
	return slices.Concat(plan, others[both:], writes[both:])
}

// crashResults hands out a plan until enough of its faults have come, and counts what they led to.
type crashResults struct {
	mu          sync.Mutex
	plan        []crash
	tried, hits int
	counts      map[string]int
}

func (r *crashResults) next(t *testing.T) (c crash, ok bool) {
	if deadline, limited := t.Deadline(); limited && time.Until(deadline) < time.Minute {
		return c, false // while there is time to report
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if *crashes > 0 && r.hits >= *crashes || r.tried == len(r.plan) {
		return c, false
	}
	r.tried++
	return r.plan[r.tried-1], true
}

func (r *crashResults) add(tr *trial) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !tr.victim.Hit() {
		return
	}
	r.hits++
	r.counts["errand: "+tr.name]++
	r.counts["harm: "+string(tr.Harm)]++
	r.counts["step: "+string(tr.At.Op)]++
	r.counts[tr.ending()]++
}
