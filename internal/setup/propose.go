package setup

import (
	"runtime"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/pin"
	"github.com/writehold/writehold/internal/policy/classify"
	"github.com/writehold/writehold/internal/setup/hosts"
	"github.com/writehold/writehold/internal/setup/wellknown"
)

// A Server is one name in the policy, and the launches that are to be trusted under it.
type Server struct {
	Name     string
	Launches []*Launch
	Tools    []*Tool // what is to be pinned
	Listed   bool    // the file has its entry, whose classes hold
	Pinned   bool    // it has pins, which stay as they are, so it has no Tools
}

// A Tool is a definition and the class that it will have. A server's
// instructions are one too, with no class.
type Tool struct {
	classify.Proposal
	Definition *pin.Definition
	Findings   []classify.Finding
	Withheld   bool // it looks poisoned, so it is not pinned and the model is not shown it

	settled  bool             // a review adds no entry for it
	ready    *wellknown.Entry // nil unless it is well known
	rowsFrom string           // the tool that shows the rows which its SQL would change, if not itself
}

// Propose names the surveyed launches, and proposes classes and rules for them.
func (p *Plan) Propose() {
	launches := p.Untrusted()
	for _, named := range []bool{true, false} {
		for _, l := range launches {
			if l.named == named {
				s := p.serverFor(l, baseName(l), p.toolsOf(l))
				l.Name, s.Launches = s.Name, append(s.Launches, l)
			}
		}
	}
	for _, s := range p.Servers {
		for _, t := range s.Tools {
			if s.Listed && t.Tool != pin.InstructionsName {
				entry, _ := p.File.Servers[s.Name].Tool(t.Tool)
				t.Proposal = classify.Proposal{Tool: t.Tool, Class: entry.Class, Effects: entry.Effects, ReadWhen: entry.ReadWhen, Returns: entry.Returns, Reason: "the policy says so"}
			}
		}
		if !s.Listed {
			p.offerRules(s)
			s.findWellKnown()
			p.offerWorkspace(s)
		}
	}
}

func baseName(l *Launch) string {
	if l.Entries == nil {
		return l.Name
	}
	return hosts.ServerName(l.Entries[0].Key)
}

func (l *Launch) classifier() classify.Server {
	var tools []wire.Object
	for _, d := range l.Definitions {
		tools = append(tools, d.AsTool())
	}
	return classify.NewServer(classify.Launch{
		Name: baseName(l), Command: l.expanded.Command, Env: l.expanded.Env, URL: l.expanded.URL,
		Windows: runtime.GOOS == "windows",
	}, tools)
}

func (p *Plan) toolsOf(l *Launch) (tools []*Tool) {
	var objects []wire.Object
	byName := map[string][]*Tool{}
	server := l.classifier()
	for _, d := range l.Definitions {
		t, object := &Tool{Definition: d, Proposal: classify.Proposal{Tool: d.Name}}, d.AsTool()
		switch {
		case d.Name == pin.InstructionsName: // they have no class
		case config.IsGlob(d.Name):
			t.Reason = "in the policy its name would match other tools"
		default:
			t.Proposal = server.Tool(object)
		}
		tools, objects = append(tools, t), append(objects, object)
		byName[t.Tool] = append(byName[t.Tool], t)
	}
	for _, finding := range classify.Review(baseName(l), objects, p.otherTools(l)) {
		for _, t := range byName[finding.Tool] {
			// Of two tools with one name, nothing says which is the impostor.
			t.Findings, t.Withheld = append(t.Findings, finding), t.Withheld || finding.Kind != classify.Shadowing
		}
	}
	for _, t := range tools {
		if len(byName[t.Tool]) > 1 {
			t.Findings, t.Withheld = append(t.Findings, classify.Finding{Tool: t.Tool, Field: "name", Detail: "is given to several definitions"}), true
		}
		t.Doubtful = t.Doubtful || len(t.Findings) > 0
	}
	return tools
}

func (p *Plan) otherTools(l *Launch) map[string][]string {
	others := p.InForce.ToolNames()
	for _, other := range p.Launches {
		server := baseName(other)
		for _, d := range other.Definitions {
			if d.Name != pin.InstructionsName {
				others[server] = appendNew(others[server], d.Name)
			}
		}
	}
	delete(others, baseName(l))
	return others
}

// Classable reports whether a set-up can give the tool a class.
func (s *Server) Classable(t *Tool) bool {
	return !s.Listed && !t.settled && t.Tool != pin.InstructionsName && !config.IsGlob(t.Tool)
}

// SetClass overrules the proposal.
func (t *Tool) SetClass(class call.Class, reason string) {
	t.Class, t.Reason, t.ReadWhen = class, reason, ""
	if t.Shell != "" || t.SQL != "" || class != call.Act { // a parser would make some calls reads, and needs an act
		t.Shell, t.SQL, t.Dialect, t.Patch, t.Workdir = "", "", "", "", ""
	}
	if class != call.Act {
		t.Repeatable, t.DestructiveWhen = false, ""
		t.Effects = slices.DeleteFunc(slices.Clone(t.Effects), func(e call.Effect) bool { return e != call.External })
	}
}

// AssumeTheWorst is for a set-up that nobody reviews: each doubtful tool becomes an act.
func (p *Plan) AssumeTheWorst() {
	for _, s := range p.Servers {
		s.assumeTheWorst()
	}
}

func (s *Server) assumeTheWorst() {
	for _, t := range s.Tools {
		if t.Doubtful && s.Classable(t) && (t.Class != call.Act || t.ReadWhen != "") {
			t.SetClass(call.Act, "unreviewed; "+t.Reason)
		}
	}
}

// Passes reports whether a call of the tool needs no rule and no person.
func (t *Tool) Passes() bool {
	return (t.Class == call.Read || t.Class == call.Stage) && !t.Effects.Has(call.External)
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
		if proposal := s.Launches[0].classifier().Tool(object); proposal.Class == call.Read && !proposal.Doubtful {
			proposal.Tool, proposal.Reason = read.Tool, "it is a well-known server's read"
			read.Proposal = proposal
		}
	}
}

// Previewed reports whether the tool gets a ready preview, which needs a read that passes.
func (s *Server) Previewed(t *Tool) bool {
	if t.ready == nil || t.ready.Preview == nil || t.Class == call.Read {
		return false
	}
	return slices.ContainsFunc(s.Tools, func(read *Tool) bool {
		reads := read.Class == call.Read || read.ReadWhen != ""
		return read.Tool == t.ready.Preview.Tool && reads && !read.Effects.Has(call.External) && !read.Withheld
	})
}

// Undoable reports whether the tool gets a ready undo, which needs its preview, and the other tool to be a write.
func (s *Server) Undoable(t *Tool) bool {
	return s.Previewed(t) && t.ready.Undo != nil && !slices.ContainsFunc(s.Tools, func(other *Tool) bool {
		return other.Tool == t.ready.Undo.Tool && (other.Class == call.Read || other.Withheld)
	})
}

// readyKeys returns the lines that a well-known tool adds to its entry.
func (s *Server) readyKeys(t *Tool) string {
	if t.ready == nil {
		return ""
	}
	ready := *t.ready
	if !s.Undoable(t) {
		ready.Undo = nil
	}
	return ready.YAML(s.Previewed(t))
}

// Marks says what sets a tool apart from a plain read or act.
func Marks(s *Server, t *Tool) (marks []string) {
	mark := func(applies bool, text string) {
		if applies {
			marks = append(marks, text)
		}
	}
	mark(t.ReadWhen+t.Shell+t.SQL != "", "unless the call only reads")
	mark(t.Class == call.Stage, "only prepares a change")
	mark(t.Effects.Has(call.Destructive), "can destroy data")
	mark(t.Effects.Has(call.External), "reaches outside")
	mark(s.Previewed(t), "shown with a preview")
	mark(s.Undoable(t), "can be undone")
	mark(slices.Contains(t.Returns, call.Private), "may show private data")
	mark(slices.Contains(t.Returns, call.Untrusted), "may show a stranger's text")
	mark(t.Repeatable, "may be repeated")
	return marks
}
