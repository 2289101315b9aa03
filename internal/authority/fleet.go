package authority

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/writehold/writehold/internal/authority/signature"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/policy"
	"github.com/writehold/writehold/internal/policy/request"
	"github.com/writehold/writehold/internal/record/audit"
	"github.com/writehold/writehold/internal/setup/hosts"
)

// Terms are what a laptop's admin signs to join a company.
type Terms struct {
	Gateway string   `json:"gateway"`
	CA      string   `json:"ca,omitzero"` // PEM: trusted there besides the system's
	Company StoreKey `json:"company"`     // as it was at joining
	Laptop  string   `json:"laptop"`
	Machine string   `json:"machine"`
	Person  string   `json:"person"`
	After   int64    `json:"after,omitzero"` // the laptop's records up to this one are not the company's
}

// A Membership is a laptop's tie to a company, and the orders that it applies. It never changes.
type Membership struct {
	Terms
	Orders Orders
	Left   bool

	Layer *policy.Baseline // what their baseline compiles to
}

// Fleet returns the membership of a laptop that has joined a company and not left, and otherwise nil.
func (s *Snapshot) Fleet() *Membership {
	if s.fleet == nil || s.fleet.Left {
		return nil
	}
	return s.fleet
}

// LastFleet is Fleet, or else the membership that the laptop has left.
func (s *Snapshot) LastFleet() *Membership { return s.fleet }

// Baseline returns what the company's orders compile to. M may be nil.
func (m *Membership) Baseline() *policy.Baseline {
	if m == nil {
		return nil
	}
	return m.Layer
}

// FrozenByCompany reports whether the company has stopped this laptop's acts.
func (s *Snapshot) FrozenByCompany() bool { return s.Fleet().stops(false) }

func (m *Membership) stops(read bool) bool {
	return m != nil && slices.ContainsFunc(m.Orders.Freezes, func(f CompanyFreeze) bool { return f.Reads || !read })
}

// ErrUnsignedStore reports a store whose file is its authority, where an agent could leave as easily as join.
var ErrUnsignedStore = errors.New("a store made with --trust-config has no admin to sign, so it cannot join; " +
	"set up a signed one with `writehold init`")

// Join signs the terms, and puts the company's first orders in force with them.
func (a *Authority) Join(signer signature.Signer, terms Terms, orders Envelope) error {
	return a.append(func(s *Snapshot) (*entry, error) {
		st := statement{Event: audit.FleetJoined, Fleet: &terms, Orders: config.Revision([]byte(orders))}
		e, err := signed(s.positioned(st), signer)
		e.Orders = orders
		return e, err
	}, nil)
}

// Leave signs the end of the membership.
func (a *Authority) Leave(signer signature.Signer) error {
	return a.appendSigned(statement{Event: audit.FleetLeft}, signer, nil)
}

// Obey stores a company's orders if they change what is in force. They need no signature but its own.
func (a *Authority) Obey(orders Envelope) error {
	return a.append(func(s *Snapshot) (*entry, error) {
		m := s.Fleet()
		if m == nil {
			return nil, nil
		}
		next, err := m.after(orders)
		if err != nil || next.Orders.sameEffect(m.Orders) {
			return nil, err
		}
		e := s.unsigned(statement{Event: audit.FleetOrders, Orders: config.Revision([]byte(orders))})
		e.Orders = orders
		return e, nil
	}, nil)
}

func (s *Snapshot) changeFleet(st statement, e *entry) (err error) {
	m := s.Fleet()
	switch {
	case s.TrustConfig:
		return ErrUnsignedStore
	case st.Event != audit.FleetLeft && config.Revision([]byte(e.Orders)) != st.Orders:
		return errors.New("its orders are not the ones that it names")
	case slices.ContainsFunc(e.Signatures, Attested):
		return errors.New("only an admin's own key joins a company, or leaves it")
	case st.Event == audit.FleetJoined && st.Fleet != nil:
		joined := &Membership{Terms: *st.Fleet, Orders: Orders{Key: st.Fleet.Company}}
		s.fleet, err = joined.after(e.Orders)
		return errors.Join(s.checkAdmin(e), err)
	case m == nil:
		return errors.New("this laptop has joined no company")
	case st.Event == audit.FleetLeft:
		left := *m
		left.Left, s.fleet = true, &left
		return s.checkAdmin(e)
	}
	s.fleet, err = m.after(e.Orders)
	return err
}

// after returns the membership that follows from a message of the company's.
func (m *Membership) after(message Envelope) (*Membership, error) {
	offered, err := m.Open(message)
	if err != nil {
		return m, err
	}
	next := *m
	next.Orders = m.Orders.then(offered)
	next.Orders.Key = offered.Key
	if m.Layer == nil || next.Orders.Baseline != m.Orders.Baseline {
		next.Layer = policy.NewBaseline(next.Orders.Baseline, m.Person)
	}
	return &next, nil
}

// Open returns the orders in a message, if the company signed them for this laptop. Their Key is the one to pin.
func (m *Membership) Open(message Envelope) (o Orders, err error) {
	if json.Unmarshal(message.Message(), &o) != nil {
		return o, errors.New("the answer is not a company's")
	}
	o.Key, err = message.Verify(FromCompany, m.Orders.Key, o.Key)
	if err != nil || o.Laptop != m.Laptop {
		return o, errors.New("the answer is not signed for this laptop by the company that it joined")
	}
	return o, nil
}

// fleetReason words a statement about the fleet for its record.
func (e *entry) fleetReason(st statement) string {
	var o Orders
	if e.Orders == "" || json.Unmarshal(e.Orders.Message(), &o) != nil {
		return ""
	}
	text := "the company gives "
	if o.Baseline != "" {
		text += "baseline " + phrase.Short(o.Digest()) + " and "
	}
	text += phrase.Count(len(o.Freezes), "freeze")
	if st.Fleet != nil {
		return fmt.Sprintf("at %s, for %s; %s", st.Fleet.Gateway, st.Fleet.Person, text)
	}
	return text
}

// LaunchOf returns what a baseline's rules know a call's server by. It is not known if a variable hides it.
func (s *Snapshot) LaunchOf(c *call.Call, args map[string]any) (l policy.Launch, known bool) {
	if entry, _ := s.File.Server(c.Server); entry.IsSite() {
		host, known := args[request.Host].(string)
		return policy.Launch{Host: hostIn("https://" + host)}, known
	}
	shape := s.Shape(c.Server, nil)
	for _, t := range s.Trusts(c.Server) {
		if t.Fingerprint == c.Fingerprint {
			shape = t.Shape
		}
	}
	command := slices.Clone(shape.Command)
	for i, word := range command {
		command[i] = filledIn(word)
		if l.Host == "" && strings.Contains(word, "://") { // as for mcp-remote, or a database
			l.Host = hostIn(command[i])
		}
	}
	l.Package = hosts.PackageOf(command)
	if shape.URL != "" {
		l.Host = hostIn(filledIn(shape.URL))
	}
	return l, shape.URL == "" || l.Host != ""
}

// filledIn expands the policy's references and a host's variables, as far as this process can.
func filledIn(word string) string {
	if expanded, err := config.Expand(word); err == nil {
		word = expanded
	}
	return os.ExpandEnv(word)
}

func hostIn(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return ""
	}
	return strings.TrimSuffix(strings.ToLower(u.Hostname()), ".")
}
