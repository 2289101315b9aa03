package report

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/authority/signature"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/record/audit"
	"github.com/writehold/writehold/internal/record/evidence"
	. "github.com/writehold/writehold/internal/record/evidence/evidencetest"
	"github.com/writehold/writehold/internal/store"
	"github.com/writehold/writehold/internal/testenv"
)

// A life is one call on its way through the store. Each step notes, by the
// report's JSON names, what the call should count as if it went no further.
type life struct {
	id                    string
	verdict, answer, fate string
	write                 bool
	askedToSend           map[string]bool
}

// A walk moves many calls at random, so that their records interleave.
type walk struct {
	*World
	*rand.Rand
	lives []*life
	own   int
	deeds map[string]int // by approver and the report's JSON name
}

func (w *walk) update(id string, change func(*store.Tx, *call.Call) error) {
	w.Check(w.Store.Update(func(tx *store.Tx) error { return change(tx, testenv.Must(tx.Call(id))) }))
}

func (w *walk) move(l *life, state call.State, grant string) {
	w.update(l.id, func(tx *store.Tx, c *call.Call) error {
		c.Grant, c.Owner = grant, w.Store.Self()
		return tx.Move(c, state, "", "")
	})
}

func (w *walk) finish(l *life, state call.State, witness call.Witness) {
	w.update(l.id, func(tx *store.Tx, c *call.Call) error {
		return tx.Finish(c, call.Outcome{State: state, Witness: witness}, store.Detail{})
	})
}

func (w *walk) decide(l *life, who string, answer approval.Answer, deed string) {
	k := testenv.Must(approval.Open(w.Store.Reader, w.Snapshot(), testenv.Must(w.Store.Call(l.id))))
	_, _, err := w.Decide(k, Person(who), answer)
	w.Check(err)
	if deed != "" {
		w.deeds[who+" "+deed]++
	}
}

func (w *walk) begin() {
	c := &call.Call{ID: call.NewID(), Server: "bank", Tool: "pay", Class: call.Act, Verdict: call.Allow}
	c.RequestedAt, c.CollectBy, c.Owner = call.Now(), call.Now().Add(time.Hour), w.Store.Self()
	l := &life{id: c.ID, write: true, verdict: "allowed", fate: "open", askedToSend: map[string]bool{}}
	start := func(state call.State) {
		w.Check(w.Store.Update(func(tx *store.Tx) error { return tx.Move(c, state, "", "") }))
	}
	kind := w.IntN(14)
	if (kind == 5 || kind == 7) && w.IntN(2) == 0 {
		c.By, l.verdict = []string{call.ByObserve}, "observed"
	}
	switch kind {
	case 0:
		l.id, l.write, l.fate = w.Read(1), false, "succeeded"
	case 1:
		c.Class, c.State, c.PreviewOf = call.Read, call.Succeeded, "another"
		w.Record(&audit.Record{Event: audit.Read, Call: *c})
		w.own++
		return
	case 2: // a probe that reaches outside has the records of a write
		c.ProbeOf = "another"
		start(call.Sending)
		w.finish(l, call.Succeeded, call.FromSender)
		w.own++
		return
	case 3:
		start(call.Denied)
		l.verdict, l.fate = "denied", "unsent"
	case 4:
		w.Record(&audit.Record{Event: audit.RanUnjudged, Call: *c})
		l.verdict, l.fate = "unjudged", "uncertain"
	case 5:
		start(call.Sending)
	case 6:
		c.Grant, l.verdict = "a grant", "granted"
		start(call.Sending)
	case 7, 8: // an intent that is allowed, and has yet to be claimed
		c.ExpiresAt = c.CollectBy
		start(call.Approved)
	default:
		l.id, l.verdict, l.answer = w.Hold(`{}`, `{}`), "asked", "waiting"
	}
	w.lives = append(w.lives, l)
}

func (w *walk) step(l *life) {
	c, err := w.Store.Call(l.id)
	if err != nil {
		return // it has only its one record
	}
	signable, who := c.ArgumentsDigest != "", []string{"dana", "lena"}[w.IntN(2)]
	end := func(answer string) {
		l.fate = "unsent"
		if l.verdict == "asked" {
			l.answer = answer
		}
	}
	switch choice := w.IntN(10); {
	case choice == 0: // records that repeat a call's state, and say nothing new
		w.Record(&audit.Record{Event: []string{audit.Joined, audit.Replayed, audit.Opened}[w.IntN(3)], Call: *c})
	case c.State.Waiting() && choice == 1:
		w.move(l, []call.State{call.Expired, call.Invalidated}[w.IntN(2)], c.Grant)
		end("lapsed")
	case c.State.Waiting() && choice == 2 && signable:
		w.decide(l, "omar", approval.Answer{Verdict: approval.Reject}, "withdrew")
		end("withdrawn")
	case c.State == call.Pending && choice == 3 && signable:
		w.decide(l, who, approval.Answer{Verdict: approval.Reject}, "rejected")
		end("rejected")
	case c.State == call.Pending && (choice == 4 || !signable):
		w.update(l.id, func(tx *store.Tx, c *call.Call) error {
			c.Grant, c.CollectBy = "a later grant", tx.Now.Add(time.Hour)
			return tx.Move(c, call.Approved, "", "")
		})
		l.answer = "granted_later"
	case c.State == call.Pending:
		send := w.IntN(4) == 0
		w.decide(l, who, approval.Answer{Verdict: approval.Approve, Send: send}, "approved")
		l.answer, l.askedToSend[who] = "approved", send
	case c.State == call.Approved && choice == 3 && signable:
		w.decide(l, who, approval.Answer{Verdict: approval.Reject}, "withdrew")
		end("withdrawn")
	case c.State == call.Approved && choice <= 5 && l.answer == "approved":
		deed := "asked_to_send"
		if l.askedToSend[who] {
			deed = ""
		}
		w.decide(l, who, approval.Answer{Verdict: approval.Approve, Send: true}, deed)
		l.askedToSend[who] = true
	case c.State == call.Approved && choice <= 5 && c.CanBecome(call.Pending):
		w.move(l, call.Pending, "")
		l.verdict, l.answer = "asked", "waiting"
	case c.State == call.Approved:
		w.move(l, call.Sending, c.Grant)
	case c.State == call.Sending:
		i := w.IntN(5) % 4
		w.finish(l, []call.State{call.Uncertain, call.Succeeded, call.Failed, call.NotSent}[i], call.FromSender)
		l.fate = []string{"uncertain", "succeeded", "failed", "unsent"}[i]
	case c.State == call.Uncertain && choice <= 7 && signable:
		w.decide(l, who, approval.Answer{Verdict: approval.NotHappened}, "resolved")
		l.fate = "failed"
	case c.Disproved:
		w.decide(l, who, approval.Answer{Verdict: approval.Happened}, "resolved")
	case c.State == call.Uncertain, c.State == call.NotHappened && choice > 4:
		w.finish(l, call.Succeeded, call.FromLateAnswer)
		l.fate = "succeeded"
	}
}

func expected(lives []*life, picks func(*life) bool) map[string]int {
	n := map[string]int{}
	for _, l := range lives {
		if picks(l) {
			for _, name := range []string{"calls", l.verdict, l.answer, l.fate} {
				n[name]++
			}
		}
	}
	n["sent"], n[""] = n["succeeded"]+n["failed"], 0
	maps.DeleteFunc(n, func(_ string, count int) bool { return count == 0 })
	return n
}

// numbers returns those of a value's JSON that are not 0, added up over several values.
func numbers[T any](values ...T) map[string]int {
	n := map[string]int{}
	for _, value := range values {
		var members map[string]any
		json.Unmarshal(testenv.Must(json.Marshal(value)), &members)
		for name, member := range members {
			if number, _ := member.(float64); number != 0 {
				n[name] += int(number)
			}
		}
	}
	return n
}

func deedsIn(reports ...*Report) map[string]int {
	n := map[string]int{}
	for _, r := range reports {
		for _, a := range r.Approvals {
			counts := *a
			counts.Fastest, counts.Median, counts.Slowest = 0, 0, 0
			for deed, count := range numbers(counts) {
				n[a.Approver+" "+deed] += count
			}
		}
	}
	return n
}

func TestTotalsFollowFromTheRecord(t *testing.T) {
	met := map[string]int{}
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			w := &walk{World: New(t), Rand: rand.New(rand.NewPCG(seed, 15)), deeds: map[string]int{}}
			w.Apply(func(file *config.File) {
				file.Approvers["omar"] = config.Approver{Key: signature.RecoveryKey("omar").Public()}
			})
			want := func(what string, got, want map[string]int) {
				t.Helper()
				if !maps.Equal(got, want) {
					t.Errorf("%s:\n got %v\nwant %v", what, got, want)
				}
				maps.Copy(met, got)
			}
			var middle time.Time
			for i := range 500 {
				if i == 250 {
					middle = call.Now()
				}
				if i%6 == 0 || w.lives == nil {
					w.begin()
				} else {
					w.step(w.lives[len(w.lives)-1-w.IntN(min(len(w.lives), 12))])
				}
			}

			report := func(p evidence.Period) *Report { return testenv.Must(Make(w.Store, w.Snapshot(), p)) }
			r := report(evidence.Period{})
			all := expected(w.lives, func(*life) bool { return true })
			want("all calls", numbers(r.Totals), all)
			want("writes", numbers(r.Writes), expected(w.lives, func(l *life) bool { return l.write }))
			want("held calls", numbers(r.Held), expected(w.lives, func(l *life) bool { return l.verdict == "asked" }))
			want("what people did", deedsIn(r), w.deeds)

			before, after := report(evidence.Period{Until: middle}), report(evidence.Period{Since: middle})
			want("two periods together", numbers(before.Totals, after.Totals), all)
			want("what people did in two periods", deedsIn(before, after), w.deeds)
			all["own_reads"] = w.own
			want("the tools together", numbers(r.Tools...), all)

			for _, n := range []Counts{r.Totals, r.Writes, r.Held, before.Totals, after.Totals} {
				if n.Calls == 0 || n.Calls != n.Allowed+n.Observed+n.Granted+n.Denied+n.Asked+n.Unjudged ||
					n.Calls != n.Succeeded+n.Failed+n.Uncertain+n.Unsent+n.Open ||
					n.Asked != n.Approved+n.GrantedLater+n.Rejected+n.Withdrawn+n.Lapsed+n.Waiting {
					t.Errorf("these do not add up: %+v", n)
				}
			}
		})
	}
	var names map[string]int
	json.Unmarshal(testenv.Must(json.Marshal(Counts{})), &names)
	maps.Copy(names, map[string]int{"dana asked_to_send": 0, "dana withdrew": 0, "omar withdrew": 0, "dana resolved": 0})
	for name := range names {
		if met[name] == 0 {
			t.Errorf("no walk reached %q", name)
		}
	}
}
