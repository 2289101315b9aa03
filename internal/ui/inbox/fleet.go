package inbox

import (
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/writehold/writehold/internal/approval/remote"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/fleet"
	"github.com/writehold/writehold/internal/fleet/overview"
	"github.com/writehold/writehold/internal/lib/escape"
	"github.com/writehold/writehold/internal/lib/phrase"
)

const fleetRows = 50

type fleetPage struct {
	Query, Summary string
	AsOf           time.Time
	OfServers      bool

	Laptops []overview.Laptop
	Servers []overview.Server

	Matches     int
	Page, Pages int
	Next, Back  string
}

type laptopPage struct {
	overview.Laptop
	Admin bool
}

// askAs runs an operation for the visitor, if it is for them.
func askAs[In, Out any](s *server, v *visit, op remote.Operation[In, Out], in In) (out Out, err error) {
	if err := op.For.Check(v.Access); err != nil {
		return out, refusal{http.StatusForbidden, err.Error()}
	}
	return op.Run(v.Context(), remote.Asker{Access: v.Access, Service: s.Service}, in)
}

// seesFleet reports whether the visitor is offered the page.
func (s *server) seesFleet(v *visit) bool {
	return overview.List.For.Check(v.Access) == nil && s.Store.HasLaptops()
}

func (s *server) fleetPage(v *visit) (string, any, error) {
	form := v.URL.Query()
	laptops, err := askAs(s, v, overview.List, overview.Query{Name: form.Get("laptop")})
	if err != nil {
		return "", nil, err
	}
	if form.Get("laptop") != "" && len(laptops) == 1 {
		return "laptop", laptopPage{laptops[0], v.Admin}, nil
	}
	p := fleetPage{Query: form.Get("q"), AsOf: call.Now(), OfServers: form.Get("view") == "servers"}
	if len(laptops) > 0 {
		p.Summary = overview.Summary(laptops)
	}
	words := strings.Fields(strings.ToLower(p.Query))
	lacks := func(texts ...[]string) bool {
		all := strings.ToLower(strings.Join(slices.Concat(texts...), " "))
		return slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(all, word) })
	}
	if p.OfServers {
		servers, err := askAs(s, v, overview.Inventory, struct{}{})
		p.Servers = pageOf(&p, form, slices.DeleteFunc(servers, func(s overview.Server) bool {
			return lacks([]string{s.Source()}, s.Names, s.People)
		}))
		return "fleet", p, err
	}
	p.Laptops = pageOf(&p, form, slices.DeleteFunc(laptops, func(l overview.Laptop) bool {
		return len(words) > 0 && lacks([]string{l.Person, l.Machine, l.Version, string(l.Status), l.BaselineText()},
			l.Notes(), sourcesOf(l.Servers))
	}))
	return "fleet", p, nil
}

func sourcesOf(servers []fleet.Server) (sources []string) {
	for _, s := range servers {
		sources = append(sources, s.Package, s.Host)
	}
	return sources
}

// pageOf returns the rows of the page that the form asks for, and notes the way to the others.
func pageOf[T any](p *fleetPage, form url.Values, rows []T) []T {
	p.Matches, p.Pages = len(rows), max(1, (len(rows)+fleetRows-1)/fleetRows)
	p.Page = min(number(form, "page", 1), p.Pages)
	link := func(page int) string {
		form.Set("page", strconv.Itoa(page))
		return "/fleet?" + form.Encode()
	}
	if p.Page > 1 {
		p.Back = link(p.Page - 1)
	}
	if p.Page < p.Pages {
		p.Next = link(p.Page + 1)
	}
	return rows[(p.Page-1)*fleetRows : min(p.Page*fleetRows, len(rows))]
}

// Few names the first of a list, for a row.
func (fleetPage) Few(items []string) string { return phrase.Clip(phrase.List(items, 3, "more"), 300) }

func (s *server) forgetLaptop(v *visit) (string, error) {
	l, err := askAs(s, v, overview.Forget, v.FormValue("id"))
	if err != nil {
		return "", err
	}
	return "Forgot " + escape.Line(l.Machine) + ".", leadTo("/fleet")
}
