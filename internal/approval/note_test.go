package approval

import (
	"strings"
	"testing"

	"github.com/writehold/writehold/internal/approval/preview"
	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/gate/check"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/policy"
	"github.com/writehold/writehold/internal/testenv"
)

func caseOf(c *call.Call, arguments string) *Case {
	const text = `servers:
  docs: {site: [docs.example]}
  host:
    intents: true
    tools:
      Bash: {class: act, shell: args.command}
      delete: {class: act, effects: [destructive]}
      move_file: {class: act, files: [source, destination]}`
	file := testenv.Must(config.Parse("policy.yaml", []byte(text))).File
	snapshot := &authority.Snapshot{File: file, Policy: testenv.Must(policy.Compile(file))}
	k := &Case{Call: c, Snapshot: snapshot, Tool: snapshot.Policy.For(c)}
	args := testenv.Must(wire.DecodeObject(wire.Value(arguments)))
	k.Facts = check.NewFacts(c, k.Tool, args, preview.Preview{}, &k.Payload.Paths, call.Now())
	return k
}

func TestNoteOfARequestHasNoQueryOrHeader(t *testing.T) {
	const arguments = `{"method":"GET","host":"docs.example","path":"/a","query":{"sig":"plum"},` +
		`"headers":{"X-Api-Key":"plum"},"wire":{"query":"sig=plum"}}`
	k := caseOf(&call.Call{Server: "docs", Tool: "GET", Class: call.Read}, arguments)
	noted := NoteOf(new(k.Checked()), wire.Value(arguments), &k.Payload.Paths)
	row := RowOfRead(k.Snapshot, k.Call, noted)
	if strings.Contains(string(noted), "plum") || row.Does != "sends GET docs.example/a" {
		t.Errorf("the note %s says %q", noted, row.Does)
	}
}

// Under exec the gate may have refused each request, whatever the command's status was.
func TestConfinedCommandLeavesHostsAndPushesToItsRequests(t *testing.T) {
	const arguments = `{"command":"git push origin main; curl https://docs.example; true"}`
	for sandbox, want := range map[call.Sandbox]int{{}: 1, {Project: "shop"}: 0} {
		c := &call.Call{Server: "host", Tool: "Bash", Intent: true, Sandbox: sandbox, State: call.Succeeded}
		if touched := caseOf(c, arguments).Row().Touched; len(touched.Hosts) != want || len(touched.Branches) != want {
			t.Errorf("in the sandbox %v, it touched %+v", sandbox, touched)
		}
	}
}

func TestRowGivesNestedValuesOnce(t *testing.T) {
	for tool, c := range map[string]struct{ arguments, want string }{
		"create": {`{"entities":[{"name":"Ada","facts":["a","b"]},{"name":"` + strings.Repeat("x", 60) + `"}]}`,
			`entities (facts "a" and "b", name "Ada") and 1 more`},
		"delete": {`{"names":["Old"]}`, `RISKY: discards something; names "Old"`},
	} {
		row := caseOf(&call.Call{Server: "host", Tool: tool}, c.arguments).Row()
		if got := row.AboutWithRisk(); got != c.want {
			t.Errorf("%s says %s", tool, got)
		}
	}
}

func TestMoveReadsNoFile(t *testing.T) {
	c := &call.Call{Server: "host", Tool: "move_file"}
	touched := caseOf(c, `{"source":"/srv/a","destination":"/srv/b"}`).Row().Touched
	if len(touched.FilesRead) != 0 || len(touched.FilesChanged) != 2 {
		t.Errorf("it touched %+v", touched)
	}
}
