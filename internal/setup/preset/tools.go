package preset

import (
	"maps"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/hook/hostdef"
	"github.com/writehold/writehold/internal/lib/lazyregexp"
	"github.com/writehold/writehold/internal/lib/phrase"
)

// A tool is an entry of the policy. An allow rule names it only if the entry shows that it works on this machine.
type tool struct {
	config.Tool
	name   string
	ofHost bool // it is an agent host's own
	byURL  bool // its server's files may be another machine's
}

func toolsOf(serverName string, server config.Server) (tools []tool) {
	ofHost := server.Intents && hostdef.Named(serverName) != nil
	for _, name := range slices.Sorted(maps.Keys(server.Tools)) {
		if !config.IsGlob(name) {
			tools = append(tools, tool{server.Tools[name], name, ofHost, server.URL != ""})
		}
	}
	return tools
}

func (t tool) named(pattern lazyregexp.Regexp) bool {
	return pattern().MatchString(strings.Join(phrase.Words(t.name), " "))
}

func (t tool) changesThisMachine() bool {
	return !t.byURL && t.Class == call.Act && !t.Effects.Has(call.External) && (t.Files != nil || t.Patch != "")
}

var (
	editNames    = lazyregexp.Compile(`\b(?:write|edit|create|update|insert|append|replace|patch|move|rename|mkdir)\b`)
	discardNames = lazyregexp.Compile(`\b(?:delete|remove|git)\b`)
	// Not fetch, pull, remote or clone, which reach another system, nor clean.
	localGitNames = lazyregexp.Compile(`^git (?:add|commit|branch|create branch|checkout|switch|stash|tag|` +
		`merge|rebase|cherry pick|reset|init|worktree|set working dir)$`)
	searchNames = lazyregexp.Compile(`\b(?:web ?)?search\b`)

	openNames    = lazyregexp.Compile(`^browser (?:navigate|tabs)$`)
	arrangeNames = lazyregexp.Compile(`^browser (?:close|resize|emulate media)$`)
	pageNames    = lazyregexp.Compile(`^browser (?:click|type|fill form|press key|select option|hover|drag|` +
		`handle dialog|navigate back)$`)
)

// editsFiles includes a tool that only looks unless it is told to save what it sees.
func (t tool) editsFiles() bool {
	saves := strings.HasPrefix(t.name, "browser_") && t.ReadWhen != ""
	edits := t.ofHost || t.Patch != "" || saves || t.named(editNames)
	return edits && t.changesThisMachine() && !t.named(discardNames)
}

// runsCommands leaves out a tool with external_when, which the parts of a command do not show to a rule.
func (t tool) runsCommands() bool { return t.Shell != "" && !t.byURL && t.ExternalWhen == "" }

func (t tool) isLocalGit() bool {
	return t.changesThisMachine() && t.named(localGitNames) && !t.Effects.Has(call.Destructive)
}

// searchesOrFetches leaves out a fetch whose address a rule could not see, such as one inside a prompt.
func (t tool) searchesOrFetches() bool {
	return t.ofHost && t.Class == call.Read && t.Effects.Has(call.External) &&
		(t.named(searchNames) || slices.Contains(t.Scope, "url"))
}

func (t tool) opensPages() bool {
	return t.Class == call.Act && (t.named(openNames) && slices.Contains(t.Scope, "url") || t.named(arrangeNames))
}

func (t tool) usesPage() bool { return slices.Contains(t.Scope, "preview.url") && t.named(pageNames) }
