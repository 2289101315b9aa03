package setup

import (
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/fspath"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/policy/classify"
	"github.com/writehold/writehold/internal/setup/wellknown"
)

// offerReady finds the server's well-known writes, and offers to keep those
// that go to this machine's disk inside the workspace.
func (p *Plan) offerReady(s *Server) {
	schemas := map[string]wire.Value{}
	for _, t := range s.Tools {
		schemas[t.Tool] = t.Definition.Object.Get("inputSchema")
	}
	offer := &Offer{Verdict: call.Deny, Server: s, Taken: true}
	for _, t := range s.Tools {
		t.ready = wellknown.For(t.Tool, schemas)
		if t.ready != nil && t.ready.OnDisk {
			offer.Tools = append(offer.Tools, t)
		}
	}
	s.proposePreviewReads()
	for _, l := range s.Launches {
		if len(l.expanded.Command) == 0 {
			return // the disk may be another machine's
		}
		// A folder that the person gave the server is meant to be written to,
		// unless it is so wide that it holds their home.
		for _, word := range l.expanded.Command[1:] {
			if info, err := os.Stat(word); err == nil && info.IsDir() && fspath.Inside(word, word) && !fspath.Inside(p.Machine.Home, word) {
				offer.Folders = append(offer.Folders, word)
			}
		}
	}
	offer.Folders = slices.Compact(slices.Sorted(slices.Values(offer.Folders)))
	if offer.Tools != nil {
		p.Offers = append(p.Offers, offer)
	}
}

// proposePreviewReads corrects the classifier where the word "open" alone made
// it take a well-known read, such as open_nodes, for an act. The tool is judged
// again as if it said "get", so any other sign against it stands.
func (s *Server) proposePreviewReads() {
	for _, read := range s.Tools {
		servesPreview := slices.ContainsFunc(s.Tools, func(t *Tool) bool {
			return t.ready != nil && t.ready.Preview != nil && t.ready.Preview.Tool == read.Tool
		})
		noun, opens := strings.CutPrefix(read.Tool, "open_")
		if !servesPreview || !opens || len(read.Findings) > 0 {
			continue
		}
		object := read.Definition.Object.With("name", wire.String("get_"+noun))
		if rest, opens := strings.CutPrefix(object.Text("description"), "Open "); opens {
			object = object.With("description", wire.String("Get "+rest))
		}
		if proposal := classify.Tool(object); proposal.Class == call.Read && !proposal.Doubtful {
			proposal.Tool, proposal.Reason = read.Tool, "it is a well-known server's read"
			read.Proposal = proposal
		}
	}
}

// workspaceRules returns a deny for each set of arguments that the offer's
// tools take paths in. Where there is no workspace they deny nothing, and the
// writes wait for a person.
func (o *Offer) workspaceRules() (rules []config.Rule) {
	folders := "roots"
	if len(o.Folders) > 0 {
		quoted := make([]string, len(o.Folders))
		for i, folder := range o.Folders {
			quoted[i] = strconv.Quote(folder)
		}
		folders += " + [" + strings.Join(quoted, ", ") + "]"
	}
	for _, t := range o.Tools {
		if t.Withheld {
			continue
		}
		var tests []string
		for _, argument := range t.ready.Scope {
			tests = append(tests, "inside(args."+argument+", "+folders+")")
		}
		when := "size(roots) > 0 && !(" + strings.Join(tests, " && ") + ")"
		i := slices.IndexFunc(rules, func(r config.Rule) bool { return r.When == when })
		if i < 0 {
			i, rules = len(rules), append(rules, config.Rule{
				Name: o.Server.Name + "-outside-workspace", Verdict: call.Deny, When: when,
				Reason: "Only absolute paths inside the workspace may be written.",
			})
		}
		rules[i].Tools = append(rules[i].Tools, o.Server.Name+"."+t.Tool)
	}
	return rules
}

// Previewed reports whether the tool gets a ready preview, which needs a read that passes.
func (s *Server) Previewed(t *Tool) bool {
	if t.ready == nil || t.ready.Preview == nil || t.Class == call.Read {
		return false
	}
	return slices.ContainsFunc(s.Tools, func(read *Tool) bool {
		return read.Tool == t.ready.Preview.Tool && read.Class == call.Read && read.Passes() && !read.Withheld
	})
}

// readyKeys returns the lines that a well-known tool adds to its entry.
func (s *Server) readyKeys(t *Tool) string {
	switch {
	case s.Previewed(t):
		return t.ready.ScopeYAML() + t.ready.PreviewYAML()
	case t.ready != nil:
		return t.ready.ScopeYAML()
	}
	return ""
}
