package sites

import (
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

func TestObservedRequestsPassUnlessTheyCannotBeRead(t *testing.T) {
	s := newShop(t, nil, "observe: {until: "+DaysAhead(7)+"}", "rules: [{name: keep, deny: shop.DELETE}]")
	s.Do("POST", shopURL+"/notes", `{"text":"one"}`, asJSON).OK()
	s.Do("DELETE", shopURL+"/notes", "").Refused("policy_denied")
	s.Do("POST", shopURL+"/notes", `{"_method":"DELETE"}`, asJSON).Held()
	s.site.Want("POST", 1)
	s.site.Want("DELETE", 0)
	harness.Contains(t, s.Logs(), "Observing shop until")
}
