package mint

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/writehold/writehold/changetoken"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/web"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/record/audit"
	"github.com/writehold/writehold/internal/store"
)

// An Order says what the tokens of one claimed call are to allow.
type Order struct {
	Call      *call.Call
	Arguments wire.Value
	Audience  string
	Lifetime  time.Duration
}

// Sign returns the token for one of the call's requests. Rounds count from 1.
func (m Mint) Sign(o Order, round int) (string, changetoken.Claims, error) {
	key, err := m.signingKey()
	if err != nil {
		return "", changetoken.Claims{}, fmt.Errorf("no change token could be signed: %w", err)
	}
	c, now := o.Call, call.Now()
	// Rounded up, or a lifetime of one second could be over as it begins.
	expires := now.Add(min(o.Lifetime+time.Second-time.Microsecond, changetoken.MaxLifetime))
	claims := changetoken.Claims{
		Issuer: m.issuer(), Audience: o.Audience, IssuedAt: now.Unix(), ExpiresAt: expires.Unix(),
		ID: fmt.Sprintf("%s.%d", c.ID, round), CallID: c.ID, Tool: c.Tool, Arguments: changetoken.Digest(wire.AsSent(o.Arguments)),
		Agent: c.Agent, For: c.For, Approvers: c.Approvers,
	}
	token, err := changetoken.Sign(key, claims)
	return token, claims, err
}

// CallOf returns the id of the call that a token's id belongs to.
func CallOf(tokenID string) string {
	id, _, _ := strings.Cut(tokenID, ".")
	return id
}

// Redeem spends a token. Anyone may ask, so nothing is written for a token that
// the gateway did not sign, and no more than two records for one that it did.
func (m Mint) Redeem(ctx context.Context, token string) (*changetoken.Claims, error) {
	claims, err := changetoken.Authenticate(ctx, m.Keys, token, call.Now())
	if err != nil {
		return nil, err
	}
	event, refusal := judge(m.Store.Reader, claims)
	if event == "" {
		return claims, refusal // without troubling the store's one writer
	}
	err = m.Store.Update(func(tx *store.Tx) (err error) {
		event, refusal = judge(tx.Reader, claims)
		switch event {
		case audit.TokenRedeemed:
			err = tx.PutRedemption(claims.ID, time.Unix(claims.ExpiresAt, 0))
		case audit.TokenReused:
			err = tx.PutReuse(claims.ID)
		default:
			return nil
		}
		if err != nil {
			return err
		}
		c, err := tx.Call(claims.CallID)
		if err != nil {
			return err
		}
		about := call.Call{ID: c.ID, Origin: c.Origin, Server: c.Server, Tool: c.Tool, Reason: "token " + claims.ID + " for " + claims.Audience}
		return tx.Record(&audit.Record{Event: event, Call: about})
	})
	if err != nil {
		return nil, err
	}
	return claims, refusal
}

// judge says what redeeming a genuine token puts on the record, if anything, and why it is refused, if it is.
func judge(r store.Reader, claims *changetoken.Claims) (event string, refusal error) {
	switch spent, reused, err := r.Redemption(claims.ID); {
	case err != nil:
		return "", err
	case reused:
		return "", changetoken.ErrSpent
	case spent:
		return audit.TokenReused, changetoken.ErrSpent
	}
	c, err := r.Call(claims.CallID)
	if err != nil {
		return "", err
	}
	// Once the record says how the call ended, a late write would make it untrue.
	if c.State != call.Sending {
		return "", changetoken.ErrExpired
	}
	return audit.TokenRedeemed, nil
}

// ServeKeys answers at changetoken.KeysPath.
func (m Mint) ServeKeys(w http.ResponseWriter, r *http.Request) {
	if keys, err := m.Keys(r.Context(), ""); err != nil {
		refuse(w, err)
	} else {
		answer(w, http.StatusOK, keys)
	}
}

// ServeRedeem answers at changetoken.RedeemPath. The token is all the authentication there is.
func (m Mint) ServeRedeem(w http.ResponseWriter, r *http.Request) {
	if claims, err := m.Redeem(r.Context(), r.Header.Get(changetoken.Header)); err != nil {
		refuse(w, err)
	} else {
		answer(w, http.StatusOK, changetoken.Redemption{Redeemed: claims.ID})
	}
}

func refuse(w http.ResponseWriter, err error) {
	status, refusal := http.StatusForbidden, changetoken.RefusalOf(err)
	switch refusal {
	case changetoken.ErrSpent:
		status = http.StatusConflict
	case changetoken.ErrUnavailable:
		status = http.StatusServiceUnavailable
	}
	answer(w, status, changetoken.Redemption{Refusal: refusal})
}

func answer(w http.ResponseWriter, status int, body any) {
	text, _ := json.Marshal(body) // only keys and strings
	web.Reply(w, status, text)
}
