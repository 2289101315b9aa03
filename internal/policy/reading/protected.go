package reading

import (
	"path"
	"slices"
	"strings"
	"sync"
)

// A pattern in these lists matches the last names of a path, in any case, with * for any text in one name.
// One that ends in / matches a folder and all below it, and one that begins with ~/ only directly in a
// home folder. The last pattern that matches decides, and a ! before it makes the path ordinary.

// credentials are the files that hold keys, tokens and passwords.
var credentials = []string{
	".env", ".env.*", "*.env", ".env-*", ".dev.vars", "secrets.json", "secrets.yaml", "secrets.yml", "secrets.toml",
	"credentials.json", "service-account*.json", "client_secret*.json", "*.tfstate", "*.tfstate.backup", "kubeconfig",
	"id_rsa", "id_dsa", "id_ecdsa", "id_ed25519", "id_*_sk", "*.pem", "*.key", "*.p12", "*.pfx", "*.jks", "*.ppk",
	"!*cert*.pem", "!*chain*.pem", "!ca.pem", "!ca-*.pem", "!*pub*.pem", "!*pub*.key", "*priv*.pem", "*key.pem",
	"!pub*key.pem", ".netrc", "_netrc", ".pgpass", ".my.cnf", ".git-credentials", ".pypirc", ".vault-token", ".htpasswd",
	"~/.npmrc", "~/.yarnrc.yml", "~/.s3cfg", "~/.boto", "~/.bash_history", "~/.zsh_history", "~/.claude.json",

	".ssh/", "!.ssh/*.pub", "!.ssh/config", "!.ssh/known_hosts*", "!.ssh/authorized_keys",
	".aws/credentials*", "~/.aws/", "!.aws/config", ".gnupg/", ".password-store/",
	"~/.azure/", "~/.kube/", "!~/.kube/cache/", "~/appdata/roaming/gcloud/", "~/appdata/roaming/github cli/hosts.yml",
	"~/.config/gcloud/", "~/.config/gh/hosts.yml", "~/.config/glab-cli/config.yml", "~/.config/git/credentials",
	"~/.config/rclone/rclone.conf", "~/.config/sops/age/", "~/.config/op/", "~/.docker/config.json",
	"~/.cargo/credentials*", "~/.gem/credentials", "~/.m2/settings*.xml", "~/.gradle/gradle.properties",
	"~/.terraform.d/credentials.tfrc.json", "~/.local/share/keyrings/", "~/library/keychains/",
	"~/.claude/.credentials.json", "~/.codex/auth.json", "~/.gemini/oauth_creds.json",
	"~/.local/share/opencode/auth.json", "~/.config/github-copilot/", "~/.local/state/writehold/",
	"~/appdata/local/writehold/", "~/.config/writehold/keys/", "~/library/application support/writehold/keys/",
	"~/appdata/roaming/writehold/keys/", "proc/*/environ", "etc/shadow", "etc/ssh/ssh_host_*_key", "run/secrets/",

	"!*.example", "!*.example.*", "!example.env", "!*.sample", "!*.sample.*", "!sample.env", "!*.template",
	"!*.dist", "!.env.defaults", "!.env.schema", "!.env.d.ts",
}

// runLater are the files that tools run by themselves, and those that steer agents.
var runLater = []string{
	".git/", "!.git/*.lock", "!.git/info/exclude", "!.git/commit_editmsg", ".gitconfig", "~/.config/git/",
	".githooks/", ".husky/", ".pre-commit-config.yaml", "lefthook.y*ml", ".envrc",
	".bashrc", ".bash_profile", ".zshrc", ".zshenv", ".zprofile", "~/.profile", "~/.config/fish/",

	".github/workflows/", ".github/actions/", ".gitlab-ci.yml", ".circleci/", ".buildkite/", ".travis.yml",
	".gitea/workflows/", ".forgejo/workflows/", "jenkinsfile", "azure-pipelines.yml", "bitbucket-pipelines.yml",

	".claude/", "!.claude/plans/", "!.claude/worktrees/", ".claude.json", ".mcp.json", ".codex/", ".gemini/", ".cursor/",
	".agents/", ".opencode/", "opencode.json*", "~/.config/opencode/", ".copilot/", ".github/hooks/", ".devcontainer/",
	".kiro/settings/", ".kiro/agents/", ".kiro/hooks/", ".devin/", "~/.config/devin/",
	".vscode/tasks.json", ".vscode/settings.json", ".vscode/mcp.json", "writehold.yaml",
	"claude.md", "claude.local.md", "agents.md", "agents.override.md", "gemini.md", ".cursorrules",
	".github/copilot/", ".github/copilot-instructions.md", ".github/instructions/",
}

// IsCredential reports whether a file is named as one that holds credentials. A folder that is meant with all
// below it is one if it is known to hold such a file, as the home folder is.
func IsCredential(file File, home string) bool {
	n := namesOf(file.Path, home)
	return n.match(credentials) || file.Below && (n.holdsHome || n.holds(credentials))
}

// IsRunLater reports whether a file runs by itself later, or steers agents.
func IsRunLater(file File, home string) bool {
	n := namesOf(file.Path, home).inWorktree()
	return n.match(runLater) || (file.Below || file.Use == Deletes) && n.holds(runLater)
}

// MayRunLater is a quick test of a file's name. If it is false, IsRunLater is too, but below a hidden folder.
func MayRunLater(name string) bool {
	name = strings.ToLower(name)
	return strings.HasPrefix(name, ".") || slices.ContainsFunc(plainRunLater(), func(p string) bool {
		return fits(p, name)
	})
}

var plainRunLater = sync.OnceValue(func() []string {
	return slices.DeleteFunc(slices.Clone(runLater), func(pattern string) bool {
		return strings.IndexAny(pattern, ".~!") == 0
	})
})

// CredentialsInHome returns the patterns of the files and folders of credentials that have a fixed place in
// the home folder, relative to that.
func CredentialsInHome() (patterns []string) {
	for _, pattern := range credentials {
		if rest, found := strings.CutPrefix(pattern, "~/"); found {
			patterns = append(patterns, strings.TrimSuffix(rest, "/"))
		}
	}
	return patterns
}

// names is a path in lower case, taken apart.
type names struct {
	all       []string
	inHome    int  // the index of the name that is directly in a home folder, or -1
	holdsHome bool // it is a home folder, or above one
}

func namesOf(file, home string) names {
	split := func(text string) []string {
		text = path.Clean(strings.ToLower(strings.ReplaceAll(text, `\`, "/")))
		return strings.FieldsFunc(text, func(r rune) bool { return r == '/' })
	}
	n, own := names{all: split(file), inHome: -1}, split(home)
	for i, name := range n.all {
		if strings.Trim(name, ".") != "" { // Windows takes ".env. " and ".env:stream" for .env
			name, _, _ = strings.Cut(name, "::")
			n.all[i] = strings.TrimRight(name, ". ")
		}
	}
	shared := min(len(own), len(n.all))
	switch first := append(slices.Clip(n.all), "")[0]; {
	case strings.HasPrefix(first, "~"):
		n.inHome = 1
	case !IsAbsolute(file):
		n.inHome = slices.IndexFunc(n.all, func(name string) bool { return name != ".." }) // it may be run there
		return n
	case home != "" && slices.Equal(own[:shared], n.all[:shared]):
		n.inHome = len(own)
	case first == "home" || first == "users":
		n.inHome = 2
		if home != "" {
			return n // the person's own is elsewhere, so this may as well be a project
		}
	case first == "root" || first == "":
		n.inHome = 1
	}
	n.holdsHome = n.inHome >= len(n.all)
	return n
}

// inWorktree starts again below a worktree that a host keeps in its own folder, which is a project like any.
func (n names) inWorktree() names {
	for i := len(n.all) - 3; i >= 0; i-- {
		if slices.Contains([]string{".claude", ".codex", ".cursor"}, n.all[i]) && n.all[i+1] == "worktrees" {
			return names{all: n.all[i+3:], inHome: -1}
		}
	}
	return n
}

func (n names) match(patterns []string) bool {
	for _, pattern := range slices.Backward(patterns) {
		pattern, ordinary := strings.CutPrefix(pattern, "!")
		pattern, folder := strings.CutSuffix(pattern, "/")
		if n.fit(pattern, folder) {
			return !ordinary
		}
	}
	return false
}

// holds reports whether the path is a folder on the way to a hidden one that a pattern names, as .github is.
func (n names) holds(patterns []string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		for strings.HasPrefix(pattern, ".") || strings.HasPrefix(pattern, "~/") {
			pattern = path.Dir(strings.TrimSuffix(pattern, "/"))
			if pattern == "." || pattern == "~" {
				return false
			}
			if n.fit(pattern, false) {
				return true
			}
		}
		return false
	})
}

// fit reports whether a pattern matches the last names or, if it is a folder, any run of them.
func (n names) fit(pattern string, folder bool) bool {
	pattern, inHome := strings.CutPrefix(pattern, "~/")
	last := len(n.all) - 1 - strings.Count(pattern, "/")
	for start := last; start >= 0 && (folder || start == last); start-- {
		if (!inHome || start == n.inHome) && fitAt(pattern, n.all[start:]) {
			return true
		}
	}
	return false
}

func fitAt(pattern string, names []string) bool {
	for part := range strings.SplitSeq(pattern, "/") {
		if !fits(part, names[0]) {
			return false
		}
		names = names[1:]
	}
	return true
}

// fits is path.Match, for which few names get past the text before the first * and after the last.
func fits(pattern, name string) bool {
	first, last := strings.IndexByte(pattern, '*'), strings.LastIndexByte(pattern, '*')
	if first < 0 {
		return pattern == name
	}
	if !strings.HasPrefix(name, pattern[:first]) || !strings.HasSuffix(name, pattern[last+1:]) {
		return false
	}
	matches, _ := path.Match(pattern, name)
	return matches
}
