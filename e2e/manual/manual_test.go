package manual

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/writehold/writehold/internal/cli"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/policy"
)

// A page is one Markdown file of the manual.
type page struct {
	path   string
	prose  string // all but the blocks
	blocks []block
}

// A block is fenced code.
type block struct{ language, text string }

var fenced = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$")

func readPage(t *testing.T, path string) page {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	text := strings.ReplaceAll(string(data), "\r\n", "\n")
	p := page{path: path, prose: fenced.ReplaceAllString(text, "")}
	for _, match := range fenced.FindAllStringSubmatch(text, -1) {
		p.blocks = append(p.blocks, block{match[1], match[2]})
	}
	return p
}

func submatches(pattern *regexp.Regexp, text string) (found []string) {
	for _, match := range pattern.FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

// sourcePath is a file or package of this repository, in a code span or as an argument of go.
var sourcePath = regexp.MustCompile("(?: \\./|`)((?:internal|e2e|cmd|bench)/[\\w/.]*\\w)")

func TestManualIsTrueToTheProduct(t *testing.T) {
	t.Parallel()
	top, _ := filepath.Glob("../../*.md")
	docs, _ := filepath.Glob("../../docs/*.md")
	reference, _ := filepath.Glob("../../docs/reference/*.md")
	docs = append(docs, reference...)
	contents := readPage(t, "../../README.md").prose
	checked := map[string]int{}
	for _, path := range append(top, docs...) {
		p := readPage(t, path)
		check := func(kind string, items []string, valid func(string) error) {
			for _, item := range items {
				checked[kind]++
				if err := valid(item); err != nil {
					t.Errorf("%s: the %s %.60q: %v", path, kind, item, err)
				}
			}
		}
		check("policy", p.policies(), loadExample)
		check("command", p.commandLines(), func(line string) error { return cli.CheckLine(commandWords(line)) })
		check("link", submatches(link, p.prose), func(target string) error { return p.follow(t, target) })
		check("part of the source", submatches(sourcePath, fmt.Sprint(p.prose, p.blocks)), func(name string) error {
			_, err := os.Stat(filepath.Join("../..", name))
			return err
		})
		if name := strings.TrimPrefix(filepath.ToSlash(path), "../../"); slices.Contains(docs, path) && !strings.Contains(contents, "("+name) {
			t.Errorf("the README does not link to %s", name)
		}
	}
	if checked["policy"] < 20 || checked["command"] < 100 || checked["link"] < 100 {
		t.Errorf("most of the manual went unchecked: %v", checked)
	}
}

// policies returns the YAML blocks, but for those whose first line is a comment
// that does not say where in a policy they go.
func (p page) policies() (found []string) {
	for _, b := range p.blocks {
		if b.language == "yaml" && (!strings.HasPrefix(b.text, "#") || fragment.MatchString(b.text)) {
			found = append(found, b.text)
		}
	}
	return found
}

// fragment is the comment with which a part of a policy says where it goes.
var fragment = regexp.MustCompile(`^# under (\S+)\n`)

func loadExample(text string) error {
	for _, place := range submatches(fragment, text) {
		for _, key := range slices.Backward(strings.Split(place, ".")) {
			text = strings.ReplaceAll(key+":\n"+text, "\n", "\n  ")
		}
	}
	source, err := config.Parse("example", []byte(text))
	if err != nil {
		return err
	}
	for _, warning := range source.Warnings {
		if !strings.Contains(fmt.Sprint(warning), "no approvers") { // most examples leave them out
			return fmt.Errorf("%v", warning)
		}
	}
	_, err = policy.Check(source)
	return err
}

var (
	codeSpan = regexp.MustCompile("`([^`]+)`")
	// invocation runs from the program's name, where a command can begin, to the first thing that a shell takes for itself.
	invocation = regexp.MustCompile(`(?m)(?:^|[;&|] |\$\(|^\S+=\S+ |-u writehold |go run ./cmd/)writehold ([^$#|>&;()\n]+)`)
	shellWord  = regexp.MustCompile(`(?:'[^']*'|"[^"]*"|\S)+`)
)

// commandLines returns what follows "writehold" in shell blocks and in code spans.
func (p page) commandLines() (lines []string) {
	for _, span := range submatches(codeSpan, p.prose) {
		if !strings.HasSuffix(span, " v1") { // the first line of a signed text
			lines = append(lines, submatches(invocation, strings.ReplaceAll(span, "\n", " "))...)
		}
	}
	for _, b := range p.blocks {
		if b.language == "sh" {
			lines = append(lines, submatches(invocation, b.text)...)
		}
	}
	return lines
}

// commandWords leaves out the brackets around what is optional.
func commandWords(line string) []string {
	return shellWord.FindAllString(strings.NewReplacer("[", "", "]", "").Replace(line), -1)
}

var (
	link        = regexp.MustCompile(`\]\(([^):]+)\)`) // without a scheme
	heading     = regexp.MustCompile(`(?m)^#+ (.*)`)
	notInAnchor = regexp.MustCompile(`[^\w -]`)
)

func (p page) follow(t *testing.T, target string) error {
	file, anchor, hasAnchor := strings.Cut(target, "#")
	path := p.path
	if file != "" {
		path = filepath.Join(filepath.Dir(path), file)
	}
	if _, err := os.Stat(path); err != nil || !hasAnchor {
		return err
	}
	for _, title := range submatches(heading, readPage(t, path).prose) {
		if anchor == strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(title), ""), " ", "-") {
			return nil
		}
	}
	return fmt.Errorf("%s has no such heading", path)
}
