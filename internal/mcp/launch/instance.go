package launch

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/writehold/writehold/internal/auth/oauth"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/mcp/upstream"
	"github.com/writehold/writehold/internal/sandbox"
	"github.com/writehold/writehold/internal/secret/credential"
	"github.com/writehold/writehold/internal/secret/lease"
	"github.com/writehold/writehold/internal/store"
)

// An Instance is a server as it is really launched. Two windows' db, one on
// staging and one on production, are two instances.
type Instance struct {
	ID       string // a keyed digest of the expanded launch
	Endpoint upstream.Endpoint
	OAuth    *oauth.Client // nil unless the server is remote and has no Authorization header
	Timeout  time.Duration // zero unless the policy gives the server one

	Credentials lease.Sources
	Unconfined  bool // it is started for an agent in a Box, and is a program in no sandbox itself
}

// A Request says which instance is wanted.
type Request struct {
	Name   string
	Server config.Server
	Given  *config.Launch // from a host, which has expanded it already; nil takes the policy's
	Dir    string         // where that host starts it, if not in the working directory
	// Workdir stands in for the working directory, if it is not empty.
	Workdir string
	// Isolate gives a child only the variables that its entry names, and the
	// few without which no program runs.
	Isolate bool
	// Private is what a sandbox must not reach; see the function of that name.
	Private []string
	// Held learns the credentials of the launch. Nil gives the instance a set of its own.
	Held *credential.Held
	// Policy says which variables hold others' secrets. It may be nil.
	Policy *config.File
	// Keeper answers for its leases. It is nil outside a gateway, where tools are only listed.
	Keeper *lease.Keeper
	// Personal gives a remote server Person's own login in place of the store's, unless the policy has one
	// account for all. An empty Person has no login.
	Personal bool
	Person   string
	// Box is the agent's, under exec.
	Box *Box
}

// Resolve expands a launch. It starts nothing.
func Resolve(s *store.Store, r Request) (*Instance, error) {
	entry := r.Server.Launch
	if r.Given != nil {
		entry.Command, entry.URL = nil, ""
	}
	entry, err := expand(entry, config.Expand)
	if err != nil {
		return nil, err
	}
	given, err := WithTokens(r.Name, r.Given)
	if err != nil {
		return nil, err
	}
	l := merge(entry, given)
	if r.Server.Exposes(l) {
		return nil, config.ErrExposed
	}
	for _, name := range slices.Concat(variablesOf(r.Server)) {
		if _, inPolicy := r.Server.Env[name]; !inPolicy {
			delete(l.Env, name) // its credentials now supply it, and the host's entry may be older than they are
		}
	}
	instance := &Instance{Endpoint: upstream.Endpoint{Command: l.Command, URL: l.URL, SSE: l.Transport == "sse", Header: http.Header{}}}
	instance.Timeout = time.Duration(r.Server.Timeout)
	instance.Endpoint.Held = cmp.Or(r.Held, new(credential.Held))
	instance.Endpoint.Held.Add(slices.Concat(inLaunch(r.Server.Launch, inWritten), inLaunch(l, inExpanded))...)
	if l.URL == "" {
		l.Cwd = cmp.Or(l.Cwd, r.Dir, ".")
		if !filepath.IsAbs(l.Cwd) && r.Workdir != "" {
			l.Cwd = filepath.Join(r.Workdir, l.Cwd)
		}
		l.Cwd = Real(l.Cwd)
		instance.Endpoint.Dir, instance.Endpoint.Env = l.Cwd, environment(l.Env, withheld(s, r), r.Isolate || l.Sandbox != nil)
	}
	if l.Sandbox != nil {
		instance.Endpoint.Sandbox, err = confine(&l, s.Files(), r.Private)
		if err != nil {
			return nil, err
		}
	}
	for name, value := range l.Headers {
		if value != "" { // a host's entry may name a variable that is not set
			instance.Endpoint.Header.Set(name, value)
		}
	}
	keeper := cmp.Or(r.Keeper, lease.NewKeeper(s, "", instance.Endpoint.Held, func(string) {}))
	instance.Credentials, err = keeper.Sources(r.Name, r.Server.Credentials, l.URL != "")
	if err != nil {
		return nil, err
	}
	if r.Keeper == nil && r.Server.Credentials.PerRequester() {
		instance.Credentials.Read = nil // there is no caller's token to exchange, so a login has to do
	}
	if l.URL != "" && instance.Endpoint.Header.Get("Authorization") == "" && !instance.Credentials.Read.Authorizes() {
		settings := *cmp.Or(r.Server.OAuth, new(config.OAuth))
		if err := fillAll(config.Expand, &settings.ClientID, &settings.ClientSecret, &settings.PrivateKey); err != nil {
			return nil, err
		}
		instance.OAuth = oauth.New(oauth.Options{
			Server: r.Name, URL: l.URL, Config: settings, Vault: s.Vault(),
			Personal: r.Personal && !settings.ForAll(), Person: r.Person,
		})
		instance.Endpoint.Auth = instance.OAuth
	}
	if s.Shared() && r.Isolate && entry.Cwd == "" {
		l.Cwd = "" // where a replica happens to have been started does not make its server another
	}
	text, err := json.Marshal(l, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	instance.ID = s.Key.Tag("instance", []byte(r.Name), append(text, instance.Credentials.Identity()...))
	if err == nil && r.Box != nil && l.URL == "" {
		hasCredential := r.Server.Credentials != config.Credentials{} || !reflect.DeepEqual(given, r.Given) ||
			MayHoldCredential(r.Server.Launch) || MayHoldCredential(l)
		err = r.Box.place(instance, l.Env, hasCredential)
	}
	return instance, err
}

// expand returns a copy of l in which fill has been applied to every text.
func expand(l config.Launch, fill func(string) (string, error)) (_ config.Launch, err error) {
	l.Command, l.Env, l.Headers = slices.Clone(l.Command), maps.Clone(l.Env), maps.Clone(l.Headers)
	for _, values := range []map[string]string{l.Env, l.Headers} {
		for name, value := range values {
			values[name], err = fill(value)
			if err != nil {
				return l, fmt.Errorf("%s: %w", name, err)
			}
		}
	}
	texts := []*string{&l.URL, &l.Cwd}
	for i := range l.Command {
		texts = append(texts, &l.Command[i])
	}
	err = fillAll(fill, texts...)
	return l, err
}

// WithTokens returns a host's launch with the tokens that were moved out of its file.
func WithTokens(server string, given *config.Launch) (*config.Launch, error) {
	if given == nil {
		return nil, nil
	}
	l, err := expand(*given, func(text string) (string, error) { return config.ExpandStandIns(server, text) })
	l.Cwd = given.Cwd // no token is moved from it
	return &l, err
}

func fillAll(fill func(string) (string, error), texts ...*string) (err error) {
	for _, text := range texts {
		*text, err = fill(*text)
		if err != nil {
			return err
		}
	}
	return nil
}

var essential = []string{"PATH", "HOME", "TMPDIR", "LANG", "SYSTEMROOT", "COMSPEC", "PATHEXT", "TEMP", "USERPROFILE", "APPDATA", "LOCALAPPDATA"}

func environment(named map[string]string, withheld []string, isolate bool) []string {
	env := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		_, replaced := named[name]
		return replaced || slices.Contains(withheld, name) || strings.HasPrefix(name, "WRITEHOLD_") || isolate && !slices.Contains(essential, strings.ToUpper(name))
	})
	for _, name := range slices.Sorted(maps.Keys(named)) {
		// A host's entry may name a variable that is not set, and then it stays so.
		if _, set := os.LookupEnv(name); set || named[name] != "" {
			env = append(env, name+"="+named[name])
		}
	}
	return env
}

// Private returns what a server's sandbox must not reach, besides the state folder:
// the policy file at path, the approvers' keys beside it, and the secrets that it refers to.
func Private(file *config.File, server, path string) []string {
	if file.Servers[server].Sandbox == nil || path == "" {
		return nil
	}
	return append(file.SecretFiles(), path, config.KeyFolder(path))
}

// confine expands the sandbox of l in place, so that it counts towards the
// instance, and returns what enforces it. The folder of l is absolute.
func confine(l *config.Launch, state, private []string) (*sandbox.Spec, error) {
	switch {
	case l.URL != "":
		return nil, errors.New("its entry has a sandbox, which cannot confine a URL; give the URL another name")
	case private == nil:
		return nil, errors.New("a sandboxed server cannot be started from here")
	}
	box := l.Sandbox.Normalized()
	spec := &sandbox.Spec{Read: box.Read, Write: box.Write, Private: slices.Concat(state, private)}
	for _, paths := range [][]string{box.Read, box.Write} {
		for i := range paths {
			if err := fillAll(config.Expand, &paths[i]); err != nil {
				return nil, err
			}
			if paths[i] == "" {
				return nil, errors.New("a path of its sandbox is empty once its variable is filled in")
			}
		}
	}
	for _, item := range box.Network {
		if port, err := strconv.ParseUint(item, 10, 16); err == nil {
			spec.Ports = append(spec.Ports, uint16(port))
		}
	}
	l.Sandbox, spec.AnyNetwork = box, slices.Contains(box.Network, config.AnyNetwork)
	return spec, errors.Join(locate(spec.Read, l.Cwd), locate(spec.Write, l.Cwd), locate(spec.Private, "."))
}

// locate makes paths absolute.
func locate(paths []string, dir string) (err error) {
	for i, path := range paths {
		base := dir
		if path == "~" || strings.HasPrefix(path, "~/") {
			base, err = os.UserHomeDir()
			if err != nil {
				return err
			}
			path = "." + path[1:]
		}
		if !filepath.IsAbs(path) {
			path = filepath.Join(base, path)
		}
		paths[i], err = filepath.Abs(path)
		if err != nil {
			return err
		}
	}
	return nil
}
