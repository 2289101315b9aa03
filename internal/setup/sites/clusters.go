package sites

import (
	"context"

	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/secret/kubeconfig"
	"github.com/writehold/writehold/internal/setup/hosts"
)

// clusters returns a site for each context of the person's kubeconfig that can be one.
func clusters(context.Context, hosts.Machine) (found []*Site) {
	contexts, _ := kubeconfig.Contexts() // kubectl itself says what is wrong with a file that it cannot read
	for _, c := range contexts {
		if c.Problem != nil {
			found = append(found, &Site{Name: c.Name, Problem: c.Problem})
			continue
		}
		s := &Site{Name: c.Server, Why: "the cluster of your context " + c.Name, Entry: c.Entry}
		s.Login = &Login{From: "your kubeconfig", Credential: *c.Entry.Credentials.Write, Writes: true, Needed: true}
		s.Entry.Credentials = config.Credentials{}
		found = append(found, s)
	}
	return found
}
