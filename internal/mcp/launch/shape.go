// Package launch says how a server is started: as a person wrote and trusted
// it (a Shape), and as it really runs (an Instance).
package launch

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/fspath"
	"github.com/writehold/writehold/internal/lib/lazyregexp"
)

// A Shape is a launch with its variables unexpanded, and of its environment and
// headers only the names. Its JSON form is signed, so it only gains fields.
type Shape struct {
	Command   []string `json:"command,omitempty"`
	URL       string   `json:"url,omitempty"`
	Transport string   `json:"transport,omitempty"`
	Cwd       string   `json:"cwd,omitempty"`
	Env       []string `json:"env,omitempty"`
	Headers   []string `json:"headers,omitempty"`

	Sandbox *config.Sandbox `json:"sandbox,omitzero"`
}

// ShapeOf returns the shape of a server's entry in the policy or, if given is
// not nil, of the launch that a host gave for it. The entry's variables,
// headers, folder and sandbox apply to that too.
func ShapeOf(entry config.Launch, given *config.Launch) Shape {
	l := merge(entry, given)
	return Shape{l.Command, l.URL, l.Transport, l.Cwd, slices.Sorted(maps.Keys(l.Env)), slices.Sorted(maps.Keys(l.Headers)), l.Sandbox.Normalized()}
}

func merge(entry config.Launch, given *config.Launch) config.Launch {
	if given == nil {
		return entry
	}
	merged := *given
	merged.Sandbox = entry.Sandbox
	if merged.Cwd == "" && merged.URL == "" {
		merged.Cwd = entry.Cwd
	}
	merged.Env, merged.Headers = union(entry.Env, given.Env), union(entry.Headers, given.Headers)
	return merged
}

func union(under, over map[string]string) map[string]string {
	both := map[string]string{}
	maps.Copy(both, under)
	maps.Copy(both, over)
	return both
}

// Empty reports whether the shape names no server at all.
func (s Shape) Empty() bool { return len(s.Command) == 0 && s.URL == "" }

// Fingerprint returns a digest of the shape.
func (s Shape) Fingerprint() string {
	text, _ := json.Marshal(s, jsontext.AllowInvalidUTF8(true)) // only strings
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:16])
}

// String returns the command or URL for a person to read.
func (s Shape) String() string {
	if s.URL != "" {
		return s.URL
	}
	words := slices.Clone(s.Command)
	for i, word := range words {
		if word == "" || strings.ContainsAny(word, " \t\"'") {
			words[i] = strconv.Quote(word)
		}
	}
	return strings.Join(words, " ")
}

// Fits reports whether other is s with its variables filled in. A host expands
// them before writehold sees the launch, so each stands for any text in its word.
func (s Shape) Fits(other Shape) bool {
	return slices.EqualFunc(s.Command, other.Command, fits) && fitsURL(s.URL, other.URL) &&
		fits(s.Cwd, other.Cwd) && s.Transport == other.Transport && slices.Equal(s.Env, other.Env) && slices.Equal(s.Headers, other.Headers) &&
		reflect.DeepEqual(s.Sandbox.Normalized(), other.Sandbox.Normalized())
}

// urlParts are a URL's scheme and user, its host, and the rest.
var urlParts = lazyregexp.Compile(`(?s)^([a-zA-Z]+://(?:[^/?#]*@)?)([^/?#]*)(.*)$`)

// fitsURL compares part by part, so that a variable in the password cannot
// bring a host of its own.
func fitsURL(written, expanded string) bool {
	if written == expanded || written == "" || expanded == "" {
		return written == expanded
	}
	written, err := config.Expand(written)
	if parts := urlParts().FindStringSubmatch(written); err == nil && parts != nil {
		other := urlParts().FindStringSubmatch(expanded)
		return other != nil && slices.EqualFunc(parts[1:], other[1:], fits)
	}
	return err == nil && fits(written, expanded)
}

var variable = lazyregexp.Compile(`\$\{[^}]*\}`)

func fits(written, expanded string) bool {
	if written == expanded {
		return true
	}
	// The policy's own references stand for their values here, and for nothing else.
	written, err := config.Expand(written)
	if err != nil {
		return false
	}
	literals := variable().Split(written, -1)
	if len(literals) < 2 {
		return written == expanded
	}
	rest, ok := strings.CutPrefix(expanded, literals[0])
	for _, literal := range literals[1 : len(literals)-1] {
		if ok {
			_, rest, ok = strings.Cut(rest, literal)
		}
	}
	return ok && strings.HasSuffix(rest, literals[len(literals)-1])
}

// Within reports whether dir is inside the folder tree, or in a git worktree of
// a repository that is. An empty tree is everywhere.
func Within(tree, dir string) bool {
	if tree == "" {
		return true
	}
	tree, dir = Real(tree), Real(dir)
	return fspath.InsideAsWritten(dir, tree) || fspath.InsideAsWritten(inMainWorktree(dir), tree)
}

// Real is fspath.Real.
func Real(path string) string { return fspath.Real(path) }

// inMainWorktree maps a folder of a linked worktree to the same folder of the
// repository's own, and any other to "". Anyone can write a .git file that
// points at a trusted repository, so the repository must point back.
func inMainWorktree(dir string) string {
	for top := dir; top != filepath.Dir(top); top = filepath.Dir(top) {
		link := filepath.Join(top, ".git")
		admin := pathIn(link, "gitdir:") // REPOSITORY/.git/worktrees/NAME
		if admin == "" {
			continue
		}
		if filepath.Base(filepath.Dir(admin)) != "worktrees" || pathIn(filepath.Join(admin, "gitdir"), "") != link {
			return ""
		}
		return filepath.Join(admin, "..", "..", "..", strings.TrimPrefix(dir, top))
	}
	return ""
}

// pathIn returns the path that one of git's pointer files holds, or "".
func pathIn(file, prefix string) string {
	if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() || info.Size() > 4096 {
		return ""
	}
	text, _ := os.ReadFile(file)
	path, ok := strings.CutPrefix(string(text), prefix)
	path = strings.TrimSpace(path)
	if !ok || path == "" {
		return ""
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(filepath.Dir(file), path)
	}
	return Real(path)
}

// DependsOn reports whether the command names a file by a path relative to dir,
// so that in another folder the same words would run other code.
func (s Shape) DependsOn(dir string) bool {
	return !filepath.IsAbs(s.Cwd) && slices.ContainsFunc(s.Command, func(word string) bool {
		info, err := os.Stat(filepath.Join(dir, s.Cwd, word))
		return !filepath.IsAbs(word) && err == nil && info.Mode().IsRegular()
	})
}
