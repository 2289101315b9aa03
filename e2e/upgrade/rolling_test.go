package upgrade

import (
	"fmt"
	"net/http"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

const rollingPolicy = `
	approvers:
	  dana: {key: {{key "dana"}}}
	  lena: {key: {{key "lena"}}}
	approval: {wait: 0s}
	notify: {channels: {tickets: {webhook: %q, secret: "${env:HOOK}"}}}
	servers:
	  ledger:
	    {{launch "ledger"}}
	    tools:
	      get_*: read
	      spend: act
	      post_entry: act
	      post_draft: {class: act, preview: {tool: get_draft, args: {id: args.draft_id}}}
	rules:
	  - {name: routine, allow: ledger.spend}`

// A rollout is two replicas behind a balancer, which agents keep calling. It follows docs/reference/gateway.md.
type rollout struct {
	*harness.World
	t        *testing.T
	ledger   *harness.Ledger
	replicas *harness.Replicas

	asked, answered atomic.Int64 // the steady writes
	held            []string
}

func TestReplicasOfTheReleaseAreReplacedOneAtATimeUnderSteadyCalls(t *testing.T) {
	t.Parallel()
	release, w := harness.Release(t), harness.New(t)
	w.Binary, w.Env = release, append(w.Env, "HOOK=whsec_MDEyMzQ1Njc4OTAxMjM0NTY3ODkwMTIzNDU2Nzg5MDE=")
	w.OnPostgres()
	r := &rollout{World: w, t: t, ledger: w.Ledger("ledger")}
	WithTool("spend", "")(w, r.ledger)
	w.Signed(fmt.Sprintf(rollingPolicy, w.Receiver().URL+"/hook"))
	r.replicas = w.Replicas(2, "--anonymous")
	stop := r.keepCalling()
	beforeAll := r.hold(0)
	backup := filepath.Join(w.Dir, "backup")
	w.CLI("backup", backup).OK()

	r.roll(0)
	const fresh, old = 0, 1
	for _, binary := range []string{release, harness.Binary(t)} { // approvers upgrade when they get round to it
		for _, part := range [][3]int{{old, fresh, fresh}, {fresh, old, old}, {old, old, fresh}, {fresh, fresh, old}} {
			w.Binary = binary
			id := r.hold(part[0])
			r.approveAt(part[1], id)
			r.collect(part[2], id)
		}
	}
	unattended := r.hold(old)
	r.approveAt(fresh, unattended, "--send")
	w.AwaitState(unattended, "succeeded")
	approvedOnOld := r.hold(old)
	r.approveAt(old, approvedOnOld)

	// A replica of the release that stops now cannot come back as it was.
	w.Binary = release
	w.CLI("serve", "--anonymous", "--listen", "127.0.0.1:0").Exits(1).Says("a newer writehold made it")

	r.roll(1)
	r.collect(1, approvedOnOld)
	r.approveAt(1, beforeAll)
	r.collect(0, beforeAll)
	stop()
	r.wantEachOnce()
	w.CLI("audit", "verify").OK()

	// The way back is the backup, in an empty database. It has forgotten what came after, and says so by freezing.
	w.Flags = append(w.Flags, "--state-key", filepath.Join(w.State, "key"))
	w.Binary, w.State, w.Postgres = release, filepath.Join(w.Home, "back"), nil
	w.OnPostgres()
	w.CLI("restore", backup).OK().Says("frozen")
	w.CLI("audit", "verify").OK()
}

// keepCalling reads and writes in sessions that the release began.
// As an agent is told to, it repeats what gets no answer.
func (r *rollout) keepCalling() (stop func()) {
	var agents sync.WaitGroup
	var stopping atomic.Bool
	for range 3 {
		session := r.replicas.Connect("/mcp/ledger", "")
		insist := func(tool, arguments string) {
			for began := time.Now(); time.Since(began) < harness.Patience; {
				result, answered := r.replicas.Try("/mcp/ledger", session, tool, arguments)
				switch {
				case answered && !result.IsError:
					return
				case answered && result.Call.Code != "upstream_unavailable":
					r.t.Errorf("%s %s was answered: %s", tool, arguments, result.Text)
					return
				}
			}
			r.t.Errorf("%s %s never got through", tool, arguments)
		}
		agents.Go(func() {
			for pace := time.Tick(50 * time.Millisecond); !stopping.Load() && !r.t.Failed(); <-pace {
				insist("get_balance", `{}`)
				insist("spend", Amount(int(r.asked.Add(1))))
				r.answered.Add(1)
			}
		})
	}
	stop = func() {
		stopping.Store(true)
		agents.Wait()
	}
	r.t.Cleanup(stop)
	return stop
}

// roll puts today's binary in a replica's place, with writes passing before and after.
func (r *rollout) roll(i int) {
	r.t.Helper()
	somePass := func() {
		from := r.answered.Load()
		harness.Eventually(r.t, "steady writes", func() bool { return r.answered.Load() >= from+12 })
	}
	somePass()
	r.Binary = harness.Binary(r.t)
	r.replicas.Roll(i)
	somePass()
}

func (r *rollout) on(replica int) *harness.Host {
	return r.replicas.Replica(replica).Connect("/mcp/ledger", "")
}

func draftNumber(n int) string { return fmt.Sprintf(`{"draft_id":"d%d"}`, n) }

// hold asks for a write with a preview, which each replica must fetch and digest alike.
func (r *rollout) hold(replica int) (id string) {
	r.t.Helper()
	r.ledger.SetDraft(fmt.Sprint("d", len(r.held)), `{"total":900,"payee":"Northwind"}`)
	id = r.on(replica).Call("post_draft", draftNumber(len(r.held))).Held()
	r.held = append(r.held, id)
	return id
}

func (r *rollout) approveAt(replica int, id string, flags ...string) {
	r.t.Helper()
	r.As("dana", append([]string{"approve", id, "--gateway", r.replicas.Replica(replica).URL}, flags...)...).OK()
}

// collect comes back for a call at one replica, and then again at the other.
func (r *rollout) collect(replica int, id string) {
	r.t.Helper()
	r.on(replica).Wait(id).OK()
	r.on(1 - replica).Wait(id).OK()
}

func (r *rollout) wantEachOnce() {
	r.t.Helper()
	received := map[string]int{}
	for _, sent := range r.ledger.Requests("tools/call") {
		received[sent.Arguments()]++
	}
	for n := range int(r.asked.Load()) {
		Want(r.t, "how often the server got "+Amount(n+1), received[Amount(n+1)], 1)
	}
	for n, id := range r.held {
		Want(r.t, "how often the server got "+draftNumber(n), received[draftNumber(n)], 1)
		r.WantState(id, "succeeded")
	}
	succeeded := r.RecordsWhere(func(record harness.Record) bool { return record.Event == "succeeded" })
	Want(r.t, "the number of writes on the record", len(succeeded), int(r.asked.Load())+len(r.held))
	Want(r.t, "the number of calls left open", len(r.Pending()), 0)
	r.t.Logf("%d steady writes, %d held", r.asked.Load(), len(r.held))
}

func TestTheReleaseGoesOnWhileItsFileIsRewritten(t *testing.T) {
	t.Parallel()
	release, w := harness.Release(t), harness.New(t)
	w.Binary = release
	o := newOffice(t, w)
	o.host.Call("spend", Amount(1)).OK()
	w.Binary = harness.Binary(t)
	w.CLI("compact").OK()
	o.host.Call("spend", Amount(2)).OK()
	o.ledger.WantCalls("spend", 2)
	w.CLI("audit", "verify").OK()
}

// The release does not know a freeze of a person or of reads. It must not take one for no freeze.
func TestTheReleaseHonoursAPlainFreezeAndStopsAtOneThatItDoesNotKnow(t *testing.T) {
	t.Parallel()
	release, w := harness.Release(t), harness.New(t)
	w.Binary = release
	o := newOffice(t, w)
	w.Binary = harness.Binary(t)
	w.CLI("freeze", "--agent", "bookkeeper").OK()
	o.host.Call("spend", Amount(1)).Refused("frozen")
	w.As("dana", "unfreeze").OK()
	o.host.Call("spend", Amount(1)).OK()

	w.CLI("freeze", "--person", "omar", "--reads").OK()
	o.host.Call("spend", Amount(2)).Refused("store_unavailable")
	o.host.Call("get_balance", `{}`).Refused("store_unavailable")
	w.As("dana", "unfreeze").OK()
	o.host.Call("spend", Amount(2)).Refused("store_unavailable")
	harness.Eventually(t, "the release to tell its balancer", func() bool {
		status, _ := o.gateway.Post("/readyz", "", nil, "")
		return status == http.StatusServiceUnavailable
	})
	Bookkeeper(w).Call("spend", Amount(2)).OK()
	o.ledger.WantCalls("spend", 2)
	o.ledger.WantCalls("get_balance", 0)
}
