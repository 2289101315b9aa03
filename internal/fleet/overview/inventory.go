package overview

import (
	"cmp"
	"context"
	"slices"

	"github.com/writehold/writehold/internal/approval/remote"
	"github.com/writehold/writehold/internal/fleet"
	"github.com/writehold/writehold/internal/setup"
)

// A Server is one package or host, with all its uses in the company.
type Server struct {
	Package string `json:"package,omitzero"`
	Host    string `json:"host,omitzero"`

	Central       bool     `json:"central"` // the company's gateway serves it
	Names         []string `json:"names"`   // that people have given it
	Laptops       int      `json:"laptops"` // that have it
	Ungated       int      `json:"ungated"` // those of them on which a host reaches it directly
	People        []string `json:"people"`
	UngatedPeople []string `json:"ungated_people"`
}

// Source names the server as a baseline's rule would.
func (s Server) Source() string { return cmp.Or(s.Package, s.Host, "unknown") }

// Users returns the people who have it, after the gateway if that serves it.
func (s Server) Users() []string {
	if s.Central {
		return append([]string{"the company's gateway"}, s.People...)
	}
	return s.People
}

// Inventory gives every MCP server of the gateway and of the laptops that have not gone, the most often ungated first.
var Inventory = remote.Operation[struct{}, []Server]{Name: "fleet-servers", For: remote.Overseers, Run: inventory}

func inventory(ctx context.Context, a remote.Asker, _ struct{}) ([]Server, error) {
	laptops, err := list(ctx, a, Query{})
	if err != nil {
		return nil, err
	}
	type source struct{ pkg, host string }
	found := map[source]*Server{}
	note := func(used fleet.Server) *Server {
		key := source{used.Package, used.Host}
		if found[key] == nil {
			found[key] = &Server{Package: used.Package, Host: used.Host}
		}
		found[key].Names = append(found[key].Names, used.Name)
		return found[key]
	}
	for _, served := range setup.PolicyServers(a.Snapshot.File) {
		note(served).Central = true
	}
	for _, l := range laptops {
		if l.Gone() {
			continue
		}
		ungated := map[*Server]bool{} // a laptop counts once, however many of its hosts have the server
		for _, used := range l.Servers {
			s := note(used)
			ungated[s] = ungated[s] || used.Gating.Bypasses()
		}
		for s, bypassed := range ungated {
			s.Laptops, s.People = s.Laptops+1, append(s.People, l.Person)
			if bypassed {
				s.Ungated, s.UngatedPeople = s.Ungated+1, append(s.UngatedPeople, l.Person)
			}
		}
	}
	var servers []Server
	for _, s := range found {
		s.Names, s.People, s.UngatedPeople = distinct(s.Names), distinct(s.People), distinct(s.UngatedPeople)
		servers = append(servers, *s)
	}
	slices.SortFunc(servers, func(a, b Server) int {
		return cmp.Or(b.Ungated-a.Ungated, b.Laptops-a.Laptops, cmp.Compare(a.Source(), b.Source()))
	})
	return servers, nil
}

func distinct(names []string) []string {
	slices.Sort(names)
	return slices.Compact(names)
}
