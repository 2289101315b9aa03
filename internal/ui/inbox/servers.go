package inbox

import (
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/approval/change"
	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/catalog"
	"github.com/writehold/writehold/internal/mcp/pin"
	"github.com/writehold/writehold/internal/policy"
	"github.com/writehold/writehold/internal/policy/classify"
	"github.com/writehold/writehold/internal/sandbox/mode"
)

// definitionRows is how many definitions are shown, and so accepted, at once.
const definitionRows = 40

// serverItem returns a launch or definitions of the queue. Its key is a digest
// of what is to be signed, so what has changed since it was shown is not found.
func (s *server) serverItem(v *visit, key string) (approval.Item, error) {
	if !v.Admin {
		return approval.Item{}, refusal{http.StatusForbidden, "only an admin reviews servers and definitions"}
	}
	items, err := s.ServerItems()
	if err != nil {
		return approval.Item{}, err
	}
	if i := slices.IndexFunc(items, func(item approval.Item) bool { return item.Key == key }); i >= 0 {
		return items[i], nil
	}
	return approval.Item{}, refusal{http.StatusNotFound, "this has been dealt with, or has changed; whatever still waits is in the inbox"}
}

type definitionsPage struct {
	Key, Server, Revision string
	Tools                 []definition
	Later                 int // how many more wait behind these
	Findings              []classify.Finding
}

type definition struct {
	*catalog.Tool
	Governed    *policy.Tool // nil for a server's instructions
	Description string
	Diff        *sheet
}

func firstDefinitions(d *approval.Definitions) *approval.Definitions {
	return &approval.Definitions{Server: d.Server, Tools: d.Tools[:min(len(d.Tools), definitionRows)]}
}

func (s *server) serverPage(v *visit) (string, any, error) {
	item, err := s.serverItem(v, v.PathValue("key"))
	if err != nil || item.Launch != nil {
		return "launch", item.Launch, err
	}
	shown := firstDefinitions(item.Definitions)
	p := definitionsPage{Key: item.Key, Server: shown.Server, Revision: v.Snapshot.Revision, Later: len(item.Definitions.Tools) - len(shown.Tools)}
	var objects []wire.Object
	for _, t := range shown.Tools {
		d, object := definition{Tool: t, Diff: unified(pin.Diff(t.Pin, t.Offered))}, t.Offered.AsTool()
		if t.Offered.Name != pin.InstructionsName {
			d.Governed = v.Snapshot.Policy.Tool(p.Server, t.Offered.Name)
		}
		d.Description = object.Text("description")
		p.Tools, objects = append(p.Tools, d), append(objects, object)
	}
	p.Findings = classify.Review(p.Server, objects, v.Snapshot.ToolNames())
	return "definitions", p, nil
}

// unified lays out all of a unified diff.
func unified(diff string) *sheet {
	s := new(sheet)
	kinds := map[byte]change.LineKind{' ': change.Context, '+': change.Added, '-': change.Removed}
	_, hunks, _ := strings.Cut(diff, "\n@@")
	_, hunks, _ = strings.Cut(hunks, "\n")
	for text := range strings.Lines(hunks) {
		s.Lines = append(s.Lines, line{Kind: kinds[text[0]], Lead: strings.TrimSuffix(text[1:], "\n")})
	}
	highlight(s.Lines)
	return s
}

func (s *server) accept(v *visit) (string, error) {
	item, err := s.serverItem(v, v.PostForm.Get("key"))
	if err != nil {
		return "", err
	}
	// The page showed the class that each tool will have, which the revision decides.
	if item.Definitions == nil || v.PostForm.Get("revision") != v.Snapshot.Revision {
		return "", errNotAsShown
	}
	shown := firstDefinitions(item.Definitions)
	return doneUnless(s.Accept(shown, v.signer), "Accepted "+count(len(shown.Tools), "definition")+".")
}

func (s *server) launchOf(v *visit) (*catalog.Refused, error) {
	item, err := s.serverItem(v, v.PostForm.Get("key"))
	if err == nil && item.Launch == nil {
		err = errNotAsShown
	}
	return item.Launch, err
}

func (s *server) trust(v *visit) (string, error) {
	l, err := s.launchOf(v)
	if err == nil {
		err = s.Trust(l, v.PostForm.Has("everywhere"), v.signer)
	}
	return doneUnless(err, "Trusted. Its tools arrive here once a gateway has started it.")
}

func (s *server) dismiss(v *visit) (string, error) {
	l, err := s.launchOf(v)
	if err == nil {
		err = s.Dismiss(l)
	}
	return doneUnless(err, "Dismissed. It stays untrusted.")
}

// toolRows bounds the tools that are listed of one server; a search finds the rest.
const toolRows = 300

type toolsPage struct {
	Query   string
	Servers []inventory
	Admin   bool
	Freezes []authority.Freeze
}

type inventory struct {
	Site       string // the names that agents dial, if it is one
	Name       string
	Cause      call.Cause // that makes it advisory
	Trusted    bool
	Trusts     []authority.Trust // for admins only, since a launch may hold a secret
	Tools      []tool
	More       int
	Unaccepted *approval.Item
}

type tool struct {
	Name     string
	Governed *config.Tool // templates are slow to find the fields of an embedded struct
}

func (s *server) toolsPage(v *visit) (string, any, error) {
	p := toolsPage{Query: v.FormValue("q"), Admin: v.Admin, Freezes: v.Snapshot.Freezes()}
	words := strings.Fields(strings.ToLower(p.Query))
	items, err := v.ServerItems()
	for _, name := range v.Snapshot.Servers() {
		cause, err := mode.Of(s.Store, v.Snapshot.File, name)
		if err != nil {
			return "", nil, err
		}
		inv := inventory{Name: name, Cause: cause, Trusted: v.Snapshot.TrustedAnywhere(name)}
		entry, _ := v.Snapshot.File.Server(name)
		inv.Site = strings.Join(entry.Hosts, ", ")
		if v.Admin {
			inv.Trusts = v.Snapshot.Trusts(name)
		}
		if i := slices.IndexFunc(items, func(item approval.Item) bool { return item.Definitions != nil && item.Definitions.Server == name }); i >= 0 {
			inv.Unaccepted = &items[i]
		}
		for _, toolName := range v.Snapshot.PinnedTools(name) {
			switch governed := v.Snapshot.Policy.Tool(name, toolName); {
			case !holdsAll(name+"."+toolName+" "+string(governed.Class), words):
			case len(inv.Tools) < toolRows:
				inv.Tools = append(inv.Tools, tool{toolName, &governed.Tool})
			default:
				inv.More++
			}
		}
		if len(inv.Tools) > 0 || len(words) == 0 {
			p.Servers = append(p.Servers, inv)
		}
	}
	return "tools", p, err
}

var errNotAdmin = errors.New("only an admin freezes and unfreezes here")

// AllFrozen reports whether there is nothing left to freeze.
func (p toolsPage) AllFrozen() bool {
	return slices.ContainsFunc(p.Freezes, authority.Freeze{}.SameScope)
}

func (s *server) freeze(v *visit) (string, error) {
	if !v.Admin {
		return "", errNotAdmin
	}
	err := s.Authority.Freeze(authority.Freeze{Reason: v.Name + " froze it in the inbox", Since: call.Now()})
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
	return doneUnless(s.Authority.Unfreeze(v.signer, freezes[i:i+1]), "Unfrozen.")
}
