// Package catalog compares what a server offers with what has been pinned.
package catalog

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/pin"
	"github.com/writehold/writehold/internal/mcp/schema"
)

// A Status says how an offered definition stands to the pins.
type Status string

// The statuses.
const (
	Pinned   Status = "pinned"
	Reworded Status = "reworded" // only its wording differs from a pin, so it still works as a read
	Changed  Status = "changed"
	New      Status = "new"
)

// A Tool is one offered definition, and the pin that stands for it.
type Tool struct {
	Status  Status
	Offered *pin.Definition
	Pin     *pin.Definition // all that the model is shown; nil for a New tool
	// Carried marks a tool that is known only from an earlier listing, because
	// the latest one broke off.
	Carried bool
	// Dismissed says that an admin has taken it off the queue. Only Unaccepted sets it.
	Dismissed bool

	input, output func() (*schema.Schema, error)
}

// CheckArguments checks arguments against the pinned input schema.
// The error is a *schema.UnusableError if that is at fault.
func (t *Tool) CheckArguments(arguments map[string]any, looksAt func(name string) bool) error {
	s, err := t.input()
	if err != nil {
		return &schema.UnusableError{Why: err.Error()}
	}
	return s.CheckArguments(arguments, looksAt)
}

// SchemaFault says why the arguments of some or all of a tool's calls cannot be checked. It is nil for most.
func SchemaFault(d *pin.Definition) error {
	s, err := schema.Compile(d.Object.Get("inputSchema"))
	if err != nil {
		return err
	}
	return s.ArgumentsFault()
}

// CheckResult checks a result against the pinned output schema, if there is one.
// An error result, and a request for input, need not match it. Where the schema cannot be used, the result stands.
func (t *Tool) CheckResult(result wire.Object) error {
	if t.output == nil || result.True("isError") || result.Text("resultType") == "input_required" {
		return nil
	}
	s, err := t.output()
	if err != nil {
		return nil
	}
	structured := result.Get("structuredContent")
	value, err := wire.Decode(structured)
	if err != nil { // a text that was cut inside a character is still a text
		value, err = wire.Decode(wire.Mend(bytes.ToValidUTF8(structured, []byte("\uFFFD"))))
	}
	if err != nil {
		return fmt.Errorf("its structuredContent is missing, or is not strict JSON within %d levels and %d values", wire.MaxDepth, wire.MaxValues)
	}
	err = s.CheckResult(value)
	if _, unusable := errors.AsType[*schema.UnusableError](err); unusable {
		return nil
	}
	return err
}

func compiled(raw wire.Value) func() (*schema.Schema, error) {
	return sync.OnceValues(func() (*schema.Schema, error) { return schema.Compile(raw) })
}

// Compare finds the pin that stands for an offered definition.
func Compare(s Definitions, snapshot *authority.Snapshot, server string, offered *pin.Definition) (*Tool, error) {
	t := &Tool{Status: New, Offered: offered}
	digests := snapshot.Pins(server)[offered.Name]
	if slices.Contains(digests, offered.Digest) {
		t.Status, t.Pin, digests = Pinned, offered, nil
	}
	for _, digest := range slices.Backward(digests) {
		pinned, err := Stored(s, digest)
		if err != nil {
			return nil, err
		}
		switch ignore := snapshot.Policy.Tool(server, offered.Name).Ignore; {
		case t.Status == Pinned:
		case pinned.Matches(offered, ignore):
			t.Status, t.Pin = Pinned, pinned
		case t.Status != Reworded && pinned.SameButWording(offered, ignore):
			t.Status, t.Pin = Reworded, pinned
		case t.Status == New:
			t.Status, t.Pin = Changed, pinned
		}
	}
	if t.Pin != nil {
		t.input = compiled(t.Pin.Object.Get("inputSchema"))
		if output := t.Pin.Object.Get("outputSchema"); output.Kind() == '{' {
			t.output = compiled(output)
		}
	}
	return t, nil
}

// Stored returns the definition with the given digest.
func Stored(s Definitions, digest string) (*pin.Definition, error) {
	text, err := s.Definition(digest)
	if err != nil {
		return nil, err
	}
	definition, err := pin.Restore(text)
	if err != nil || definition.Digest != digest {
		return nil, fmt.Errorf("the stored definition %s was altered or removed", digest)
	}
	return definition, nil
}

// OfPins returns the inventory of a server that offers just what was last pinned, for a caller who cannot ask it.
func OfPins(s Definitions, snapshot *authority.Snapshot, server string) (*Inventory, error) {
	inventory := &Inventory{byName: map[string]*Tool{}, snapshot: snapshot}
	definitions, err := Latest(s, snapshot, server)
	for _, definition := range definitions {
		if definition.Name != pin.InstructionsName {
			inventory.add(&Tool{Status: Pinned, Offered: definition, Pin: definition})
		}
	}
	return inventory, err
}

// An Inventory is one listing of a server's tools under one snapshot.
type Inventory struct {
	Tools []*Tool     // in the server's order
	Rest  wire.Object // the other members of its tools/list result

	Gateway bool // it lists WaitTool, as a writehold does

	byName   map[string]*Tool
	snapshot *authority.Snapshot
}

// Tool returns the named tool, or nil if the server does not offer it.
func (i *Inventory) Tool(name string) *Tool { return i.byName[name] }

func (i *Inventory) add(t *Tool) {
	switch earlier := i.byName[t.Offered.Name]; {
	case earlier == nil:
		i.Tools, i.byName[t.Offered.Name] = append(i.Tools, t), t
	case !t.Carried && t.Status != Pinned:
		*earlier = *t // the server could mean either, so the unreviewed one counts
	}
}

// Latest returns the most recently accepted definition of each of a server's tools, by name.
func Latest(s Definitions, snapshot *authority.Snapshot, server string) (definitions []*pin.Definition, err error) {
	pins := snapshot.Pins(server)
	for _, name := range slices.Sorted(maps.Keys(pins)) {
		if digests := pins[name]; len(digests) > 0 {
			definition, err := Stored(s, digests[len(digests)-1])
			if err != nil {
				return nil, err
			}
			definitions = append(definitions, definition)
		}
	}
	return definitions, nil
}
