package setup

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/auth/logins"
	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/mcp/catalog"
	"github.com/writehold/writehold/internal/mcp/launch"
	"github.com/writehold/writehold/internal/mcp/pin"
	"github.com/writehold/writehold/internal/policy"
	"github.com/writehold/writehold/internal/setup/hosts"
	"github.com/writehold/writehold/internal/store"
)

// namedTools is how many tools a finding names before it counts the rest.
const namedTools = 8

// A Listing is what one trusted launch of a server offers now.
type Listing struct {
	Server      string
	Definitions []*pin.Definition
	Err         error

	given *config.Launch // nil for the policy's own launch
}

// List starts the trusted launches of the named servers, the policy's own and
// the hosts', and lists their tools.
func (p Paths) List(ctx context.Context, s *store.Store, servers []string) (listings []*Listing) {
	for _, name := range servers {
		shape := p.InForce.Shape(name, nil)
		if _, trusted := p.InForce.Trusted(name, shape, p.Machine.Dir); trusted && !shape.Empty() {
			listings = append(listings, &Listing{Server: name})
		}
	}
	seen := map[[2]string]bool{}
	for _, e := range hosts.Find(p.Machine, p.From...).Entries() {
		if e.Wrapped == nil || e.Disabled || p.elsewhere(e) || !slices.Contains(servers, e.Wrapped.Name) {
			continue
		}
		expanded, err := e.Expand()
		trust, trusted := p.trust(e.Wrapped.Name, e, expanded)
		// A cloned repository must not get a start out of trust that was given
		// elsewhere, nor lend its node_modules to a launch of the user's.
		key := [2]string{e.Wrapped.Name, trust.Fingerprint}
		if err != nil || !trusted || e.Project != "" && trust.Folder == "" || seen[key] {
			continue
		}
		if trust.Folder == "" && expanded.Cwd == p.Machine.Dir {
			expanded.Cwd = p.Machine.Home
		}
		seen[key], listings = true, append(listings, &Listing{Server: e.Wrapped.Name, given: &expanded})
	}
	inParallel(listings, func(l *Listing) {
		l.Definitions, l.Err = p.ListTools(ctx, s, l.Server, l.given, func(string) {}) // a gateway gives the warnings
	}, func(*Listing) {})
	return listings
}

// serverFindings compares what a server offers, in the listings and as gateways
// have seen it, with its pins and classes.
func (p Paths) serverFindings(s *store.Store, server string, listings []*Listing) (findings []Finding, err error) {
	add := func(kind, message, fix string) {
		findings = append(findings, Finding{Kind: kind, Problem: true, Server: server, Message: message, Fix: fix})
	}
	unaccepted, err := catalog.Unaccepted(s, p.InForce, server)
	if err != nil {
		return nil, err
	}
	tools := map[string]bool{}
	for tool, digests := range p.InForce.Pins(server) {
		tools[tool] = len(digests) > 0
	}
	takesAny := p.InForce.Follows(server) || p.InForce.TrustConfig && !p.InForce.Surveyed(server)
	for _, l := range listings {
		if l.Server != server {
			continue
		}
		if l.given == nil && p.InForce.File.LetsAgentsIn() && p.leavesLoginToPeople(s, server, l.Err) {
			findings = append(findings, Finding{Kind: Login, Server: server,
				Message: "was not listed: each person has a login of their own, and this check uses nobody's"})
		} else if l.Err != nil {
			add(Unreachable, "cannot be listed: "+l.Err.Error(), "")
		}
		for _, d := range l.Definitions {
			t, err := catalog.Compare(s, p.InForce, server, d)
			if err != nil {
				return nil, err
			}
			if takesAny {
				tools[d.Name] = true
			} else if t.Status != catalog.Pinned {
				unaccepted = append(unaccepted, t)
			}
		}
	}
	var drifted, unclassified []string
	for _, t := range unaccepted {
		if digests, known := p.InForce.Pins(server)[t.Offered.Name]; !known || len(digests) > 0 { // else it was revoked, on purpose
			drifted = append(drifted, fmt.Sprintf("%s (%s)", t.Offered.Name, t.Status))
		}
	}
	slices.Sort(drifted)
	switch list := phrase.List(slices.Compact(drifted), namedTools, "more"); {
	case list != "" && p.InForce.Locked(server):
		add(LockDrift, "differs from writehold.lock: "+list, "Run `writehold pins lock`, and review its diff.")
	case list != "":
		add(Drift, "has tools that are new, or have changed since they were accepted: "+list,
			"Restart your host, so that writehold sees them. Then review them with `writehold pins accept "+server+"`.")
	}
	for _, tool := range slices.Sorted(maps.Keys(tools)) {
		if tools[tool] && tool != pin.InstructionsName && p.InForce.Policy.Tool(server, tool).Class == "" {
			unclassified = append(unclassified, tool)
		}
	}
	if len(unclassified) > 0 {
		add(Unclassified, "has tools with no class, so they count as writes: "+strings.Join(unclassified, ", "),
			"Class them with `writehold pins accept "+server+"`, or under its `tools` in the policy file.")
	}
	faulty, err := p.schemaFindings(s, server, listings)
	return append(findings, faulty...), err
}

// schemaFindings names the tools whose arguments cannot always be checked, by their listings or else their pins.
func (p Paths) schemaFindings(s *store.Store, server string, listings []*Listing) (findings []Finding, err error) {
	definitions, err := catalog.Latest(s, p.InForce, server)
	if err != nil {
		return nil, err
	}
	for _, l := range listings {
		if l.Server == server {
			definitions = append(definitions, l.Definitions...)
		}
	}
	byName := map[string]*pin.Definition{}
	for _, d := range definitions {
		byName[d.Name] = d
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		if fault := catalog.SchemaFault(byName[name]); fault != nil {
			findings = append(findings, Finding{Kind: UnusableSchema, Server: server,
				Message: "has a faulty input schema for " + name + ": " + fault.Error(),
				Fix: "A call that cannot be checked asks a person, unless it is a plain read that no rule looks into. " +
					"Only the server's makers can fix it."})
		}
	}
	return findings, nil
}

// LockFindings compares a signed store's pins with the lock, if there is one.
func (p Paths) LockFindings(s *store.Store) (findings []Finding, err error) {
	path := authority.LockPath(p.Config)
	lock, err := authority.ReadLock(path)
	if err != nil {
		return []Finding{{Kind: Unreadable, Problem: true, Message: err.Error()}}, nil
	}
	for _, server := range slices.Sorted(maps.Keys(lock)) {
		pinned, err := lockable(s, p.InForce, server)
		if err != nil {
			return nil, err
		}
		if changes := Changes(lock[server], pinned); len(changes) > 0 && !p.InForce.Locked(server) {
			findings = append(findings, Finding{LockDrift, true, server, path, 0,
				"has pins that differ from the lock: " + strings.Join(changes, ", "), "Run `writehold pins lock`, and review its diff."})
		}
	}
	return findings, nil
}

// ToLock returns what a server listed or, if it was not started, its pins. Under
// --trust-config what gateways have seen since then takes their place.
func (p Paths) ToLock(
	known catalog.Excerpt, server string, listings []*Listing,
) (definitions []*pin.Definition, err error) {
	if i := slices.IndexFunc(listings, func(l *Listing) bool { return l.Server == server }); i >= 0 {
		return listings[i].Definitions, listings[i].Err
	}
	definitions, err = lockable(known, p.InForce, server)
	if err != nil || !p.InForce.TrustConfig {
		return definitions, err
	}
	seen, err := known.Unaccepted(p.InForce, server)
	for _, t := range seen {
		definitions = append(slices.DeleteFunc(definitions, func(d *pin.Definition) bool { return d.Name == t.Offered.Name }), t.Offered)
	}
	return definitions, err
}

// lockable returns the latest pin of each of a server's tools, and of its instructions if it has any.
func lockable(s catalog.Definitions, snapshot *authority.Snapshot, server string) ([]*pin.Definition, error) {
	definitions, err := catalog.Latest(s, snapshot, server)
	none := pin.Instructions("").Digest
	return slices.DeleteFunc(definitions, func(d *pin.Definition) bool { return d.Digest == none }), err
}

// Changes names the tools that are new, changed or gone.
func Changes(before, after []*pin.Definition) (changes []string) {
	states := map[string]string{}
	digests := map[string]bool{}
	for _, d := range before {
		states[d.Name], digests[d.Digest] = "gone", true
	}
	for _, d := range after {
		switch _, known := states[d.Name]; {
		case digests[d.Digest]:
			delete(states, d.Name)
		case known:
			states[d.Name] = "changed"
		default:
			states[d.Name] = "new"
		}
	}
	for _, name := range slices.Sorted(maps.Keys(states)) {
		changes = append(changes, fmt.Sprintf("%s (%s)", name, states[name]))
	}
	return changes
}

// Relock returns the definitions to lock. Where the lock has an equal one it
// keeps that, so a server that shuffles its lists makes no diff.
func Relock(locked, current []*pin.Definition) (definitions []*pin.Definition) {
	spelling := map[string]*pin.Definition{}
	for _, d := range slices.Concat(current, locked) {
		spelling[d.Digest] = d
	}
	for _, d := range current {
		if kept := spelling[d.Digest]; kept != nil {
			definitions = append(definitions, kept)
			delete(spelling, d.Digest)
		}
	}
	return definitions
}

// Relaunched reports whether a file would start a server otherwise than it has been started and trusted.
// Its pins then say nothing of the tools that it is going to have.
func Relaunched(snapshot *authority.Snapshot, file *config.File, server string) bool {
	before, listed := snapshot.File.Servers[server]
	after := file.Servers[server].Launch
	if launch.ShapeOf(after, nil).Empty() {
		return false // a host gives it
	}
	return listed && !sameLaunch(before.Launch, after) ||
		!snapshot.TrustConfig && !slices.ContainsFunc(snapshot.Trusts(server), func(t authority.Trust) bool {
			return t.Shape.Fits(launch.ShapeOf(after, nil))
		})
}

// sameLaunch compares values too, since a variable can choose a server's tools.
func sameLaunch(a, b config.Launch) bool {
	return launch.ShapeOf(a, nil).Fingerprint() == launch.ShapeOf(b, nil).Fingerprint() &&
		maps.Equal(a.Env, b.Env) && maps.Equal(a.Headers, b.Headers)
}

// CheckTools checks what the file says of a server against the tools known of it.
func CheckTools(
	known catalog.Excerpt, snapshot *authority.Snapshot, source *config.Source, server string,
) (config.Problems, error) {
	if !snapshot.Surveyed(server) {
		return nil, nil
	}
	definitions, err := catalog.Latest(known, snapshot, server)
	if err != nil {
		return nil, err
	}
	// A class has to be in force before the tool that it is for is accepted.
	unaccepted, err := known.Unaccepted(snapshot, server)
	for _, t := range unaccepted {
		definitions = append(definitions, t.Offered)
	}
	return CheckAgainst(source, server, definitions, slices.Collect(maps.Keys(snapshot.Pins(server)))...), err
}

// CheckAgainst checks what the file says of a server against definitions, and further tools that are known by name.
func CheckAgainst(
	source *config.Source, server string, definitions []*pin.Definition, named ...string,
) config.Problems {
	schemas := map[string]policy.ToolSchemas{}
	for _, name := range named {
		schemas[name] = policy.ToolSchemas{}
	}
	for _, d := range definitions {
		schemas[d.Name] = policy.ToolSchemas{Input: d.Object.Get("inputSchema"), Output: d.Object.Get("outputSchema")}
	}
	delete(schemas, pin.InstructionsName)
	return policy.CheckTools(source, server, schemas)
}

// ListTools starts a server of the policy in force, or the launch given for it, and lists its tools.
func (p Paths) ListTools(
	ctx context.Context, s *store.Store, server string, given *config.Launch, warn func(string),
) ([]*pin.Definition, error) {
	file := p.InForce.File
	request := launch.Request{
		Name: server, Server: file.Servers[server], Given: given,
		Policy: file, Private: launch.Private(file, server, p.Config),
	}
	if status, _ := logins.StatusOf(ctx, s, file, p.Person, server); status.Connected && given == nil {
		request.Personal, request.Person = true, strings.ToLower(p.Person)
	}
	instance, err := launch.Resolve(s, request)
	if err != nil {
		return nil, err
	}
	definitions, _, err := catalog.Survey(ctx, instance, warn)
	if p.Person != "" && p.leavesLoginToPeople(s, server, err) {
		err = fmt.Errorf("it lists its tools only after a login; connect your account with "+
			"`writehold login %s --gateway URL`, and try again", server)
	}
	return definitions, err
}
