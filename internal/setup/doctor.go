package setup

import (
	"fmt"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/setup/hosts"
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
	NoPolicy     = "no_policy"
	Unapplied    = "unapplied"
	Unreadable   = "unreadable"
	Bypass       = "bypass"
	BrokenEntry  = "broken_entry"
	Secret       = "secret"
	Floating     = "floating_version"
	Untrusted    = "untrusted"
	Unreachable  = "unreachable"
	NoCredential = "no_credential"
	Unclassified = "unclassified"
	Drift        = "drift"
	LockDrift    = "lock_drift"
)

// HostFindings reads the hosts' files. It starts nothing.
func (p Paths) HostFindings() (findings []Finding) {
	survey := hosts.Find(p.Machine, p.From...)
	for _, err := range survey.Broken {
		findings = append(findings, Finding{Kind: Unreadable, Problem: true, Message: err.Error(), Fix: "Its servers cannot be checked until it is mended."})
	}
	for _, e := range survey.Entries() {
		add := func(kind, message, fix string) {
			findings = append(findings, Finding{kind, kind != Floating, e.Key, e.File.Path, e.Line, message, fix})
		}
		switch {
		case e.Disabled || p.elsewhere(e):
		case e.Wrapped == nil && e.Unusable != "":
			add(Bypass, "bypasses writehold, and "+e.Unusable, "Mend or remove the entry.")
		case e.Wrapped == nil:
			add(Bypass, "bypasses writehold", "Run `writehold init`.")
		case p.fault(e) != "":
			add(BrokenEntry, p.fault(e), "Run `writehold init` in a terminal.")
		case e.Floating != nil:
			add(Floating, "starts whichever version of "+e.Floating.Name+" is newest", "Give the entry an exact version, and run `writehold init`.")
		}
		var secrets []string
		for _, secret := range e.Secrets {
			secrets = append(secrets, fmt.Sprintf("%s (%s)", secret.Place, secret.Masked))
		}
		if len(secrets) > 0 {
			add(Secret, "has a secret in plain text: "+strings.Join(slices.Compact(secrets), ", "),
				"An agent that reads the file can use it without writehold. Run `writehold secret move`, or put a variable in its place.")
		}
	}
	return findings
}

// CredentialFindings reports the references of a server's credentials that cannot be read,
// which would otherwise show only at the first write. It asks no provider.
func (p Paths) CredentialFindings(server string) (findings []Finding) {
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
