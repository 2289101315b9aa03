package lease

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/net/http/httpguts"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/lazyregexp"
	"github.com/writehold/writehold/internal/mcp/upstream"
	"github.com/writehold/writehold/internal/secret/credential"
)

// Sources are where one instance gets its credentials. Each may be nil.
type Sources struct{ Read, Stage, Write *Source }

// A Source issues one of a server's credentials, in the form that the server takes.
type Source struct {
	keeper      *Keeper
	server, use string
	settings    config.Credential
	provider    Provider
	kind        string // of the provider
	remote      bool
	templates   map[string]string // with their references expanded
}

// Sources prepares a server's credentials. It issues none.
func (k *Keeper) Sources(server string, credentials config.Credentials, remote bool) (Sources, error) {
	byUse := map[string]*Source{}
	for use, settings := range credentials.All() {
		s := &Source{keeper: k, server: server, use: use, settings: *settings, remote: remote, templates: map[string]string{}}
		if err := s.prepare(); err != nil {
			return Sources{}, fmt.Errorf("the %s credential: %w", use, err)
		}
		byUse[use] = s
	}
	return Sources{byUse[config.UseRead], byUse[config.UseStage], byUse[config.UseWrite]}, nil
}

func (s *Source) prepare() (err error) {
	for name, template := range s.settings.Templates(s.remote) {
		if s.remote {
			name = http.CanonicalHeaderKey(name)
		}
		s.templates[name], err = config.Expand(template)
		if err != nil {
			return err
		}
	}
	if len(s.templates) == 0 && s.settings.ChangeToken == nil {
		return errors.New("it cannot be delivered to this launch; a command needs `env:`, and a url takes `headers:`")
	}
	s.provider, s.kind, err = s.keeper.provider(s.settings, s.server, s.keeper.store)
	return err
}

// Identity returns what tells these sources from another instance's: their
// settings and where they lead, but no secret, since that may be replaced while
// a call waits. It is empty if there are none.
func (s Sources) Identity() (text []byte) {
	for _, source := range []*Source{s.Read, s.Stage, s.Write} {
		if source == nil {
			continue
		}
		var issuer string
		if vault := source.settings.Vault; vault != nil {
			issuer, _ = config.Expand(vault.Address) // Issue reports the error
		}
		part, _ := json.Marshal([]any{source.use, source.settings.Provider(), source.templates, issuer}, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
		text = append(text, part...)
	}
	return text
}

// Authorizes reports whether the credential is sent as Authorization. S may be nil.
func (s *Source) Authorizes() bool { return s != nil && s.remote && s.templates["Authorization"] != "" }

// Unready refuses if it is known without asking the provider that Obtain would fail. S may be nil.
func (s *Source) Unready(ctx context.Context, requester call.Requester) *call.Refusal {
	if s == nil {
		return nil
	}
	for _, reference := range s.settings.References() {
		if _, err := config.Expand(reference); err != nil {
			return s.unavailable(err)
		}
	}
	return s.LacksCaller(ctx, requester)
}

func (s *Source) unavailable(cause error) *call.Refusal {
	return &call.Refusal{Code: call.CodeCredentialUnavailable, Reason: "the " + s.use + " credential could not be obtained", Detail: s.keeper.held.Hide(cause.Error())}
}

// issuerGrace is how long to wait for an issuer after the caller has left:
// a credential that was made but never received could not be revoked.
const issuerGrace = 2 * time.Second

// Obtain returns a new credential, once the duty to revoke it is on disk. The error is a *call.Refusal.
func (s *Source) Obtain(ctx context.Context, need Need) (*Credential, error) {
	cred, err := s.issue(ctx, need)
	if err != nil {
		cred.Release()
		refusal := s.unavailable(err)
		if ctx.Err() == nil {
			s.keeper.warn(fmt.Sprintf("%s has no %s credential: %s", s.server, s.use, refusal.Detail))
		}
		return nil, refusal
	}
	return cred, nil
}

func (s *Source) issue(ctx context.Context, need Need) (*Credential, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	issuing, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(issuerGrace, cancel) })()
	issuedAt := call.Now()
	lease, err := s.provider.Issue(issuing, need)
	if err != nil {
		return nil, err
	}
	cred, err := s.keeper.track(s, need, lease, issuedAt)
	if err == nil && lease.Ready != nil {
		err = lease.Ready(ctx)
	}
	switch {
	case err != nil:
	case !lease.ExpiresAt.IsZero() && !lease.ExpiresAt.After(call.Now()):
		err = errors.New("it had expired by the time that it was issued")
	default:
		cred.Pass, err = s.pass(lease)
	}
	return cred, err
}

var startsLikeURL = lazyregexp.Compile(`^[A-Za-z][\w+.:-]*://`)

func escape(field string) string { return strings.ReplaceAll(url.QueryEscape(field), "+", "%20") }

// pass fills in the templates. In a URL a field is escaped, so that it stays one part of it.
func (s *Source) pass(lease *Lease) (*upstream.Pass, error) {
	pass := &upstream.Pass{Header: map[string]string{}, Certificate: lease.Certificate}
	if lease.Certificate != nil && len(lease.Fields) == 0 {
		return pass, nil
	}
	for name, template := range s.templates {
		var failure error
		value := config.TemplateField().ReplaceAllStringFunc(template, func(field string) string {
			value := string(lease.Fields[strings.Trim(field, "{}")])
			switch {
			case value == "":
				failure = cmp.Or(failure, fmt.Errorf("it has no field %s; it has %s", field, strings.Join(slices.Sorted(maps.Keys(lease.Fields)), ", ")))
			case startsLikeURL().MatchString(template):
				return escape(value)
			}
			return value
		})
		switch {
		case failure != nil:
			return nil, failure
		case strings.Contains(value, "\x00") || s.remote && !httpguts.ValidHeaderFieldValue(value):
			return nil, fmt.Errorf("it holds a character that %s cannot carry", name)
		case s.remote:
			pass.Header[name] = value
		default:
			pass.Env = append(pass.Env, name+"="+value)
		}
	}
	return pass, nil
}

// A role's name is how a database's own log leads back to the call.
var publicField = lazyregexp.Compile(`(?i)^(user(name)?|host|port|database|dbname|region|arn|ttl)$`)

// Secrets returns the texts that must reach no result or log.
func (l *Lease) Secrets() (texts []string) {
	for name, value := range l.Fields {
		if !publicField().MatchString(name) {
			texts = append(append(texts, string(value), escape(string(value))), credential.InSetting(name, string(value))...)
		}
	}
	return texts
}
