package people

import (
	"strings"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

func TestARunsPlanTellsItsOwnLaterChangesFromAPersons(t *testing.T) {
	w, host := withReadyPreviews(t, "memory", "open_nodes")
	write := func(tool, arguments string) string {
		id := host.Call(tool, arguments).Held()
		w.As("dana", "approve", id).OK()
		host.Wait(id).OK()
		return id
	}
	observe := func(name, text string) string {
		return `{"observations":[{"entityName":"` + name + `","contents":["` + text + `"]}]}`
	}
	entity := func(name string) string {
		return `{"entities":[{"name":"` + name + `","entityType":"thing","observations":[]}]}`
	}
	person := w.Spawn(harness.ReferenceServer(t, "memory")...).Initialize("{}")
	person.Call("create_entities", entity("Shop")).OK()
	person.Call("create_entities", entity("Bo")).OK()

	write("create_entities", entity("Ann"))
	write("add_observations", observe("Ann", "tea"))
	changedBetween := write("add_observations", observe("Bo", "fish"))
	person.Call("add_observations", observe("Bo", "between")).OK()
	write("add_observations", observe("Bo", "milk"))
	changedAfter := write("add_observations", observe("Shop", "mine"))
	write("create_relations", `{"relations":[{"from":"Ann","to":"Shop","relationType":"owns"}]}`)
	person.Call("add_observations", observe("Shop", "after")).OK()

	run := harness.TextAt(w.CLI("show", changedAfter, "--json").OK().Stdout, "run_id")
	w.CLI("undo", "--run", run, "--dry-run").OK().
		Says("4 can be undone, 2 cannot", "\n  "+changedAfter, "\n  "+changedBetween, "has changed since")
	w.As("dana", "undo", "--run", run).OK().Says("Undid 4 of 4")
	graph := person.Call("read_graph", `{}`).OK().Text
	harness.Contains(t, graph, "mine", "after", "fish", "between")
	Want(t, "whether Ann or milk is left", strings.Contains(graph, "Ann") || strings.Contains(graph, "milk"), false)
}
