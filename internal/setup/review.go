package setup

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/authority/signature"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/catalog"
	"github.com/writehold/writehold/internal/mcp/pin"
	"github.com/writehold/writehold/internal/policy/classify"
	"github.com/writehold/writehold/internal/setup/hosts"
)

// A Review is what an admin has yet to settle about a trusted server: the definitions that
// nobody has accepted, and the tools that have no class. It proposes what init would.
type Review struct {
	Server string
	Tools  []*Reviewed

	plan   *Plan
	server *Server // with all of its tools, since a preview needs another
}

// A Reviewed is one definition, and what the policy is to say of its tool.
type Reviewed struct {
	*catalog.Tool                    // its Status is Pinned if it only lacks a class
	Findings      []classify.Finding // what looks like poisoning
	Today         config.Tool        // what the policy in force says of it
	Globs         []string           // the entries which say that, unless one has its very name
	Warning       string             // see GlobWarning

	Open     bool              // a class can be chosen for it here
	Proposal classify.Proposal // if it is open
	Choice   call.Class        // empty adds no entry, and leaves it as it is today

	tool *Tool // shared by the definitions that have one name
}

// NewReview proposes classes for the offered definitions, and for the server's pinned tools that have none.
func NewReview(
	s catalog.Definitions, inForce *authority.Snapshot, server string, offered []*catalog.Tool,
) (*Review, error) {
	pinned, err := catalog.Latest(s, inForce, server)
	if err != nil {
		return nil, err
	}
	plan := &Plan{Paths: Paths{InForce: inForce}, File: inForce.File, survey: new(hosts.Survey)}
	l, listed := plan.trustedLaunch(server), slices.Clone(offered)
	for _, d := range pinned {
		if slices.ContainsFunc(offered, func(t *catalog.Tool) bool { return t.Offered.Name == d.Name }) {
			continue
		}
		l.Definitions = append(l.Definitions, d)
		listed = append(listed, &catalog.Tool{Status: catalog.Pinned, Offered: d, Pin: d})
	}
	var objects []wire.Object
	for _, t := range offered {
		objects = append(objects, t.Offered.AsTool())
		if !slices.ContainsFunc(l.Definitions, func(d *pin.Definition) bool { return d.Name == t.Offered.Name }) {
			l.Definitions = append(l.Definitions, t.Offered)
		}
	}
	r := &Review{Server: server, plan: plan, server: plan.serverOf(l)}
	findings := classify.Review(server, objects, inForce.ToolNames())
	for _, t := range listed {
		reviewed := r.propose(t, findings)
		if t.Status != catalog.Pinned || reviewed.Open && reviewed.Today.Class == "" {
			r.Tools = append(r.Tools, reviewed)
		}
	}
	return r, nil
}

func (r *Review) propose(t *catalog.Tool, findings []classify.Finding) *Reviewed {
	name, entry := t.Offered.Name, r.plan.File.Servers[r.Server]
	at := slices.IndexFunc(r.server.Tools, func(other *Tool) bool { return other.Tool == name })
	reviewed := &Reviewed{Tool: t, tool: r.server.Tools[at]}
	for _, finding := range findings {
		if finding.Tool == name {
			reviewed.Findings = append(reviewed.Findings, finding)
		}
	}
	if t.Status == catalog.Pinned {
		reviewed.Findings = reviewed.tool.Findings
	}
	if name == pin.InstructionsName {
		return reviewed
	}
	reviewed.Today, reviewed.Globs = entry.Tool(name)
	reviewed.Warning = GlobWarning(entry, t.Offered)
	if _, named := entry.Tools[name]; named || config.IsGlob(name) {
		reviewed.Globs = slices.DeleteFunc(reviewed.Globs, func(key string) bool { return !config.IsGlob(key) })
		return reviewed
	}
	reviewed.Open, reviewed.Proposal = true, reviewed.tool.Proposal
	switch {
	case reviewed.Today.Class != "" && reviewed.Warning == "": // a glob has classed it, and plausibly
	case reviewed.Today.Class != "", reviewed.tool.Withheld, t.Offered != reviewed.tool.Definition:
		// It looks like a write, looks poisoned, or is a second definition of one name.
		reviewed.Choice = call.Act
	default:
		reviewed.Choice = reviewed.Proposal.Class
	}
	return reviewed
}

// Name is the tool's.
func (t *Reviewed) Name() string { return t.Offered.Name }

// GlobWarning says so if a server's entry takes a tool for a read only by a glob, and it looks like a write.
func GlobWarning(server config.Server, d *pin.Definition) string {
	entry, keys := server.Tool(d.Name)
	passes := entry.Class == call.Read || entry.Class == call.Stage
	if !passes || !config.IsGlob(keys[0]) || d.Name == pin.InstructionsName {
		return ""
	}
	looks := classify.LooksLikeWrite(d.AsTool())
	if looks == "" {
		return ""
	}
	return fmt.Sprintf("the glob %q makes %s a %s, but %s", keys[0], d.Name, entry.Class, looks)
}

// NoClass is the choice that adds no entry for a tool.
const NoClass = "none"

// Choose overrules the proposal with read, stage, act or NoClass.
func (r *Review) Choose(name, class string) error {
	if !slices.Contains([]string{string(call.Read), string(call.Stage), string(call.Act), NoClass}, class) {
		return fmt.Errorf("%q is no class; choose read, stage, act or %s", class, NoClass)
	}
	for _, t := range r.Tools {
		if t.Name() == name && t.Open {
			t.Choice = call.Class(strings.TrimPrefix(class, NoClass))
		}
	}
	return nil
}

// AssumeTheWorst is for a review that nobody reads: each doubtful tool becomes an act. A tool that was
// pinned with no class may be meant to ask, so it gets none unless it is named, however its server rewords it.
func (r *Review) AssumeTheWorst(named []string) {
	for _, t := range r.Tools {
		wasPinned := len(r.plan.InForce.Pins(r.Server)[t.Name()]) > 0
		if wasPinned && t.Today.Class == "" && !slices.Contains(named, t.Name()) {
			t.Choice = ""
		} else if t.Choice != "" && t.tool.Doubtful {
			t.Choice, t.Proposal.ReadWhen = call.Act, ""
		}
	}
}

// Only returns the review of some of the tools.
func (r *Review) Only(keep func(*Reviewed) bool) *Review {
	some := *r
	some.Tools = slices.DeleteFunc(slices.Clone(r.Tools), func(t *Reviewed) bool { return !keep(t) })
	return &some
}

// Unaccepted returns those of the review's definitions that have no pin.
func (r *Review) Unaccepted() (tools []*catalog.Tool) {
	for _, t := range r.Tools {
		if t.Status != catalog.Pinned {
			tools = append(tools, t.Tool)
		}
	}
	return tools
}

// chosen returns the server as the review's choices leave it.
func (r *Review) chosen() *Server {
	s := *r.server
	s.Tools = nil
	for _, proposed := range r.server.Tools {
		t := *proposed
		var reviewed *Reviewed
		for _, other := range r.Tools {
			if other.tool == proposed && (reviewed == nil || other.Choice == call.Act) {
				reviewed = other
			}
		}
		t.Withheld = reviewed == nil && len(r.plan.InForce.Pins(r.Server)[t.Tool]) == 0
		if reviewed == nil || reviewed.Choice == "" {
			today, _ := r.plan.File.Servers[r.Server].Tool(t.Tool)
			t.Class, t.Effects, t.ReadWhen, t.settled = today.Class, today.Effects, today.ReadWhen, true
		} else {
			t.Proposal, t.settled = reviewed.Proposal, reviewed.Globs != nil
			if reviewed.Choice != t.Class {
				t.SetClass(reviewed.Choice, "chosen in review")
			}
		}
		s.Tools = append(s.Tools, &t)
	}
	return &s
}

// Classed returns the names of the tools that the review gives an entry.
func (r *Review) Classed() (names []string) {
	for _, t := range r.Tools {
		if t.Choice != "" {
			names = appendNew(names, t.Name())
		}
	}
	return names
}

// Keys says in words, by tool, what its entry will have beside its class.
func (r *Review) Keys() map[string]string {
	keys, s := map[string]string{}, r.chosen()
	for _, t := range s.Tools {
		words := append(Marks(s, t), t.ByArguments()...)
		if scope := t.ready.ScopeWith(s.Previewed(t)); scope != nil {
			words = append(words, "its scope is "+strings.Join(scope, ", "))
		}
		if s.Previewed(t) {
			words = append(words, "its preview needs "+t.ready.Preview.Tool+" to be accepted with it or before it")
		}
		if s.Classable(t) {
			keys[t.Tool] = strings.Join(words, "; ")
		}
	}
	return keys
}

// Propose returns the change that the review's Edit makes to the file at path.
func (r *Review) Propose(path string) (*Change, error) { return r.Edit().Propose(path, r.plan.InForce) }

// Admins returns the policy whose admins sign the review.
func (r *Review) Admins() *config.File { return r.plan.File }

// toolsYAML returns the entries that the review adds.
func (r *Review) toolsYAML() string {
	text := strings.Replace(r.plan.toolsYAML(r.chosen()), "tools: {}\n", "tools:\n", 1)
	// A name beats every glob, so its entry has to repeat whatever else they said.
	underGlobs := map[string]config.Tool{}
	for _, t := range r.Tools {
		if t.Choice != "" && t.Globs != nil {
			entry := t.Today
			entry.Class, entry.Repeatable = t.Choice, entry.Repeatable && t.Choice == entry.Class
			if t.Choice == t.Proposal.Class {
				entry.Effects = entry.Effects.With(t.Proposal.Effects...)
			}
			underGlobs[t.Name()] = entry
		}
	}
	return text + strings.TrimPrefix(config.Server{Tools: underGlobs}.YAML(), "tools:\n")
}

// Edit returns what the review adds to the policy. Its Lines are empty if that is nothing.
func (r *Review) Edit() Edit {
	if r.Classed() == nil {
		return Edit{}
	}
	entry := config.NewServer{Name: r.Server, YAML: r.toolsYAML()}
	return Edit{
		Lines: "servers:\n  " + config.Quote(r.Server) + ":\n" + indented(entry.YAML, "    "),
		apply: func(f *policyFile) error { return r.addTo(f, entry) },
	}
}

func (r *Review) addTo(f *policyFile, entry config.NewServer) (err error) {
	if _, listed := f.Servers[r.Server]; listed {
		f.text, err = config.AddTools(f.text, entry)
	} else {
		f.text, err = config.AddServers(f.text, entry)
	}
	if err == nil {
		f.Source, err = config.Parse(f.Path, f.text)
	}
	if err != nil || !r.plan.HasPreset() {
		return err
	}
	added := f.Servers[r.Server]
	added.Tools = map[string]config.Tool{}
	for _, name := range r.Classed() {
		added.Tools[name] = f.Servers[r.Server].Tools[name]
	}
	return f.addRules(f.joinPreset(map[string]config.Server{r.Server: added}))
}

// An Acceptance is what came of signing a review.
type Acceptance struct {
	Pinned  int
	Classed int                  // in the revision that is now in force
	Short   *authority.Shortfall // set if the classes wait for further admins
	// HeldBack are the tools that stay hidden, since they would pass until their classes are in force.
	HeldBack []string

	ended string // Change.EndedText
}

// Accept signs the change, if there is one, and then the pins. One admin may accept a definition
// whose class is not yet in force, since such a tool asks.
func (r *Review) Accept(service approval.Service, signer signature.Signer, c *Change) (done Acceptance, err error) {
	if c != nil {
		err = c.Sign(service, signer)
		done.Short, _ = errors.AsType[*authority.Shortfall](err)
		if err != nil && done.Short == nil {
			return done, err
		} else if err == nil {
			done.Classed, done.ended = len(r.Classed()), c.EndedText()
		}
	}
	var definitions []*pin.Definition
	for _, t := range r.Tools {
		switch {
		case t.Status == catalog.Pinned:
		case done.Classed == 0 && t.LooserToday():
			done.HeldBack = append(done.HeldBack, t.Name())
		default:
			definitions = append(definitions, t.Offered)
		}
	}
	if definitions != nil {
		if err := service.Authority.Accept(signer, r.Server, definitions); err != nil {
			return done, err
		}
	}
	done.Pinned = len(definitions)
	return done, nil
}

// LooserToday reports whether the policy in force would let pass what the chosen class holds.
func (t *Reviewed) LooserToday() bool {
	return t.Choice == call.Act && (t.Today.Class == call.Read || t.Today.Class == call.Stage)
}

func (a Acceptance) String() string {
	var said []string
	if a.Pinned > 0 {
		said = append(said, "Accepted "+phrase.Count(a.Pinned, "definition")+".")
	}
	if a.Classed > 0 {
		said = append(said, "The policy in force now classes "+phrase.Count(a.Classed, "more tool")+"."+a.ended)
	}
	if a.Short != nil {
		said = append(said, fmt.Sprintf("The classes are in the policy file, which is not yet in force: %v. "+
			"They sign with `writehold apply`.", a.Short))
	}
	if a.HeldBack != nil {
		names := strings.Join(a.HeldBack, ", ")
		said = append(said, "Not accepted, since the policy in force would let it pass: "+names+".")
	}
	return strings.Join(said, " ")
}
