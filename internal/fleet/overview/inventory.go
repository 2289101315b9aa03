package overview

import (
	"cmp"
	"maps"
	"slices"
)

// A Server is one package or host, with all its uses in the company.
type Server struct {
	Package string `json:"package,omitzero"`
	Host    string `json:"host,omitzero"`

	Names         []string `json:"names"`   // that people have given it
	Laptops       int      `json:"laptops"` // that have it
	Ungated       int      `json:"ungated"` // those of them on which a host reaches it directly
	People        []string `json:"people"`
	UngatedPeople []string `json:"ungated_people"`
}

// Source names the server as a baseline's rule would.
func (s Server) Source() string { return cmp.Or(s.Package, s.Host, "unknown") }

// Inventory returns every MCP server on the laptops that have not gone, the most often ungated first.
func Inventory(laptops []Laptop) []Server {
	type source struct{ pkg, host string }
	found := map[source]*Server{}
	for _, l := range laptops {
		if l.Gone() {
			continue
		}
		ungated := map[*Server]bool{} // a laptop counts once, however many of its hosts have the server
		for _, used := range l.Servers {
			key := source{used.Package, used.Host}
			if found[key] == nil {
				found[key] = &Server{Package: used.Package, Host: used.Host}
			}
			s := found[key]
			s.Names, ungated[s] = append(s.Names, used.Name), ungated[s] || used.Gating.Bypasses()
		}
		for s, bypassed := range ungated {
			s.Laptops, s.People = s.Laptops+1, append(s.People, l.Person)
			if bypassed {
				s.Ungated, s.UngatedPeople = s.Ungated+1, append(s.UngatedPeople, l.Person)
			}
		}
	}
	var servers []Server
	for s := range maps.Values(found) {
		s.Names, s.People, s.UngatedPeople = distinct(s.Names), distinct(s.People), distinct(s.UngatedPeople)
		servers = append(servers, *s)
	}
	slices.SortFunc(servers, func(a, b Server) int {
		return cmp.Or(b.Ungated-a.Ungated, b.Laptops-a.Laptops, cmp.Compare(a.Source(), b.Source()), cmp.Compare(a.Host, b.Host))
	})
	return servers
}

func distinct(names []string) []string {
	slices.Sort(names)
	return slices.Compact(names)
}
