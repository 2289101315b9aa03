package setup

import (
	"strings"

	"github.com/writehold/writehold/internal/config"
)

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
