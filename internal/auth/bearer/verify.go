package bearer

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/writehold/writehold/internal/auth/claims"
	"github.com/writehold/writehold/internal/config"
)

const (
	maxToken      = 16 << 10
	maxRemembered = 10_000
)

// algorithms are all asymmetric: a key that verifies must not be able to sign.
var algorithms = []jose.SignatureAlgorithm{
	jose.RS256, jose.RS384, jose.RS512, jose.PS256, jose.PS384, jose.PS512, jose.ES256, jose.ES384, jose.ES512, jose.EdDSA,
}

// A Verifier checks tokens against the policy's issuers. It is safe for concurrent use.
type Verifier struct {
	Resource Resource
	// Fetch returns an issuer's JWKS, from address or, if that is empty, from where its metadata says.
	Fetch func(ctx context.Context, issuer, address string) ([]byte, error)
	Warn  func(string)

	rings      sync.Map // keySource -> *keyring
	mu         sync.Mutex
	remembered map[cacheKey]*verified
}

type keySource struct{ issuer, address string }

// A cacheKey is one token at one endpoint. Only its digest is kept.
type cacheKey struct {
	token  [sha256.Size]byte
	server string
}

// A verified token is cached while its policy is in force, its keys are current and the token lasts.
type verified struct {
	caller Caller
	file   *config.File
	ring   *keyring
	keys   *keys
	expiry time.Time
}

// Verify returns who a token is at a server's endpoint; "" is the gateway as a whole.
func (v *Verifier) Verify(ctx context.Context, file *config.File, token, server string) (*Caller, *Refusal) {
	if len(token) > maxToken {
		return nil, Invalid("the token is over the limit of 16 KiB")
	}
	q := cacheKey{sha256.Sum256([]byte(token)), server}
	a := v.recall(ctx, file, q)
	if a == nil {
		var refusal *Refusal
		a, refusal = v.verify(ctx, file, token, server)
		if refusal != nil {
			return nil, refusal
		}
		v.remember(q, a)
	}
	caller := a.caller
	caller.token = token
	return &caller, nil
}

func (v *Verifier) verify(ctx context.Context, file *config.File, token, server string) (*verified, *Refusal) {
	signature, err := jose.ParseSignedCompact(token, algorithms)
	if err != nil {
		return nil, Invalid("the token is no agent's, and no JWT with an asymmetric signature")
	}
	// Until the signature is checked, the claims only choose among the policy's issuers.
	named := claims.Parse(signature.UnsafePayloadWithoutVerification()).Text("iss")
	var accepted *verified
	var why *Refusal
	for n := range file.Issuers {
		if file.Issuers[n].URL != named {
			continue
		}
		switch a, refusal := v.verifyAt(ctx, file, &file.Issuers[n], signature, server); {
		case refusal == nil && accepted != nil:
			return nil, Invalid("the token fits two of the policy's issuers; an admin can tell them apart with require")
		case refusal == nil:
			accepted = a
		case why == nil || why.otherHolder || refusal.Status != http.StatusUnauthorized:
			why = refusal
		}
	}
	if accepted == nil {
		return nil, cmp.Or(why, unlisted(file, named))
	}
	return accepted, nil
}

func (v *Verifier) verifyAt(
	ctx context.Context, file *config.File, issuer *config.Issuer, signature *jose.JSONWebSignature, server string,
) (*verified, *Refusal) {
	a := &verified{file: file, ring: v.ring(issuer)}
	var payload []byte
	var failing bool
	for _, again := range []bool{false, true} { // the issuer may have a new key
		a.keys, failing = a.ring.current(ctx, again)
		if a.keys != nil {
			payload = a.keys.open(signature)
		}
		if payload != nil {
			break
		}
	}
	if payload == nil && failing {
		return nil, Unavailable("the issuer's keys cannot be fetched; try again later")
	} else if payload == nil {
		return nil, Invalid("the token is not signed with a key of its issuer")
	}

	t := claims.Parse(payload)
	headerType, _ := signature.Signatures[0].Header.ExtraHeaders[jose.HeaderType].(string)
	var refusal *Refusal
	a.expiry, refusal = lifetime(t, time.Now())
	if refusal != nil {
		return nil, refusal
	}
	if !v.Resource.isFor(t, issuer, server) {
		return nil, Invalid("the token's audience is not this endpoint; see audience under issuers in the policy")
	}
	caller, refusal := callerAt(t, file, issuer, headerType)
	if refusal != nil {
		return nil, refusal
	}
	a.caller = *caller
	return a, nil
}

func (v *Verifier) ring(issuer *config.Issuer) *keyring {
	name, source := issuer.Name, keySource{issuer.URL, issuer.JWKSURL}
	ring, _ := v.rings.LoadOrStore(source, &keyring{
		fetch: func(ctx context.Context) ([]byte, error) { return v.Fetch(ctx, source.issuer, source.address) },
		warn:  func(err error) { v.Warn(fmt.Sprintf("the keys of the issuer %s cannot be fetched: %v", name, err)) },
	})
	return ring.(*keyring)
}

func (v *Verifier) recall(ctx context.Context, file *config.File, q cacheKey) *verified {
	v.mu.Lock()
	a := v.remembered[q]
	v.mu.Unlock()
	if a == nil || a.file != file || !time.Now().Before(a.expiry) {
		return nil
	}
	if current, _ := a.ring.current(ctx, false); current != a.keys {
		return nil
	}
	return a
}

func (v *Verifier) remember(q cacheKey, a *verified) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.remembered == nil {
		v.remembered = map[cacheKey]*verified{}
	}
	for other := range v.remembered { // in no order that a caller could use
		if len(v.remembered) < maxRemembered {
			break
		}
		delete(v.remembered, other)
	}
	v.remembered[q] = a
}
