package setup

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/fleet"
	"github.com/writehold/writehold/internal/setup/hosts"
	"github.com/writehold/writehold/internal/store"
)

// A Finding is something that a person should know of a set-up.
type Finding struct {
	Kind    string `json:"kind"`
	Problem bool   `json:"problem"` // false for a remark, which fails no check
	Server  string `json:"server,omitzero"`
	File    string `json:"file,omitzero"`
	Line    int    `json:"line,omitzero"`
	Message string `json:"message"`
	Fix     string `json:"fix,omitzero"`
}

// The kinds of finding.
const (
	NoPolicy       = "no_policy"
	Unapplied      = "unapplied"
	Unreadable     = "unreadable"
	Bypass         = "bypass"
	TeamServer     = "team_server"
	BrokenEntry    = "broken_entry"
	NoHook         = "no_hook"
	BrokenHook     = "broken_hook"
	HookOff        = "hook_off"
	OutdatedHook   = "outdated_hook"
	OtherHook      = "other_hook"
	Secret         = "secret"
	Floating       = "floating_version"
	Untrusted      = "untrusted"
	Unreachable    = "unreachable"
	Login          = "login"
	NoCredential   = "no_credential"
	Unclassified   = "unclassified"
	UnusableSchema = "unusable_schema"
	Drift          = "drift"
	LockDrift      = "lock_drift"
	Unwritable     = "store_unwritable"
	LostEnd        = "lost_end"
	Disproved      = "disproved"
	Observing      = "observing"
	Frozen         = "frozen"
	EvidenceUnsent = "evidence_unsent"
	NoGit          = "no_git"
	CannotConfine  = "cannot_confine"
)

// AfterLostEnd is what to do about a store that has lost its end.
const AfterLostEnd = "All writes are frozen. Ask the servers what ran, " +
	"and repeat any change of policy that is missing. " +
	"Then an admin runs `writehold unfreeze`."

// A Diagnosis is all that has slipped in a set-up.
type Diagnosis struct {
	Problems int            `json:"problems"`
	Findings []Finding      `json:"findings"`
	Servers  []ServerStatus `json:"servers"`
	Confines bool           `json:"confines"` // `writehold exec` can run here
}

// Diagnose starts nothing. It judges a server by its listings, or else by what gateways have seen.
// The store is used only if a policy is in force.
func (p Paths) Diagnose(s *store.Store, listings []*Listing) (*Diagnosis, error) {
	d := new(Diagnosis)
	if p.InForce.Anchor == "" {
		d.problem(Finding{Kind: NoPolicy, Message: "No policy is in force", Fix: "Run `writehold init`."})
	} else if err := p.diagnoseStore(s, listings, d); err != nil {
		return nil, err
	}
	d.add(p.HostFindings()...)
	p.diagnoseConfinement(d)
	return d, nil
}

func (d *Diagnosis) add(findings ...Finding) {
	for _, f := range findings {
		d.Findings = append(d.Findings, f)
		if f.Problem {
			d.Problems++
		}
	}
}

func (d *Diagnosis) problem(f Finding) {
	f.Problem = true
	d.add(f)
}

func (p Paths) diagnoseStore(s *store.Store, listings []*Listing, d *Diagnosis) error {
	status, err := StatusOf(s, p.InForce)
	if err != nil {
		return err
	}
	d.Servers = status.Servers
	if status.Unwritable != nil {
		d.add(*status.Unwritable)
	}
	ends, err := p.InForce.LostEnds(s.Reader)
	if err != nil {
		return err
	}
	for _, end := range ends {
		if end.Frozen {
			d.problem(Finding{Kind: LostEnd, Message: end.Reason, Fix: AfterLostEnd})
		}
	}
	for _, f := range p.InForce.Freezes() {
		d.add(Finding{Kind: Frozen, Message: "A freeze stops " + f.Scope(), Fix: "`writehold status` says since when, and why."})
	}
	if status.Observing != nil {
		d.add(Finding{Kind: Observing, Message: status.Observing.String(),
			Fix: "It ends by itself. Before then, `writehold policy suggest` proposes rules for those calls."})
	}
	for _, id := range status.Disproved {
		d.problem(Finding{Kind: Disproved,
			Message: "Call " + id + " was resolved as not having happened, but it did take effect",
			Fix:     "Check that it was not repeated, and then run `writehold resolve --happened " + id + "`."})
	}
	switch FileState(p.Config, p.InForce.Revision) {
	case FileEdited:
		d.problem(Finding{Kind: Unapplied, File: p.Config,
			Message: "The policy file is edited, and the edits are not in force",
			Fix:     "Review and sign them with `writehold apply`."})
	case FileUnreadable:
		d.problem(Finding{Kind: Unreadable, File: p.Config,
			Message: "The policy file is missing or invalid", Fix: "See `writehold policy check`."})
	}
	for _, server := range status.Servers {
		if !server.Trusted {
			d.problem(Finding{Kind: Untrusted, Server: server.Name,
				Message: "is not trusted, so it is not started",
				Fix:     "Review it with `writehold init` or `writehold trust`, or take it out of the policy."})
		}
		found, err := p.serverFindings(s, server.Name, listings)
		if err != nil {
			return err
		}
		d.add(found...)
		d.add(p.credentialFindings(server.Name)...)
		d.add(p.loginFindings(s, server.Name)...)
		d.add(p.siteFindings(server.Name)...)
	}
	found, err := p.LockFindings(s)
	d.add(found...)
	for _, receiver := range status.Evidence {
		if receiver.Problem != "" {
			d.problem(Finding{Kind: EvidenceUnsent, Message: receiver.String(),
				Fix: "Mend the receiver, and try it with `writehold audit send`."})
		}
	}
	return err
}

// HostFindings reads the hosts' files. It starts nothing.
func (p Paths) HostFindings() []Finding {
	findings := p.entryFindings(hosts.Find(p.Machine, p.From...), p.recall())
	if len(p.From) == 0 {
		for _, f := range p.HookFindings() {
			findings = appendNew(findings, f)
		}
	}
	return findings
}

func (p Paths) entryFindings(survey *hosts.Survey, m memory) (findings []Finding) {
	for _, err := range survey.Broken {
		findings = append(findings, unreadable(err))
	}
	hooked := sync.OnceValue(p.judgesClaudeCode)
	for _, e := range survey.Entries() {
		add := func(kind, message, fix string) {
			// Nobody can edit a plugin's files, so the hook is all that mends it.
			problem := kind != Floating && kind != TeamServer && (e.File.Plugin == "" || kind == Bypass && !hooked())
			findings = append(findings, Finding{kind, problem, e.Key, e.File.Path, e.Line, message, fix})
		}
		switch gating := p.gating(e, m); {
		case e.Disabled || p.elsewhere(e) || gating == fleet.ByCompany:
		case gating == fleet.ByGateway:
			add(TeamServer, "says that it is a team's writehold gateway, so init leaves it alone",
				"A hook still judges its tools, unless the entry starts `writehold connect` or you have joined it.")
		case gating == fleet.Ungated && e.File.Plugin != "" && hooked():
			add(Bypass, "belongs to a plugin, so only Claude Code's hook judges its tools", "")
		case gating == fleet.Ungated:
			why, fix := p.remedy(e, m, "Run `writehold init`.")
			add(Bypass, "bypasses writehold"+why, fix)
		case gating == fleet.Broken:
			why, fix := p.remedy(e, m, "Run `writehold init` in a terminal.")
			add(BrokenEntry, p.fault(e)+why, fix)
		case e.Floating != nil:
			add(Floating, "starts whichever version of "+e.Floating.Name+" is newest", "Give the entry an exact version, and run `writehold init`.")
		}
		var secrets []string
		for _, secret := range e.Secrets {
			secrets = append(secrets, fmt.Sprintf("%s (%s)", secret.Place, secret.Masked))
		}
		fix := "Run `writehold secret move`, or put a variable in its place."
		if e.File.Plugin != "" {
			fix = "It came with the plugin."
		}
		if len(secrets) > 0 {
			add(Secret, "has a secret in plain text: "+strings.Join(slices.Compact(secrets), ", "),
				"An agent that reads the file can use it without writehold. "+fix)
		}
	}
	return findings
}

// judgesClaudeCode reports whether a working hook sees Claude Code's tools, those of its plugins too.
func (p Paths) judgesClaudeCode() bool {
	gatings, _ := p.surveyHooks()
	return slices.ContainsFunc(gatings, func(h fleet.Hook) bool {
		return h.App == string(hosts.ClaudeCode) && !h.Gating.Bypasses()
	})
}

// remedy gives the usual fix only for an entry that init would take. For any other it says why not.
func (p Paths) remedy(e *hosts.Entry, m memory, usual string) (why, fix string) {
	trial := &Plan{Paths: p, File: p.InForce.File}
	switch err := trial.add(e); {
	case e.File.Plugin != "":
		return ", and " + e.Unusable,
			"Have its tools judged with `writehold init --hook claude-code`, or turn the plugin off with /plugin."
	case err != nil:
		return ", and " + reason(err), "Mend or remove the entry."
	case slices.Contains(m.Failed, markOf(e)):
		return ", and init could not list its tools",
			"See why with `writehold init --dry-run`, and correct or remove the entry."
	case Shared(e.File):
		return ", and git tracks its file",
			"Run `writehold init --from " + e.File.Path + "`, and keep the change out of your commits."
	}
	return "", usual
}

func unreadable(err error) Finding {
	return Finding{Kind: Unreadable, Problem: true, Message: err.Error(),
		Fix: "Its servers and hooks cannot be checked until it is corrected."}
}

// credentialFindings reports the references of a server's credentials that cannot be read,
// which would otherwise show only at the first write. It asks no provider.
func (p Paths) credentialFindings(server string) (findings []Finding) {
	for use, credential := range p.InForce.File.Servers[server].Credentials.All() {
		for _, reference := range credential.References() {
			if _, err := config.Expand(reference); err != nil {
				// A gateway may have variables and files that this shell has not.
				findings = append(findings, Finding{Kind: NoCredential, Problem: strings.HasPrefix(reference, "${secret:"), Server: server,
					Message: "cannot get its " + use + " credential here: " + err.Error()})
			}
		}
	}
	return findings
}
