package inbox

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/authority/signature"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/mcp/catalog"
	"github.com/writehold/writehold/internal/mcp/launch"
	"github.com/writehold/writehold/internal/record/audit"
	"github.com/writehold/writehold/internal/store"
	"github.com/writehold/writehold/internal/testenv"
)

const issuer = "https://id.example.com"

// newTeam is a world whose calls need two of the issuer's group finance, which
// has dana in the file too. Two replicas take its requests in turn.
func newTeam(t testing.TB) *world {
	w := newWorld(t)
	w.served, w.demand = true, call.Demand{Approvers: []string{"finance"}, Quorum: 2}
	w.edit(func(f *config.File) {
		f.SSO = &config.SSO{Issuer: issuer, ClientID: "c", Approvers: []string{"finance", "sales"}, Auditors: []string{"audit"}, Admins: []string{"platform"}}
		f.Approval.Demand, f.Admins.Quorum = config.Demand(w.demand), 1
		for name, approver := range f.Approvers {
			approver.OIDC = []string{name + "@example.com"}
			if name == "dana" {
				approver.Groups = []string{"finance"}
			}
			f.Approvers[name] = approver
		}
	})
	var turn atomic.Int64
	replicas := []http.Handler{NewTeam(w.gate, w.origin), NewTeam(w.gate, w.origin)}
	w.handler = http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) { replicas[turn.Add(1)%2].ServeHTTP(rw, r) })
	return w
}

func (w *world) edit(change func(*config.File)) {
	before := testenv.Must(w.Authority.Refresh())
	file := testenv.Must(config.Decode(before.File.Canonical()))
	change(file)
	w.check(w.Authority.Apply(before, file, signer("dana")))
}

func login(name string, groups ...string) config.Login {
	return config.Login{Issuer: issuer, Subject: "id-" + name, Identity: name + "@example.com", Groups: groups}
}

// as skips the visit to the issuer.
func (w *world) as(l config.Login) browser {
	return browser{world: w, token: testenv.Must(tokens{w.Store, w.origin}.open(session{Login: l}, "", time.Hour))}
}

func (w *world) approvers(id string) []string {
	return testenv.Must(testenv.Must(w.View(id)).Case.Tally(w.Store.Reader)).Approvers
}

func TestEachPersonCountsOnceAndNeverForTheirOwnCall(t *testing.T) {
	w := newTeam(t)
	id, kim := w.hold(1, "{}"), w.as(login("kim", "finance"))
	renamed := login("kim", "finance")
	renamed.Identity = "kim.new@example.com"
	for _, b := range []browser{kim, kim, w.as(renamed)} {
		b.approve(b.shown(id))
	}
	omar := w.as(login("omar", "finance"))
	if got := omar.approve(omar.shown(id)); !strings.Contains(got.Error, "acts for them") || len(w.approvers(id)) != 1 {
		t.Errorf("%+v; approved by %v", got, w.approvers(id))
	}

	id, dana := w.hold(1, "{}"), w.as(login("dana", "finance"))
	_, _, err := w.Decide(testenv.Must(w.View(id)).Case, signer("dana"), approval.Answer{Verdict: approval.Approve})
	w.check(err)
	dana.approve(dana.shown(id))
	if !slices.Equal(w.approvers(id), []string{"dana"}) {
		t.Errorf("a key and a sign-in made %v", w.approvers(id))
	}
	if got := kim.approve(kim.shown(id)); testenv.Must(w.Store.Call(id)).State != call.Approved {
		t.Errorf("%+v", got)
	}
	w.edit(func(f *config.File) { f.SSO.Approvers = []string{"sales"} })
	kim.want(401, "GET", "/ui/queue", "")
	if !slices.Equal(w.approvers(id), []string{"dana"}) {
		t.Errorf("without kim's group, the approvals are %v", w.approvers(id))
	}
}

func TestAPasskeyOrASignInSendsWhatThePolicySendsOnApproval(t *testing.T) {
	local, team := newWorld(t), newTeam(t)
	for w, approvers := range map[*world][]browser{
		local: {local.signIn("dana")},
		team:  {team.as(login("kim", "finance")), team.as(login("raj", "finance"))},
	} {
		w.edit(func(f *config.File) { f.Approval.Send = new(true) })
		id := w.hold(1, "{}")
		for _, b := range approvers {
			if due := testenv.Must(w.Store.CallsToSend()); due != nil {
				t.Errorf("%v is due before its last approval", due)
			}
			if !strings.Contains(b.page("/calls/"+id), "Approving sends it") {
				t.Error("the page does not say that approving sends it")
			}
			if result := b.approve(b.shown(id)); result.Error != "" {
				t.Error(result.Error)
			}
		}
		if due := testenv.Must(w.Store.CallsToSend()); !slices.Equal(due, []string{id}) {
			t.Errorf("the calls to send are %v, want %s", due, id)
		}
	}
}

func TestASignInDecidesOnlyCallsThatServeHolds(t *testing.T) {
	w := newTeam(t)
	w.served = false
	id, l := w.hold(1, "{}"), login("kim", "finance")
	attester := signature.Signer{Approver: l.Identity, Key: authority.LoginAttester{Key: w.Store.Key, Login: l}}
	if _, _, err := w.Decide(testenv.Must(w.View(id)).Case, attester, approval.Answer{Verdict: approval.Approve}); err == nil || !strings.Contains(err.Error(), "writehold run") {
		t.Errorf("deciding gave %v", err)
	}
}

func TestRolesSayWhatEachPersonSeesAndDoes(t *testing.T) {
	w := newTeam(t)
	kim, sam := w.as(login("kim", "finance")), w.as(login("sam", "sales"))
	ava, pat := w.as(login("ava", "audit")), w.as(login("pat", "platform"))
	news := func(b browser) string { return b.want(200, "GET", "/api/changes", "") }
	kimBefore, samBefore := news(kim), news(sam)
	id := w.hold(1, `{"to":"Acme"}`)
	if after := news(kim); after == kimBefore || news(sam) != samBefore || news(kim) != after {
		t.Error("news should move only for those who may see the call, and be the same on each replica")
	}
	shown := kim.shown(id)
	for _, path := range []string{"/queue", "/history", "/history?all", "/history?q=acme", "/history?q=" + id} {
		if !strings.Contains(kim.page(path), "/calls/"+id) || !strings.Contains(ava.page(path), "/calls/"+id) {
			t.Errorf("%s lacks the call", path)
		}
		if seen := sam.page(path) + pat.page(path); strings.Contains(seen, "/calls/"+id) || strings.Contains(seen, "clerk") || strings.Contains(seen, `data-total="1"`) {
			t.Errorf("%s shows it to others", path)
		}
	}
	if sam.want(404, "GET", "/ui/calls/"+id, "") != sam.want(404, "GET", "/ui/calls/none", "") {
		t.Error("an id tells a hidden call from no call")
	}
	if page := ava.page("/calls/" + id); !strings.Contains(page, "Acme") || strings.Contains(page, `value="approve"`) {
		t.Error("an auditor should read the call, and have no button")
	}
	for _, b := range []browser{sam, ava, pat} {
		if b.approve(shown).Error == "" || len(w.approvers(id)) > 0 {
			t.Error("somebody who may not judge it approved")
		}
	}
	w.as(login("nobody")).want(401, "GET", "/ui/queue", "")

	kim.page("/calls/" + id + "?raw=arguments")
	var viewers []audit.Viewer
	for _, line := range testenv.Must(w.Store.Trace(id)) {
		if e := testenv.Must(audit.ParseEntry(line)); e.Event == audit.Opened {
			viewers = append(viewers, e.Viewer)
		}
	}
	if fmt.Sprint(viewers) != "[{kim@example.com sso} {ava@example.com sso}]" {
		t.Errorf("it was opened by %v", viewers)
	}

	kim.want(200, "POST", "/api/sign-out", "")
	kim.want(401, "GET", "/ui/queue", "")
	kim.want(401, "GET", "/ui/queue", "")
	w.edit(func(f *config.File) { f.SSO.Session = config.Duration(time.Microsecond) })
	ava.want(401, "GET", "/ui/queue", "")
}

func TestAnApproversQueueFollowsNewCallsDecisionsAndThePolicy(t *testing.T) {
	w := newTeam(t)
	kim, sam := w.as(login("kim", "finance")), w.as(login("sam", "sales"))
	want := func(b browser, page, rows, total int) {
		t.Helper()
		for range 2 { // on each replica
			text := b.page(fmt.Sprint("/queue?page=", page))
			if got := strings.Count(text, `href="/calls/`); got != rows || !strings.Contains(text, fmt.Sprintf(`data-total="%d"`, total)) {
				t.Fatalf("page %d has %d rows, want %d of %d", page, got, rows, total)
			}
		}
	}
	id := w.hold(1, "{}")
	want(kim, 1, 1, 1)
	w.hold(queueRows+1, "{}")
	want(kim, 1, queueRows, queueRows+2)
	want(kim, 2, 2, queueRows+2)
	want(sam, 1, 0, 0)

	before := kim.want(200, "GET", "/api/changes", "")
	kim.approve(kim.shown(id))
	if kim.want(200, "GET", "/api/changes", "") == before {
		t.Error("a first signature of two is no news")
	}
	_, _, err := w.Decide(testenv.Must(w.View(id)).Case, signer("dana"), approval.Answer{Verdict: approval.Reject})
	w.check(err)
	want(kim, 2, 1, queueRows+1)

	w.edit(func(f *config.File) { f.Approval.Approvers = []string{"finance", "sales"} })
	want(sam, 2, 1, queueRows+1)
}

func TestAnAdminsSignInTrustsAndUnfreezesButChangesNoPolicy(t *testing.T) {
	w := newTeam(t)
	catalog.NoteRefused(w.Store, "other", launch.Shape{Command: []string{"other"}})
	w.check(w.Store.Update(func(*store.Tx) error { return nil }))
	trust, l := "key="+testenv.Must(w.ServerItems())[0].Key, login("pat", "platform")
	now := func() *authority.Snapshot { return testenv.Must(w.Authority.Refresh()) }
	for _, b := range []browser{w.as(login("dana", "finance")), w.as(login("ava", "audit")), w.as(l)} {
		if len(now().Trusts("other")) > 0 || now().Frozen(call.Requester{Agent: "clerk"}, "bank") {
			t.Fatal("somebody who is no admin trusted or froze")
		}
		b.want(200, "POST", "/api/trust", trust)
		b.want(200, "POST", "/api/freeze", "")
	}
	thaw := fmt.Sprint("since=", now().Freezes()[0].Since.UnixMicro())
	w.as(l).want(200, "POST", "/api/unfreeze", thaw)
	if len(now().Trusts("other")) != 1 || now().Frozen(call.Requester{Agent: "clerk"}, "bank") {
		t.Error("the admin did not trust and unfreeze")
	}
	underRun := testenv.Must(testenv.Must(authority.Open(w.Store, authority.Options{Exposed: true})).Current())
	if len(underRun.Trusts("other")) > 0 || !underRun.Frozen(call.Requester{Agent: "clerk"}, "bank") || len(underRun.Trusts("bank")) != 1 {
		t.Error("under run, only keys should have trusted or unfrozen")
	}
	distrust := "key=" + w.ServerKey("bank") + "&fingerprint=" + now().Trusts("bank")[0].Fingerprint
	for _, b := range []browser{w.as(login("dana", "finance")), w.as(l)} {
		if len(now().Trusts("bank")) != 1 {
			t.Fatal("somebody who is no admin took back trust")
		}
		b.want(200, "POST", "/api/distrust", distrust)
	}
	underRun = testenv.Must(testenv.Must(authority.Open(w.Store, authority.Options{Exposed: true})).Current())
	if len(underRun.Trusts("bank")) > 0 {
		t.Error("under run, trust that a sign-in took back still holds")
	}

	l = login("dana", "platform")
	attester := signature.Signer{Approver: "dana", Key: authority.LoginAttester{Key: w.Store.Key, Login: l}}
	before := now()
	if w.Authority.Apply(before, &config.File{Approvers: before.File.Approvers}, attester) == nil || now().Revision != before.Revision {
		t.Error("a sign-in changed the policy")
	}
	const grant = `{"event":"granted"}`
	if before.Verify(testenv.Must(attester.Sign(grant)), grant) == nil {
		t.Error("a sign-in signed a grant")
	}
}

func BenchmarkTeamQueue(b *testing.B) {
	for _, waiting := range []int{100, 10_000} {
		w := newTeam(b)
		w.hold(waiting, `{"to":"Acme","amount":120}`)
		kim := w.as(login("kim", "finance"))
		began := time.Now()
		kim.page("/queue")
		b.Log("the first look took", time.Since(began))
		kim.page("/queue") // on the other replica
		for name, path := range map[string]string{"queue": "/ui/queue", "news": "/api/changes"} {
			b.Run(fmt.Sprint(name, "/", waiting), func(b *testing.B) {
				for b.Loop() {
					kim.want(200, "GET", path, "")
				}
			})
		}
	}
}

func TestFreezingSomebodyWhoOnlySignsInStopsTheirSessionAndApproval(t *testing.T) {
	w := newTeam(t)
	id, kim, admin := w.hold(1, "{}"), w.as(login("kim", "finance")), w.as(login("pat", "platform"))
	kim.approve(kim.shown(id))
	admin.want(200, "POST", "/api/freeze", "person=Kim%40example.com")
	kim.want(403, "GET", "/ui/queue", "")
	if approvers := w.approvers(id); len(approvers) > 0 {
		t.Errorf("while kim is frozen, the approvals are %v", approvers)
	}
	w.check(w.Authority.Unfreeze(signer("dana"), testenv.Must(w.Authority.Refresh()).Freezes()))
	kim.want(200, "GET", "/ui/queue", "")
	if approvers := w.approvers(id); len(approvers) != 1 {
		t.Errorf("afterwards, the approvals are %v", approvers)
	}
	w.check(w.Store.Update(func(tx *store.Tx) error { return tx.EndSessions("kim@example.com") }))
	kim.want(401, "GET", "/ui/queue", "")
	admin.want(200, "GET", "/ui/queue", "")
}
