package hosts

import (
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/lib/lazyregexp"
	"github.com/writehold/writehold/internal/setup/hosts/splice"
)

// A Package is one whose version its runner chooses anew at each start.
type Package struct {
	Registry string // "npm" or "pypi"
	Name     string
	Wanted   string // a tag such as "latest", a range, or empty

	index  int    // of its word in the command
	prefix string // that word up to where the version goes
}

// A runner fetches a package and starts it.
type runner struct {
	words    []string
	registry string
	from     []string // flags whose value is the package
	switches []string // flags without a value
}

var (
	npmFrom     = []string{"-p", "--package"}
	npmSwitches = []string{"--", "-y", "--yes", "--no", "-q", "--quiet", "-s", "--silent", "--bun", "--offline", "--prefer-offline", "--prefer-online", "--ignore-scripts"}
	uvSwitches  = []string{"--", "-q", "--quiet", "-v", "--verbose", "-n", "-U", "--upgrade", "--isolated", "--refresh", "--reinstall", "--offline", "--native-tls"}

	runners = []runner{
		{[]string{"npx"}, "npm", npmFrom, npmSwitches},
		{[]string{"bunx"}, "npm", npmFrom, npmSwitches},
		{[]string{"pnpm", "dlx"}, "npm", npmFrom, npmSwitches},
		{[]string{"yarn", "dlx"}, "npm", npmFrom, npmSwitches},
		{[]string{"uvx"}, "pypi", []string{"--from"}, uvSwitches},
		{[]string{"uv", "tool", "run"}, "pypi", []string{"--from"}, uvSwitches},
	}

	// Paths, addresses and variables fit neither.
	packageSpec = map[string]lazyregexp.Regexp{
		"npm":  lazyregexp.Compile(`^((?:@[\w.-]+/)?\w[\w.-]*)()(?:@([\w.^~<>=*| +-]+))?$`),
		"pypi": lazyregexp.Compile(`^(\w[\w.-]*)(\[[\w, -]*\])?(?:@|==)?([\w.~<>=!*,+]*)$`),
	}
	exactVersion = map[string]lazyregexp.Regexp{
		"npm":  lazyregexp.Compile(`^[v=]?\d+\.\d+\.\d+([-+][\w.+-]+)?$`),
		"pypi": lazyregexp.Compile(`^\d[\w.!+]*$`),
	}
	packageFile = lazyregexp.Compile(`\.(tgz|tar\.gz|whl|py|[cm]?[jt]s)$`)
)

func programName(path string) string {
	return strings.TrimSuffix(strings.TrimSuffix(baseName(path), ".exe"), ".cmd")
}

// programIndex passes over the shell that Windows needs.
func programIndex(command []string) int {
	if len(command) > 2 && programName(command[0]) == "cmd" && strings.EqualFold(command[1], "/c") {
		return 2
	}
	return 0
}

func floating(command []string) *Package {
	p := fetched(command)
	if p == nil || exactVersion[p.Registry]().MatchString(p.Wanted) {
		return nil
	}
	return p
}

// fetched returns the package that a runner is to start, whatever its version, or nil.
func fetched(command []string) *Package {
	start := programIndex(command)
	for _, r := range runners {
		next := start + len(r.words)
		if next < len(command) && programName(command[start]) == r.words[0] && slices.Equal(command[start+1:next], r.words[1:]) {
			return r.find(command, next)
		}
	}
	return nil
}

func (r runner) find(command []string, first int) *Package {
	for i := first; i < len(command); i++ {
		flag, value, joined := strings.Cut(command[i], "=")
		switch from := slices.Contains(r.from, flag); {
		case !strings.HasPrefix(flag, "-"):
			return r.parse(command[i], i, "", "@")
		case from && joined:
			return r.parse(value, i, flag+"=", "==")
		case from && i+1 < len(command):
			return r.parse(command[i+1], i+1, "", "==")
		case !joined && !slices.Contains(r.switches, flag) && !strings.HasPrefix(flag, "--no-"):
			i++
		}
	}
	return nil
}

func (r runner) parse(spec string, index int, flag, separator string) *Package {
	parts := packageSpec[r.registry]().FindStringSubmatch(spec)
	if parts == nil || packageFile().MatchString(spec) {
		return nil
	}
	if r.registry == "npm" {
		separator = "@"
	}
	return &Package{r.registry, parts[1], parts[3], index, flag + parts[1] + parts[2] + separator}
}

// SetVersion makes the entry start one exact version of its Floating package.
func (e *Entry) SetVersion(version string) error {
	p := e.Floating
	if p == nil || e.Unusable != "" {
		return e.errorf("it starts no package whose version could be set")
	}
	if !exactVersion[p.Registry]().MatchString(version) {
		return e.errorf("%q is not an exact version, such as 1.2.3", version)
	}
	fixed := fixedVersion{Entry: e.path, From: e.launch.command[p.index], To: p.prefix + version}
	if err := e.setWord(p.index, fixed.To); err != nil {
		return err
	}
	e.File.journal.Versions = append(e.File.journal.Versions, fixed)
	return nil
}

// setWord replaces a word of the server's command, which ends the host's command.
func (e *Entry) setWord(index int, word string) error {
	words := slices.Clone(e.outer.command)
	words[len(words)-len(e.launch.command)+index] = word
	return e.edit(func(editor *splice.Editor) { e.layout.setCommand(editor, words) })
}
