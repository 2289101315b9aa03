package shell

import (
	"os"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/writehold/writehold/internal/policy/reading"
	"github.com/writehold/writehold/internal/testenv"
)

var place = reading.Place{Dir: "/project", Home: "/home/me"}

// classOf describes a script as the headings of testdata/commands.txt do.
func classOf(script *Script) string {
	words := []string{"read"}
	if script.Changes {
		words[0] = "act"
	}
	if script.External {
		words = append(words, "external")
	}
	for _, kind := range reading.Kinds {
		if script.Has(kind) {
			words = append(words, string(kind))
		}
	}
	return strings.Join(words, " ")
}

// examples returns each command of testdata/commands.txt with its heading.
func examples() (list [][2]string) {
	heading := ""
	for line := range strings.Lines(string(testenv.Must(os.ReadFile("testdata/commands.txt")))) {
		line = strings.TrimRight(line, "\r\n")
		if next, found := strings.CutPrefix(line, "== "); found {
			heading = next
		} else if line != "" && line[0] != '#' {
			list = append(list, [2]string{strings.ReplaceAll(line, "⏎", "\n"), heading})
		}
	}
	return list
}

func TestClasses(t *testing.T) {
	for _, example := range examples() {
		script := Read(example[0], place)
		if got := classOf(script); got != example[1] {
			t.Errorf("%q is %s, want %s %v", example[0], got, example[1], script.Risks)
		}
	}
}

func TestSummary(t *testing.T) {
	for command, want := range map[string]string{
		"npm test && git push origin main":  "pushes main to origin, after npm test",
		"git push":                          "runs git push",
		"grep -n a /project/b.go | head -5": "runs grep -n a b.go | head -5",
		"cd sub; echo start; make; ls | wc": "runs make, after cd sub, then ls | wc",
		"echo a >> ~/.bashrc":               "writes ~/.bashrc",
		"ls; git stash drop; git push":      "deletes a stash (git stash drop), after ls, then git push",
		"sudo rm -rf /srv":                  "deletes /srv and all that is in it (sudo rm -rf /srv)",
		"bash -c 'make && git push a b'":    "pushes b to a, after make",
		"ls a; ls b; ls c; ls d; make":      "runs make, after ls a; ls b; ls c and 1 other",
		"git commit -m 'One\n\nTwo'":        `runs git commit -m "One Two"`,
		"git push '$2' '$0'":                "pushes $0 to $2",
		"psql -c 'delete from t'":           `deletes every row of t (psql -c "delete from t")`,
		"git rebase -x make main":           "runs git rebase -x make main, then make",
		"frob a":                            "runs frob, a program that writehold does not know (frob a)",
		"a=1":                               "runs no program",

		"npm run migrate": "runs npm run migrate, which is named for deploying, publishing or migrating",
	} {
		if got := Read(command, place).Summary; got != want {
			t.Errorf("%q:\n got %s\nwant %s", command, got, want)
		}
	}
}

// filesOf writes each file as use:path, with * for a pattern, / for all below it and ? if it is not known.
func filesOf(script *Script) string {
	var list []string
	for _, file := range script.Files {
		marks := map[bool]string{true: "*"}[file.Pattern] + map[bool]string{true: "/"}[file.Below] +
			map[bool]string{true: "?"}[file.Unknown]
		list = append(list, string(file.Use)+marks+":"+strings.Replace(file.Path, place.Dir, "P", 1))
	}
	return strings.Join(list, " ")
}

func TestFiles(t *testing.T) {
	for command, want := range map[string]string{
		`cat .e"n"v ~/a $HOME/b /c`:             "read:P/.env read:/home/me/a read:/home/me/b read:/c",
		`cat .e* 'a*'b? ./{c,d}`:                `read*:P/.e* read*:P/a\*b? read:P/c read:P/d`,
		`cat "$f"`:                              "read?:$f",
		"grep -e a b; grep c d; grep -l e f":    "read:P/b read:P/d list:P/f",
		"grep -r a":                             "read/:P",
		"ls | rg a":                             "",
		"sort < a > b 2> /dev/null":             "read:P/a write:P/b",
		"sed -i.bak p a":                        "read:P/a write:P/a",
		"sed -i '' /a/d b":                      "read:P/b write:P/b",
		"sed 'r .env'":                          "read:P/.env",
		"git show HEAD:.env":                    "read:P/.env",
		"git -C sub commit -F m":                "work:P/sub read:P/sub/m",
		"cp settings.json .claude":              "read:P/settings.json write:P/.claude write:P/.claude/settings.json",
		"cp .env.example .env":                  "read:P/.env.example write:P/.env",
		"cp a b c":                              "read:P/a read:P/b write:P/c write:P/c/a write:P/c/b",
		"git add -f .env":                       "work:P read:P/.env",
		"sh .husky/a; sh ../b/c":                "work:P list:P/.husky/a list:P/../b/c work:P/../b",
		"mv a b.txt":                            "read:P/a delete:P/a write:P/b.txt",
		"rm -r a":                               "delete/:P/a",
		"curl -F f=@.env -o out a":              "read:P/.env write:P/out",
		"curl file:///a%20b":                    "read:/a b",
		"frob .env":                             "read:P/.env",
		"bash /tmp/a.sh":                        "work:P list:/tmp/a.sh",
		"bash /opt/a.sh":                        "work:P list:/opt/a.sh work:/opt",
		`python -c 'open("a", "w"); open("b")'`: "work:P write:P/a read:P/b",
		"docker run -v ~/a:/a -v b:/b image":    "work:/home/me/a",
		"ssh host 'cat ~/.ssh/key > copy'":      "read?:~/.ssh/key",

		"cd sub && cat ../a; cat b":     "read:P/sub/../a read:P/sub/b",
		"(cd /etc; cat a); cat b":       "read:/etc/a read:P/b",
		"cd sub | cat; cat a":           "read:P/a",
		"sh -c 'cd sub'; cat a":         "read:P/a",
		"pushd sub; cat a; popd; cat b": "read:P/sub/a read:P/b",
		"cd sub || exit; cat a":         "read:P/sub/a",
		"cd sub || cat a; cat b":        "read?:a read?:b",
		"ls && cd sub; cat a":           "read?:a",
		"if ls; then cd sub; fi; cat a": "read?:a",
		"cd $d; cat a":                  "read?:a",

		"for f in a b; do cat $f; done":           "read:P/a read:P/b",
		`for f in s/*.c; do touch "o/$f.o"; done`: "write*:P/o/s/*.c.o",
		"f=a; ls && f=.env; cat $f":               "read:P/.env read:P/a read?:$f",
		"echo .env | xargs cat":                   "read:P/.env read?:…",
		"cat $(cat list)":                         "read:P/list read?:$(cat list)",
		"find s -name '.env*' | xargs cat":        "list/:P/s read/:P/s read*:P/s/.env* read*:P/s/.env",
		`find s -exec touch {} \;`:                "list/:P/s write/:P/s",
		"cat $(ls ~/.ssh/* | head -1)":            "list*:/home/me/.ssh/* read*/:/home/me/.ssh/*",
	} {
		if got := filesOf(Read(command, place)); got != want {
			t.Errorf("%q:\n got %s\nwant %s", command, got, want)
		}
	}
	if got := filesOf(Read("cd sub; cat a ~/b", reading.Place{})); got != "read:sub/a read?:~/b" {
		t.Errorf("with no place: got %s", got)
	}
}

// unnamed leaves out what name_test.go is about.
func unnamed(commands []Command) []Command {
	for i := range commands {
		commands[i].Name, commands[i].Flags, commands[i].Operands = "", nil, nil
	}
	return commands
}

func TestCommands(t *testing.T) {
	script := Read(`cd sub && env A=1 /usr/bin/git push origin "$(git branch --show-current)" > /dev/null`, place)
	push := []string{"push", "origin", `"$(git branch --show-current)"`}
	want := []Command{
		{Program: "cd", Args: []string{"sub"}, Dir: "/project"},
		{Program: "git", Args: []string{"branch", "--show-current"}, Dir: "/project/sub"},
		{
			Program: "env", Args: append([]string{"A=1", "/usr/bin/git"}, push...), Computed: []int{4},
			Dir: "/project/sub", Wrapper: true, Changes: true, External: true,
		},
		{Program: "git", Args: push, Computed: []int{2}, Dir: "/project/sub", Changes: true, External: true},
	}
	if !reflect.DeepEqual(unnamed(script.Commands), want) {
		t.Errorf("got  %+v\nwant %+v", script.Commands, want)
	}
	if last := script.Commands[3]; !last.Literal(1) || last.Literal(2) {
		t.Error("only the branch is known when it runs")
	}
}

func TestLastCommand(t *testing.T) {
	const message = "git commit -m \"$(cat <<'EOF'\nIt's $done\nEOF\n)\""
	for command, want := range map[string]Command{
		message: {Program: "git", Args: []string{"commit", "-m", "It's $done"}, Dir: "/project", Changes: true},

		"echo a > b":           {Program: "echo", Args: []string{"a"}, Dir: "/project", Redirected: true, Changes: true},
		"gh pr diff > b":       {Program: "gh", Args: []string{"pr", "diff"}, Dir: "/project", External: true},
		"GIT_DIR=a git status": {Program: "git", Args: []string{"status"}, Dir: "/project", Steered: true},
		"ssh host git reset --hard": {
			Program: "git", Args: []string{"reset", "--hard"}, Changes: true, External: true, Destructive: true,
		},
	} {
		commands := unnamed(Read(command, place).Commands)
		if got := commands[len(commands)-1]; !reflect.DeepEqual(got, want) {
			t.Errorf("%q:\n got %+v\nwant %+v", command, got, want)
		}
	}
}

// The preset asks if any one command both changes something and is external.
func TestADownloadIsNoWriteToAnotherSystem(t *testing.T) {
	for command, want := range map[string]bool{
		"curl -o a a.example":                  false,
		"curl -O a.example/a":                  false,
		"wget -P sub a.example":                false,
		"timeout 5 curl -o a a.example":        false,
		"sh -c 'gh pr view && make'":           false,
		"curl -o a -d b a.example":             true,
		"curl -o a -T b a.example":             true,
		"curl -o a *":                          true,
		"wget --post-data=a a.example":         true,
		"sh -c 'gh pr view; git push'":         true,
		"docker -H b.example exec a wget b.cc": true,
	} {
		script := Read(command, place)
		got := slices.ContainsFunc(script.Commands, func(c Command) bool { return c.Changes && c.External })
		if got != want || !script.Changes || !script.External {
			t.Errorf("%q is %s, with %+v", command, classOf(script), script.Commands)
		}
	}
}

func TestURLs(t *testing.T) {
	for command, want := range map[string]string{
		"curl -H 'a: b' https://a.example/?q localhost:1": "https://a.example/?q http://localhost:1",
		"curl -x a.example localhost":                     "tcp://a.example http://localhost",
		"git clone https://a.example/b c":                 "https://a.example/b",
		"git ls-remote git@a.example:b":                   "ssh://git@a.example/b",
		"psql -h 127.0.0.1 -l":                            "",
		"git push origin a:b":                             "",
		"git commit -m https://a.example":                 "",
		"dig a.example; ssh b.example ls":                 "tcp://a.example tcp://b.example",
		"scp a b.example:c":                               "ssh://b.example",
		"gh api --hostname a.example b":                   "tcp://a.example",
		"gh pr view https://a.example/b/c/pull/1":         "https://a.example/b/c/pull/1",
		"npm view --registry=https://a.example b":         "https://a.example",
		"cat < /dev/udp/a.example/53":                     "udp://a.example",
	} {
		if got := strings.Join(Read(command, place).URLs, " "); got != want {
			t.Errorf("%q: got %q, want %q", command, got, want)
		}
	}
}

func TestReadArgv(t *testing.T) {
	for want, argv := range map[string][]string{
		"read":           {"echo", "$(touch a)", ">", "b"},
		"act loses_work": {"bash", "-lc", "git reset --hard"},
		"act external":   {"git", "push"},
	} {
		if got := classOf(ReadArgv(argv, place)); got != want {
			t.Errorf("%q is %s, want %s", argv, got, want)
		}
	}
}

func TestAProjectInATemporaryFolderIsNotDisposable(t *testing.T) {
	for _, command := range []string{"rm -rf src", "rm -rf .", "rm -rf /tmp/work", "rm -rf /tmp/w*", "rm -rf .."} {
		if !Read(command, reading.Place{Dir: "/tmp/work/project"}).Has(reading.LosesWork) {
			t.Errorf("%q loses no work", command)
		}
	}
}

func BenchmarkRead(b *testing.B) {
	const command = `cd web && npm test 2>&1 | tail -20 && git add -A && git commit -m "Mend the form"`
	b.Run("first", func(b *testing.B) {
		for b.Loop() {
			table.once = sync.Once{}
			Read(command, place)
		}
	})
	b.Run("later", func(b *testing.B) {
		for b.Loop() {
			Read(command, place)
		}
	})
}
