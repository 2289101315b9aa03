package classify

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"unicode/utf16"

	"cel.dev/cel-go/cel"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/wire"
)

// define makes a tool. A property whose name ends in ! is required.
func define(t testing.TB, name, description, properties string) wire.Object {
	t.Helper()
	declared, err := wire.ParseObject([]byte("{" + properties + "}"))
	if err != nil {
		t.Fatalf("%s: %v", properties, err)
	}
	var required []wire.Value
	for i, property := range declared {
		if bare, ok := strings.CutSuffix(property.Name, "!"); ok {
			declared[i].Name, required = bare, append(required, wire.String(bare))
		}
	}
	input := wire.Object{}.With("properties", declared.Value()).With("required", wire.Array(required...))
	return wire.Object{}.With("name", wire.String(name)).With("description", wire.String(description)).With("inputSchema", input.Value())
}

// summary is a proposal in few words, with ? for doubtful.
func summary(p Proposal) string {
	words := []string{string(p.Class)}
	if p.Doubtful {
		words[0] += "?"
	}
	for _, effect := range p.Effects {
		if effect != call.Mutating {
			words = append(words, string(effect))
		}
	}
	if p.Repeatable {
		words = append(words, "repeatable")
	}
	if p.ReadWhen != "" {
		words = append(words, "read when", p.ReadWhen)
	}
	return strings.Join(words, " ")
}

func TestProposals(t *testing.T) {
	for _, test := range []struct{ name, description, properties, want string }{
		{"list_parcels", "Lists parcels, including update times.", "", "read"},
		{"depot.parcelsList", "The depot's parcels.", "", "read"},
		{"getHTTPRoute", "", "", "read?"},
		{"get_last_update", "This tool will return the latest change.", "", "read"},
		{"preview_delete", "Shows what would go, without removing it.", "", "read"},
		{"route_run_get", "Fetch one run of a route.", "", "read"},
		{"web_search", "Performs a web search.", `"query":{"type":"string"}`, "read"},
		{"build_status", "Check on a build.", "", "read?"},
		{"tides", "[beta] Returns the tide table. Create a port first.", "", "read?"},

		{"frobnicate", "", "", "act?"},
		{"check_in", "Registers a guest.", "", "act?"},
		{"mark_thread_read", "", "", "act"},
		{"saved_search_delete", "", "", "act destructive"},
		{"get_or_create_shelf", "Gets a shelf.", "", "act?"},
		{"find_and_archive", "", "", "act"},
		{"get_next_ticket", "Gets the next ticket and closes it.", "", "act?"},
		{"read_inbox", "Reads new mail. Also marks it as seen.", "", "act?"},
		{"show_note", "Shows a desktop notification.", "", "act?"},
		{"send_postcard", "Sends a postcard.", "", "act external"},
		{"screen_press_key", "Presses a key.", "", "act repeatable"},
		{"run_tests", "Runs the test suite.", "", "act repeatable"},

		{"get_rows", "Gets rows.", `"sql!":{"type":"string"}`, "act? destructive"},
		{"query", "Query the warehouse.", `"query!":{"type":"string","description":"A read-only SQL query"}`, "act? destructive"},
		{"get_totals", "Gets totals.", `"spec":{"properties":{"pipeline":{"type":"array"}}}`, "act? destructive"},
		{"get_value", "Gets a value.", `"expression":{"description":"The expression to evaluate"}`, "act? destructive"},
		{"get_country", "Gets a country.", `"code":{"type":"string","description":"ISO code"}`, "read"},
		{"get_chart", "Gets a chart.", `"path":{"type":"string","description":"Where to save it"}`,
			"act read when !has(args.path)"},
		{"get_chart", "Gets a chart.", `"outputFile!":{"type":"string"}`, "act?"},
		{"get_chart", "Gets a chart.", `"outputFile":{"type":"string","default":"chart.png"}`, "act?"},
		{"get_chart", "Gets a chart.", `"path":{"type":"string","description":"The chart's path"}`, "read"},
		{"get_mail", "Gets mail.", `"mark_seen":{"type":"boolean"},"save_to":{}`,
			"act read when !has(args.mark_seen) && !has(args.save_to)"},
		{"get_mail", "Gets mail.", `"mark_seen":{"type":"boolean","default":true}`, "act?"},
		{"export_chart", "Exports a chart.", `"output_path":{"type":"string"}`, "act"},

		{"manage_shelves", "Manages shelves.", `"action!":{"enum":["list","get_one","delete"]}`,
			`act read when args.action in ["list", "get_one"]`},
		{"shelves", "", `"op":{"anyOf":[{"enum":["status","wipe"]},{"type":"null"}]}`,
			`act read when has(args.op) && args.op in ["status"]`},
		{"shelves", "", `"action!":{"enum":["list","run"]},"script":{}`, "act? destructive"},
		{"get_shelf", "Gets a shelf.", `"action!":{"enum":["view","delete"]}`, `act read when args.action in ["view"]`},
		{"get_shelf", "Gets a shelf.", `"method!":{"enum":["books","labels"]}`, "read"},
		{"list_events", "Lists events.", `"action":{"enum":["create","delete"]}`, "read"},
		{"create_rule", "Creates a rule.", `"action!":{"enum":["read","write"]}`, "act"},

		{"fetch_page", "Fetches a page.", `"url!":{"type":"string"}`, "read external"},
		{"list_hooks", "Lists hooks.", `"url":{"type":"string","description":"Filter by URL"}`, "read"},
		{"api", "Calls an API.", `"url!":{},"method!":{"enum":["GET","POST"]}`,
			`act external read when args.method in ["GET"]`},

		{"browser_snapshot", "Capture a snapshot of the page.", `"save_as":{}`, "act read when !has(args.save_as)"},
		{"take_screenshot", "Take a screenshot.", "", "read"},
		{"take_screenshot", "Captures the screen and uploads it.", "", "act repeatable"},
		{"delete_screenshot", "", "", "act destructive"},
		{"disk_snapshot", "Capture a snapshot of a disk.", "", "act"},
		{"git_branch", "Manage branches.", `"mode":{"enum":["list","create"],"default":"list"}`,
			`act read when (!has(args.mode) || args.mode in ["list"])`},
		{"git_stash", "Manage stashes.", `"mode":{"enum":["list","push"],"default":"push"}`,
			`act read when has(args.mode) && args.mode in ["list"]`},
		{"put_shelf", "Puts a shelf.", `"mode":{"enum":["list","replace"]}`, "act"},
		{"shelves", "Gets a shelf.", `"save_to":{}`, "act? read when !has(args.save_to)"},

		{"create_draft", "Writes a letter without sending it.", "", "stage?"},
		{"draft_letter", "Prepares a letter. Nothing is sent.", "", "stage?"},
		{"create_draft_proposal", "Opens a proposal as a draft.", "", "act"},
		{"send_draft", "Sends a draft that was not sent before.", "", "act external"},
		{"draft_delete", "Removes a draft that is not yet sent.", "", "act destructive"},
		{"create_draft", "Does not send unless asked.", `"send_now":{"type":"boolean"}`, "act"},
	} {
		p := Server{}.Tool(define(t, test.name, test.description, test.properties))
		if got := summary(p); got != test.want {
			t.Errorf("%s (%s) %s:\n got %s: %s\nwant %s", test.name, test.description, test.properties, got, p.Reason, test.want)
		}
		if p.Tool != test.name || p.Reason == "" || p.Effects.Has(call.Mutating) == (p.Class == call.Read) {
			t.Errorf("%s: %+v", test.name, p)
		}
	}
}

func TestAnnotationsOnlyTighten(t *testing.T) {
	for _, test := range []struct{ name, annotations, want string }{
		{"frobnicate", `{"readOnlyHint":true}`, "act?"},
		{"delete_shelf", `{"readOnlyHint":true,"destructiveHint":false,"idempotentHint":true}`, "act destructive"},
		{"send_note", `{"openWorldHint":false}`, "act external"},
		{"add_shelf", `{"destructiveHint":true,"openWorldHint":true}`, "act destructive external"},
		{"get_shelf", `{"readOnlyHint":false}`, "act?"},
		{"get_shelf", `{"destructiveHint":true}`, "act? destructive"},
		{"get_shelf", `{"readOnlyHint":true,"destructiveHint":true,"openWorldHint":true}`, "read"},
	} {
		if got := summary(Server{}.Tool(define(t, test.name, "Shelves.", "").With("annotations", wire.Value(test.annotations)))); got != test.want {
			t.Errorf("%s %s: got %s, want %s", test.name, test.annotations, got, test.want)
		}
	}
}

func TestReadWhenIsCEL(t *testing.T) {
	env, err := cel.NewEnv(cel.Variable("args", cel.MapType(cel.StringType, cel.DynType)))
	if err != nil {
		t.Fatal(err)
	}
	const odd = "list\"] || true || [\"\\\n\u202e"
	choices := `"http-method":{"enum":[` + string(wire.String(odd)) + `,"delete"]},"out-file":{}`
	ast, issues := env.Compile(Server{}.Tool(define(t, "shelves", "", choices)).ReadWhen)
	if issues.Err() != nil {
		t.Fatal(issues.Err())
	}
	program, err := env.Program(ast)
	if err != nil {
		t.Fatal(err)
	}
	for i, args := range []map[string]any{{"http-method": odd}, {"http-method": odd, "out-file": "x"}, {"http-method": "delete"}, {}} {
		if got, _, err := program.Eval(map[string]any{"args": args}); err != nil || got.Value() != (i == 0) {
			t.Errorf("%q: got %v, %v", args, got, err)
		}
	}
}

func TestProposalJSON(t *testing.T) {
	got, err := json.Marshal(Server{}.Tool(define(t, "get_shelf", "Gets a shelf.", "")))
	const want = `{"tool":"get_shelf","class":"read","effects":[],"reason":"its name says \"get\"","read_when":"","repeatable":false,"doubtful":false}`
	if err != nil || string(got) != want {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestParseList(t *testing.T) {
	const array = `[{"name":"a"},` + "\r\n" + `{"name":"é"}]`
	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(array)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for _, text := range []string{
		array, "\ufeff" + array + "\r\n", string(wide), `{"tools":` + array + `}`, `{"jsonrpc":"2.0","id":1,"result":{"tools":` + array + `}}`,
	} {
		if tools, err := ParseList([]byte(text)); err != nil || len(tools) != 2 || tools[1].Text("name") != "é" {
			t.Errorf("%q: got %v, %v", text, tools, err)
		}
	}
	for text, want := range map[string]string{
		``:                          "missing",
		`{"tools":[`:                "not strict JSON",
		`{"prompts":[]}`:            `no "tools" array`,
		`{"error":{"code":-32601}}`: "error response",
		`[{"name":"a"},1]`:          "tool 2",
	} {
		if _, err := ParseList([]byte(text)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func FuzzDefinition(f *testing.F) {
	f.Add("get_a", "Gets and removes it.", `{"properties":{"action":{"$ref":"#/properties/action"},"":1,"_":{"enum":[""]}}}`)
	f.Add("", "use", `[]`)
	f.Fuzz(func(t *testing.T, name, description, input string) {
		def := define(t, name, description, "").With("inputSchema", wire.Value(input))
		if p := (Server{}).Tool(def); p.Effects == nil || p.Reason == "" || p.ReadWhen != "" && p.Class != call.Act {
			t.Errorf("%+v", p)
		}
		for _, finding := range Review("a", []wire.Object{def}, map[string][]string{"b": {name}}) {
			if strings.ContainsAny(finding.Field+finding.Detail, "\x1b\n") {
				t.Errorf("not inert: %+q", finding)
			}
		}
	})
}
