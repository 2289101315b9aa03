package cli

import (
	"github.com/writehold/writehold/internal/approval/grant"
	"github.com/writehold/writehold/internal/lib/phrase"
)

// offerRenewals follows `apply`. Its --yes was about the policy, so it renews nothing.
func (a *app) offerRenewals(ended []*grant.View, signing *signing) {
	for _, v := range ended {
		if v.Exception != nil {
			a.say("\nException %s has ended, because the change concerns it.", v.ID)
			continue
		}
		left := phrase.Count(v.Uses-v.Used, "use")
		a.say("\nGrant %s has ended with %s left, because the change concerns it.", v.ID, left)
		renewal, err := a.grants().Renewal(v)
		if err == nil && signing.yes {
			a.say("To renew it: writehold grant renew %s", v.ID)
		} else if err == nil {
			err = a.signGrant(renewal, "Renew it?", signing)
		}
		if err != nil {
			a.say("It was not renewed: %v.", err)
		}
	}
}
