package manual

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/writehold/writehold/e2e/guide"
)

const (
	regenerate     = "go test ./e2e/manual -run TestReference -update"
	beginGenerated = "<!-- Generated from the code by: " + regenerate + " -->\n"
	endGenerated   = "<!-- End of the generated part -->\n"
)

// TestReferenceIsUpToDate also fails if a command, flag, key or code has no description.
func TestReferenceIsUpToDate(t *testing.T) {
	for name, generate := range map[string]func(*testing.T) string{
		"commands.md": commandsReference, "keys.md": keysReference, "codes.md": codesReference,
	} {
		path := "../../docs/reference/" + name
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		old := strings.ReplaceAll(string(data), "\r\n", "\n")
		before, _, _ := strings.Cut(old, beginGenerated)
		_, after, _ := strings.Cut(old, endGenerated)
		fresh := before + beginGenerated + generate(t) + "\n" + endGenerated + after
		switch {
		case fresh == old:
		case !*guide.Update:
			t.Errorf("docs/reference/%s is out of date; run: %s", name, regenerate)
		default:
			if err := os.WriteFile(path, []byte(fresh), 0o644); err != nil {
				t.Fatal(err)
			}
		}
	}
}

var pageName = regexp.MustCompile(`[\w-]+\.md\b`)

// linkPages turns the names of reference pages into links.
func linkPages(text string) string { return pageName.ReplaceAllString(text, "[$0]($0)") }

func capitalize(text string) string { return strings.ToUpper(text[:1]) + text[1:] }

// codesReference has a section for each constant of call.Code, from its comment.
func codesReference(t *testing.T) string {
	file, err := parser.ParseFile(token.NewFileSet(), "../../internal/call/code.go", nil, parser.ParseComments)
	if err != nil {
		t.Fatal(err)
	}
	var page strings.Builder
	for node := range ast.Preorder(file) {
		code, isConstant := node.(*ast.ValueSpec)
		if !isConstant {
			continue
		}
		opening := code.Names[0].Name + " means that "
		text, described := strings.CutPrefix(code.Doc.Text(), opening)
		if !described || !strings.Contains(text, "sent") {
			t.Fatalf("a code needs a comment that begins %q, and says whether anything was sent", opening)
		}
		name := strings.Trim(code.Values[0].(*ast.BasicLit).Value, `"`)
		fmt.Fprintf(&page, "\n### `%s`\n\n%s", name, linkPages(capitalize(text)))
	}
	return page.String()
}
