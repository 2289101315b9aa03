package lease

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"golang.org/x/crypto/ssh"

	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/backoff"
	"github.com/writehold/writehold/internal/lib/lazyregexp"
	"github.com/writehold/writehold/internal/lib/wire"
)

// gitHubApp issues installation tokens: for a call, one that reaches its repository alone.
type gitHubApp struct{ config.GitHubApp }

func (g gitHubApp) api(bearer string) api {
	return api{name: "GitHub", address: cmp.Or(g.APIURL, "https://api.github.com"), header: http.Header{
		"Authorization": {"Bearer " + bearer}, "Accept": {"application/vnd.github+json"}, "X-Github-Api-Version": {"2022-11-28"},
	}}
}

func (g gitHubApp) Issue(ctx context.Context, need Need) (*Lease, error) {
	if len(g.Permissions) == 0 {
		return nil, errors.New("github_app lists no permissions, and GitHub would then grant them all")
	}
	assertion, err := g.assertion()
	if err != nil {
		return nil, err
	}
	api, request := g.api(assertion), map[string]any{"permissions": g.Permissions}
	if need.Call != nil {
		repository, err := g.repository(ctx, api, need.Arguments)
		if err != nil {
			return nil, err
		}
		request["repositories"] = []string{repository}
	}
	var answer struct {
		Token     Secret    `json:"token"`
		ExpiresAt time.Time `json:"expires_at"`
	}
	if err := api.do(ctx, http.MethodPost, "/app/installations/"+g.Installation+"/access_tokens", request, &answer); err != nil {
		return nil, err
	}
	if answer.Token == "" {
		return nil, errors.New("GitHub's answer holds no token")
	}
	// GitHub's audit log knows a token by this digest, as hashed_token.
	digest := sha256.Sum256([]byte(answer.Token))
	return &Lease{
		ID: base64.StdEncoding.EncodeToString(digest[:]), Fields: map[string]Secret{Token: answer.Token},
		ExpiresAt: answer.ExpiresAt, Handle: answer.Token,
		Ready: func(ctx context.Context) error { return g.awaitToken(ctx, answer.Token) },
	}, nil
}

// awaitToken reads with a new token until GitHub takes it. For some seconds it may answer 401 while the token
// spreads, and 403 while its permissions do. A write is sent only once, so it must not be the one to find out.
func (g gitHubApp) awaitToken(ctx context.Context, token Secret) error {
	ctx, cancel := context.WithTimeout(ctx, issuerTimeout)
	defer cancel()
	api := g.api(string(token))
	var refused statusError
	for tries := 0; ctx.Err() == nil; tries++ {
		err := api.do(ctx, http.MethodGet, "/installation/repositories", nil, nil)
		answer, _ := errors.AsType[statusError](err)
		if answer.status == http.StatusUnauthorized || answer.status == http.StatusForbidden {
			refused = answer
		} else if ctx.Err() == nil {
			return nil // any other failure says nothing against the token
		}
		backoff.Sleep(ctx, backoff.Doubled(100*time.Millisecond, tries, time.Second))
	}
	if refused.status != http.StatusUnauthorized {
		return nil // a lasting 403 may be about this read alone
	}
	return fmt.Errorf("the new token has not begun to work: %w", refused)
}

var gitHubName = lazyregexp.Compile(`^\.*[\w-][\w.-]{0,99}$`)

// repository returns the name of the call's repository. A token request names no
// owner, so without the check a call about a stranger's repository would get a
// token for ours of the same name.
func (g gitHubApp) repository(ctx context.Context, api api, raw wire.Value) (string, error) {
	arguments, err := wire.ParseObject(raw)
	ownerKey, repoKey := cmp.Or(g.Owner, "owner"), cmp.Or(g.Repo, "repo")
	owner, repo := arguments.Text(ownerKey), arguments.Text(repoKey)
	if err != nil || !gitHubName().MatchString(owner) || !gitHubName().MatchString(repo) {
		return "", fmt.Errorf("the arguments %s and %s do not name one repository, so no token can be narrowed to it", ownerKey, repoKey)
	}
	var installation struct {
		ID int64 `json:"id"`
	}
	err = api.do(ctx, http.MethodGet, "/repos/"+owner+"/"+repo+"/installation", nil, &installation)
	if err == (statusError{api.name, http.StatusNotFound}) || err == nil && strconv.FormatInt(installation.ID, 10) != g.Installation {
		return "", fmt.Errorf("the call's repository is not in installation %s of the GitHub App", g.Installation)
	}
	return repo, err
}

// assertion signs in as the app. GitHub takes one that lasts up to ten minutes,
// and advises dating it back against clock drift.
func (g gitHubApp) assertion() (string, error) {
	pem, err := config.Expand(g.PrivateKey)
	if err != nil {
		return "", err
	}
	key, keyErr := ssh.ParseRawPrivateKey([]byte(pem))
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.RS256, Key: key}, new(jose.SignerOptions).WithType("JWT"))
	if keyErr != nil || err != nil {
		return "", fmt.Errorf("%s is not an RSA key in PEM; use the file that GitHub gave for the app", g.PrivateKey)
	}
	now := time.Now()
	return jwt.Signed(signer).Claims(jwt.Claims{
		Issuer: g.App, IssuedAt: jwt.NewNumericDate(now.Add(-time.Minute)), Expiry: jwt.NewNumericDate(now.Add(5 * time.Minute)),
	}).Serialize()
}

func (g gitHubApp) Revoke(ctx context.Context, token Secret) error {
	api := g.api(string(token))
	err := api.do(ctx, http.MethodDelete, "/installation/token", nil, nil)
	if err == (statusError{api.name, http.StatusUnauthorized}) {
		return ErrUnknown
	}
	return err
}
