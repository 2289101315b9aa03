package calls

import (
	"fmt"
	"testing"

	"github.com/writehold/writehold/e2e/harness"
)

func openShop(t *testing.T) (*harness.World, intentsAPI) {
	t.Parallel()
	w := harness.New(t)
	w.Env = append(w.Env, "SUPPORT=token-of-support", "OTHER=token-of-other")
	w.Signed(shop)
	gateway := w.Serve()
	return w, intentsAPI{t: t, url: gateway.URL, token: "token-of-support", described: describe(t, gateway)}
}

func TestAllowedIntentsAskOnceAnotherIsUncertain(t *testing.T) {
	w, api := openShop(t)
	var ids []string
	for order := range 10 {
		ids = append(ids, api.expect("200 approved claim", "POST", "", refund(fmt.Sprintf(`{"order":%d,"amount":5}`, order))).ID)
	}
	api.expect("200 sending run", "POST", "/"+ids[0]+"/claim", "")
	api.expect("200 uncertain stop outcome_uncertain", "POST", "/"+ids[0]+"/report", `{"outcome":"uncertain"}`)
	for _, id := range ids[1:] {
		api.expect("409 pending wait approval_pending", "POST", "/"+id+"/claim", "")
	}

	// Each keeps its key while it waits, and runs only if a person says so.
	api.expect("200 denied stop duplicate", "POST", "", refund(`{"order":1,"amount":6}`))
	w.CLI("show", ids[1]).OK().Says("uncertain call")
	w.As("dana", "approve", ids[1]).OK()
	api.expect("200 sending run", "POST", "/"+ids[1]+"/claim", "")
	api.expect("409 pending wait approval_pending", "POST", "/"+ids[2]+"/claim", "")
	w.WantEvents(ids[1], "approved", "pending", "decision", "approved", "sending")
	w.CLI("audit", "verify").OK()
}

func TestLateReportOfSuccessTakesBackTheKeyOfAResolvedIntent(t *testing.T) {
	w, api := openShop(t)
	id := api.expect("200 sending run", "POST", "?claim=true", refund(`{"order":7,"amount":5}`)).ID
	api.expect("200 uncertain stop outcome_uncertain", "POST", "/"+id+"/report", `{"outcome":"uncertain"}`)
	w.As("dana", "resolve", id, "--not-happened").OK()
	api.expect("200 not_happened stop", "POST", "/"+id+"/report", succeeded)

	api.expect("200 denied stop duplicate", "POST", "", refund(`{"order":7,"amount":6}`))
	harness.Lacks(t, api.expect("200 not_happened stop", "GET", "/"+id, "").Message, "make it again")
	w.CLI("status").OK().Says(id)
}
