package git

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/writehold/writehold/internal/lib/phrase"
)

const (
	maxRefs     = 1000
	maxCommands = 1 << 20 // bytes before the pack
	heads, tags = "refs/heads/", "refs/tags/"
)

// A format is a repository's hash function.
type format string

const (
	formatSHA1   format = "sha1"
	formatSHA256 format = "sha256"
)

func (f format) digits() int {
	if f == formatSHA256 {
		return 64
	}
	return 40
}

// zero is the id that stands for no object.
func (f format) zero() string { return strings.Repeat("0", f.digits()) }

func (f format) isID(text string) bool {
	return len(text) == f.digits() && strings.Trim(text, "0123456789abcdef") == ""
}

// formatIn returns the format that a list of capabilities names.
func formatIn(capabilities []string) format {
	if slices.Contains(capabilities, "object-format=sha256") {
		return formatSHA256
	}
	return formatSHA1
}

// capability is empty for SHA-1, which servers that know no other take for granted.
func (f format) capability() []string {
	if f == formatSHA1 {
		return nil
	}
	return []string{"object-format=" + string(f)}
}

// An update moves one ref. Old is empty for a new ref, and new for one that is deleted.
type update struct {
	name, old, new string
	force          bool
}

// commands are what a push says before its pack.
type commands struct {
	updates          []update // in order of name
	options          []string
	format           format
	atomic, sideband bool
}

// errSigned is for a client that signs although it was not offered that.
var errSigned = errors.New("it is signed, and the site gives the nonce for that only to a credential that may push")

// readCommands leaves r at the pack. With an error it returns what it has read, so that a refusal can name the refs.
func readCommands(r io.Reader) (c commands, err error) {
	r = io.LimitReader(r, maxCommands)
	lines, err := readSection(r)
	// The site finds out for itself whether it has the history that a shallow clone lacks.
	lines = slices.DeleteFunc(lines, func(line string) bool { return strings.HasPrefix(line, "shallow ") })
	if len(lines) == 0 {
		return c, errors.New("it names no ref")
	}
	first, asked, _ := strings.Cut(lines[0], "\x00")
	capabilities := strings.Fields(asked)
	lines[0], c.format = first, formatIn(capabilities)
	c.atomic, c.sideband = slices.Contains(capabilities, "atomic"), slices.Contains(capabilities, "side-band-64k")
	if first == "push-cert" {
		return c, errSigned
	}
	for _, line := range lines {
		u, err := parseUpdate(line, c.format)
		if err != nil {
			return c, err
		}
		c.updates = append(c.updates, u)
	}
	slices.SortFunc(c.updates, func(a, b update) int { return cmp.Compare(a.name, b.name) })
	if err == nil && slices.Contains(capabilities, "push-options") {
		c.options, err = readSection(r)
	}
	sameName := func(a, b update) bool { return a.name == b.name }
	switch {
	case len(c.updates) > maxRefs:
		return c, overLimit("it has more than the limit of %d refs. Push them in parts", maxRefs)
	case err != nil:
		return c, fmt.Errorf("its commands are damaged, or over the limit of %d MiB", maxCommands>>20)
	case len(slices.CompactFunc(slices.Clone(c.updates), sameName)) < len(c.updates):
		return c, errors.New("it names a ref twice")
	case slices.ContainsFunc(c.options, func(option string) bool { return !isLine(option) }):
		return c, errors.New("one of its options is not a line of text")
	}
	return c, nil
}

func parseUpdate(line string, f format) (u update, err error) {
	fields := strings.SplitN(line, " ", 3)
	if len(fields) != 3 || !f.isID(fields[0]) || !f.isID(fields[1]) || fields[0] == f.zero() && fields[1] == f.zero() {
		return u, errors.New("one of its commands is not two ids and a ref")
	}
	if !isRefName(fields[2]) {
		return u, fmt.Errorf("%q is not the full name of a ref", phrase.Clip(fields[2], 100))
	}
	u.name, u.old, u.new = fields[2], strings.TrimPrefix(fields[0], f.zero()), strings.TrimPrefix(fields[1], f.zero())
	return u, nil
}

// isRefName follows git check-ref-format, so that a name which starts as a rule says cannot lead elsewhere.
func isRefName(name string) bool {
	badPart := func(part string) bool { return part == "" || part[0] == '.' || strings.HasSuffix(part, ".lock") }
	return strings.HasPrefix(name, "refs/") && len(name) <= 1024 && isLine(name) &&
		!strings.ContainsAny(name, ` ~^:?*[\`) && !strings.Contains(name, "..") && !strings.Contains(name, "@{") &&
		!strings.HasSuffix(name, ".") && !slices.ContainsFunc(strings.Split(name, "/"), badPart)
}

func isLine(text string) bool {
	return utf8.ValidString(text) && len(text) < maxPacket-5 &&
		!strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r == 0x7f })
}

func (c commands) hasPack() bool {
	return slices.ContainsFunc(c.updates, func(u update) bool { return u.new != "" })
}

// String returns the commands as they are sent. Nothing is in them that is not in args.
func (c commands) String() string {
	capabilities := append([]string{"report-status", "quiet"}, c.format.capability()...)
	if c.sideband {
		capabilities = append(capabilities, "side-band-64k")
	}
	if c.atomic {
		capabilities = append(capabilities, "atomic")
	}
	var options string
	if len(c.options) > 0 {
		capabilities, options = append(capabilities, "push-options"), packets(c.options...)+flush
	}
	var text strings.Builder
	for i, u := range c.updates {
		line := cmp.Or(u.old, c.format.zero()) + " " + cmp.Or(u.new, c.format.zero()) + " " + u.name
		if i == 0 {
			line += "\x00 " + strings.Join(capabilities, " ")
		}
		text.WriteString(packet(line))
	}
	return text.String() + flush + options
}

// args returns the commands as a call's arguments.
func (c commands) args() map[string]any {
	refs, options := []any{}, []any{}
	for _, u := range c.updates {
		refs = append(refs, map[string]any{
			"name": u.name, "old": u.old, "new": u.new, "force": u.force, "delete": u.new == "",
		})
	}
	for _, option := range c.options {
		options = append(options, option)
	}
	return map[string]any{"refs": refs, "options": options, "atomic": c.atomic, "sideband": c.sideband}
}

// updatesIn returns the updates of a call's arguments.
func updatesIn(args map[string]any) (updates []update) {
	refs, _ := args["refs"].([]any)
	for _, item := range refs {
		ref, _ := item.(map[string]any)
		text := func(name string) string {
			value, _ := ref[name].(string)
			return value
		}
		updates = append(updates, update{text("name"), text("old"), text("new"), ref["force"] == true})
	}
	return updates
}
