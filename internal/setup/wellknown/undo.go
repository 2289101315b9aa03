package wellknown

import (
	"maps"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/lazyregexp"
	"github.com/writehold/writehold/internal/lib/wire"
)

// The undos of the memory server take back only what a call changed, and not what the server skipped.
// The server puts what comes back at the end of its lists, hence AnyOrder.
var (
	deleteCreated = &config.Undo{
		Tool: "delete_entities", AnyOrder: true,
		Args: map[string]string{
			"entityNames": "args.entities.map(e, !preview.entities.exists(p, p.name == e.name), e.name)",
		},
		Check:  "size(left.relations) == 0",
		Reason: "deleting its entities would also delete relations that were there before",
	}
	createDeleted = &config.Undo{
		Tool: "create_entities", AnyOrder: true,
		Args:   map[string]string{"entities": "preview.entities"},
		When:   "size(preview.relations) == 0 && args.entityNames.all(n, preview.entities.exists(e, e.name == n))",
		Reason: "it may also delete relations, which one call cannot bring back with the entities",
	}
	forgetAdded = &config.Undo{
		Tool: "delete_observations", AnyOrder: true,
		Args: map[string]string{"deletions": `args.observations.map(o, {"entityName": o.entityName, "observations": ` +
			`o.contents.filter(c, !preview.entities.exists(e, e.name == o.entityName && c in e.observations))})`},
	}
	addForgotten = &config.Undo{
		Tool: "add_observations", AnyOrder: true,
		Args: map[string]string{"observations": `preview.entities.map(e, {"entityName": e.name, "contents": ` +
			`e.observations.filter(o, args.deletions.exists(d, d.entityName == e.name && o in d.observations))})`},
	}
	unrelate = &config.Undo{
		Tool: "delete_relations", AnyOrder: true,
		Args: map[string]string{
			"relations": "args.relations.filter(r, !preview.relations.exists(p, " + sameRelation + "))",
		},
		Check:  "args.relations.all(r, (preview.relations + left.relations).exists(p, " + sameRelation + "))",
		Reason: unseenRelation,
	}
	relateAgain = &config.Undo{
		Tool: "create_relations", AnyOrder: true,
		Args: map[string]string{
			"relations": "preview.relations.filter(p, args.relations.exists(r, " + sameRelation + "))",
		},
		When:   "args.relations.all(r, preview.relations.exists(p, " + sameRelation + "))",
		Reason: unseenRelation,
	}
)

const unseenRelation = "the server does not show whether each of its relations was there"

// GitHub's server strips markup from titles and bodies as it reads them, so those cannot be put back.
var (
	issueUndo = &config.Undo{
		Tool: "issue_write", Args: passing("method", "owner", "repo", "issue_number"), Restore: []string{"state"},
		When:   `preview_missing || !has(args.state) || preview.state == "open"`,
		Reason: "closing the issue again would lose why it was closed",
	}
	pullRequestUndo = &config.Undo{
		Tool: "update_pull_request", Args: passing("owner", "repo", "pullNumber"),
		Restore: []string{"base", "draft", "state"},
	}
)

// passing returns arguments that are those of the call.
func passing(names ...string) map[string]string {
	args := map[string]string{}
	for _, name := range names {
		args[name] = "args." + name
	}
	return args
}

// FieldUpdate returns the entry for a tool such as update_ticket, whose arguments name fields that get_ticket
// declares in its result, with the same plain types. It is nil for any other. The schemas are by tool.
func FieldUpdate(tool string, inputs, outputs map[string]wire.Value) *Entry {
	noun, updates := strings.CutPrefix(tool, "update_")
	read := "get_" + noun
	_, keys := argumentsOf(inputs[read])
	_, required := argumentsOf(inputs[tool])
	if !updates || len(keys) == 0 || !within(keys, required) {
		return nil
	}
	takes, gives := typesOf(inputs[tool]), typesOf(outputs[read])
	var restore, ignore []string
	for _, name := range slices.Sorted(maps.Keys(gives)) {
		switch {
		case !plainName().MatchString(name):
			return nil
		case slices.Contains(keys, name):
		case takes[name] == gives[name] && slices.Contains(plainTypes, gives[name]):
			restore = append(restore, name)
		default:
			ignore = append(ignore, name) // it may change by itself
		}
	}
	unplain := func(name string) bool { return !plainName().MatchString(name) }
	if restore == nil || !within(required, slices.Concat(keys, restore)) || slices.ContainsFunc(keys, unplain) {
		return nil
	}
	return &Entry{
		Scope:   keys,
		Preview: &config.Preview{Tool: read, Args: passing(keys...), Ignore: ignore},
		Undo:    &config.Undo{Tool: tool, Args: passing(keys...), Restore: restore},
	}
}

// plainTypes leave out lists and objects, to which an update may add in place of replacing them.
var plainTypes = []string{"string", "number", "integer", "boolean"}

// plainName matches what can stand in an expression, and in YAML without quotes.
var plainName = lazyregexp.Compile(`^[A-Za-z_]\w*$`)

// typesOf returns the type of each of a schema's properties, or "" if it has not exactly one.
func typesOf(schema wire.Value) map[string]string {
	object, _ := wire.ParseObject(schema)
	types := map[string]string{}
	for _, property := range object.Object("properties") {
		definition, _ := wire.ParseObject(property.Value)
		types[property.Name] = definition.Text("type")
	}
	return types
}

func undoYAML(u *config.Undo) string {
	text := "undo:\n  tool: " + config.Quote(u.Tool) + "\n  args: " + argumentsYAML(u.Args) + "\n"
	if u.Restore != nil {
		text += "  restore: [" + config.JoinEach(u.Restore, config.Quote) + "]\n"
	}
	text += keysYAML([][2]string{{"when", u.When}, {"check", u.Check}, {"reason", u.Reason}})
	if u.AnyOrder {
		text += "  any_order: true\n"
	}
	return text
}

// DropPartialUndo takes away an undo that an older memory server would leave partial.
// Its open_nodes hides an entity's relations to others. The release that shows them is also
// the first to give its tools annotations. E may be nil.
func (e *Entry) DropPartialUndo(definition wire.Object) {
	if e != nil && (e.Undo == deleteCreated || e.Undo == createDeleted) && definition.Get("annotations") == nil {
		e.Undo = nil
	}
}
