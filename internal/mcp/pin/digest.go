package pin

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/schema"
)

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
func (f fieldDigests) changed(other fieldDigests, ignore []string) []string {
	names := slices.AppendSeq(slices.Collect(maps.Keys(f)), maps.Keys(other))
	names = slices.DeleteFunc(names, func(name string) bool { return f[name] == other[name] || slices.Contains(ignore, name) })
	slices.Sort(names)
	return slices.Compact(names)
}

func (f fieldDigests) equal(other fieldDigests, ignore []string) bool {
	return len(f.changed(other, ignore)) == 0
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
