package inbox

import (
	"net/url"
	"strings"
	"testing"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/testenv"
)

func TestADelegateSeesAndDecidesOnlyWhileTheDelegationCounts(t *testing.T) {
	for name, open := range map[string]func() (w *world, giver, delegate browser){
		"passkeys": func() (*world, browser, browser) {
			w := newWorld(t)
			return w, w.signIn("dana"), w.signIn("lena")
		},
		"sign-ins": func() (*world, browser, browser) {
			w := newTeam(t)
			w.demand = call.Demand{Approvers: []string{"dana"}, Quorum: 1}
			w.edit(func(f *config.File) { f.Approval.Demand = config.Demand(w.demand) })
			return w, w.as(login("dana")), w.as(login("raj", "finance"))
		},
	} {
		w, giver, delegate := open()
		to := map[string]string{"passkeys": "lena", "sign-ins": "Raj@example.com"}[name]
		first, second := w.hold(1, `{"amount":1}`), w.hold(1, `{"amount":2}`)
		delegate.want(404, "GET", "/ui/calls/"+first, "")
		if result := giver.submit("delegate", url.Values{"to": {to}, "for": {"1d"}}); result.Error != "" {
			t.Fatalf("%s: %+v", name, result)
		}
		queue, page := delegate.page("/queue"), delegate.page("/calls/"+first)
		if !strings.Contains(queue, first) || !strings.Contains(page, "You decide for") {
			t.Errorf("%s: the delegate is not shown the call as dana's", name)
		}
		result := delegate.approve(delegate.shown(first))
		if !strings.Contains(result.Done, strings.ToLower(to)+" for dana") {
			t.Errorf("%s: %+v", name, result)
		}
		if c := testenv.Must(w.Store.Call(first)); c.State != call.Approved || c.DecidedFor[strings.ToLower(to)] != "dana" {
			t.Errorf("%s: the call is %s, decided for %v", name, c.State, c.DecidedFor)
		}

		shown, id := delegate.shown(second), testenv.Must(w.Delegations())[0].ID
		made := testenv.Must(w.Store.LatestRecord(id))
		if !strings.Contains(delegate.page("/delegations"), "revoke-"+id) {
			t.Errorf("%s: the page does not list the delegation", name)
		}
		giver.submit("revoke-delegation", url.Values{"id": {id}})
		if _, err := w.Delegate(made.Statement, made.Signatures[0]); err == nil {
			t.Errorf("%s: a revoked delegation was taken again", name)
		}
		if delegate.approve(shown).Error == "" || strings.Contains(delegate.page("/queue"), second) {
			t.Errorf("%s: the delegate still has the call", name)
		}
	}
}
