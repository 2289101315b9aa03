package authority

import (
	"testing"

	"github.com/writehold/writehold/internal/mcp/launch"
	"github.com/writehold/writehold/internal/mcp/pin"
	"github.com/writehold/writehold/internal/record/audit"
)

// racing is a gateway at which something else may land just before a mirror's statement.
type racing struct {
	*Authority
	before func()
}

func (r *racing) Append(added Addition) error {
	if before := r.before; before != nil {
		r.before = nil
		before()
	}
	return r.Authority.Append(added)
}

func TestAMirrorSignsAgainWhenItIsOvertaken(t *testing.T) {
	a, _ := twoAdmins(t)
	mirror, err := Mirror(&racing{a, func() { a.Freeze(Freeze{Server: "s"}) }}, Options{})
	if err == nil {
		err = mirror.Trust(signer("a"), "s", launch.Shape{URL: "u"}, "", []*pin.Definition{pin.Instructions("hello")})
	}
	if s := current(t, a); err != nil || len(s.Trusts("s")) != 1 || len(s.Freezes()) != 1 {
		t.Errorf("%v; in force: %+v", err, s)
	}
}

func TestAGatewayAddsOnlyWhatAnAdminHasSigned(t *testing.T) {
	a, s := twoAdmins(t)
	by := func(name string, st statement) *entry {
		e, _ := signed(s.positioned(st), signer(name))
		return e
	}
	hello := pin.Instructions("hello")
	pins := statement{Event: audit.PinsAccepted, Server: "s", Pins: pinsOf([]*pin.Definition{hello})}
	for name, added := range map[string]Addition{
		"nothing":            {},
		"unsigned":           {Entry: s.unsigned(pins), Definitions: []*pin.Definition{hello}},
		"by no admin":        {Entry: by("c", pins), Definitions: []*pin.Definition{hello}},
		"another definition": {Entry: by("a", pins), Definitions: []*pin.Definition{pin.Instructions("goodbye")}},
		"no definition":      {Entry: by("a", pins), Definitions: []*pin.Definition{nil}},
		"a restore":          {Entry: by("a", statement{Event: audit.Unfrozen, Restores: "x"})},
		"a bare freeze":      {Entry: by("a", statement{Event: audit.Frozen, Freezes: []Freeze{{}}})},
		"another secret": {
			Entry:   by("a", statement{Event: secretsChanged, Stored: []string{"one"}}),
			Secrets: map[string]string{"two": "x"},
		},
	} {
		added.Epoch = s.Epoch + 1
		if err := a.Append(added); err == nil || current(t, a).Epoch != s.Epoch {
			t.Fatalf("%s was taken", name)
		}
	}
	sound := Addition{Epoch: s.Epoch + 1, Entry: by("a", pins), Definitions: []*pin.Definition{hello}}
	if err := a.Append(sound); err != nil {
		t.Error(err)
	}
}
