package hosts

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/writehold/writehold/internal/lib/fspath"
	"github.com/writehold/writehold/internal/setup/hosts/splice"
)

// Codex runs a handler only if hooks.state of the user's config.toml has its
// hash, under a key that says where the handler is. Its own review writes the same.
const trustedHash = "trusted_hash"

func (s *HookSurvey) codexConfig() *File {
	path := filepath.Join(s.machine.SettingsFolder(Codex), "config.toml")
	if i := slices.IndexFunc(s.Files, func(f *File) bool { return f.Path == path }); i >= 0 {
		return s.Files[i]
	}
	return newFile(s.machine, location{host: Codex, path: path})
}

// codexState returns the path of a handler's state in config.toml.
func (s *HookSurvey) codexState(file *File, h handler) []string {
	path := file.Path
	if file.Project == "" && s.machine.Getenv("CODEX_HOME") != "" { // only then does Codex follow links
		path = filepath.Join(fspath.Real(filepath.Dir(path)), filepath.Base(path))
	}
	return []string{"hooks", "state", fmt.Sprintf("%s:%s:%d:%d", path, snakeCase(h.event), h.item, h.inner)}
}

func snakeCase(name string) string {
	return strings.ToLower(regexp.MustCompile(`\B[A-Z]`).ReplaceAllString(name, "_$0"))
}

// codexHash is the SHA-256 of the handler with its defaults filled in, as JSON with sorted keys.
func (s *HookSurvey) codexHash(h handler) string {
	command := h.node.Get("command")
	if windows := h.node.Get("commandWindows"); windows != nil && s.machine.OS == "windows" {
		command = windows
	}
	timeout, err := strconv.Atoi(h.node.Get("timeout").Text())
	if err != nil {
		timeout = 600
	}
	if h.event == "SessionEnd" {
		timeout = min(timeout, 3)
	}
	handler := map[string]any{
		"type": "command", "command": command.Text(), "timeout": timeout, "async": h.node.Get("async").Text() == "true",
	}
	for _, key := range []string{"statusMessage", "onFailure"} {
		if h.node.Get(key) != nil {
			handler[key] = h.node.Get(key).Text()
		}
	}
	identity := map[string]any{"event_name": snakeCase(h.event), "hooks": []any{handler}}
	if matcher := h.group.Get("matcher"); matcher != nil {
		identity["matcher"] = matcher.Text()
	}
	text, _ := json.Marshal(identity, json.Deterministic(true)) // the file was UTF-8
	return fmt.Sprintf("sha256:%x", sha256.Sum256(text))
}

// trustInCodex trusts writehold's handlers in the file, and no others.
func (s *HookSurvey) trustInCodex(file *File) error {
	config := s.codexConfig()
	if !slices.Contains(s.Files, config) {
		if exists(config.Path) {
			return errors.New("its hash must go into Codex's config.toml, which has to be corrected first")
		}
		s.Files = append(s.Files, config)
	}
	doc := config.doc
	var keys []string
	for _, h := range ours(Codex, file.doc) {
		path, hash := s.codexState(file, h), s.codexHash(h)
		var err error
		if doc.Root.Get(path...) == nil {
			doc, err = doc.AddObject(path, map[string]any{trustedHash: hash})
		} else {
			doc, err = doc.Edit(path, func(editor *splice.Editor) { editor.Set(trustedHash, hash) })
		}
		if err != nil {
			return fmt.Errorf("its hash cannot be added to %s: %w", config.Path, err)
		}
		keys = append(keys, path[len(path)-1])
	}
	config.doc, config.journal.Trusted = doc, append(config.journal.Trusted, keys...)
	return nil
}

// Untrusted reports whether Codex passes over a handler of the hook, for want of its hash.
func (h *Hook) Untrusted() bool {
	if h.survey.Host != Codex || h.File.Managed {
		return false
	}
	config := h.survey.codexConfig().doc.Root
	return slices.ContainsFunc(ours(Codex, h.File.doc), func(each handler) bool {
		return config.Get(h.survey.codexState(h.File, each)...).Get(trustedHash).Text() != h.survey.codexHash(each)
	})
}

// untrust takes back a hash, unless Codex has since put another handler's in its place.
func (f *File) untrust(key string, before, after *splice.Doc) error {
	path := []string{"hooks", "state", key}
	hashIn := func(doc *splice.Doc) string { return doc.Root.Get(path...).Get(trustedHash).Text() }
	switch {
	case hashIn(f.doc) != hashIn(after):
		return nil
	case hashIn(before) != "":
		return f.edit(path, func(editor *splice.Editor) { editor.Set(trustedHash, hashIn(before)) })
	}
	return f.prune(path, before)
}
