// Package pin identifies a tool definition by its meaning, so that a restart
// that reorders it raises no alert and a change of one word does.
package pin

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/schema"
)

// InstructionsName is the name under which a server's instructions are pinned.
const InstructionsName = "(instructions)"

// A Definition is a tool as a server lists it, or the server's instructions.
// It is not modified once made, so it may be shared between goroutines.
type Definition struct {
	Name   string
	Raw    wire.Value  // as it was listed
	Object wire.Object // Raw, split one level deep
	Digest string      // "v1:" and a hash of every field, known or not

	fields fieldDigests
}

// knownFields are the top-level keys that hosts read.
var knownFields = []string{"name", "title", "description", "inputSchema", "outputSchema", "annotations", "execution", "icons", "_meta"}

// Parse reads one entry of a tools/list result. It keeps a copy of raw, in which
// half a character is mended, so that the model is shown just what the digest covers.
func Parse(raw wire.Value) (*Definition, error) {
	d, err := Restore(wire.Mend(raw))
	if err == nil && d.Name == InstructionsName {
		return nil, fmt.Errorf("the tool name %q is reserved; the server must rename the tool", InstructionsName)
	}
	return d, err
}

// Instructions returns a server's instructions as a definition.
func Instructions(text string) *Definition {
	object := wire.Object{{Name: "name", Value: wire.String(InstructionsName)}, {Name: "instructions", Value: wire.String(text)}}
	return define(object.Value(), object, map[string]any{"name": InstructionsName, "instructions": object.Text("instructions")})
}

// Restore reads back the Raw of a tool or of instructions.
func Restore(raw wire.Value) (*Definition, error) {
	decoded, err := wire.DecodeObject(raw)
	if err != nil {
		return nil, fmt.Errorf("the tool definition cannot be pinned: %w", err)
	}
	if name, _ := decoded["name"].(string); name == "" {
		return nil, errors.New(`the tool definition needs a "name" that is a string and not empty`)
	}
	raw = bytes.Clone(raw)
	object := wire.ObjectOf(raw)
	// A host written in Go would read "Name" as the name, and writehold would not.
	for _, member := range object {
		for _, known := range knownFields {
			if member.Name != known && strings.EqualFold(member.Name, known) {
				return nil, fmt.Errorf("the tool definition's key %+q differs only by case from %q; the server must use that spelling", member.Name, known)
			}
		}
	}
	return define(raw, object, decoded), nil
}

func define(raw wire.Value, object wire.Object, decoded map[string]any) *Definition {
	fields := digestFields(decoded)
	return &Definition{Name: object.Text("name"), Raw: raw, Object: object, Digest: fields.digest(), fields: fields}
}

// Text returns the text of a server's instructions, and "" for a tool.
func (d *Definition) Text() string {
	if d.Name != InstructionsName {
		return ""
	}
	return d.Object.Text("instructions")
}

// Title returns what MCP says to call the tool in front of a person: its title,
// else its annotations' title, else its name. The text is the server's own.
func (d *Definition) Title() string {
	return cmp.Or(d.Object.Text("title"), d.Object.Object("annotations").Text("title"), d.Name)
}

// Matches reports whether the two are equal but for the top-level fields in
// ignore. The name is never ignored.
func (d *Definition) Matches(other *Definition, ignore []string) bool {
	return d.Digest == other.Digest || d.Name == other.Name && d.fields.changed(other.fields, ignore) == nil
}

// SameButWording is Matches with titles and descriptions ignored too: the
// tool's, its annotations', and those in its schemas. A server's instructions
// are all wording, and a change to them never counts as only that.
func (d *Definition) SameButWording(other *Definition, ignore []string) bool {
	return d.Name == other.Name &&
		digestFields(d.withoutWording()).changed(digestFields(other.withoutWording()), ignore) == nil
}

// Changed returns the sorted names of the top-level fields that were added,
// removed or changed. A nil definition has no fields.
func Changed(old, new *Definition) []string {
	before, after := cmp.Or(old, &Definition{}), cmp.Or(new, &Definition{})
	return before.fields.changed(after.fields, nil)
}

// decoded returns a fresh copy of the definition's value, for the caller to edit.
func (d *Definition) decoded() map[string]any {
	decoded, _ := wire.DecodeObject(d.Raw) // it decoded when d was made
	return decoded
}

// AsTool returns the definition for a review, in which a server's instructions are a tool's description.
func (d *Definition) AsTool() wire.Object {
	if d.Name != InstructionsName {
		return d.Object
	}
	return wire.Object{{Name: "name", Value: wire.String(d.Name)}, {Name: "description", Value: wire.String(d.Text())}}
}

// Digests are stored and signed. Any change to what is hashed needs a new version.
const version = "v1:"

// fieldDigests holds the hash of each top-level field's canonical form.
type fieldDigests map[string][sha256.Size]byte

var buffers = sync.Pool{New: func() any { return new([]byte) }}

// digestFields hashes a decoded definition, whose sets it sorts in place.
func digestFields(definition map[string]any) fieldDigests {
	walkSchemas(definition, sortSets)
	buffer := buffers.Get().(*[]byte)
	defer buffers.Put(buffer)
	fields := make(fieldDigests, len(definition))
	for name, value := range definition {
		*buffer = wire.AppendCanonical((*buffer)[:0], value)
		fields[name] = sha256.Sum256(*buffer)
	}
	return fields
}

// digest hashes each field's quoted name and hash, in the order of the names.
func (f fieldDigests) digest() string {
	text := make([]byte, 0, 512)
	for _, name := range slices.Sorted(maps.Keys(f)) {
		sum := f[name]
		text = append(wire.AppendString(text, name), sum[:]...)
	}
	sum := sha256.Sum256(text)
	return version + hex.EncodeToString(sum[:])
}

// changed returns the sorted names of the fields that differ, less those in ignore.
func (f fieldDigests) changed(other fieldDigests, ignore []string) (names []string) {
	for _, name := range slices.AppendSeq(slices.Collect(maps.Keys(f)), maps.Keys(other)) {
		if f[name] != other[name] && !slices.Contains(ignore, name) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func walkSchemas(definition map[string]any, visit func(map[string]any)) {
	schema.Walk(definition["inputSchema"], visit)
	schema.Walk(definition["outputSchema"], visit)
}

// sortSets sorts the lists of a schema whose order means nothing.
func sortSets(schema map[string]any) {
	type member struct {
		canonical string
		value     any
	}
	for _, keyword := range []string{"required", "enum", "type"} {
		list, _ := schema[keyword].([]any)
		if len(list) < 2 {
			continue
		}
		members := make([]member, len(list))
		var scratch [64]byte
		for i, value := range list {
			members[i] = member{string(wire.AppendCanonical(scratch[:0], value)), value}
		}
		slices.SortFunc(members, func(a, b member) int { return strings.Compare(a.canonical, b.canonical) })
		for i, m := range members {
			list[i] = m.value
		}
	}
}

func (d *Definition) withoutWording() map[string]any {
	definition := d.decoded()
	dropText(definition, "title", "description")
	walkSchemas(definition, func(schema map[string]any) { dropText(schema, "title", "description") })
	if annotations, ok := definition["annotations"].(map[string]any); ok {
		dropText(annotations, "title")
		if len(annotations) == 0 {
			delete(definition, "annotations")
		}
	}
	return definition
}

func dropText(object map[string]any, names ...string) {
	for _, name := range names {
		if _, ok := object[name].(string); ok {
			delete(object, name)
		}
	}
}

// MarshalText returns Raw, which travels as a string so that its very bytes arrive.
func (d *Definition) MarshalText() ([]byte, error) { return d.Raw, nil }

// UnmarshalText works the digest out again, and so takes nobody's word for it.
func (d *Definition) UnmarshalText(raw []byte) error {
	restored, err := Restore(raw)
	if err == nil {
		*d = *restored
	}
	return err
}
