package program

import (
	"encoding/json"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/writehold/writehold/internal/testenv"
)

var awkward = []string{
	"-y", "@a/b@^1.2", `C:\My Files\`, "https://a.example/?a=1&b=%20", "%PATH%", "100%", "!PATH!", `{"a": "b & c"}`,
	`" & echo no & "`, `\"`, "", "a|b<c>(d)", "a,b;c=d", "é",
}

func TestABatchFilesLine(t *testing.T) {
	line, err := batchLine(`C:\Program Files\nodejs\npx.cmd`, []string{"-y", `C:\a b\`, "a&b", "^1", "%X%", `a\"b`, ""})
	const want = `cmd.exe /e:on /v:off /d /s /c ""C:\Program Files\nodejs\npx.cmd" -y "C:\a b\\" "a&b" "^1" ` +
		`"%%cd:~,%X%%cd:~,%" "a\\""b" """`
	if line != want || err != nil {
		t.Errorf("got %s, %v", line, err)
	}
	for _, arg := range []string{"a\nb", "a\rb", strings.Repeat("a", maxLine)} {
		if _, err := batchLine("a.cmd", []string{arg}); err == nil {
			t.Errorf("%.9q was passed", arg)
		}
	}
	for path, want := range map[string]bool{`C:\a.CMD`: true, "a.bat. .": true, "a.cmd.exe": false, "cmd": false} {
		if isBatch(path) != want {
			t.Errorf("%s is a batch file: %v", path, !want)
		}
	}
}

// readBack follows the documented rules of cmd.exe and then of the C runtime. Exposed is what cmd.exe would act on.
func readBack(word string) (arg string, exposed bool) {
	exposed = strings.Contains(strings.ReplaceAll(word, percent, ""), "%")
	word = strings.ReplaceAll(word, percent, "%")
	for i, part := range strings.Split(word, `"`) {
		exposed = exposed || i%2 == 0 && strings.ContainsAny(part, " \t&|<>^(),;=")
	}
	for quoted := false; word != ""; {
		rest := strings.TrimLeft(word, `\`)
		switch slashes := len(word) - len(rest); {
		case !strings.HasPrefix(rest, `"`):
			arg, word = arg+word[:1], word[1:]
		case slashes%2 == 1:
			arg, word = arg+word[:slashes/2]+`"`, rest[1:]
		case quoted && strings.HasPrefix(rest, `""`):
			arg, word = arg+word[:slashes/2]+`"`, rest[2:]
		default:
			arg, word, quoted = arg+word[:slashes/2], rest[1:], !quoted
		}
	}
	return arg, exposed
}

func FuzzAQuotedArgumentIsReadBackAsItself(f *testing.F) {
	for _, arg := range awkward {
		f.Add(arg)
	}
	f.Fuzz(func(t *testing.T, arg string) {
		word := quote(arg)
		if got, exposed := readBack(word); got != arg || exposed || strings.Count(word, `"`)%2 != 0 {
			t.Errorf("%q became %s, which is read as %q", arg, word, got)
		}
	})
}

func TestABatchFileGetsItsArgumentsWhole(t *testing.T) {
	if runtime.GOOS != "windows" {
		t.Skip("only Windows runs batch files")
	}
	node, dir := testenv.Program(t, "node"), filepath.Join(t.TempDir(), "a b&c")
	os.Mkdir(dir, 0o700)
	os.WriteFile(filepath.Join(dir, "args.js"), []byte("console.log(JSON.stringify(process.argv.slice(2)))"), 0o600)
	os.WriteFile(filepath.Join(dir, "shim.cmd"), []byte(`@"`+node+`" "%~dp0args.js" %*`+"\r\n"), 0o600)
	for _, name := range []string{filepath.Join(dir, "shim.cmd"), filepath.Join(dir, "shim"), "./shim"} {
		var got []string
		printed, err := Command(t.Context(), dir, append([]string{name}, awkward...)...).Output()
		if err != nil || json.Unmarshal(printed, &got) != nil || !slices.Equal(got, awkward) {
			t.Errorf("%s printed %s: %v", name, printed, err)
		}
	}
}
