package lease

import (
	"context"
	"errors"
	"strings"
)

// gitHelper issues the password that git's own credential helpers have for an address.
type gitHelper string

func (address gitHelper) Issue(ctx context.Context, _ Need) (*Lease, error) {
	// Nobody is there to answer a prompt, and the terminal may be an agent's.
	unprompted := []string{"GIT_TERMINAL_PROMPT=0", "GIT_ASKPASS=", "GCM_INTERACTIVE=never"}
	printed, err := runIssuer(ctx, []string{"git", "credential", "fill"}, unprompted, []byte("url="+address+"\n\n"))
	if err != nil {
		return nil, errors.New("git's credential helper has no password for " + string(address) + "; push there once yourself")
	}
	lease := &Lease{Fields: map[string]Secret{}}
	for line := range strings.Lines(printed) {
		key, value, _ := strings.Cut(strings.TrimRight(line, "\r\n"), "=")
		if field, wanted := map[string]string{"username": "username", "password": Token}[key]; wanted {
			lease.Fields[field] = Secret(value)
		}
	}
	return lease, nil
}

// Revoke is never called, since the password is the person's own and stays valid.
func (gitHelper) Revoke(context.Context, Secret) error { return nil }
