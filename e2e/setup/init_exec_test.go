package setup

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
	"github.com/writehold/writehold/internal/testenv"
)

// newDeveloper has Claude Code, a project with two remotes, a login for each, and a company's mirrors.
func newDeveloper(t *testing.T) workstation {
	d := newWorkstation(t, ".claude", "bin")
	for _, program := range []string{"git", "gh", "npm", "node", "go", "sh"} {
		os.Symlink(testenv.Program(t, program), filepath.Join(d.Home, "bin", program))
	}
	d.WriteFile(filepath.Join(d.Home, ".config/gh/hosts.yml"),
		"\ufeffgithub.com:\r\n  user: dana\r\n  oauth_token: gho_theTokenOfGh\r\n")
	d.WriteFile(filepath.Join(d.Home, ".npmrc"),
		"registry=https://npm.corp.example/all/\r\n//npm.corp.example/all/:_authToken=the-token-of-npm\r\n")
	d.WriteFile(filepath.Join(d.Home, ".netrc"), "machine other.example login a password the-other-password\n"+
		"machine go.corp.example\n  login dana\n  password the-password-of-go\n")
	d.Env = append(d.Env, "GOPROXY=https://go.corp.example:8443/all,direct", "GOSUMDB=off")
	d.WriteFile(filepath.Join(d.Dir, ".npmrc"), "registry=https://chosen-by-the-project.example/\n")
	d.Program("", "sh", "-ec", `git init -q; git config --global credential.helper store
		git remote add origin git@github.com:acme/shop.git
		git remote add mirror ssh://git@Git.Corp.Example:2222/acme/shop.git
		git remote add backup /srv/shop.git`).Output().OK()
	return d
}

func TestInitForExecUsesNoCredentialThatAScriptDoesNotName(t *testing.T) {
	d := newDeveloper(t)
	d.As("dana", "init", "--exec", "--use-credentials", "gitlab").Exits(2).Says("no credential was found")
	said := d.As("dana", "init", "--exec", "--use-credentials", "go-registry").OK().
		Says("your gh login", "git's credential helper", "None of these is used", "writehold exec -- claude")
	policy := d.ReadFile(d.Config)
	harness.Contains(t, policy, "api.anthropic.com", "unopened: true", "api.github.com", "speaks: [git, github]",
		"site: [git.corp.example]", "site: [npm.corp.example]", "go.corp.example:8443", "${secret:go-registry}")
	harness.Lacks(t, policy, "chosen-by-the-project", "git_helper", "--hostname", "${secret:npm-registry}")
	harness.Lacks(t, policy+said.Text(), "theTokenOfGh", "the-token-of-npm", "the-password-of-go")
	harness.Lacks(t, d.CLI("secret", "list").OK().Says("go-registry").Text(), "npm-registry")

	for call, verdict := range map[[2]string]string{
		{"npm-registry.GET", `{"path":"/all/left-pad"}`}:                           "allow",
		{"npm-registry.POST", `{"path":"/all/-/npm/v1/security/advisories/bulk"}`}: "allow",
		{"npm-registry.PUT", `{"path":"/all/left-pad"}`}:                           "deny",
		{"usage-reports.POST", `{"path":"/api/v2/logs"}`}:                          "deny",
		{"github.POST", `{"path":"/anything"}`}:                                    "ask",
	} {
		d.CLI("policy", "explain", call[0], "--args", call[1], "--json").OK().Says(`"verdict": "` + verdict + `"`)
	}
	d.As("dana", "init", "--exec", "--use-credentials", "go-registry").OK().Says("Nothing was changed")
	Want(t, "the policy", d.ReadFile(d.Config), policy)
	d.CLI("doctor").OK().Says("can confine")
}

func TestInitOffersExecAndAsksAboutEachCredential(t *testing.T) {
	d := newDeveloper(t)
	d.Terminal("init", "--key", d.Key("dana")).
		Answer("Use 4 credentials?", "1 2").
		Answer("or a change]", "drop usage-reports").
		Answer("or a change]", "y").Finish().OK().Says("writehold exec -- claude")
	policy := d.ReadFile(d.Config)
	harness.Contains(t, policy, "auth, token, --hostname, github.com", `git_helper: "https://git.corp.example"`)
	harness.Lacks(t, policy, "${secret:", "usage-reports")
}

func TestASiteGetsThePasswordOfGitsOwnHelper(t *testing.T) {
	passwords := make(chan string, 10)
	remote := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		user, password, _ := request.BasicAuth()
		passwords <- user + ":" + password
	}))
	defer remote.Close()
	d := newWorkstation(t, ".claude")
	d.Env = append(d.Env, "PATH="+filepath.Dir(testenv.Program(t, "git")))
	d.WriteFile(filepath.Join(d.Home, ".git-credentials"), strings.Replace(remote.URL, "//", "//dana:the-password@", 1)+"\n")
	d.Program("", "sh", "-ec", `git init -q; git config --global credential.helper store
		git remote add origin `+remote.URL+`/shop.git`).Output().OK()
	d.As("dana", "init", "--exec", "--use-credentials", "127-0-0-1").OK()
	inside := d.CLI("exec", "--", "sh", "-c", "git ls-remote origin; cat ~/.git-credentials")
	harness.Lacks(t, inside.Text(), "the-password")
	if len(passwords) == 0 || <-passwords != "dana:the-password" {
		t.Errorf("the remote did not get the password: %s", inside.Text())
	}
}
