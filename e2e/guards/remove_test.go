// Package guards shows that a test fails when the guard of a promise is switched
// off. It builds once, from an overlay that adds the switches, so the product has none.
package guards

import (
	"encoding/json"
	"flag"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/writehold/writehold/internal/gate/check"
)

var remove = flag.Bool("remove", false, "take out each guard in turn, and run the test that should notice")

var root, _ = filepath.Abs("../..")

// A guard is the code that keeps a part of a promise. One that is backed by
// another has more than one switch.
type guard struct {
	promise  int // its number in docs/concepts.md
	name     string
	test     string // its folder and its name
	switches []off
}

// An off names a check in the gate's table, or else a function and a statement to run before its body.
type off struct {
	check            string
	pkg, fn, instead string // pkg is below internal, and fn is Name or Receiver.Name
}

func without(checks ...string) (switches []off) {
	for _, name := range checks {
		switches = append(switches, off{check: name})
	}
	return switches
}

func in(pkg, fn, instead string) []off { return []off{{pkg: pkg, fn: fn, instead: instead}} }

const (
	removalPath = "github.com/writehold/writehold/internal/removal"
	// removal is the package that the overlay adds.
	removal = `package removal
import "os"
func Of(guard string) bool { return guard == os.Getenv("WRITEHOLD_TEST_WITHOUT") }`
)

func TestEveryPromiseAndCheckHasAGuard(t *testing.T) {
	for promise := 1; promise <= 12; promise++ {
		if !slices.ContainsFunc(guards, func(g guard) bool { return g.promise == promise }) {
			t.Errorf("promise %d has no guard", promise)
		}
	}
	var switchedOff []string
	for _, g := range guards {
		folder, name, _ := strings.Cut(g.test, " ")
		if path, _ := findFunc(t, folder, name); path == "" {
			t.Errorf("%s: there is no test %s", g.name, g.test)
		}
		for _, s := range g.switches {
			if s.check != "" {
				switchedOff = append(switchedOff, s.check)
			}
		}
	}
	slices.Sort(switchedOff)
	if got, want := slices.Compact(switchedOff), slices.Sorted(slices.Values(check.Names())); !slices.Equal(got, want) {
		t.Errorf("the guards switch off the checks %v, and the table has %v", got, want)
	}
	switched(t)
}

func TestRemovingAGuardFailsItsTest(t *testing.T) {
	if !*remove {
		t.Skip("give -remove; see docs/reference/faults.md")
	}
	b := newBuild(t)
	passes := map[string]bool{}
	for _, g := range guards {
		t.Run(fmt.Sprint(g.promise, " ", g.name), func(t *testing.T) {
			_, name, _ := strings.Cut(g.test, " ")
			if !passes[g.test] {
				if out := b.run(t, g.test, ""); !strings.Contains(out, "--- PASS: "+name+" ") {
					t.Fatalf("%s does not pass with the guard in place:\n%s", name, out)
				}
				passes[g.test] = true
			}
			out := b.run(t, g.test, g.name)
			if !strings.Contains(out, "--- FAIL: "+name+" ") {
				t.Fatalf("%s does not notice:\n%s", name, out)
			}
			_, complaint, _ := strings.Cut(out, ".go:") // for a reader to see that it failed for the right reason
			complaint, _, _ = strings.Cut(complaint, "\n")
			t.Logf("%s fails at line %.200s", name, complaint)
		})
	}
}

// switched returns the files of the overlay, by path.
func switched(t *testing.T) map[string]string {
	files := map[string]string{filepath.Join(root, "internal/removal/removal.go"): removal}
	var drops string
	for _, g := range guards {
		for _, s := range g.switches {
			if s.check != "" {
				drops += fmt.Sprintf("|| c.name == %q && removal.Of(%q)", s.check, g.name)
				continue
			}
			path, body := findFunc(t, filepath.Join("internal", s.pkg), s.fn)
			if path == "" {
				t.Errorf("%s: %s has no function %s; bring e2e/guards/guards_test.go up to date", g.name, s.pkg, s.fn)
				continue
			}
			if files[path] == "" {
				files[path] = strings.Replace(read(t, path), "\nimport ", fmt.Sprintf("\nimport %q; import ", removalPath), 1)
			}
			// Nothing adds a line, so the body still begins where it did.
			lines := strings.Split(files[path], "\n")
			line := lines[body.Line-1]
			lines[body.Line-1] = fmt.Sprintf("%s if removal.Of(%q) { %s }; %s", line[:body.Column], g.name, s.instead, line[body.Column:])
			files[path] = strings.Join(lines, "\n")
		}
	}
	files[filepath.Join(root, "internal/gate/check/removal.go")] = fmt.Sprintf(`package check
import ("slices"; %q)
func init() { table = slices.DeleteFunc(table, func(c check) bool { return false %s }) }`, removalPath, drops)
	return files
}

// A build is the product and its tests, with the switches in.
type build struct {
	dir string
	env []string
}

func newBuild(t *testing.T) build {
	dir := t.TempDir()
	write := func(name string, content []byte) string {
		path := filepath.Join(dir, name)
		if err := os.WriteFile(path, content, 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	replace := map[string]string{}
	for path, text := range switched(t) {
		replace[path] = write(fmt.Sprint(len(replace), ".go"), []byte(text))
	}
	overlay, _ := json.Marshal(map[string]any{"Replace": replace}) // only strings
	// In GOFLAGS the overlay also reaches the harness's own build of the binary.
	return build{dir, append(os.Environ(), "WRITEHOLD_TEST_BIN="+dir, "GOFLAGS="+os.Getenv("GOFLAGS")+" -overlay="+write("overlay.json", overlay))}
}

// run returns what a test prints without the named guard.
func (b build) run(t *testing.T, test, without string) string {
	folder, name, _ := strings.Cut(test, " ")
	command := func(argv ...string) ([]byte, error) {
		cmd := exec.Command(argv[0], argv[1:]...)
		cmd.Dir, cmd.Env = filepath.Join(root, folder), append(slices.Clip(b.env), "WRITEHOLD_TEST_WITHOUT="+without)
		return cmd.CombinedOutput()
	}
	program := filepath.Join(b.dir, strings.ReplaceAll(folder, "/", "-")+".test")
	if _, err := os.Stat(program); err != nil {
		if out, err := command("go", "test", "-c", "-vet=off", "-o", program); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
	}
	out, _ := command(program, "-test.v", "-test.timeout=5m", "-test.run=^"+name+"$")
	return string(out)
}

// findFunc returns the file of a folder that has a function, and where its body opens. The path is empty if none does.
func findFunc(t *testing.T, folder, name string) (path string, body token.Position) {
	paths, _ := filepath.Glob(filepath.Join(root, folder, "*.go"))
	for _, path := range paths {
		positions := token.NewFileSet()
		file, err := parser.ParseFile(positions, path, read(t, path), parser.SkipObjectResolution)
		if err != nil {
			t.Fatal(err)
		}
		for _, declaration := range file.Decls {
			fn, ok := declaration.(*ast.FuncDecl)
			if !ok {
				continue
			}
			own := fn.Name.Name
			if fn.Recv != nil {
				own = strings.TrimPrefix(types.ExprString(fn.Recv.List[0].Type), "*") + "." + own
			}
			if own == name {
				return path, positions.Position(fn.Body.Lbrace)
			}
		}
	}
	return "", body
}

func read(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}
