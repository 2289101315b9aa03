package cli

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/mcp/pin"
	"github.com/writehold/writehold/internal/setup"
)

// An item is what a word of the review can point at: a tool or an offered rule.
type item struct {
	server   *setup.Server
	tool     *setup.Tool
	offer    *setup.Offer
	imported *setup.Import
	addition *setup.Addition
}

func (i item) name() string { return i.server.Name + "." + i.tool.Tool }

func (r *initRun) tools(keep func(*setup.Tool) bool) (items []item) {
	for _, s := range r.Servers {
		for _, t := range s.Tools {
			if keep(t) {
				items = append(items, item{server: s, tool: t})
			}
		}
	}
	return items
}

// review shows the proposal, and takes changes to it until the person agrees.
func (r *initRun) review() error {
	if r.signing.yes {
		r.AssumeTheWorst()
	}
	// What could do most harm unnoticed comes first.
	numbered := slices.Concat(
		r.tools(func(t *setup.Tool) bool { return len(t.Findings) > 0 }),
		r.tools(func(t *setup.Tool) bool { return len(t.Findings) == 0 && t.Doubtful && t.Class != call.Act }),
		r.tools(func(t *setup.Tool) bool { return len(t.Findings) == 0 && t.Doubtful && t.Class == call.Act }))
	for _, offer := range r.Offers {
		if r.Offered(offer) {
			numbered = append(numbered, item{offer: offer})
		}
	}
	for _, imported := range r.Imports {
		numbered = append(numbered, item{imported: imported})
	}
	for _, addition := range r.Additions {
		numbered = append(numbered, item{addition: addition})
	}
	if r.Signs() {
		r.printProposal(numbered)
	} else {
		r.printHooks()
	}
	if r.signing.yes || r.dryRun {
		return nil
	}
	if len(r.Servers) > 0 {
		r.say("")
		r.flow("  ", "To make a tool pass or wait, type `read` or `act` and then its number or name, as in `act 1 list_*`. "+
			"`drop` leaves an item out, and `take` puts it in. `show` and a server's name lists all its tools, "+
			"and `show` and a tool's name prints its definition.")
	} else if len(r.Imports)+len(r.Additions) > 0 {
		r.say("")
		r.flow("  ", "To change an offer, type take, drop or show, and then its number.")
	}
	for {
		answer, err := r.ask(r.question())
		switch {
		case err != nil, answer == "y":
			return err
		case answer == "n", answer == "":
			return errStopped
		}
		if err := r.amend(typedItems(answer), numbered); err != nil {
			r.flow("  ", err.Error())
		}
	}
}

func (r *initRun) question() string {
	files := paths(r.Files())
	for _, change := range r.hookChanges() {
		files = append(files, paths(change.Files)...)
	}
	count := phrase.Count(len(slices.Compact(slices.Sorted(slices.Values(files)))), "host file")
	if r.Signs() && len(files) == 0 {
		return "Sign this? [y/N, or a change]"
	}
	if r.Signs() || r.offersPreset() {
		return "Sign this and rewrite " + count + "? [y/N, or a change]"
	}
	return "Rewrite " + count + "? [y/N]"
}

func (r *initRun) printProposal(numbered []item) {
	section := ""
	for i, it := range numbered {
		heading := "Rules"
		if it.tool != nil {
			heading = "Check these first"
		} else if it.addition != nil {
			heading = "Keys for the servers that you have, so that the preset can judge their calls"
		}
		if heading != section {
			section = heading
			r.section(heading)
		}
		r.printItem(fmt.Sprintf("%4d  ", i+1), it)
	}
	r.printUntranslated()
	if len(r.Servers) > 0 {
		r.heading("What passes, and what waits for you")
	}
	for _, s := range r.Servers {
		r.printServer(s, r.dryRun)
	}
	r.printHooks()
	r.printSites()
	if r.Edited() {
		r.heading("Also signed: what %s already has", nearby(r.Config))
		r.say("\n%s", strings.TrimRight(udiff.Unified("in force", "the file", r.InForce.File.YAML(), r.File.YAML()), "\n"))
		if text := setup.ChangeTo(r.File, r.InForce).ObserveText(); text != "" {
			r.say("\n%s", text)
		}
	}
}

func (r *initRun) printItem(lead string, it item) {
	if it.imported != nil {
		r.printImport(lead, it.imported, false)
		return
	}
	margin := strings.Repeat(" ", len(lead))
	if a := it.addition; a != nil {
		r.flow(lead, a.Server+": "+takenOrNot(a.Taken))
		tools := map[string][]string{}
		for _, tool := range slices.Sorted(maps.Keys(a.Keys)) {
			tools[join(a.Keys[tool])] = append(tools[join(a.Keys[tool])], tool)
		}
		for _, keys := range slices.Sorted(maps.Keys(tools)) {
			r.flow(margin+"  ", join(tools[keys])+": "+keys)
		}
		return
	}
	if o := it.offer; o != nil {
		var names []string
		for _, t := range o.Tools {
			names = append(names, t.Tool)
		}
		who, why := "outside the workspace", "the workspace is "+strings.Join(append([]string{"the host's roots or working folder"}, o.Folders...), ", and ")
		if o.From != nil {
			who, why = string(o.From.Host), "from "+nearby(o.From.Path)
		}
		r.flow(fmt.Sprintf("%s%-6s ", lead, o.Verdict), fmt.Sprintf("%s on %s: %s", who, o.Server.Name, join(names)))
		r.flow(margin+"       ", takenOrNot(o.Taken)+"; "+why)
		return
	}
	t, class := it.tool, cmp.Or(string(it.tool.Class), "-")
	if t.Withheld {
		class = "hidden"
	}
	r.flow(fmt.Sprintf("%s%-6s ", lead, class), it.name())
	margin += "       "
	for _, finding := range t.Findings {
		r.flow(margin+"! ", "its "+finding.Field+" "+finding.Detail)
	}
	if len(t.Findings) == 0 {
		r.flow(margin, t.Reason)
	}
	for _, line := range t.ByArguments() {
		r.flow(margin, line)
	}
}

func takenOrNot(taken bool) string {
	if taken {
		return "taken"
	}
	return "not taken"
}

// amend carries out one line of the review: a verb, and what it is for.
func (r *initRun) amend(typed []string, numbered []item) error {
	if len(typed) < 2 || !slices.Contains([]string{"read", "stage", "act", "take", "drop", "show"}, strings.ToLower(typed[0])) {
		return errors.New("answer y or n, or type read, stage, act, take, drop or show and then a number or a name")
	}
	verb := strings.ToLower(typed[0])
	var items []item
	for _, word := range typed[1:] {
		if (verb == "take" || verb == "drop") && (r.amendHooks(word, verb == "take") || r.amendSites(word, verb == "take")) {
			continue
		}
		at := slices.IndexFunc(r.Servers, func(s *setup.Server) bool { return s.Name == word })
		if verb == "show" && at >= 0 {
			r.printServer(r.Servers[at], true)
			continue
		}
		found := slices.DeleteFunc(r.tools(func(*setup.Tool) bool { return true }), func(it item) bool {
			return !config.Match(word, it.name()) && !config.Match(word, it.tool.Tool)
		})
		if n, _ := strconv.Atoi(word); 1 <= n && n <= len(numbered) {
			found = numbered[n-1 : n]
		}
		if len(found) == 0 {
			return fmt.Errorf("nothing in this list has the number or name %s", word)
		}
		items = append(items, found...)
	}
	for _, it := range items {
		switch {
		case verb == "show" && it.tool != nil:
			r.say("%s", pin.Diff(nil, it.tool.Definition))
		case verb == "show" && it.imported != nil:
			r.printImport("  ", it.imported, true)
			continue
		case verb == "show":
		case (verb == "take" || verb == "drop") && it.imported != nil:
			it.imported.Taken = verb == "take"
		case (verb == "take" || verb == "drop") && it.addition != nil:
			it.addition.Taken = verb == "take"
		case (verb == "take" || verb == "drop") && it.offer != nil:
			it.offer.Taken = verb == "take"
		case verb == "take" || verb == "drop":
			if it.server.Listed && verb == "drop" {
				return fmt.Errorf("the policy names %s; deny its tools with a rule", it.server.Name)
			}
			it.tool.Withheld = verb == "drop"
		case it.tool == nil || !it.server.Classable(it.tool):
			r.flow("  ", "This one cannot be given a class here:")
		default:
			it.tool.SetClass(call.Class(verb), "chosen in review")
		}
		r.printItem("  ", it)
	}
	return nil
}
