package harness

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"maps"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-json-experiment/json"
)

// A CI signs its jobs' tokens, with the claims that GitHub Actions and GitLab document.
type CI struct {
	URL string

	t      testing.TB
	signer jose.Signer
}

// CI starts one on loopback.
func (w *World) CI() *CI {
	w.T.Helper()
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(w.T, err)
	key, ci := jose.JSONWebKey{Key: private, KeyID: "1", Algorithm: string(jose.ES256)}, &CI{t: w.T}
	options := new(jose.SignerOptions).WithType("JWT")
	ci.signer, err = jose.NewSigner(jose.SigningKey{Algorithm: jose.ES256, Key: key}, options)
	check(w.T, err)
	server := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, _ *http.Request) {
		out.Header().Set("Content-Type", "application/json")
		json.MarshalWrite(out, jose.JSONWebKeySet{Keys: []jose.JSONWebKey{key.Public()}})
	}))
	w.T.Cleanup(server.Close)
	ci.URL = server.URL
	return ci
}

// Entry returns the keys of its entry under issuers, but for name, kind and require.
func (ci *CI) Entry() string {
	return "issuer: " + Quote(ci.URL) + ", jwks_url: " + Quote(ci.URL+"/keys") + ", audience: writehold"
}

// Claims replace those of a usual job.
type Claims map[string]any

// GitHubJob returns the token of a job in a new run of acme/shop's nightly.yml on main, which the user 7 has started.
func (ci *CI) GitHubJob(other Claims) string {
	const workflow = "acme/shop/.github/workflows/nightly.yml@refs/heads/main"
	return ci.token(Claims{
		"sub": "repo:acme/shop:ref:refs/heads/main", "repository": "acme/shop", "repository_id": "74",
		"repository_owner_id": "4711", "ref": "refs/heads/main", "ref_type": "branch", "event_name": "schedule",
		"workflow": "nightly", "workflow_ref": workflow, "job_workflow_ref": workflow,
		"actor_id": "7", "run_id": rand.Text(), "run_attempt": "1", "sha": rand.Text(),
	}, other)
}

// GitLabJob is GitHubJob for a new pipeline of the project acme/shop.
func (ci *CI) GitLabJob(other Claims) string {
	return ci.token(Claims{
		"sub": "project_path:acme/shop:ref_type:branch:ref:main", "project_path": "acme/shop", "project_id": "74",
		"namespace_id": "4711", "ref": "main", "ref_type": "branch", "ref_path": "refs/heads/main",
		"ci_config_ref_uri": "gitlab.example.com/acme/shop//.gitlab-ci.yml@refs/heads/main",
		"pipeline_source":   "schedule", "user_id": "7",
		"pipeline_id": rand.Text(), "job_id": rand.Text(), "sha": rand.Text(),
	}, other)
}

func (ci *CI) token(claims, other Claims) string {
	ci.t.Helper()
	claims["iss"], claims["aud"], claims["exp"] = ci.URL, "writehold", time.Now().Add(time.Hour).Unix()
	maps.Copy(claims, other)
	payload, err := json.Marshal(claims)
	check(ci.t, err)
	signed, err := ci.signer.Sign(payload)
	check(ci.t, err)
	token, err := signed.CompactSerialize()
	check(ci.t, err)
	return token
}
