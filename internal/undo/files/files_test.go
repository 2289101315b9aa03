//go:build unix

package files

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/writehold/writehold/internal/approval/change"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/fspath"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/policy"
	"github.com/writehold/writehold/internal/policy/reading"
	"github.com/writehold/writehold/internal/testenv"
)

var onePath = config.Reading{Files: []string{"path"}}

var tools = testenv.Must(policy.Compile(&config.File{Servers: map[string]config.Server{"host": {
	Intents: true,
	Tools: map[string]config.Tool{
		"write": {Class: "act", Reading: onePath, Preview: &config.Preview{After: "args.text"}},
		"edit":  {Class: "act", Reading: onePath, Preview: &config.Preview{Edits: "args.edits"}},
		"patch": {Class: "act", Reading: config.Reading{Patch: "args.text"}},
		"move":  {Class: "act", Reading: config.Reading{Files: []string{"from", "to"}}},
		"mkdir": {Class: "act", Reading: onePath},
	},
}}}))

// A folder is a project, in which scripts for sh stand in for tools and people.
type folder struct {
	testing.TB
	dir string
}

func newFolder(t testing.TB, script string) folder {
	f := folder{t, fspath.Real(t.TempDir())}
	f.sh(script)
	return f
}

func (f folder) sh(script string) {
	f.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = f.dir
	if out, err := cmd.CombinedOutput(); err != nil {
		f.Fatalf("%s: %v: %s", script, err, out)
	}
}

// tree is every name, mode and byte.
func (f folder) tree() (all string) {
	filepath.WalkDir(f.dir, func(path string, entry fs.DirEntry, _ error) error {
		var content []byte
		if entry.Type().IsRegular() {
			content = testenv.Must(os.ReadFile(path))
		}
		all += fmt.Sprintf("%s %v %q\n", path[len(f.dir):], testenv.Must(entry.Info()).Mode(), content)
		return nil
	})
	return all
}

func (f folder) keep(tool, args string, bounds Bounds) (*Copy, error) {
	facts := policy.Facts{Args: testenv.Must(wire.DecodeObject([]byte(args))), Place: reading.Place{Dir: f.dir}}
	return Keep(tools.Tool("host", tool), facts, bounds)
}

// call runs a script in the place of a tool. What it returns has been through the store's encoding.
func (f folder) call(tool, args, script string) (_ *Change, shown *change.Change, err error) {
	c, err := f.keep(tool, args, nil)
	if err != nil {
		return nil, nil, err
	}
	f.sh(script)
	made, err := stored(c).Compare(nil)
	if err != nil {
		return nil, nil, err
	}
	return stored(made), change.Of(tools.Tool("host", tool), []byte("{}"), made.Preview(nil)), nil
}

func stored[T any](value *T) (back *T) {
	if err := json.Unmarshal(testenv.Must(encode(value)), &back); err != nil {
		panic(err)
	}
	return back
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got %v, want an error with %q", err, part)
	}
}

const (
	writeNew = `{"path":"f","text":"new\n"}`
	editTwo  = `{"path":"f","edits":[{"oldText":"two","newText":"2"}]}`
	moveAToB = `{"from":"a","to":"b"}`
)

func TestRestoresEveryByte(t *testing.T) {
	for name, c := range map[string]struct{ before, tool, args, script, shows string }{
		"an edit far down a file": {
			`seq 100 >f; echo two >>f; seq 100 >>f`, "edit", editTwo, `seq 100 >f; echo 2 >>f; seq 100 >>f`,
			"f: 1 line added, 1 removed",
		},
		"a mark, CRLF and no last line ending that the tool lost": {
			`printf '\357\273\277one\r\ntwo\r\nthree' >f`, "edit", editTwo, `printf 'one\n2\nthree\n' >f`, "f: ",
		},
		"mixed line endings": {
			`printf 'one\r\ntwo\n' >f`, "edit", `{"path":"f","edits":[{"oldText":"one\ntwo","newText":"2"}]}`,
			`echo 2 >f`, "f: 2 lines added, 1 removed",
		},
		"Latin-1 that the tool mangled": {
			`printf 'caf\351\ntwo\n' >f`, "edit", editTwo, `printf 'caf\357\277\275\n2\n' >f`, "not UTF-8",
		},
		"a binary file, and its mode": {
			`printf '\0\1\2' >f; chmod 750 f`, "write", writeNew, `rm f; echo new >f`, "mode 750",
		},
		"an empty file": {`: >f`, "write", writeNew, `echo new >f`, "f: 0 lines added, 1 removed"},
		"a file through a link": {
			`echo old >real; ln -s real f`, "write", writeNew, `echo new >f`, "real: 1 line added",
		},
		"a new file in new folders": {
			`mkdir a`, "write", `{"path":"a/b/c/f","text":""}`, `mkdir -p a/b/c; : >a/b/c/f`, "a/b: Removes the folder",
		},
		"new folders":      {``, "mkdir", `{"path":"a/b"}`, `mkdir -p a/b`, "a/b: Removes the folder"},
		"a move":           {`echo x >a`, "move", moveAToB, `mv a b`, "b: Moves to a"},
		"a move over file": {`echo x >a; echo y >b`, "move", moveAToB, `mv a b`, "a: New file, 1 line"},
		"a moved folder": {
			`mkdir -p a/empty a/c; echo x >a/c/1; echo x >a/2; chmod 710 a/c`, "move", moveAToB, `mv a b`,
			"a/empty: New folder",
		},
		"a patch that adds, edits, moves and deletes": {
			`mkdir d; echo one >f; echo gone >d/g`, "patch",
			`{"text":"*** Begin Patch\n*** Add File: n/new\n+new\n*** Update File: f\n*** Move to: m\n@@\n-one\n+1\n` +
				`*** Delete File: d/g\n*** End Patch\n"}`,
			`mkdir n; echo new >n/new; echo 1 >m; rm -r f d`, "d/g: New file, 1 line",
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFolder(t, c.before)
			before := f.tree()
			made, shown, err := f.call(c.tool, c.args, c.script)
			if err != nil {
				t.Fatal(err)
			}
			text := strings.Join(shown.Notes, "\n")
			for _, file := range shown.Files {
				text += "\n" + file.Path + ": " + file.Summary
			}
			if !strings.Contains(text, c.shows) {
				t.Errorf("the preview lacks %q:%s", c.shows, text)
			}
			if _, err := made.Restore(); err != nil || f.tree() != before {
				t.Errorf("%v; got\n%swant\n%s", err, f.tree(), before)
			}
			if begun, err := made.Restore(); begun || err == nil {
				t.Errorf("it was restored a second time: %v", err)
			}
		})
	}
}

func TestOffersNoUndoThatIsUnsureOrPartial(t *testing.T) {
	for want, c := range map[string]struct{ before, tool, args, script string }{
		".env is a credential file":    {``, "write", `{"path":".env","text":""}`, ``},
		"/id_rsa is a credential file": {`mkdir a; : >a/id_rsa`, "move", moveAToB, ``},
		"x.key is a credential file":   {`: >x.key; ln -s x.key f`, "write", writeNew, ``},
		"over the limit of 8 MiB":      {`dd of=f bs=1024 seek=8193 count=0`, "write", writeNew, ``},
		"over the limit of 32 MiB": {
			`mkdir a; for n in 1 2 3 4 5; do dd of=a/$n bs=1024 seek=8000 count=0; done`, "move", moveAToB, ``,
		},
		"over the limit of 1000 files":   {`mkdir a; cd a; touch $(seq 1001)`, "move", moveAToB, ``},
		"as a hard link":                 {`: >f; ln f g`, "write", writeNew, ``},
		"a is a link":                    {`: >f; ln -s f a`, "move", moveAToB, ``},
		"neither a file nor a folder":    {`mkfifo f`, "write", writeNew, ``},
		"cannot tell which files":        {``, "patch", `{"text":"hello"}`, ``},
		"not in it exactly as written":   {`echo one >f`, "edit", editTwo, ``},
		"a formatter or somebody else":   {`echo two >f`, "edit", editTwo, `printf '2\nmine\n' >f`},
		"b is not what the call alone":   {`echo x >a`, "move", moveAToB, `mv a b; echo mine >>b`},
		"did not change on this machine": {`echo old >f`, "write", writeNew, ``},
		"changed nothing":                {`mkdir a`, "mkdir", `{"path":"a"}`, ``},
		"a link that was not there": {
			`mkdir a outside; echo secret >outside/f`, "write", `{"path":"a/f","text":"secret"}`,
			`rmdir a; ln -s outside a`,
		},
	} {
		t.Run(want, func(t *testing.T) {
			_, _, err := newFolder(t, c.before).call(c.tool, c.args, c.script)
			wantError(t, err, want)
		})
	}
}

func TestBoundsApplyWhereALinkLeads(t *testing.T) {
	f := newFolder(t, `mkdir in out; ln -s ../out in/link`)
	_, err := f.keep("write", `{"path":"in/link/f","text":""}`, func(path string) error {
		if !fspath.InsideAsWritten(path, f.dir+"/in") {
			return errors.New("is outside")
		}
		return nil
	})
	wantError(t, err, "in/link/f is outside")
}

func TestLeavesAloneWhatHasChangedSince(t *testing.T) {
	const write, writing = `{"path":"a/f","text":"new\n"}`, `echo new >a/f`
	for name, c := range map[string]struct{ tool, args, script, since, want string }{
		"bytes":           {"write", write, writing, `echo mine >>a/f`, "a/f has changed since"},
		"mode":            {"write", write, writing, `chmod +x a/f`, "a/f has changed since"},
		"removed":         {"write", write, writing, `rm a/f`, "a/f has changed since"},
		"a link for it":   {"write", write, writing, `mv a/f g; ln -s ../g a/f`, "no longer leads where it did"},
		"a link on a way": {"write", write, writing, `mv a c; ln -s c a`, "no longer leads where it did"},
		"its old name":    {"move", `{"from":"a/f","to":"g"}`, `mv a/f g`, `echo mine >a/f`, "a/f has changed since"},
		"its old folder":  {"move", `{"from":"a/f","to":"g"}`, `mv a/f g`, `rmdir a`, "folder that has gone since"},
		"a moved folder":  {"move", moveAToB, `mv a b`, `: >b/mine`, "b/mine has appeared since"},
		"a new folder":    {"mkdir", `{"path":"n"}`, `mkdir n`, `mkdir n/mine`, "n/mine has appeared since"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFolder(t, `mkdir a; echo old >a/f`)
			made, _, err := f.call(c.tool, c.args, c.script)
			if err != nil {
				t.Fatal(err)
			}
			f.sh(c.since)
			left := f.tree()
			begun, err := made.Restore()
			wantError(t, err, c.want)
			if begun || f.tree() != left {
				t.Errorf("it changed the files to\n%s", f.tree())
			}
		})
	}
}

func TestAFolderOnTheWayStaysIfItHoldsMore(t *testing.T) {
	f := newFolder(t, ``)
	made, _, _ := f.call("write", `{"path":"a/f","text":""}`, `mkdir a; : >a/f`)
	f.sh(`: >a/mine`)
	if _, err := made.Restore(); err != nil {
		t.Fatal(err)
	}
	f.sh(`test -e a/mine && test ! -e a/f`)
}

func TestKeepsOnlyTheLinesAroundAnEdit(t *testing.T) {
	f := newFolder(t, `seq 50000 >f; echo two >>f`)
	made, _, _ := f.call("edit", editTwo, `seq 50000 >f; echo 2 >>f`)
	if got := string(made.Steps[0].Was); got != "49998\n49999\n50000\ntwo\n" {
		t.Errorf("it kept %.100q", got)
	}
}

// BenchmarkEdit is all that an edit pays for its undo, but for the store.
func BenchmarkEdit(b *testing.B) {
	for name, lines := range map[string]int{"10 kB": 2200, "8 MB": 1_150_000} {
		b.Run(name, func(b *testing.B) {
			f := newFolder(b, fmt.Sprintf(`seq %d >f; echo two >>f; seq %[1]d >g; echo 2 >>g`, lines))
			for b.Loop() {
				testenv.Must(f.keep("edit", editTwo, nil))
				c := testenv.Must(f.keep("edit", editTwo, nil))
				testenv.Must(encode(c))
				os.Rename(f.dir+"/f", f.dir+"/h")
				os.Rename(f.dir+"/g", f.dir+"/f")
				testenv.Must(c.Compare(nil)).Preview(nil)
				os.Rename(f.dir+"/f", f.dir+"/g")
				os.Rename(f.dir+"/h", f.dir+"/f")
			}
		})
	}
}
