package inbox

import (
	"net/url"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/store"
	"github.com/writehold/writehold/internal/testenv"
)

func TestOnlyAnAdminGovernsAndOnlyFromTheInboxsOwnPage(t *testing.T) {
	w := newWorld(t)
	id, since := w.hold(1, `{"to":"Acme"}`), call.Now()
	w.check(w.Authority.Freeze(authority.Freeze{Server: "other", Reason: "a test", Since: since}))
	dana, lena, omar := w.signIn("dana"), w.signIn("lena"), w.signIn("omar")
	before := testenv.Must(w.Authority.Refresh()).Epoch
	form := url.Values{
		"key": {w.ServerKey("bank")}, "fingerprint": {shape.Fingerprint()},
		"since": {strconv.FormatInt(since.UnixMicro(), 10)}, "call": {dana.shown(id)},
	}.Encode()
	for _, action := range strings.Fields("trust dismiss distrust freeze unfreeze accept dismiss-definition always") {
		browser{world: w}.want(401, "POST", "/api/"+action, form)
		dana.want(403, "POST", "/api/"+action, form, "Origin", "http://localhost:1")
		if got := omar.want(200, "POST", "/api/"+action, form); !strings.Contains(got, "Only an admin") {
			t.Errorf("%s answers somebody who is no admin with %s", action, got)
		}
	}
	if page := dana.page("/calls/" + id + "/always"); !strings.Contains(page, "writehold apply") {
		t.Errorf("somebody who cannot sign a rule is not told how its lines come into force:\n%s", page)
	}
	if got := dana.want(200, "POST", "/api/always", form); !strings.Contains(got, "cannot sign the policy") {
		t.Errorf("a rule is answered under a passkey with %s", got)
	}
	if after := testenv.Must(w.Authority.Refresh()).Epoch; after != before {
		t.Errorf("%d statements took effect", after-before)
	}

	lena.want(404, "GET", "/ui/calls/"+id+"/always", "")
	lena.want(403, "GET", "/ui/servers/"+w.ServerKey("bank"), "")
	if omar.page("/calls/"+id+"/always?when=true") != omar.page("/calls/"+id+"/always") {
		t.Error("somebody who is no admin can try a condition on other people's calls")
	}
}

func TestAlwaysAllowCountsOnlyTheCallsThatOneMaySee(t *testing.T) {
	w := newWorld(t)
	w.hold(3, `{"to":"Acme"}`)
	frozen := *testenv.Must(w.Store.Call(w.hold(1, `{"to":"Acme"}`)))
	payload := testenv.Must(w.Store.Request(&frozen))
	frozen.ID, frozen.State, frozen.Tracking = call.NewID(), "", call.Tracking{}
	frozen.ArgumentsDigest = w.Store.Key.Digest(frozen.ID, []byte(`{"to":"Acme"}`))
	w.check(w.Store.Update(func(tx *store.Tx) error {
		w.check(tx.Move(&frozen, call.Denied, call.CodeFrozen, ""))
		return tx.Keep(&frozen, tx.SealRequest(&frozen, payload, time.Hour))
	}))
	w.demand.Approvers = []string{"lena"}
	id := w.hold(1, `{"to":"Acme"}`)
	for name, says := range map[string]string{"lena": "1 of 1 retained call that", "omar": "5 of 6 retained calls"} {
		if page := w.signIn(name).page("/calls/" + id + "/always"); !strings.Contains(page, says) {
			t.Errorf("%s is not told %q:\n%s", name, says, page)
		}
	}
}
