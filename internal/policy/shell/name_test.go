package shell

import (
	"slices"
	"strings"
	"testing"

	"github.com/writehold/writehold/internal/policy/reading"
)

func TestANameSaysWhatACommandRuns(t *testing.T) {
	for line, want := range map[string]string{
		`git -C web commit -am "Fix it"`:     "git commit",
		`git add a && git stash pop`:         "git add, git stash",
		`npm run lint -- --fix`:              "npm run lint",
		`pnpm lint`:                          "pnpm lint",
		`make test docs`:                     "make test docs",
		`npm install; npm i left-pad`:        "npm install, npm i left-pad",
		`gh pr create -R acme/shop -t Title`: "gh pr create --repo acme/shop",
		`python tools/gen.py -v`:             "python tools/gen.py",
		`python -m pytest -q`:                "python -m pytest, pytest",
		`java -jar a.jar`:                    "java -jar a.jar",
		`./scripts/check.sh all`:             "./scripts/check.sh",
		`timeout 60 go test ./...`:           "go test, go test",
		`bash -c 'cd web && npm test'`:       "npm test, cd, npm test",
		`uv run pytest -q`:                   "uv run pytest, pytest",
		`python -c 'print(1)'`:               "",
		"node <<EOF\n1\nEOF":                 "",
		`timeout 5 perl -e 1`:                ", ",
		`python /tmp/x.py`:                   "",
		`sqlite3 a.db 'delete from t'`:       "",
		`ssh web ls`:                         ", ",
		`docker exec db ls`:                  ", ",
		`frobnicate`:                         "",
	} {
		var names []string
		for _, c := range Read(line, reading.Place{Dir: "/project"}).Commands {
			names = append(names, c.Name)
		}
		if got := strings.Join(names, ", "); got != want {
			t.Errorf("%s is named %q, want %q", line, got, want)
		}
	}
}

func TestFlagsOperandsAndRedirections(t *testing.T) {
	script := Read(`git push -uq origin topic 2>&1 >push.log; > /tmp/x; curl -o a x.example; wget x.example`, reading.Place{Dir: "/project"})
	push := script.Commands[0]
	got := slices.Concat(push.Flags, push.Operands, script.Redirections)
	if want := "-u -q origin topic /project/push.log /tmp/x /project/a /project/"; strings.Join(got, " ") != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
