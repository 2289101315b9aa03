package cli

import (
	"maps"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/mcp/catalog"
	"github.com/writehold/writehold/internal/mcp/pin"
)

// An offeredTool is a definition that is about to be accepted, with its class in words.
type offeredTool struct {
	*catalog.Tool
	class string // empty for a server's instructions
}

func offered(tool *catalog.Tool, class call.Class) offeredTool {
	if tool.Offered.Name == pin.InstructionsName {
		return offeredTool{tool, ""}
	}
	return offeredTool{tool, classText(class, nil)}
}

// printChanges shows every difference between the tools and their pins. One that several tools
// share is shown once, since an upgrade tends to make the same change to all of them.
func (a *app) printChanges(tools []offeredTool) {
	var differences []pin.Difference
	sharers := map[pin.Difference][]offeredTool{}
	for _, tool := range tools {
		if tool.Pin == nil {
			continue
		}
		for _, d := range pin.Differences(tool.Pin, tool.Offered) {
			if sharers[d] == nil {
				differences = append(differences, d)
			}
			sharers[d] = append(sharers[d], tool)
		}
	}
	slices.SortStableFunc(differences, func(a, b pin.Difference) int { return len(sharers[b]) - len(sharers[a]) })
	var headings []string
	under := map[string][]pin.Difference{}
	for _, d := range differences {
		heading := namesByClass(sharers[d])
		if under[heading] == nil {
			headings = append(headings, heading)
		}
		under[heading] = append(under[heading], d)
	}
	for _, heading := range headings {
		a.say("")
		a.flow("Changed in ", heading)
		for _, d := range under[heading] {
			if d.Old != "" {
				a.flow("  - ", d.Place+": "+d.Old)
			}
			if d.New != "" {
				a.flow("  + ", d.Place+": "+d.New)
			}
		}
	}
}

// printNewTools shows the whole of each definition that has no pin.
func (a *app) printNewTools(tools []offeredTool) {
	for _, tool := range tools {
		if tool.Pin != nil {
			continue
		}
		a.say("")
		a.flow("New: ", namesByClass([]offeredTool{tool}))
		for _, line := range pin.Outline(tool.Offered) {
			a.flow("  + ", line)
		}
	}
}

// countOffers says how much there is to review: "2 changed tools and 1 new tool".
func countOffers(tools []offeredTool) string {
	var changed, added int
	var parts []string
	for _, tool := range tools {
		switch {
		case tool.Offered.Name == pin.InstructionsName:
			parts = []string{"new instructions"}
		case tool.Pin != nil:
			changed++
		default:
			added++
		}
	}
	if changed > 0 {
		parts = append(parts, phrase.Count(changed, "changed tool"))
	}
	if added > 0 {
		parts = append(parts, phrase.Count(added, "new tool"))
	}
	return strings.Join(parts, " and ")
}

// namesByClass lists tools: "close_issue (act); get_issue, list_issues (read)".
func namesByClass(tools []offeredTool) string {
	names := map[string][]string{}
	for _, tool := range tools {
		names[tool.class] = append(names[tool.class], tool.Offered.Name)
	}
	var groups []string
	for _, class := range slices.Sorted(maps.Keys(names)) {
		groups = append(groups, strings.TrimSuffix(join(names[class])+" ("+class+")", " ()"))
	}
	return strings.Join(groups, "; ")
}
