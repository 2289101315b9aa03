package grant

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/fspath"
	"github.com/writehold/writehold/internal/lib/wire"
)

// No grant is open-ended. What should stand for longer belongs in a rule.
const (
	maxUses = 1000
	maxFor  = 30 * 24 * time.Hour

	defaultUses      = 10
	defaultPlaceUses = 100 // within a folder or on a site
	defaultFor       = time.Hour
	// maxFixed is the longest value, in bytes, that a signer is asked to read.
	maxFixed = 2000
)

// A Request is what a person asks of a grant. Arguments that it does not bound are unbounded.
type Request struct {
	Within string            // a folder for every path argument
	Max    map[string]string // field -> the most that it may be in one call
	Same   []string          // arguments that must be as in the call shown, or absent if they are absent there
	Sites  []string          // fields that must lead where they do in the call shown: for a web address, to its origin
	Uses   int
	For    time.Duration

	DespiteUntrusted bool // it also holds for a run that has read untrusted content
}

// UsualUses is how many uses such a grant has unless its signer says otherwise.
func (r Request) UsualUses() int {
	if r.Within != "" || len(r.Sites) > 0 {
		return defaultPlaceUses
	}
	return defaultUses
}

// propose leaves unbounded only wording, and what to press on a page: paths stay in their folder,
// addresses on their site, amounts at or below what they are, and everything else as it is.
func (s sample) propose() Request {
	r := Request{Max: map[string]string{}, For: defaultFor}
	if s.ofSite && s.reads { // one page, or one install, makes many requests
		r.Same, r.Uses = s.scopeArguments(), maxUses
		return r
	}
	if s.texts != nil || s.ofSite { // any other word, folder or input could make it do something else
		r.Same = slices.DeleteFunc(s.names(), func(name string) bool {
			return slices.Contains(s.remarks, name) && !slices.Contains(s.texts, name)
		})
		r.Uses = r.UsualUses()
		return r
	}
	paths := s.paths()
	r.Within = CommonFolder(slices.Concat(slices.Collect(maps.Values(paths))...))
	sites, onPage := s.sites()
	r.Sites = sites
	r.Uses = r.UsualUses()
	for _, name := range s.names() {
		holdsPath := slices.ContainsFunc(slices.Collect(maps.Keys(paths)), func(field string) bool { return argumentOf(field) == name })
		most, isAmount := s.amount(name)
		switch {
		case slices.Contains(sites, name), holdsPath && r.Within != "":
		case slices.Contains(s.scopeArguments(), name):
			r.Same = append(r.Same, name)
		case onPage && !isAmount && pointsIntoPage(name, paths):
		case holdsPath:
			r.Same = append(r.Same, name)
		case NamesWording(name), name == "dryRun", name == "dry_run":
		case isAmount:
			r.Max[name] = most
		default:
			r.Same = append(r.Same, name)
		}
	}
	if s.onPreview { // fixing a draft's id does not fix the draft
		eachLeaf(s.facts.Preview, "preview", func(field string, _ any) {
			if most, isAmount := s.amount(field); isAmount {
				r.Max[field] = most
			}
		})
	}
	return r
}

// amount returns the number at a field that is named like an amount.
func (s sample) amount(field string) (string, bool) {
	amount := amountAt(s.facts, field)
	if amount == nil || amount.Sign() < 0 || !NamesAmount(field) {
		return "", false
	}
	return call.Decimal(amount), true
}

// CommonFolder returns the deepest folder that holds all the paths, unless that
// is too wide to suggest: the home folder, one above it, one at the top, or one
// in which a path is hidden.
func CommonFolder(paths []string) string {
	if len(paths) == 0 || slices.ContainsFunc(paths, func(path string) bool { return !filepath.IsAbs(path) }) {
		return ""
	}
	home, _ := os.UserHomeDir()
	for folder := filepath.Clean(paths[0]); filepath.Dir(folder) != filepath.Dir(filepath.Dir(folder)); folder = filepath.Dir(folder) {
		if fspath.IsFolder(folder) && !slices.ContainsFunc(paths, func(path string) bool { return !fspath.Inside(path, folder) }) {
			folder = fspath.Real(folder)
			if fspath.Inside(home, folder) || slices.ContainsFunc(paths, func(path string) bool { return hiddenIn(folder, path) }) {
				return ""
			}
			return folder
		}
	}
	return ""
}

// bounds works out what a request means for calls like the sample.
func (s sample) bounds(r Request) (Bounds, error) {
	b, names := Bounds{Max: map[string]string{}, Same: map[string]wire.Value{}, Sites: map[string]string{}}, s.names()
	for _, name := range r.Same {
		switch value := s.raw.Get(name); {
		case !slices.Contains(names, name):
			return b, fmt.Errorf("the tool has no argument %q; %s", name, config.DidYouMean(name, names, "it has "+strings.Join(names, ", ")))
		case len(value) > maxFixed:
			return b, fmt.Errorf("%s is over the limit of %d bytes for a fixed argument; choose the bounds yourself", name, maxFixed)
		case value != nil:
			b.Same[name] = encode(value) // as it will be stored, so that its digest holds
		}
	}
	for field, most := range r.Max {
		if call.ParseDecimal(most) == nil {
			return b, fmt.Errorf("the maximum for %s is %q; write a plain number, such as 250 or 99.50", field, most)
		}
		if amountAt(s.facts, field) == nil {
			return b, fmt.Errorf("this call has no number at %q; name an argument, or a field of the preview as in preview.total", field)
		}
		b.Max[field] = most
	}
	if err := s.keepSites(&b, r.Sites); err != nil {
		return b, err
	}
	if r.Within != "" {
		if err := s.confine(&b, r); err != nil {
			return b, err
		}
	}
	b.Free = slices.DeleteFunc(names, func(name string) bool { return b.mentions(name) || slices.Contains(r.Same, name) })
	return b, nil
}

// confine puts every path argument that is not fixed inside the request's folder.
func (s sample) confine(b *Bounds, r Request) error {
	b.Within = fspath.Real(r.Within)
	if !fspath.IsFolder(b.Within) {
		return fmt.Errorf("%s is not a folder on this machine", b.Within)
	}
	paths := s.paths()
	for _, field := range slices.Sorted(maps.Keys(paths)) {
		if slices.Contains(r.Same, argumentOf(field)) {
			continue
		}
		b.Paths = append(b.Paths, field)
		if len(paths[field]) > 0 {
			b.Needed = append(b.Needed, field)
		}
	}
	for _, name := range s.scopeArguments() {
		hasPath := slices.ContainsFunc(b.Paths, func(field string) bool { return argumentOf(field) == name })
		if !hasPath && !slices.Contains(r.Same, name) && b.Sites[name] == "" && !s.isProgramText(name) {
			b.Paths = append(b.Paths, name) // the policy says that it is where the call reaches
		}
	}
	if len(b.Needed) == 0 {
		return errors.New("this call has no path among its arguments, so a folder would bound nothing")
	}
	if stray := b.strayPath(s.facts); stray != "" {
		return fmt.Errorf("this call's own %s is not an absolute path inside %s, or has a name there that begins with a dot; choose another folder, or keep that argument the same", stray, b.Within)
	}
	return nil
}

func (r Request) checkExtent() error {
	if r.Uses < 1 || r.Uses > maxUses {
		return fmt.Errorf("a grant has from 1 to %d uses; for more, write a rule", maxUses)
	}
	if r.For <= 0 || r.For > maxFor {
		return fmt.Errorf("a grant lasts for some time, and at most %s; for longer, write a rule", config.Duration(maxFor))
	}
	return nil
}

// answersFor returns the causes that a grant answers, given those that held its
// call. Untrusted input is among them only if the signers say so, within a bound.
func (r Request) answersFor(causes []string, b Bounds) ([]string, error) {
	switch misled := slices.Contains(causes, call.ByUntrusted); {
	case r.DespiteUntrusted && b.Within == "" && len(b.Same)+len(b.Max)+len(b.Sites) == 0:
		return nil, errors.New("a grant holds despite untrusted input only if it has a bound; " +
			"fix the destination with --same, --site or --within")
	case misled && !r.DespiteUntrusted:
		return nil, errors.New("this call was held because its run has read untrusted content; to grant such calls, " +
			"bound their destination, and tick the box in the web inbox or run `writehold grant ID --despite untrusted`")
	case r.DespiteUntrusted && !misled:
		return append(slices.Clip(causes), call.ByUntrusted), nil
	}
	return causes, nil
}
