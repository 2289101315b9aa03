package launch

import (
	"testing"

	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/secret/lease"
	"github.com/writehold/writehold/internal/store"
)

func TestLoginListsToolsButServesNoCallerOfAnExchange(t *testing.T) {
	s, err := store.OpenOrCreate(t.Context(), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	server := config.Server{
		Launch:      config.Launch{URL: "https://example.com/mcp"},
		Credentials: config.Credentials{Read: &config.Credential{Exchange: new(config.Exchange)}},
	}
	for _, keeper := range []*lease.Keeper{nil, lease.NewKeeper(s, "gateway", nil, nil)} {
		instance, err := Resolve(s, Request{Name: "s", Server: server, Keeper: keeper})
		if err != nil {
			t.Fatal(err)
		}
		if gateway := keeper != nil; (instance.Endpoint.Auth == nil) != gateway || (instance.Credentials.Read != nil) != gateway {
			t.Errorf("in a gateway: %v; login %v, read credential %v", gateway, instance.Endpoint.Auth != nil, instance.Credentials.Read != nil)
		}
	}
}
