package sites

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

// A gateway is harmed at each step of holding a push and of sending it. Its agent then repeats
// the command through another, and a person does what that calls for, until main has moved.
func TestCrashesAtEachStepOfAPush(t *testing.T) {
	at := func(op harness.Op, nth int) harness.Step { return harness.Step{Op: op, Nth: nth} }
	late := func(op harness.Op) harness.Step { return harness.Step{Op: op, Nth: 1, Late: true} }
	for name, c := range map[string]struct {
		harm              harness.Harm
		at                harness.Step
		approved, arrives bool
	}{
		"reading the refs":      {harm: harness.Kill, at: at(harness.Write, 1)},
		"holding":               {harm: harness.PowerCut, at: at(harness.Sync, 1)},
		"previewing again":      {harness.Kill, at(harness.Write, 1), true, true},
		"claiming":              {harness.Kill, at(harness.Sync, 2), true, true},
		"a claim that fails":    {harness.OneError, at(harness.Sync, 2), true, true},
		"on the way":            {harness.PowerCut, at(harness.Arrival, 1), true, false},
		"before the answer":     {harness.PowerCut, at(harness.Arrival, 1), true, true},
		"recording the outcome": {harness.Kill, late(harness.Write), true, true},
		"syncing the outcome":   {harness.Kill, late(harness.Sync), true, true},
	} {
		t.Run(name, func(t *testing.T) {
			w := newGitWorld(t, harness.New, "0s")
			w.NeedsSQLite()
			w.Outside(gitHelpers + `commit "Round the total"`).OK()
			push := func(p *harness.Proxy) harness.Output {
				return w.Outside(strings.Join(p.Env(), " ") + " git push origin main")
			}
			if c.approved {
				first := w.ServeProxy()
				push(first).Exits(1)
				w.As("dana", "approve", w.AwaitPending()).OK()
				first.Kill()
			}
			m, proxy := w.MortalProxy(harness.Fault{Harm: c.harm, At: c.at})
			var lost, dealtWith atomic.Int32
			w.onPush.Store(new(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
				defer dealtWith.Add(1)
				answer := httptest.NewRecorder()
				if c.arrives {
					w.Handler().ServeHTTP(answer, r)
				} else {
					lost.Add(1)
				}
				m.Step(harness.Arrival)
				out.Header().Set("Content-Type", answer.Header().Get("Content-Type"))
				answer.Body.WriteTo(out)
			})))
			push(proxy)
			harness.Eventually(t, "the fault", m.Hit)
			m.Kill()
			m.Finish()
			w.wantPushes(int(dealtWith.Load()))
			w.onPush.Store(nil)
			if !c.approved {
				w.wantPushes(0)
			}

			next := w.ServeProxy()
			var told []string
			harness.Eventually(t, "main to move", func() bool {
				before, output := w.pushes(), push(next)
				told = append(told, output.Stderr)
				code, id, _ := strings.Cut(reasonOf(output.Stderr), " ")
				switch code {
				case "approval_pending":
					w.As("dana", "approve", id).OK()
				case "outcome_uncertain":
					Want(t, "pushes while one is uncertain", w.pushes(), before)
					Want(t, "whether an uncertain push had landed", w.Ref("main") == w.head(), false)
					w.As("dana", "resolve", "--not-happened", id).OK()
				}
				return output.Code == 0
			})
			Want(t, "main", w.Ref("main"), w.head())
			w.wantPushes(1 + int(lost.Load()))
			harness.Eventually(t, fmt.Sprint("the record to say that it landed, after ", told), func() bool {
				return slices.ContainsFunc(w.Records(), func(r harness.Record) bool {
					return r.Tool == "push" && (r.State == "succeeded" || r.State == "happened")
				})
			})
			w.CLI("audit", "verify").OK()
		})
	}
}
