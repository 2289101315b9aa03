package operations

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

const (
	chaosRounds = 6
	grantUses   = 8
	racers      = 3
)

// A storm is hosts that race through a balancer, and all that they see.
type storm struct {
	history
	t        *testing.T
	w        *harness.World
	ledger   *harness.Ledger
	replicas *harness.Replicas
	session  *harness.Host
	running  sync.WaitGroup

	slow    sync.RWMutex // while it is locked, the server answers no payment
	presses sync.Map     // job -> [2]int64, when its one request began and returned
	outages [][2]int64   // of PostgreSQL
}

var toolOf = map[string]string{asks: "book", expires: "book", allowed: "pay", granted: "press"}

func (j job) arguments() string { return fmt.Sprintf(`{"kind":%q,"job":%d}`, j.Kind, j.Number) }

// WRITEHOLD_TEST_SEED picks another order of approvals, kills and restarts.
func TestReplicasSendNothingTwiceWhileTheyAndPostgreSQLAreKilled(t *testing.T) {
	seed, _ := strconv.ParseUint(os.Getenv("WRITEHOLD_TEST_SEED"), 10, 64)
	random := rand.New(rand.NewPCG(seed, 8))
	s := &storm{t: t}
	s.w, s.ledger = Books{
		Signed: true, OverHTTP: true, Approval: "{wait: 200ms}",
		Tool: `book: {class: act, show: [kind, job]}
		      pay: {class: act, effects: [external], show: [kind, job]}
		      press: {class: act, repeatable: true, show: [kind, job]}`,
		Rules: []string{`{name: pay, allow: [ledger.pay, ledger.send_payment]}`, `{name: brief, ask: ledger.book, when: 'args.kind == "expires"', expires: 2s}`},
		Prepare: func(w *harness.World, ledger *harness.Ledger) {
			w.OnPostgres()
			for _, tool := range []string{"book", "pay", "press"} {
				ledger.AddTool(`{"name":"`+tool+`","inputSchema":{"type":"object","properties":{"kind":{"type":"string"},"job":{"type":"integer"}}}}`, s.receive)
			}
		},
	}.Open(t)
	s.replicas = s.w.Replicas(3, "--anonymous")
	s.session = s.replicas.Connect("/mcp/ledger", "")
	s.w.As("dana", "grant", s.session.Call("press", `{"kind":"example"}`).Held(), "--unbounded", "--uses", fmt.Sprint(grantUses)).OK()

	// Two senders are certain to be overtaken: one dies, and one outlives a restart of the database.
	paused, resume := harness.Paused(harness.Text("paid"))
	s.ledger.OnCall("send_payment", paused)
	s.replicas.Replica(0).Connect("/mcp/ledger", "").Begin("send_payment", `{"from":"the dying"}`)
	s.ledger.AwaitCalls("send_payment", 1)
	living := s.replicas.Replica(1).Connect("/mcp/ledger", "").Begin("send_payment", `{"from":"the living"}`)
	orphan := CorrelationID(s.ledger.AwaitCalls("send_payment", 2)[0])
	s.replicas.Replace(0)
	s.w.Postgres.Restart()
	s.w.As("dana", "resolve", CorrelationID(s.ledger.Calls("send_payment")[1]), "--not-happened").Exits(1).Says("still sending")
	resume()
	s.w.AwaitState(living.Result().OK().Call.ID, "succeeded")

	for round := range chaosRounds {
		s.round(round, random)
	}
	s.running.Wait()
	harness.Eventually(t, "every claim to end", func() bool { return s.w.Postgres.SQL(`SELECT count(*) FROM calls WHERE state = 'sending'`)[0] == "0" })
	s.w.WantEvents(orphan, "sending", "uncertain")
	s.session.Call("send_payment", `{"from":"the dying"}`).Refused("outcome_uncertain")
	s.ledger.WantCalls("send_payment", 2)

	s.compareWithTheRecord()
	if !porcupine.CheckOperations(oneGateway(grantUses), s.operations) {
		for _, o := range s.operations {
			t.Log(o.Call, o.Return, o.Input)
		}
		t.Errorf("with seed %d the history is not linearizable", seed)
	}
	s.w.CLI("audit", "verify").OK()
}

// round approves, kills and restarts in a random order, while hosts race.
func (s *storm) round(n int, random *rand.Rand) {
	over := make(chan struct{})
	defer close(over)
	s.slow.Lock()
	approve := func(j job) func() {
		ids := s.race(j, over)
		return func() { s.approve(j, ids) }
	}
	steps := []func(){
		approve(job{asks, n}),
		approve(job{expires, 2 * n}),
		s.slow.Unlock,
		func() { s.replicas.Replace(random.IntN(3)) },
	}
	if n%2 == 1 {
		steps = append(steps, s.restartPostgres)
	}
	s.race(job{expires, 2*n + 1}, over)
	random.Shuffle(len(steps), func(i, j int) { steps[i], steps[j] = steps[j], steps[i] })
	for i, step := range steps {
		s.race(job{allowed, 10*n + i}, over)
		s.running.Go(func() { s.press(job{granted, 10*n + i}) })
		step()
	}
}

func (s *storm) restartPostgres() {
	began := s.now()
	s.w.Postgres.Restart()
	s.outages = append(s.outages, [2]int64{began, s.now()})
}

// race has several hosts ask for one job until it ends, or is still held when
// the round is over. It returns the first id that they hear of.
func (s *storm) race(j job, over <-chan struct{}) <-chan string {
	first := make(chan string, 1)
	for racer := range racers {
		s.running.Go(func() {
			for tool, arguments := toolOf[j.Kind], j.arguments(); s.t.Context().Err() == nil; {
				last := closed(over)
				began := s.now()
				result, ok := s.replicas.Try("/mcp/ledger", s.session, tool, arguments)
				state := seenAs(result.Call.State)
				if state == "not_sent" && result.Call.Code == "store_unavailable" {
					tool, arguments = toolOf[j.Kind], j.arguments() // waiting for that call would get this answer for ever
				}
				if !ok || state == "" || state == "denied" || result.Call.Code == "store_unavailable" {
					<-time.After(50 * time.Millisecond) // a replica or the database is down
					continue
				}
				s.add(began, s.now(), fact{j, result.Call.ID, state})
				select {
				case first <- result.Call.ID:
				default:
				}
				if state != "approved" && (state != "pending" || last) {
					return
				}
				if racer == 0 { // the others repeat the call
					tool, arguments = "writehold_wait", `{"id":"`+result.Call.ID+`"}`
				}
			}
		})
	}
	return first
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func (s *storm) approve(j job, ids <-chan string) {
	harness.Eventually(s.t, "a call to be held", func() bool { return len(ids) > 0 })
	id, began := <-ids, s.now()
	if out := s.w.As("dana", "approve", id, "--wait=0"); strings.Contains(out.Stdout, "Approved by dana.") {
		s.add(began, s.now(), fact{j, id, approvalTaken})
	} else {
		out.Says("expired")
		s.add(began, s.now(), fact{j, id, approvalRefused})
	}
}

// press asks once. The record will say what came of it.
func (s *storm) press(j job) {
	span := [2]int64{s.now(), never}
	if result, ok := s.replicas.Try("/mcp/ledger", s.session, "press", j.arguments()); ok && result.Call.Code != "store_unavailable" {
		span[1] = s.now()
	}
	s.presses.Store(j, span)
}

// addPress leaves out a call that may have been held because the grants could not be read.
func (s *storm) addPress(span [2]int64, f fact) {
	overlaps := func(outage [2]int64) bool { return span[0] < outage[1] && outage[0] < span[1] }
	if f.what != "pending" || !slices.ContainsFunc(s.outages, overlaps) {
		s.add(span[0], span[1], f)
	}
}

// receive is the server.
func (s *storm) receive(x *harness.Exchange) {
	var j job
	json.Unmarshal([]byte(x.Arguments()), &j)
	if j.Kind != granted && j.Kind != "example" {
		// It left at some time before now.
		s.add(0, s.now(), fact{j, CorrelationID(x.Message), "sent"})
	}
	if j.Kind == allowed {
		s.slow.RLock()
		defer s.slow.RUnlock()
	}
	harness.Text("done")(x)
}

// compareWithTheRecord checks the server's count of each call, and adds each call's last state to the history.
func (s *storm) compareWithTheRecord() {
	received := map[string]int{}
	for _, m := range s.ledger.Requests("tools/call") {
		received[CorrelationID(m)]++
	}
	began := s.now()
	latest, jobs, ends := map[string]string{}, map[string]job{}, map[string]int{}
	for _, r := range s.w.RecordsWhere(func(r harness.Record) bool { return r.Event == r.State && r.State != "denied" }) {
		var j job
		json.Unmarshal([]byte(harness.Get(r.Line, "shown")), &j)
		if span, ok := s.presses.Load(j); ok && latest[r.CallID] == "" {
			s.addPress(span.([2]int64), fact{j, r.CallID, r.State})
		}
		latest[r.CallID], jobs[r.CallID] = r.State, j
	}
	for id, state := range latest {
		if n := received[id]; n > 1 || n == 0 && state == "succeeded" || n == 1 && seenAs(state) != "sent" {
			s.t.Errorf("call %s is %s, and the server got it %d times", id, state, n)
		}
		if j := jobs[id]; j.Kind != granted && toolOf[j.Kind] != "" {
			s.add(began, s.now(), fact{j, id, seenAs(state)})
		}
		ends[jobs[id].Kind+" "+state]++
		delete(received, id)
	}
	Want(s.t, "the number of calls that the server got off the record", len(received), 0)
	s.t.Logf("%d operations; calls by kind and state: %v", len(s.operations), ends)
}
