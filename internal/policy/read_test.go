package policy

import (
	"fmt"
	"strings"
	"testing"

	"github.com/writehold/writehold/internal/lib/fspath"
	"github.com/writehold/writehold/internal/policy/reading"
)

const filesPolicy = `
servers:
  work:
    command: [work-mcp]
    tools:
      grep: {class: read, files: [path]}
      grep_search: {class: read, files: [includePattern]}
      read_many_files: {class: read, files: [include]}
      read: {class: read, files: [path]}
      find_in_file: read
      search_files: read
      convert: {class: act, files: [output_path]}
      run: {class: act, shell: args.command}
      write: {class: act, files: [path]}
  globbed:
    command: [work-mcp]
    tools:
      "*": act
      "run_*": {class: act, effects: [external], shell: args.command}
      "run_in_*_folder": act
      "apply_*": {class: act, patch: args.patch}
      "apply_*_later": act
rules:
  - {name: safe, allow: "globbed.*", when: 'size(risks) == 0 && shell.commands.all(c, c.program == "ls")'}`

// at returns the facts of a call in a project that has these credential files, on a disk without links.
func at(t *testing.T, place reading.Place, args string, credentials ...string) Facts {
	return Facts{
		Args: object(t, args), Place: place,
		Roots:  func() ([]string, bool) { return []string{place.Dir}, true },
		Inside: fspath.InsideAsWritten,
		Reaches: func(file reading.File) []string {
			if file.Pattern {
				return credentials
			}
			return nil
		},
	}
}

var shop = reading.Place{Dir: "/home/dana/shop", Home: "/home/dana"}

func TestToolsFindCredentialsHoweverTheyAreNamed(t *testing.T) {
	p := load(t, filesPolicy)
	for _, c := range []struct {
		tool, args string
		want       bool
	}{
		{"grep", `{"path":"api","glob":".env*"}`, true},
		{"grep", `{"glob":"**/*.pem"}`, true},
		{"grep_search", `{"includePattern":"**/.env*"}`, true},
		{"read_many_files", `{"include":["api/**/.env*"]}`, true},
		{"read", `{"path":"notes://a/../../.env"}`, true},
		{"find_in_file", `{"path":".env","text":"="}`, true},
		{"search_files", `{"path":".env","regex":"="}`, true},
		{"convert", `{"input_path":".env","output_path":"a.txt"}`, true},

		{"grep", `{"glob":"!.env*"}`, false},
		{"grep", `{"glob":".env.example"}`, false},
		{"read", `{"path":"https://example.com/.env"}`, false},
		{"search_files", `{"path":"~","pattern":"*.go"}`, false},
		{"convert", `{"input_path":"/usr/share/a.md","output_path":"a.txt"}`, false},
	} {
		r := p.Tool("work", c.tool).Read(at(t, shop, c.args))
		if r.Has(reading.ReadsCredentials) != c.want || !c.want && r.Risks != nil {
			t.Errorf("%s %s: %v", c.tool, c.args, r.Risks)
		}
	}
}

func TestAFilterDoesNotMakeASearchRiskier(t *testing.T) {
	p := load(t, filesPolicy)
	for tool, args := range map[string]string{
		"grep": `{"glob":"*.json"}`, "grep_search": `{"includePattern":"*.json"}`,
	} {
		if r := p.Tool("work", tool).Read(at(t, shop, args, shop.Dir+"/credentials.json")); r.Risks != nil {
			t.Errorf("%s: %v", tool, r.Risks)
		}
	}
	whole := at(t, shop, `{"include":["*.json"]}`, shop.Dir+"/credentials.json")
	if !p.Tool("work", "read_many_files").Read(whole).Has(reading.ReadsCredentials) {
		t.Error("reading every file that matches reads the credentials")
	}
}

func TestGlobsThatDisagreeDoNotHideACallsText(t *testing.T) {
	p := load(t, filesPolicy)
	for tool, args := range map[string]string{
		"run_shell":         `{"command":"git push --force"}`,
		"run_in_the_folder": `{"command":"git push --force"}`,
		"apply_it_later":    `{"patch":"*** Begin Patch\n*** Add File: /etc/x\n+x\n*** End Patch"}`,
	} {
		entry, facts := p.Tool("globbed", tool), at(t, shop, args)
		r := entry.Read(facts)
		if d := summary(entry.Decide(facts)); d != "ask default" || !r.Destructive {
			t.Errorf("%s: %s, %v", tool, d, r.Risks)
		}
	}
	if class, _ := p.Tool("globbed", "run_shell").ClassOf(at(t, shop, `{"command":"ls"}`)); !class.Acts() {
		t.Error("one glob made a read of what another calls an act")
	}
}

func TestARiskIsShortHoweverLongThePath(t *testing.T) {
	args := fmt.Sprintf(`{"path":"/opt/%s.git/config","content":""}`, strings.Repeat("long/", 10_000))
	for _, risk := range load(t, filesPolicy).Tool("work", "write").Read(at(t, shop, args)).Risks {
		if len(risk.Text) > 500 || !strings.Contains(risk.Text, ".git/config, which") {
			t.Errorf("%s has %d bytes", risk.Kind, len(risk.Text))
		}
	}
}

func TestOrdinaryPathsOfWindowsHaveNoRisk(t *testing.T) {
	place := reading.Place{Dir: "C:/Users/dana/shop", Home: "C:/Users/dana"}
	for path, risks := range map[string]int{
		"/c/Users/dana/shop/a.go": 0, "C:/Users/dana/AppData/Local/Temp/a.txt": 0, "/c/Users/dana/a.go": 1,
		"/tmp/a.txt": 0,
	} {
		facts := at(t, place, `{"command":"touch `+path+`"}`)
		facts.Inside = func(path, folder string) bool { return fspath.InsideAsWritten("/"+path, "/"+folder) }
		if r := load(t, filesPolicy).Tool("work", "run").Read(facts); len(r.Risks) != risks {
			t.Errorf("%s: %v", path, r.Risks)
		}
	}
}
