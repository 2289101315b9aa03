package grant

import (
	"fmt"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/policy"
)

// valueAt returns what is at a field such as url, payment.total or preview.total, or nil.
func valueAt(facts policy.Facts, field string) any {
	var value any = facts.Args
	if rest, ok := strings.CutPrefix(field, "preview."); ok {
		value, field = facts.Preview, rest
	}
	return wire.At(value, strings.Split(field, ".")...)
}

// originAt returns the scheme, host and port of the web address at a field, or "".
func originAt(facts policy.Facts, field string) string {
	address, _ := valueAt(facts, field).(string)
	return policy.Origin(address)
}

// siteAt returns where a field leads: the origin of a web address, or else the whole value
// as JSON, which no origin is. It is empty if the call has no such field.
func siteAt(facts policy.Facts, field string) string {
	if origin := originAt(facts, field); origin != "" {
		return origin
	}
	value := valueAt(facts, field)
	if value == nil {
		return ""
	}
	return string(wire.AppendCanonical(nil, value))
}

func describeSite(field, site string) string {
	if policy.Origin(site) == "" {
		return field + " is " + site
	}
	return field + " is on " + site
}

// sites returns the fields of the tool's scope that a proposal keeps on their site: the web addresses among its
// arguments, and whatever it names in the preview. OnPage says that the call acts on a page that the preview names.
func (s sample) sites() (fields []string, onPage bool) {
	for _, field := range s.scope {
		isAddress, inPreview := originAt(s.facts, field) != "", strings.HasPrefix(field, "preview.")
		if inPreview && siteAt(s.facts, field) != "" || isAddress && field == argumentOf(field) {
			fields, onPage = append(fields, field), onPage || inPreview && isAddress
		}
	}
	return fields, onPage
}

// pointsIntoPage reports whether an argument of a call on a page only says what to press or type there.
// Such arguments never repeat. One that holds code, an address or a file reaches further.
func pointsIntoPage(name string, paths map[string][]string) bool {
	further := slices.Contains(reachWords, lastWord(name))
	for field, given := range paths {
		isElement := lastWord(field) == "target" && !slices.ContainsFunc(given, looksLikePath)
		further = further || argumentOf(field) == name && !isElement
	}
	return !further
}

// keepSites bounds each of the fields by where it leads in the sample.
func (s sample) keepSites(b *Bounds, fields []string) error {
	for _, field := range fields {
		field = strings.TrimPrefix(field, "args.")
		site := siteAt(s.facts, field)
		if site == "" {
			return fmt.Errorf("this call has nothing at %q; name an argument, or a field such as preview.url", field)
		}
		if len(site) > maxFixed {
			return fmt.Errorf("%s is over the limit of %d bytes for a fixed value; choose the bounds yourself", field, maxFixed)
		}
		b.Sites[field] = site
	}
	return nil
}
