package setup

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/writehold/writehold/internal/auth/bearer"
	"github.com/writehold/writehold/internal/auth/oauth"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/mcp/catalog"
	"github.com/writehold/writehold/internal/mcp/launch"
	"github.com/writehold/writehold/internal/mcp/upstream"
	"github.com/writehold/writehold/internal/store"
)

// atOnce bounds how many servers start together.
const atOnce = 8

// ErrNeedsLogin is the Err of a launch whose server wants somebody to sign in.
var ErrNeedsLogin = errors.New("it needs a login")

// inParallel runs work on each item, and then done, which never overlaps itself.
func inParallel[T any](items []T, work, done func(T)) {
	var group sync.WaitGroup
	var mu sync.Mutex
	slots := make(chan struct{}, atOnce)
	for _, item := range items {
		slots <- struct{}{}
		group.Go(func() {
			work(item)
			<-slots
			mu.Lock()
			defer mu.Unlock()
			done(item)
		})
	}
	group.Wait()
}

// Survey starts launches and lists their tools, calling done as each ends. Logins
// are taken from logins; if that is nil, nothing is read from or written to a store.
func (p *Plan) Survey(ctx context.Context, launches []*Launch, logins *store.Store, warn func(string), done func(*Launch)) {
	inParallel(launches, func(l *Launch) {
		expanded, err := launch.WithTokens(l.Name, &l.expanded)
		l.Err = err
		if err != nil {
			return
		}
		if server, listed := p.File.Servers[l.Name]; l.exposed() && listed && !server.AllowHTTP {
			l.Err = config.ErrExposed
			return
		} else if l.exposed() && !listed {
			warn(l.Name + ": its host sends its credentials over the network unencrypted, so its policy gets allow_http: true; use https:// if you can")
		}
		endpoint, auth := p.endpoint(expanded), new(loginWatch)
		if endpoint.URL != "" && endpoint.Header.Get("Authorization") == "" {
			endpoint.Auth = auth
			if logins != nil {
				auth.client, l.Err = l.Login(logins)
				if l.Err != nil {
					return
				}
			}
		}
		warnOfIt := func(text string) { warn(l.Name + ": " + text) }
		instance := &launch.Instance{Endpoint: endpoint, Timeout: time.Duration(p.File.Servers[l.Name].Timeout)}
		l.Definitions, l.gateway, l.Err = catalog.Survey(ctx, instance, warnOfIt)
		l.gateway = l.gateway || auth.gateway.Load()
		if l.Err != nil && auth.refused.Load() {
			l.Err = ErrNeedsLogin
		}
		l.named = l.named || auth.signedIn.Load()
	}, done)
}

// endpoint is the launch as its host would start it.
func (p *Plan) endpoint(l *config.Launch) upstream.Endpoint {
	e := upstream.Endpoint{Command: l.Command, Dir: l.Cwd, URL: l.URL, SSE: l.Transport == "sse", Header: http.Header{}}
	e.Held = launch.HeldIn(*l) // a server may repeat them in an error or a description
	if e.URL == "" {
		e.Env = slices.DeleteFunc(slices.Clone(p.Machine.Env), func(variable string) bool { return strings.HasPrefix(variable, "WRITEHOLD_") })
		for _, name := range slices.Sorted(maps.Keys(l.Env)) {
			e.Env = append(e.Env, name+"="+l.Env[name])
		}
	}
	for name, value := range l.Headers {
		if value != "" {
			e.Header.Set(name, value)
		}
	}
	return e
}

// Login returns the client that signs in to a remote launch, as `run` will find it.
func (l *Launch) Login(logins *store.Store) (*oauth.Client, error) {
	instance, err := launch.Resolve(logins, launch.Request{Name: l.Name, Server: config.Server{OAuth: l.oauth(), AllowHTTP: l.exposed()}, Given: &config.Launch{URL: l.expanded.URL}})
	if err != nil {
		return nil, err
	}
	return instance.OAuth, nil
}

// LoginCommand returns the command that signs in to the launch, or "" if its
// URL or its sign-in settings cannot be put on a command line.
func (l *Launch) LoginCommand() string {
	if l.oauth() != nil || l.Shape.URL != l.expanded.URL || strings.ContainsAny(l.Shape.URL, "'\"\\ ") {
		return ""
	}
	return "writehold login " + l.Name + " --url '" + l.Shape.URL + "'"
}

// A loginWatch notes whether a server wanted a login, and whether it got one.
type loginWatch struct {
	client            *oauth.Client // nil has no token
	signedIn, refused atomic.Bool
	gateway           atomic.Bool // it asked as a writehold does
}

func (w *loginWatch) Token(ctx context.Context) (token string, err error) {
	if w.client != nil {
		token, err = w.client.Token(ctx)
	}
	w.signedIn.Store(token != "")
	w.refused.Store(err != nil)
	return token, err
}

func (w *loginWatch) Challenged(ctx context.Context, token string, status int, header http.Header) (retry bool, err error) {
	w.gateway.Store(strings.HasPrefix(header.Get("WWW-Authenticate"), bearer.Realm))
	if w.client != nil {
		retry, err = w.client.Challenged(ctx, token, status, header)
	}
	w.refused.Store(!retry && status == http.StatusUnauthorized)
	return retry, err
}
