// Package setup works out what it takes to put a machine's MCP servers behind
// the gate, and what is amiss afterwards. It asks and prints nothing.
//
// A set-up begins with Read, and goes through a Plan's methods in this order:
// Versions, Survey, Propose, Sign, SaveHosts. Only Versions and Survey start
// anything. Nothing is written before Sign, and a host's file is saved last, so
// that a stop at any point leaves every host entry working.
package setup

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"reflect"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/program"
	"github.com/writehold/writehold/internal/mcp/launch"
	"github.com/writehold/writehold/internal/mcp/pin"
	"github.com/writehold/writehold/internal/policy"
	"github.com/writehold/writehold/internal/setup/hosts"
	"github.com/writehold/writehold/internal/setup/sites"
)

// Paths says where a set-up happens.
type Paths struct {
	Machine       hosts.Machine
	From          []string // the host files to read; empty finds them
	Config, State string   // absolute
	Usual         bool     // a process with a bare environment finds those two by itself
	KeyFile       string   // absolute; empty if the store's key is in the state folder

	Person string // who asks; their own login to a server lists its tools, if they have one

	InForce *authority.Snapshot // never nil; without an Anchor before the first set-up
}

// A Plan is the changes that a set-up would make.
type Plan struct {
	Paths
	File *config.File // the policy file as it stands, which may be ahead of what is in force

	Launches []*Launch      // what is to go behind the gate
	Left     []Left         // what stays as it is, though it goes round the gate
	Team     []*hosts.Entry // what stays as it is, since it leads to a team's gateway
	Guarded  int            // how many entries are behind it already
	Broken   []error        // the host files that cannot be read

	// The review can change these two after Propose, so PolicyText is the place to read them.
	Preset string       // CodingPreset, or empty
	Hooks  []hosts.Host // that are to have the hook, and so a server of their name in the policy

	Unhooked   []error // why the other hosts that were to have the hook do not
	Unreviewed bool    // nobody looks at the plan before it is signed

	Imports      []*Import          // set by OfferImports
	Untranslated []hosts.Permission // likewise

	Additions []*Addition // set by OfferAdditions

	Sites   []*SiteOffer  // set by OfferSites
	NoSites []*sites.Site // likewise: those that have a Problem

	Servers []*Server // set by Propose
	Offers  []*Offer  // likewise

	OnDisk []byte // the policy file as it was read; nil if there is none

	text   []byte // what the plan adds to
	survey *hosts.Survey
	failed []*hosts.Entry // that Survey could not list
}

// A Launch is one way of starting a server, and the host entries that use it.
type Launch struct {
	Entries []*hosts.Entry
	Name    string // in the policy; Propose may change it
	Shape   launch.Shape
	Folder  string // where it is to be trusted; empty is everywhere
	Trusted bool   // it already is, so it needs no start and no signature
	Version string // the exact version that its package is given, if any

	Definitions []*pin.Definition // set by Survey, like Err
	Err         error

	expanded config.Launch // holds secrets
	gateway  bool          // it answered Survey as a writehold does
	named    bool          // a login or a wrapped entry already goes by Name
}

// A Left is an entry that a set-up does not touch.
type Left struct {
	Entry *hosts.Entry
	Why   string
}

// Read reads the policy file and the hosts' files. A lost policy file is made again from what is in force.
func Read(place Paths) (*Plan, error) {
	onDisk, err := os.ReadFile(place.Config)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	text := onDisk
	if text == nil && place.InForce.Anchor != "" {
		text = []byte(place.InForce.File.YAML())
	}
	source, err := config.Parse(place.Config, text)
	if err == nil {
		_, err = policy.Check(source)
	}
	if err != nil {
		return nil, fmt.Errorf("the policy file has to be corrected first:\n%w", err)
	}
	p := Find(place, source.File)
	p.OnDisk, p.text = onDisk, text
	if len(place.From) > 0 && len(p.Broken) == len(place.From) {
		return nil, errors.Join(p.Broken...)
	}
	return p, nil
}

// Edited reports whether the policy file holds something that is not in force.
func (p *Plan) Edited() bool { return !bytes.Equal(p.File.Canonical(), p.InForce.File.Canonical()) }

// Find reads the hosts' files and sorts their entries.
func Find(place Paths, file *config.File) *Plan {
	p := &Plan{Paths: place, File: file, survey: hosts.Find(place.Machine, place.From...)}
	p.Broken = p.survey.Broken
	seen := p.recall()
	for _, e := range p.survey.Entries() {
		if !e.Disabled && p.teamGating(e, seen) != "" {
			p.Team = append(p.Team, e)
			continue
		}
		if e.Disabled || p.elsewhere(e) {
			continue
		}
		if e.Wrapped != nil && p.fault(e) == "" {
			p.Guarded++
		} else if err := p.add(e); err != nil {
			p.Left = append(p.Left, Left{e, reason(err)})
		}
	}
	for _, l := range p.Launches {
		p.nameAhead(l)
	}
	return p
}

// reason drops the file and key with which package hosts starts its errors.
func reason(err error) string { return cmp.Or(errors.Unwrap(err), err).Error() }

func (p *Plan) add(e *hosts.Entry) error {
	l := &Launch{Entries: []*hosts.Entry{e}, Name: hosts.ServerName(e.Key)}
	if e.Wrapped != nil {
		l.Name, l.named = e.Wrapped.Name, true
	}
	if e.OAuth != nil && len(e.OAuth.Lost) > 0 {
		return fmt.Errorf("writehold cannot carry over its sign-in settings (%s)", strings.Join(e.OAuth.Lost, ", "))
	}
	if err := l.read(); err != nil {
		return err
	}
	for _, name := range p.knownNames(l) {
		if _, trusted := p.trust(name, e, l.expanded); trusted && (e.Wrapped != nil || reflect.DeepEqual(l.oauth(), p.InForce.File.Servers[name].OAuth)) {
			l.Name, l.Trusted = name, true
			break
		}
	}
	if err := program.CheckFolder(l.expanded.Cwd); err != nil && !l.Trusted {
		return err
	}
	if l.Trusted && p.File.Servers[l.Name].Exposes(l.expanded) {
		return config.ErrExposed
	}
	if l.named && !l.Trusted && hasLaunch(p.File.Servers[l.Name]) {
		return errors.New("the policy adds to its launch; review it with `writehold trust`")
	}
	for _, other := range p.Launches {
		if other.Name == l.Name && other.named == l.named && other.Folder == l.Folder && other.Shape.Fingerprint() == l.Shape.Fingerprint() &&
			reflect.DeepEqual(other.expanded, l.expanded) && reflect.DeepEqual(other.oauth(), l.oauth()) {
			other.Entries = append(other.Entries, e)
			return nil
		}
	}
	p.Launches = append(p.Launches, l)
	return nil
}

// read takes the launch from its entries as they now stand.
func (l *Launch) read() (err error) {
	e := l.Entries[0]
	l.expanded, err = e.Expand()
	if err == nil {
		l.Shape, l.Folder = shapeToTrust(e.Launch, l.expanded), folderToTrust(e, l.expanded)
	}
	return err
}

func (l *Launch) oauth() *config.OAuth {
	if settings := l.Entries[0].OAuth; settings != nil && !reflect.ValueOf(settings.OAuth).IsZero() {
		return &settings.OAuth
	}
	return nil
}

// exposed reports whether the launch needs allow_http.
func (l *Launch) exposed() bool { return config.Server{OAuth: l.oauth()}.Exposes(l.expanded) }

func hasLaunch(server config.Server) bool { return !reflect.ValueOf(server.Launch).IsZero() }

func appendNew[T comparable](items []T, item T) []T {
	if slices.Contains(items, item) {
		return items
	}
	return append(items, item)
}

// Hosts returns the hosts that use the launch.
func (l *Launch) Hosts() (names []hosts.Host) {
	for _, e := range l.Entries {
		names = appendNew(names, e.File.Host)
	}
	return names
}

// Untrusted returns the launches that have to be started, reviewed and signed.
func (p *Plan) Untrusted() []*Launch {
	return slices.DeleteFunc(slices.Clone(p.Launches), func(l *Launch) bool { return l.Trusted })
}

// Files returns the host files that hold the plan's entries.
func (p *Plan) Files() (files []*hosts.File) {
	for _, l := range p.Launches {
		for _, e := range l.Entries {
			files = appendNew(files, e.File)
		}
	}
	return files
}

// Shared reports whether git tracks a file, or may do so.
func Shared(file *hosts.File) bool {
	tracked, err := file.Tracked()
	return tracked || err != nil
}
