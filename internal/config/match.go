package config

import (
	"cmp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/writehold/writehold/internal/call"
)

// IsGlob reports whether pattern can match more than itself.
func IsGlob(pattern string) bool { return strings.ContainsAny(pattern, "*?") }

// Match reports whether name fits glob, in which * is any text and ? any one
// character. Nothing else is special.
func Match(glob, name string) bool {
	g, n := 0, 0
	afterStar, retry := -1, 0
	for n < len(name) {
		switch {
		case g < len(glob) && glob[g] == '*':
			g++
			afterStar, retry = g, n
		case g < len(glob) && glob[g] == '?':
			_, size := utf8.DecodeRuneInString(name[n:])
			g, n = g+1, n+size
		case g < len(glob) && glob[g] == name[n]:
			g, n = g+1, n+1
		case afterStar >= 0:
			_, size := utf8.DecodeRuneInString(name[retry:])
			retry += size
			g, n = afterStar, retry
		default:
			return false
		}
	}
	return strings.Trim(glob[g:], "*") == ""
}

// ToolGlob returns the tool part of a rule's server.tool target, if its server
// part names server. Both parts may hold dots, so the target is split after the
// longest server name that it starts with, or else at the first dot before
// which it matches some server.
func (f *File) ToolGlob(target, server string) (glob string, ok bool) {
	if target == "*" {
		return "*", true
	}
	for i := strings.LastIndexByte(target, '.'); i > 0; i = strings.LastIndexByte(target[:i], '.') {
		if _, known := f.Server(target[:i]); known || target[:i] == server {
			return target[i+1:], target[:i] == server
		}
	}
	for i, c := range target {
		if c != '.' {
			continue
		}
		if Match(target[:i], server) {
			return target[i+1:], true
		}
		for other := range f.Servers {
			if Match(target[:i], other) {
				return "", false
			}
		}
	}
	return "", false
}

// Split splits server.tool as a rule's target is split. Both may hold dots.
func (f *File) Split(target string) (server, name string) {
	for server := range f.Servers {
		if name, ok := f.ToolGlob(target, server); ok {
			return server, name
		}
	}
	server, name, _ = strings.Cut(target, ".")
	return server, name
}

// NamesMethod reports whether the tool part of a target is meant for one of the
// requests, other than tool calls, that rules can deny.
func NamesMethod(glob string) bool {
	return strings.Contains(glob, "/") && (Match(glob, "resources/read") || Match(glob, "prompts/get"))
}

// Tool returns what the server's entries say of one tool, and the keys of those
// entries. An exact name beats every glob. Of several globs the one with the
// strictest class wins, and then takes on whatever is stricter in the others.
func (s Server) Tool(name string) (tool Tool, keys []string) {
	if exact, ok := s.Tools[name]; ok && !IsGlob(name) {
		return exact, []string{name}
	}
	for glob := range s.Tools {
		if Match(glob, name) {
			keys = append(keys, glob)
		}
	}
	if keys == nil {
		return Tool{}, nil
	}
	strictness := func(glob string) int {
		return slices.Index([]call.Class{call.Read, call.Stage, "", call.Act}, s.Tools[glob].Class)
	}
	slices.SortFunc(keys, func(a, b string) int {
		return cmp.Or(strictness(b)-strictness(a), len(b)-len(a), cmp.Compare(a, b))
	})
	tool = s.Tools[keys[0]]
	for _, glob := range keys[1:] {
		tool.tighten(s.Tools[glob])
	}
	return tool, keys
}

func (t *Tool) tighten(other Tool) {
	t.Effects = sortedSet(slices.Concat(t.Effects, other.Effects))
	t.Scope = sortedSet(slices.Concat(t.Scope, other.Scope))
	t.Returns = sortedSet(slices.Concat(t.Returns, other.Returns))
	t.Redact = sortedSet(slices.Concat(t.Redact, other.Redact))
	t.AlwaysAsk = t.AlwaysAsk || other.AlwaysAsk
	t.Preview, t.CallID = cmp.Or(t.Preview, other.Preview), cmp.Or(t.CallID, other.CallID)
	t.Counterparty, t.Errors = cmp.Or(t.Counterparty, other.Counterparty), cmp.Or(t.Errors, other.Errors)
	t.Reconcile, t.Undo = cmp.Or(t.Reconcile, other.Reconcile), cmp.Or(t.Undo, other.Undo)
	if t.OncePer == nil {
		t.OncePer, t.OnceWith = other.OncePer, other.OnceWith
	}
	t.Retain = max(t.Retain, other.Retain)
	t.Ignore = common(t.Ignore, other.Ignore)
	t.Reading.tighten(other.Reading)
	if other.Class == call.Read {
		return
	}
	t.Repeatable = t.Repeatable && other.Repeatable
	if t.ReadWhen != other.ReadWhen {
		t.ReadWhen = ""
	}
	t.Reading.keepAgreed(other.Reading)
}
