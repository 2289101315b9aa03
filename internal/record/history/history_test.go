package history

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/record/audit"
	"github.com/writehold/writehold/internal/record/evidence"
	. "github.com/writehold/writehold/internal/record/evidence/evidencetest"
	"github.com/writehold/writehold/internal/store"
	"github.com/writehold/writehold/internal/testenv"
)

type world struct{ *World }

// newWorld has a server whose calls only dana may see.
func newWorld(t testing.TB) world {
	w := world{New(t)}
	run := config.Tool{Class: call.Act, Reading: config.Reading{Shell: "args.command"}}
	w.Apply(func(file *config.File) {
		file.Servers = map[string]config.Server{
			"hr":   {Intents: true, Approval: config.Approval{Demand: config.Demand{Approvers: []string{"dana"}}}},
			"work": {Intents: true, Tools: map[string]config.Tool{"run": run}},
		}
	})
	return w
}

// add stores n calls that have ended, and returns their ids, newest first. Make gives each its time and arguments.
func (w world) add(n int, server, tool string, make func(i int) (time.Time, string)) (ids []string) {
	revision := w.Snapshot().Revision
	for from := 0; from < n; from += 2000 {
		w.Check(w.Store.Update(func(tx *store.Tx) error {
			for i := from; i < min(n, from+2000); i++ {
				at, arguments := make(i)
				tx.Now = at
				c := &call.Call{ID: call.NewID(), Server: server, Tool: tool, Class: call.Act, Revision: revision, RequestedAt: at}
				c.Agent, c.For, c.ArgumentsDigest = "clerk", "omar", tx.Key.Digest(c.ID, []byte(arguments))
				params := wire.Object{{Name: "name", Value: wire.String(tool)}, {Name: "arguments", Value: wire.Value(arguments)}}
				tx.Move(c, call.Denied, call.CodePolicyDenied, "")
				if arguments != "" {
					tx.Keep(c, tx.SealRequest(c, call.Payload{Params: params}.Encode(), 1000*time.Hour))
				}
				ids = append(ids, c.ID)
			}
			return nil
		}))
	}
	slices.Reverse(ids)
	return ids
}

func now(arguments string) func(int) (time.Time, string) {
	return func(int) (time.Time, string) { return call.Now(), arguments }
}

func (w world) as(name string) *approval.Access {
	return new(w.Access(w.Snapshot(), w.Snapshot().Keyholder(name), approval.ViaKey))
}

func (w world) page(q Query) Page {
	q.Limit = 50
	return testenv.Must(List(w.Service, w.Snapshot(), q))
}

// all follows a query to its end, and returns its ids and where each page stopped.
func (w world) all(q Query) (ids []string, stops []int64) {
	for {
		p := w.page(q)
		for _, row := range p.Rows {
			ids = append(ids, row.ID)
		}
		stops, q.Before = append(stops, p.Next), p.Next
		if p.Next == 0 {
			return ids, stops
		}
	}
}

func (w world) want(q Query, pages int, ids ...string) {
	w.T.Helper()
	if got, stops := w.all(q); !slices.Equal(got, ids) || len(stops) != pages {
		w.T.Errorf("%+v gives %d rows on %d pages, want %d on %d", q, len(got), len(stops), len(ids), pages)
	}
}

func TestASearchTellsNothingOfCallsThatOneMayNotSee(t *testing.T) {
	w := newWorld(t)
	seen := w.add(1, "work", "run", now(`{"command":"echo Kim"}`))
	hidden := w.add(MaxLines+10, "hr", "set_salary", now(`{"employee":"Kim","amount":77777}`))
	w.want(Query{Words: "kim", Viewer: w.as("lena")}, 2, seen...)
	w.want(Query{Words: hidden[0], Viewer: w.as("lena")}, 2)
	w.want(Query{Words: hidden[MaxLines+9], Viewer: w.as("dana")}, 1, hidden[MaxLines+9])
	for _, scope := range []Scope{Writes, Calls, Records} {
		right := w.page(Query{Scope: scope, Words: "77777", Viewer: w.as("lena")})
		wrong := w.page(Query{Scope: scope, Words: "77778", Viewer: w.as("lena")})
		if right.Rows != nil || !reflect.DeepEqual(right, wrong) {
			t.Errorf("a right guess gives %+v, and a wrong one %+v", right, wrong)
		}
	}
	if p := w.page(Query{Words: "77777", Viewer: w.as("dana")}); len(p.Rows) != 50 {
		t.Errorf("somebody who may see them finds %d", len(p.Rows))
	}
}

func TestARefusedCallIsOnlyForThoseWhoWouldHaveBeenAsked(t *testing.T) {
	w := newWorld(t)
	w.Apply(func(file *config.File) {
		rule := config.Rule{Name: "salaries", Verdict: call.Ask, Tools: []string{"work.set_salary"}}
		rule.Approvers = []string{"dana"}
		file.Rules = []config.Rule{rule}
	})
	seen := w.add(1, "work", "run", now(`{"command":"echo Kim"}`))
	hidden := w.add(1, "work", "set_salary", now(`{"employee":"Kim","amount":"77777"}`))
	w.want(Query{Words: "kim", Viewer: w.as("lena")}, 1, seen...)
	w.want(Query{Words: "kim", Viewer: w.as("dana")}, 1, hidden[0], seen[0])
}

func TestWhatALaptopDidIsHiddenFromOtherApprovers(t *testing.T) {
	w := newWorld(t)
	r := &audit.Record{Event: audit.LaptopRecord, Machine: "lenas"}
	r.ID, r.For, r.Server, r.Tool = "bdadf6557060a151d1bc", "lena", "work", "run"
	w.Check(w.Store.Update(func(tx *store.Tx) error { return tx.Record(r) }))
	w.want(Query{Scope: Records, Words: audit.LaptopRecord, Viewer: w.as("lena")}, 1, r.ID)
	w.want(Query{Scope: Records, Words: audit.LaptopRecord, Viewer: w.as("dana")}, 1)
}

func TestASearchReadsOnlyWhatIsKeptAndOnlySoMuchAtATime(t *testing.T) {
	w := newWorld(t)
	small := w.add(1, "work", "run", now(`{"command":"rm -r build"}`))
	w.add(3, "hr", "upload", now(`{"text":"`+strings.Repeat("x", maxOpened/2)+`"}`))
	w.want(Query{Words: "RM build"}, 2, small...)
	w.want(Query{Words: "rm nothing"}, 2)
	w.SQL(`DELETE FROM details`)
	w.want(Query{Words: "rm build"}, 1)
	w.want(Query{Words: "work.run"}, 1, small...)
}

func TestAPeriodIsFoundAtOnceHoweverOld(t *testing.T) {
	w := newWorld(t)
	start := call.Now().Add(time.Hour).Truncate(time.Hour)
	const n = MaxLines + 500
	ids := w.add(n, "hr", "note", func(i int) (time.Time, string) { return start.Add(time.Duration(i) * time.Minute), "" })
	hour := func(i time.Duration) time.Time { return start.Add(i * time.Hour) }
	within := func(since, until time.Time) Query {
		return Query{Filter: evidence.Filter{Period: evidence.Period{Since: since, Until: until}}}
	}
	w.want(within(hour(1), hour(2)), 2, ids[n-120:n-60]...)
	w.want(within(time.Time{}, hour(1)), 2, ids[n-60:]...)
	w.want(within(hour(91), time.Time{}), 1, ids[:n-91*60]...)
	w.want(within(hour(1000), time.Time{}), 1)
	w.want(within(time.Time{}, hour(-1000)), 1)
}

func TestEachCallIsListedOnceAndOwnReadsAreNot(t *testing.T) {
	w := newWorld(t)
	held := w.Hold(`{}`, `{}`)
	read := w.Read(1)
	w.want(Query{Words: "waiting"}, 1, held)
	w.want(Query{Scope: Records, Words: "waiting"}, 1, held)
	w.Answer(held, Person("lena"), approval.Reject)
	w.want(Query{Words: "waiting"}, 1)
	w.want(Query{Words: "rejected by lena"}, 1, held)
	unjudged := call.Call{ID: call.NewID(), Server: "work", Tool: "run", Class: call.Act}
	w.Check(w.Store.Update(func(tx *store.Tx) error {
		tx.Record(&audit.Record{Event: audit.Read, Call: call.Call{ID: "preview", PreviewOf: held, State: call.Succeeded}})
		tx.Move(&call.Call{ID: "probe", ProbeOf: held}, call.Denied, "", "")
		return tx.RecordUnjudged(&audit.Record{Event: audit.RanUnjudged, Call: unjudged}, store.Detail{})
	}))
	w.want(Query{}, 1, unjudged.ID, held)
	w.want(Query{Scope: Calls}, 1, unjudged.ID, read, held)
	w.want(Query{Scope: Calls, Outcome: "rejected", Person: "LEN?"}, 1, held)
	byTool := evidence.Filter{Conditions: []evidence.Condition{evidence.Where("tool", "*.bal*")}}
	w.want(Query{Scope: Calls, Filter: byTool}, 1, read)
	w.want(Query{Scope: Records, Words: held + " decision"}, 1, held)
	if _, err := w.Store.Call(unjudged.ID); err != store.ErrUnknownCall {
		t.Errorf("a call that has no state can be asked for: %v", err)
	}

	granted := &call.Call{ID: call.NewID(), Server: "work", Tool: "run", Class: call.Act, Grant: "g7xq"}
	granted.By, granted.Approvers = []string{"big-runs"}, []string{"dana"}
	w.Check(w.Store.Update(func(tx *store.Tx) error { return tx.Move(granted, call.Approved, "", "") }))
	for _, words := range []string{"allowed by a grant from dana", "g7xq", "big-runs"} {
		w.want(Query{Words: words}, 1, granted.ID)
	}
}

// BenchmarkSearch looks through 100,000 calls for a word that none has.
func BenchmarkSearch(b *testing.B) {
	memo := strings.Repeat("some words ", 20)
	for _, c := range []struct{ name, server, tool, arguments string }{
		{"erased", "hr", "pay", ""},
		{"payments", "hr", "pay", `{"payee":"Supplier %d","amount":120.5,"memo":"` + memo + `"}`},
		{"commands", "work", "run", `{"command":"cd src && go test ./pkg%d/... | tail -5 > out.txt"}`},
	} {
		b.Run(c.name, func(b *testing.B) {
			w := newWorld(b)
			w.add(100_000, c.server, c.tool, func(i int) (time.Time, string) {
				return call.Now(), strings.Replace(c.arguments, "%d", fmt.Sprint(i), 1)
			})
			for name, q := range map[string]Query{
				"first page": {Viewer: w.as("dana")}, "one request": {Words: "nowhere", Viewer: w.as("dana")},
			} {
				b.Run(name, func(b *testing.B) {
					for b.Loop() {
						w.page(q)
					}
				})
			}
			b.Run("all", func(b *testing.B) {
				for b.Loop() {
					w.all(Query{Words: "nowhere", Viewer: w.as("dana")})
				}
			})
		})
	}
}
