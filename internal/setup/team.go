package setup

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/natefinch/atomic"

	"github.com/writehold/writehold/internal/fleet"
	"github.com/writehold/writehold/internal/setup/hosts"
)

// A team's server is a host's entry that leads to a writehold gateway elsewhere. That gateway
// judges its calls, so a set-up leaves it alone: a second gate would only ask twice.

// A memory is what earlier looks at this machine found, and the hosts' files do not say. No call is decided on it.
type memory struct {
	Gateways []string `json:"gateways,omitempty"` // digests of the addresses that answered init as a writehold does
	Files    []string `json:"files,omitempty"`    // projects' host files, so that a report is the same from any folder
	Failed   []string `json:"failed,omitempty"`   // the marks of launches that init could not list
}

func (p Paths) memoryFile() string { return filepath.Join(p.State, "seen.json") }

func (p Paths) recall() (m memory) {
	if text, err := os.ReadFile(p.memoryFile()); err == nil && json.Unmarshal(text, &m) != nil {
		return memory{}
	}
	return m
}

func (p Paths) remember(m memory) error {
	text, _ := json.Marshal(m)
	if err := os.MkdirAll(p.State, 0o700); err != nil {
		return err
	}
	return atomic.WriteFile(p.memoryFile(), bytes.NewReader(text))
}

// address returns the URL that an entry leads to, if it has one.
func address(e *hosts.Entry) string {
	if gateway := e.Connects(); gateway != "" {
		return gateway
	}
	if e.Launch.URL == "" {
		return ""
	}
	if expanded, err := e.Expand(); err == nil {
		return expanded.URL
	}
	return e.Launch.URL
}

// teamGating returns how a team's server is gated, and "" for any other entry.
func (p Paths) teamGating(e *hosts.Entry, m memory) fleet.Gating {
	connects := e.Connects() != ""
	if !connects && (e.Wrapped != nil || e.Launch.URL == "") {
		return ""
	}
	url := address(e)
	gating := p.gatewayGating(url)
	if connects || gating == fleet.ByCompany || slices.Contains(m.Gateways, endpointOf(url)) {
		return gating
	}
	return ""
}

// gatewayGating tells the joined company's gateway from any other.
func (p Paths) gatewayGating(url string) fleet.Gating {
	if company := p.company(); company != "" && strings.HasPrefix(url+"/", strings.TrimSuffix(company, "/")+"/") {
		return fleet.ByCompany
	}
	return fleet.ByGateway
}

// endpointOf stands for an address, which may hold a secret. Other paths of its host may lead to other servers.
func endpointOf(url string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(url))) }

// LeaveGateways takes out of the plan the addresses that answered Survey as a writehold does.
// Unless this is a dry run it remembers them, so that doctor need not ask.
func (p *Plan) LeaveGateways(dryRun bool) error {
	m, found := p.recall(), false
	p.Launches = slices.DeleteFunc(p.Launches, func(l *Launch) bool {
		wrapped := func(e *hosts.Entry) bool { return e.Wrapped != nil }
		if !l.gateway || l.expanded.URL == "" || slices.ContainsFunc(l.Entries, wrapped) {
			return false
		}
		p.Team, found = append(p.Team, l.Entries...), true
		m.Gateways = appendNew(m.Gateways, endpointOf(l.expanded.URL))
		return true
	})
	if !found || dryRun {
		return nil
	}
	return p.remember(m)
}

// TeamHost names the gateway that a team's server leads to.
func TeamHost(e *hosts.Entry) string { return hostOf(address(e)) }

// hostOf returns the one part of an address that holds no secret.
func hostOf(address string) string {
	if parts := urlParts().FindStringSubmatch(address); parts != nil {
		return strings.ToLower(parts[3])
	}
	return ""
}

// company returns the gateway that this machine has joined, or "".
func (p Paths) company() string {
	if m := p.InForce.Fleet(); m != nil {
		return m.Gateway
	}
	return ""
}
