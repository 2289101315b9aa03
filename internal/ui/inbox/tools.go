package inbox

import (
	"errors"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/writehold/writehold/internal/admin"
	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/approval/grant"
	"github.com/writehold/writehold/internal/approval/remote"
	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/mcp/catalog"
	"github.com/writehold/writehold/internal/policy"
	"github.com/writehold/writehold/internal/policy/request"
	"github.com/writehold/writehold/internal/sandbox/mode"
	"github.com/writehold/writehold/internal/setup"
)

// toolRows bounds the tools that are listed of one server; a search finds the rest.
const toolRows = 300

type toolsPage struct {
	Query   string
	Servers []*inventory
	Admin   bool
	Freezes []authority.Freeze
}

type inventory struct {
	Name    string
	Site    string     // the names that agents dial, if it is one
	Cause   call.Cause // that makes it advisory
	Trusted bool
	Frozen  bool // for every agent
	Tools   []tool
	More    int

	// These are for admins only: a launch may hold a secret, and a rule's condition a payload.
	Key                           string
	Trusts                        []authority.Trust
	Failures                      []*catalog.Refused
	Rules                         []*config.Rule // that let some of the listed tools' calls pass
	Waiting, Dismissed, Unclassed int
}

type tool struct {
	Name     string
	Governed *config.Tool // templates are slow to find the fields of an embedded struct
	Fate     fate
	Because  string
	Warning  string
}

// A fate is what becomes of a tool's calls when nobody is asked.
type fate string

const (
	passes   fate = "passes"
	somePass fate = "some pass"
	asks     fate = "asks"
	denied   fate = "denied"
)

// Style is the class of the fate's pill.
func (f fate) Style() string { return "fate-" + strings.ReplaceAll(string(f), " ", "-") }

func (s *server) toolsPage(v *visit) (string, any, error) {
	p := toolsPage{Query: v.FormValue("q"), Admin: v.Admin, Freezes: v.Snapshot.Freezes()}
	words := approval.NewSearch(p.Query)
	grants, grantsErr := s.grants.List()
	failures, err := catalog.Failed(s.Store, v.Snapshot)
	if err := errors.Join(grantsErr, err); err != nil {
		return "", nil, err
	}
	for _, name := range v.Snapshot.Servers() {
		entry, _ := v.Snapshot.File.Server(name)
		inv := &inventory{Name: name, Site: strings.Join(entry.Hosts, ", "), Trusted: v.Snapshot.TrustedAnywhere(name)}
		inv.Frozen = v.Snapshot.Frozen(call.Requester{}, name)
		inv.Cause, err = mode.Of(s.Store, v.Snapshot.File, name)
		if err != nil {
			return "", nil, err
		}
		inv.listTools(v.Snapshot, words, grants)
		if !v.Admin {
			inv.Rules = nil
		} else if err := s.addForAdmins(inv, v.Snapshot, failures); err != nil {
			return "", nil, err
		}
		if len(inv.Tools) > 0 || len(words) == 0 {
			p.Servers = append(p.Servers, inv)
		}
	}
	return "tools", p, nil
}

// toolsOf returns a server's pinned tools. One that is no MCP server has none, so it goes by the policy.
func toolsOf(snapshot *authority.Snapshot, server string) []string {
	entry, _ := snapshot.File.Server(server)
	if snapshot.File.IsMCP(server) {
		return snapshot.PinnedTools(server)
	}
	names := slices.Collect(maps.Keys(entry.Tools))
	if entry.IsSite() && !entry.Unopened && !slices.Contains(entry.Speaks, "kubernetes") {
		names = append(names, request.Methods...)
	} else if entry.Unopened {
		names = append(names, request.Connect)
	}
	if slices.Contains(entry.Speaks, "git") {
		names = append(names, request.GitFetch, request.GitPush)
	}
	if slices.Contains(entry.Speaks, "kubernetes") {
		names = append(names, "get", "list", "watch", "create", "update", "patch", "delete", "exec")
	}
	for _, rule := range snapshot.File.Rules {
		for _, target := range rule.Tools {
			if glob, ok := snapshot.File.ToolGlob(target, server); ok && glob != "*" && !config.NamesMethod(glob) {
				names = append(names, glob)
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

func (inv *inventory) listTools(snapshot *authority.Snapshot, words approval.Search, grants []*grant.View) {
	for _, name := range toolsOf(snapshot, inv.Name) {
		governed := snapshot.Policy.Tool(inv.Name, name)
		standing, entry := governed.Standing(call.Now()), governed.Tool
		entry.Class, entry.Effects = standing.Class, standing.Effects
		granted := slices.ContainsFunc(grants, func(g *grant.View) bool {
			return g.State == grant.Live && g.Exception == nil && g.Server == inv.Name && g.Tool == name
		})
		t := tool{Name: name, Governed: &entry}
		t.Fate, t.Because = fateOf(standing, granted)
		switch {
		case len(words.NotIn(inv.Name+"."+name, string(entry.Class), string(t.Fate))) > 0:
			continue
		case len(inv.Tools) == toolRows:
			inv.More++
			continue
		}
		inv.Tools = append(inv.Tools, t)
		for _, rule := range standing.Allows {
			if !slices.Contains(inv.Rules, rule) {
				inv.Rules = append(inv.Rules, rule)
			}
		}
	}
}

func fateOf(s policy.Standing, granted bool) (fate, string) {
	names := func(rules []*config.Rule) string {
		var all []string
		for _, rule := range rules {
			all = append(all, rule.Name)
		}
		return strings.Join(all, ", ")
	}
	var because []string
	if s.Reads {
		because = append(because, "when it only reads")
	}
	if s.Allows != nil {
		because = append(because, "by "+names(s.Allows))
	}
	if !s.ObservedUntil.IsZero() {
		because = append(because, "while observed, until "+phrase.Time(s.ObservedUntil))
	}
	if granted && s.Verdict == call.Ask {
		because = append(because, "by a grant")
	}
	some := because != nil
	if s.Stops != nil {
		because = append(because, "unless stopped by "+names(s.Stops))
	}
	switch text := strings.Join(because, "; "); {
	case s.Verdict == call.Deny:
		return denied, ""
	case s.Verdict == call.Allow:
		return passes, text
	case some:
		return somePass, text
	}
	return asks, ""
}

func (s *server) addForAdmins(inv *inventory, snapshot *authority.Snapshot, failures []*catalog.Refused) error {
	inv.Key, inv.Trusts = s.ServerKey(inv.Name), snapshot.Trusts(inv.Name)
	ofAnother := func(l *catalog.Refused) bool { return l.Server != inv.Name }
	inv.Failures = slices.DeleteFunc(slices.Clone(failures), ofAnother)
	unaccepted, err := catalog.Unaccepted(s.Store, snapshot, inv.Name)
	if err != nil {
		return err
	}
	for _, t := range unaccepted {
		if t.Dismissed {
			inv.Dismissed++
		} else {
			inv.Waiting++
		}
	}
	for i, t := range inv.Tools {
		digests := snapshot.Pins(inv.Name)[t.Name]
		entry := snapshot.File.Servers[inv.Name]
		if _, named := entry.Tools[t.Name]; named || len(digests) == 0 || config.IsGlob(t.Name) {
			continue
		} else if t.Governed.Class == "" {
			inv.Unclassed++
			continue
		}
		pinned, err := catalog.Stored(s.Store, digests[len(digests)-1])
		if err != nil {
			return err
		}
		inv.Tools[i].Warning = setup.GlobWarning(entry, pinned)
	}
	return nil
}

// distrust takes back one launch of a server, in every folder.
func (s *server) distrust(v *visit) (string, error) {
	if !v.Admin {
		return "", errNotAdmin
	}
	server, _ := s.serverOf(v, v.PostForm.Get("key"))
	fingerprint := v.PostForm.Get("fingerprint")
	shown := func(t authority.Trust) bool { return t.Fingerprint == fingerprint }
	if !slices.ContainsFunc(v.Snapshot.Trusts(server), shown) {
		return "", errNotAsShown
	}
	if err := s.Authority.RevokeTrust(v.signer, server, fingerprint); err != nil {
		return "", err
	}
	return "That launch is no longer trusted. Gateways stop it, and its waiting calls end.", s.Review()
}

// AllFrozen reports whether every agent's writes are frozen.
func (p toolsPage) AllFrozen() bool {
	return slices.ContainsFunc(p.Freezes, func(f authority.Freeze) bool { return f.Agent+f.Person+f.Server == "" })
}

// freeze stops the calls of the person, or to the server, that the form names, or all.
func (s *server) freeze(v *visit) (string, error) {
	if !v.Admin {
		return "", errNotAdmin
	}
	server, found := s.serverOf(v, v.PostForm.Get("key"))
	if !found && v.PostForm.Has("key") {
		return "", errNotAsShown
	}
	person := strings.TrimSpace(v.PostForm.Get("person"))
	f := authority.Freeze{Server: server, Person: person, Reads: v.PostForm.Has("reads")}
	if f.Person == "" && v.PostForm.Has("person") {
		return "", refusal{http.StatusBadRequest, "nothing was frozen: say whose agents to stop"}
	}
	request := admin.FreezeRequest{Freeze: f, Unseen: v.PostForm.Has("unseen"), InInbox: true}
	done, err := admin.Freeze.Run(v.Context(), remote.Asker{Access: v.Access, Service: s.Service}, request)
	switch {
	case done.Unrecorded != "":
		return "Frozen. " + approval.FreezeText(done.Freeze) + " " + done.Reach(), nil
	case f.Person != "" || f.Reads:
		return doneUnless(err, "Frozen. "+approval.FreezeText(done.Freeze)+" That lasts until an admin unfreezes.")
	case found:
		return doneUnless(err, "Frozen. No write is sent to "+server+" until an admin unfreezes it.")
	}
	return doneUnless(err, "Frozen. No agent's write is sent until an admin unfreezes.")
}

// unfreeze lifts the freeze that the page showed, which it knows by when it began.
func (s *server) unfreeze(v *visit) (string, error) {
	if !v.Admin {
		return "", errNotAdmin
	}
	freezes := v.Snapshot.Freezes()
	i := slices.IndexFunc(freezes, func(f authority.Freeze) bool {
		return strconv.FormatInt(f.Since.UnixMicro(), 10) == v.PostForm.Get("since")
	})
	if i < 0 {
		return "", errNotAsShown
	}
	done := "Unfrozen."
	if len(freezes) > 1 {
		done = "That freeze is lifted. The others still hold."
	}
	if err := s.Authority.Unfreeze(v.signer, freezes[i:i+1]); err != nil {
		return "", err
	}
	how := func([]string) string { return "open each in Inbox and choose “Send it now”." }
	return strings.TrimSpace(done + " " + s.AfterUnfreezing(v.Snapshot, how)), nil
}
