package setup

import (
	"slices"
	"testing"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/policy/classify"
)

func TestProposedLabelsAreWrittenToThePolicy(t *testing.T) {
	tool := Tool{Proposal: classify.Server{}.Tool(wire.Object{{Name: "name", Value: wire.String("search_emails")}})}
	entry, _ := tool.entry("")
	source, err := config.Parse("p.yaml", []byte("servers:\n  s:\n    tools:\n      t: "+entry))
	if err != nil {
		t.Fatal(err)
	}
	if got := source.Servers["s"].Tools["t"].Returns; !slices.Equal(got, []call.Label{call.Private, call.Untrusted}) {
		t.Errorf("%s returns %v", entry, got)
	}
}
