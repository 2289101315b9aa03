package cli

import (
	"slices"

	"github.com/writehold/writehold/internal/approval/grant"
	"github.com/writehold/writehold/internal/lib/phrase"
)

// standingGrants returns the ids of the grants that a change of policy could end.
func (a *app) standingGrants() (ids []string) {
	views, _ := a.grants().List() // offerRenewals reports a failure
	for _, v := range views {
		if v.State != grant.Lapsed {
			ids = append(ids, v.ID)
		}
	}
	return ids
}

// offerRenewals follows `apply`. Its --yes was about the policy, so it renews nothing.
func (a *app) offerRenewals(standing []string, signing *signing) error {
	views, err := a.grants().List()
	for _, v := range views {
		if v.State != grant.Lapsed || !slices.Contains(standing, v.ID) {
			continue
		}
		if v.Exception != nil {
			a.say("\nException %s has ended, because the change concerns it.", v.ID)
			continue
		}
		a.say("\nGrant %s has ended with %s left, because the change concerns it.", v.ID, phrase.Count(v.Uses-v.Used, "use"))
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
	return err
}
