package layout

import (
	"bytes"
	_ "embed"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"go.yaml.in/yaml/v4"
)

//go:embed table.yaml
var tableText []byte

// knowledge is table.yaml.
type knowledge struct {
	System, Searched, Unsearched, Hidden []string
	Beside, Marks                        []string
	Outside                              []string
	Tools                                map[string]tool
	Agents                               map[string]agent
	Project                              struct{ Settings, Open, Servers []string }
}

type tool struct {
	Programs []string // unless one is on the PATH, it gets only the caches that exist outside; none means always
	Read     []string // shown read-only
	Settings []string // copied in without their secrets
	Cache    []string // folders of the project's own, which start empty
	Warm     []string // the same, but they start with what the person's own holds
}

type agent struct {
	Tool      tool `yaml:",inline"`
	Commands  []string
	Variables []string // its login to its model
	Set       map[string]string
	History   []string // folders that are shared with the outside
	Private   []string // files of the project's own
	Files     []agentFile
}

// An agentFile is JSON or TOML, of which the inside gets a copy.
type agentFile struct {
	Path     string
	Login    []string // keys that are kept the same inside and outside
	Only     bool     // the copy has no other keys
	Never    string   // a login that holds this word is not carried out
	Own      []string // other keys whose secrets are the agent's own
	Remember []string // paths of keys that last from one exec of the project to the next, but only inside
}

var table = sync.OnceValue(func() *knowledge {
	var known knowledge
	decoder := yaml.NewDecoder(bytes.NewReader(tableText))
	decoder.KnownFields(true)
	if err := decoder.Decode(&known); err != nil {
		panic(err)
	}
	return &known
})

// expand returns the absolute paths that the table's patterns name. They may still hold a *.
func (l *Layout) expand(patterns ...string) (paths []string) {
	for _, pattern := range patterns {
		for _, path := range alternatives(l.substitute(pattern)) {
			path = l.fromHome(path)
			if filepath.IsAbs(path) {
				paths = append(paths, l.canonical(path))
			}
		}
	}
	return paths
}

// existing is expand for what is there.
func (l *Layout) existing(patterns ...string) (paths []string) {
	for _, pattern := range l.expand(patterns...) {
		paths = append(paths, glob(pattern)...)
	}
	return paths
}

// glob takes only * for a wildcard, since a folder's name may hold the others.
func glob(pattern string) []string {
	if strings.Contains(pattern, "*") {
		paths, _ := filepath.Glob(strings.NewReplacer(`\`, `\\`, "[", `\[`, "?", `\?`).Replace(pattern))
		return paths
	}
	if _, err := os.Stat(pattern); err != nil {
		return nil
	}
	return []string{pattern}
}

// substitute replaces each ${NAME} and ${NAME:-default}, from the innermost outwards.
func (l *Layout) substitute(text string) string {
	for end := len(text); ; {
		start := strings.LastIndex(text[:end], "${")
		if start < 0 {
			return text
		}
		inner, rest, _ := strings.Cut(text[start+2:], "}")
		name, fallback, _ := strings.Cut(inner, ":-")
		value := l.words[name]
		if value == "" {
			value = fallback
		}
		text, end = text[:start]+value+rest, start
	}
}

// alternatives multiplies out each {a,b}.
func alternatives(text string) (all []string) {
	before, rest, _ := strings.Cut(text, "{")
	choices, after, found := strings.Cut(rest, "}")
	if !found || !strings.Contains(choices, ",") {
		return []string{text}
	}
	for choice := range strings.SplitSeq(choices, ",") {
		all = append(all, alternatives(before+choice+after)...)
	}
	return all
}

func (l *Layout) fromHome(path string) string {
	if path == "~" || strings.HasPrefix(path, "~/") {
		return l.home + path[1:]
	}
	return path
}

// canonical spells a path in the home folder by that folder's real path, as where /home is a link.
func (l *Layout) canonical(path string) string {
	path = filepath.Clean(path)
	if within(path, l.request.Home) {
		return l.home + path[len(l.request.Home):]
	}
	return path
}
