package authority

import (
	"errors"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/store"
)

func FuzzFreezeAside(f *testing.F) {
	f.Add("clerk", "omar@example.com", "ledger", true)
	f.Add("../a&server=b", "ci:2/é", "", false)
	f.Add(strings.Repeat("long", 100), "", "ledger", false)
	f.Fuzz(func(t *testing.T, agent, person, server string, reads bool) {
		asked := Freeze{Agent: agent, Person: person, Server: server, Reads: reads, Since: time.UnixMicro(1)}
		freezeIn(store.Aside{Name: agent, Text: person}, new(config.File))
		asides := store.Location{Dir: t.TempDir()}.Asides()
		left, ok := errors.AsType[*Unrecorded](FreezeAside(asides, asked, errors.New("it is full")))
		if ok == (asked.checkLength() != nil) {
			t.Fatalf("it took hold: %v", ok)
		}
		if !ok || !utf8.ValidString(agent+" "+person+" "+server) {
			return
		}
		notes, err := asides.List()
		if err != nil || len(notes) != 1 {
			t.Fatal(notes, err)
		}
		found, ok := freezeIn(notes[0], new(config.File))
		if !ok || !found.same(left.Freeze) || !found.SameScope(asked) && !found.SameScope(Freeze{Reads: reads}) {
			t.Errorf("%+v came back as %+v", asked, found)
		}
	})
}
