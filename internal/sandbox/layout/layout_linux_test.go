package layout

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/writehold/writehold/internal/hook/hostdef"
	"github.com/writehold/writehold/internal/testenv"
)

const secret = "Planted7Secret9Value"

// machine returns a request for a new home folder with these files, and a project in it.
func machine(t testing.TB, files map[string]string) Request {
	home := testenv.Must(filepath.EvalSymlinks(t.TempDir()))
	files["project/README"] = ""
	for name, text := range files {
		if err := writeFile(home+"/"+name, strings.ReplaceAll(text, "SECRET", secret)); err != nil {
			t.Fatal(err)
		}
	}
	return Request{Dir: home + "/project", Home: home, Store: home + "/state/exec", Private: []string{home + "/state"}}
}

func prepare(t testing.TB, request Request) *Layout {
	t.Helper()
	l, err := Prepare(request)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { l.Finish() })
	return l
}

func TestEachAgentIsAHostThatHasAFolder(t *testing.T) {
	for name := range table().Agents {
		if hostdef.Named(name) == nil {
			t.Errorf("no host is named %s", name)
		}
	}
}

func TestSettingsKeepTheirMirrorAndLoseTheirSecrets(t *testing.T) {
	files := map[string]string{
		".npmrc":                    "\uFEFF_auth=SECRET\nregistry=https://mirror.test/\n//mirror.test/:_password = \"SECRET\"\nalways-auth=true",
		".yarnrc":                   "registry \"https://mirror.test/\"\n\"//mirror.test/:_authToken\" \"SECRET\"\n",
		".yarnrc.yml":               "npmRegistryServer: https://mirror.test/\nnpmAuthToken: SECRET\nnpmAuthIdent: \"a:SECRET\"\n",
		".bunfig.toml":              "[install]\nregistry = { url = \"https://mirror.test/\", token = \"SECRET\" }\n",
		".cargo/config.toml":        "[registries.a]\nindex = \"sparse+https://SECRET@mirror.test/\"\ntoken = \"SECRET\"\n",
		".config/go/env":            "GOPROXY=https://a:SECRET@mirror.test/,direct\n",
		".gradle/gradle.properties": "repo=https://mirror.test/\nrepoPassword=SECRET\nsigning.key SECRET\napiKey:SECRET\n",
		".bundle/config":            "BUNDLE_MIRROR__ALL: \"https://mirror.test/\"\nBUNDLE_GEMS__TEST: \"a:SECRET\"\n",
		".condarc":                  "channels:\n  - https://mirror.test/t/SECRET/main\n",
		".m2/settings.xml": "<settings><!-- SECRET --><url>https://mirror.test/</url><sonar.token>SECRET</sonar.token>" +
			"<servers><server><value>SECRET</value></server></servers></settings>",
		".nuget/NuGet/NuGet.Config": `<configuration><add value="https://mirror.test/"/><add key="http_proxy.password" value="SECRET" />` +
			`<packageSourceCredentials><add value="SECRET"/></packageSourceCredentials></configuration>`,
	}
	names := keys(files)
	l := prepare(t, machine(t, files))
	for _, name := range names {
		if text := l.copies[l.home+"/"+name]; strings.Contains(text, secret) ||
			!strings.Contains(text, "https://mirror.test/") {
			t.Errorf("%s is %q", name, text)
		}
	}
}

func TestVariables(t *testing.T) {
	request := machine(t, map[string]string{})
	kept := []string{"LANG=C.UTF-8", "MAX_TOKENS=4096", "TOKENIZERS_PARALLELISM=false", "GIT_AUTHOR_NAME=Dana Doe",
		"LS_COLORS=di=01;34:*.key=00", "KUBECONFIG=/a/b", "OPENAI_API_KEY=own", "LISTED_TOKEN=listed",
		"GOFLAGS=-mod=mod",
		"CLAUDE_CODE_MAX_OUTPUT_TOKENS=32000", "PATH=/usr/bin:/opt/a-key/bin", "GIT_CONFIG_COUNT=1"}
	dropped := []string{"AWS_SECRET_ACCESS_KEY=", "PGPASSWORD=", "MYSQL_PWD=", "npm_config__auth=",
		"ANTHROPIC_API_KEY=",
		"DSN=host=db password=", "MAVEN_OPTS=-Xmx1g -Drepo.password=", "SENTRY_DSN=https://a.test/?token=", "TMUX=",
		"GIT_CONFIG_VALUE_0=", "SLACK_WEBHOOK=https://a.test/", "DOCKER_AUTH_CONFIG="}
	request.Env = append(slices.Clone(kept), "GIT_CONFIG_COUNT=2", "GIT_CONFIG_KEY_0=http.extraHeader",
		"GIT_CONFIG_KEY_1=a.b", "HELD2=x held-value")
	for _, start := range dropped {
		request.Env = append(request.Env, start+secret)
	}
	request.Command, request.Pass, request.Secrets = []string{"npx", "-y", "@openai/codex@1"},
		[]string{"LISTED_TOKEN"}, []string{"held-value"}
	l := prepare(t, request)
	for _, variable := range append(slices.Clone(kept), "GIT_CONFIG_KEY_0=a.b") {
		if !slices.Contains(l.Env, variable) {
			t.Errorf("%s is missing", variable)
		}
	}
	if l.Sees(secret) || l.Sees("held-value") || !l.Sees("listed") {
		t.Errorf("the variables are %q", l.Env)
	}
}

func TestFacts(t *testing.T) {
	request := machine(t, map[string]string{"sdk/a": "", "sdk/token": "", "data/a": "", ".ssh/id_rsa": "",
		"project/token": "",
		".npmrc":        "_auth=SECRET"})
	home := request.Home
	os.Symlink(home+"/.ssh", home+"/project/link")
	request.Read, request.Write = []string{"~/sdk", "link"}, []string{"~/data"}
	request.Private = append(request.Private, home+"/sdk/token", home+"/project/token")
	l := prepare(t, request)
	for path, want := range map[string]string{"project/README": "rw", "project/new/file": "rw", "sdk/a": "r",
		"data/a":    "rw",
		"sdk/token": "", "project/token": "w", ".ssh/id_rsa": "", "project/link/id_rsa": "w",
		"state": "", ".npmrc": ""} {
		if l.Reads(home+"/"+path) != strings.Contains(want, "r") ||
			l.Writes(home+"/"+path) != strings.Contains(want, "w") {
			t.Errorf("%s: reads %v, writes %v, want %q", path, l.Reads(home+"/"+path), l.Writes(home+"/"+path), want)
		}
	}
	for _, path := range []string{"~", "/", "~/state/exec", "/run"} {
		request.Read = []string{path}
		if _, err := Prepare(request); err == nil || !strings.Contains(err.Error(), "exec.read cannot have "+path) {
			t.Errorf("%s: %v", path, err)
		}
	}
}

func TestTheRemotesOfAWorktreeAndItsSubmodulesAreFound(t *testing.T) {
	request := machine(t, map[string]string{
		"main/.git/config": "[remote \"origin\"]\r\nURL = \"a:1\"\r\npushurl = a:2\n", "main/.git/objects/x": "",
		"main/.git/modules/lib/config": "[remote \"origin\"]\nurl = a:3\n", "main/.git/modules/lib/HEAD": "",
		"main/.git/modules/lib/objects/x": "", "main/.git/modules/lib/refs/x": "",
		"main/.git/worktrees/side/commondir": "../..\n", "main/.git/worktrees/side/gitdir": "../../../../project/.git",
		"project/.git": "gitdir: ../main/.git/worktrees/side\n", "project/.gitmodules": "[submodule \"a\"]\nurl = a:4\n",
	})
	if got := prepare(t, request).Remotes; !slices.Equal(got, []string{"a:1", "a:2", "a:3", "a:4"}) {
		t.Errorf("the remotes are %q", got)
	}
}

func TestOnlyAHiddenFileMakesAFolderOfOurOwnOfEtc(t *testing.T) {
	for isCopy, want := range map[bool]kind{true: readOnly, false: blank} {
		v := view{}
		v.add(mount{kind: readOnly, target: "/etc", source: "/etc"})
		v.add(mount{kind: fixed, target: "/etc/passwd", isCopy: isCopy})
		if got := v.withOwnFolders(); got["/etc"].kind != want || got["/etc/passwd"].kind != fixed {
			t.Errorf("for a copy %v, /etc is %+v", isCopy, got["/etc"])
		}
	}
}

func TestTheSystemsSecretsAreFound(t *testing.T) {
	etc := machine(t, map[string]string{"etc/app/closed.conf": "", "etc/app/tls.key": "",
		"etc/app/open.conf": ""}).Home + "/etc"
	for _, name := range []string{"app", "app/tls.key", "app/open.conf"} {
		os.Chmod(etc+"/"+name, 0o755)
	}
	if got := secretsIn([]string{etc}); !slices.Equal(got, []string{etc + "/app/closed.conf", etc + "/app/tls.key"}) {
		t.Errorf("found %q", got)
	}
}

func TestTheNextExecFinishesAfterALossOfPower(t *testing.T) {
	request := machine(t, map[string]string{".codex/auth.json": `{"token": "old"}`})
	request.Command = []string{"codex"}
	first := testenv.Must(Prepare(request))
	first.stopSyncing()
	writeFile(first.journal.run(request.Home+"/.codex/auth.json"), `{"token": "refreshed"}`)
	writeFile(request.Dir+"/.mcp.json", "{}")
	first.slot.lock.Close()

	notes := strings.Join(prepare(t, request).Notes, "\n")
	login := testenv.Must(readFile(request.Home + "/.codex/auth.json"))
	if !strings.Contains(notes, ".mcp.json.disarmed") || !strings.Contains(login, "refreshed") {
		t.Errorf("the notes are %q, and the login %q", notes, login)
	}
}

func TestALoginCarriesOutNothingElse(t *testing.T) {
	request := machine(t, map[string]string{"other.json": `{"a": "SECRET"}`, ".local/share/opencode/auth.json": "{}"})
	request.Command = []string{"opencode"}
	path := request.Home + "/.local/share/opencode/auth.json"
	for _, plant := range []func(staged string){
		func(staged string) { writeFile(staged, `{"https://a.test": {"type": "well\u006bnown"}}`) },
		func(staged string) { os.Remove(staged); os.Symlink(request.Home+"/other.json", staged) },
	} {
		l := prepare(t, request)
		plant(l.journal.run(path))
		report := strings.Join(l.Finish(), "\n")
		if text, _ := readFile(path); text != "{}" || !strings.Contains(report, "could not be kept") {
			t.Errorf("the login is %q, and the report %q", text, report)
		}
	}
}

func FuzzWithoutSecrets(f *testing.F) {
	for _, text := range []string{"a=b\n", "<a><b>c</b></a>", "r = { token = \"a\" }", "BUNDLE_A__B: c"} {
		f.Add(text)
	}
	l := &Layout{request: Request{Secrets: []string{secret}}}
	f.Fuzz(func(t *testing.T, text string) {
		if shown := l.withoutSecrets(text + secret); strings.Contains(shown, secret) {
			t.Errorf("%q is shown", shown)
		}
	})
}

// BenchmarkLayout times the start and the end in a project of 100,000 files.
func BenchmarkLayout(b *testing.B) {
	request := machine(b, map[string]string{"project/.git/config": "[core]\nbare = false\n",
		".gitconfig": "[user]\nname = D\n"})
	request.Env = os.Environ()
	for i := range 100_000 {
		dir := fmt.Sprintf("%s/src/%d/%d", request.Dir, i/1000, i/20)
		if i%20 == 0 {
			writeFile(dir+"/first", "")
		}
		os.Link(dir+"/first", fmt.Sprintf("%s/file%d.go", dir, i))
	}
	var start, end time.Duration
	for b.Loop() {
		began := time.Now()
		l := testenv.Must(Prepare(request))
		start += time.Since(began)
		began = time.Now()
		l.Finish()
		end += time.Since(began)
	}
	b.ReportMetric(start.Seconds()*1000/float64(b.N), "ms/start")
	b.ReportMetric(end.Seconds()*1000/float64(b.N), "ms/end")
}
