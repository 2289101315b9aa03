// Package launch says how a server is started: as a person wrote and trusted
// it (a Shape), and as it really runs (an Instance).
package launch

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/writehold/writehold/internal/config"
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
var urlParts = regexp.MustCompile(`(?s)^([a-zA-Z]+://(?:[^/?#]*@)?)([^/?#]*)(.*)$`)

// fitsURL compares part by part, so that a variable in the password cannot
// bring a host of its own.
func fitsURL(written, expanded string) bool {
	if written == expanded || written == "" || expanded == "" {
		return written == expanded
	}
	written, err := config.Expand(written)
	if parts := urlParts.FindStringSubmatch(written); err == nil && parts != nil {
		other := urlParts.FindStringSubmatch(expanded)
		return other != nil && slices.EqualFunc(parts[1:], other[1:], fits)
	}
	return err == nil && fits(written, expanded)
}

var variable = regexp.MustCompile(`\$\{[^}]*\}`)

func fits(written, expanded string) bool {
	if written == expanded {
		return true
	}
	// The policy's own references stand for their values here, and for nothing else.
	written, err := config.Expand(written)
	if err != nil {
		return false
	}
	literals := variable.Split(written, -1)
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
