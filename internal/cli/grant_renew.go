package cli

import (
	"github.com/writehold/writehold/internal/admin"
	"github.com/writehold/writehold/internal/approval/grant"
	"github.com/writehold/writehold/internal/lib/phrase"
)

// offerRenewals follows `apply`. Its --yes was about the policy, so it renews nothing.
func (a *app) offerRenewals(ended []*grant.View, signing *signing) {
	for _, v := range ended {
		a.sayEnded(admin.Ended{ID: v.ID, Exception: v.Exception != nil, UsesLeft: v.Uses - v.Used})
		if v.Exception != nil {
			continue
		}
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

func (a *app) sayEnded(g admin.Ended) {
	if g.Exception {
		a.say("\nException %s has ended, because the change concerns it.", g.ID)
		return
	}
	a.say("\nGrant %s has ended with %s left, because the change concerns it.", g.ID, phrase.Count(g.UsesLeft, "use"))
}
