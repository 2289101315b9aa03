package lease

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/secret/mint"
)

// changeToken signs a token for each request of one claimed call.
type changeToken struct {
	config.ChangeToken
	mint mint.Mint
}

func (p changeToken) Issue(_ context.Context, need Need) (*Lease, error) {
	if need.Call == nil {
		return nil, errors.New("a change token is made for one claimed call, and cannot serve reads")
	}
	order := mint.Order{
		Call: need.Call, Arguments: need.Arguments, Audience: p.Audience,
		Lifetime: cmp.Or(time.Duration(p.Lifetime), config.DefaultTokenLifetime),
	}
	first, claims, err := p.mint.Sign(order, 1)
	if err != nil {
		return nil, err
	}
	// A person may take minutes to answer the server's question, and the token that led to it is spent.
	forRound := func(round int) (string, error) {
		if round <= 1 {
			return first, nil
		}
		token, _, err := p.mint.Sign(order, round)
		return token, err
	}
	return &Lease{ID: claims.ID, ExpiresAt: time.Unix(claims.ExpiresAt, 0).UTC(), ChangeToken: forRound}, nil
}

// Revoke has nothing to do: no token is redeemed once its call has ended.
func (changeToken) Revoke(context.Context, Secret) error { return nil }
