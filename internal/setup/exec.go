package setup

import (
	"context"
	"maps"
	"os/exec"
	"reflect"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/authority/signature"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/escape"
	"github.com/writehold/writehold/internal/sandbox/network"
	"github.com/writehold/writehold/internal/setup/hosts"
	"github.com/writehold/writehold/internal/setup/sites"
)

// A SiteOffer is a site that agents under exec need, and the policy lacks.
type SiteOffer struct {
	*sites.Site
	Taken     bool
	UsesLogin bool // the person has agreed to that
}

// OfferSites finds the sites for exec. None uses a credential until the person says so.
func (p *Plan) OfferSites(ctx context.Context) {
	taken := slices.AppendSeq(append(p.InForce.Servers(), config.Internet), maps.Keys(p.File.Servers))
	for _, l := range p.Launches {
		taken = append(taken, l.Name)
	}
	for _, s := range sites.Find(ctx, p.Machine, append(p.Agents(), p.Hooks...), p.File) {
		if s.Problem != nil {
			p.NoSites = append(p.NoSites, s)
			continue
		}
		wanted := hosts.ServerName(s.Name)
		s.Name = wanted
		for n := 1; slices.ContainsFunc(taken, func(name string) bool { return strings.EqualFold(name, s.Name) }); n++ {
			s.Name = nthName(wanted+"-site", n) // an MCP server is often called github too
		}
		taken = append(taken, s.Name)
		p.Sites = append(p.Sites, &SiteOffer{Site: s, Taken: true})
	}
}

// ExampleAgent returns the command of an agent that the machine has.
func (p Paths) ExampleAgent() string {
	for _, host := range p.Agents() {
		if host != hosts.VSCode && host != hosts.Cursor { // which are editors
			return host.Program()
		}
	}
	return "AGENT"
}

// DropSitesWithoutLogin takes out the sites that need a credential which the person has kept back.
func (p *Plan) DropSitesWithoutLogin() {
	p.Sites = slices.DeleteFunc(p.Sites, func(s *SiteOffer) bool {
		return s.Login != nil && s.Login.Needed && !s.UsesLogin
	})
}

// TakenSites returns the sites that the plan adds.
func (p *Plan) TakenSites() []*SiteOffer {
	return slices.DeleteFunc(slices.Clone(p.Sites), func(s *SiteOffer) bool { return !s.Taken })
}

func (s *SiteOffer) newServer() config.NewServer {
	entry := s.Entry
	if s.UsesLogin {
		credential := s.Login.Credential
		if s.Login.Copy != "" {
			credential.Secret = "${secret:" + s.Name + "}"
		}
		entry.Credentials.Read = &credential
		if s.Login.Writes {
			entry.Credentials.Write = &credential
		}
	}
	return config.NewServer{Name: s.Name, YAML: "# For exec: " + escape.Line(s.Why) + ".\n" + entry.YAML()}
}

func (p *Plan) siteRules() (rules []config.Rule) {
	for _, s := range p.TakenSites() {
		if s.Rule == nil {
			continue
		}
		name := freeName(s.Rule.Name, p.File.Rules)
		at := slices.IndexFunc(rules, func(rule config.Rule) bool { return rule.Name == name })
		if at < 0 {
			at, rules = len(rules), append(rules, *s.Rule)
		}
		rules[at].Name, rules[at].Tools = name, append(rules[at].Tools, s.Name+".*")
	}
	return rules
}

// copyLogins stores the credentials that no provider can ask for where they are.
func (p *Plan) copyLogins(a *authority.Authority, signer signature.Signer) error {
	values := map[string]string{}
	for _, s := range p.TakenSites() {
		if s.UsesLogin && s.Login.Copy != "" {
			values[s.Name] = s.Login.Copy
		}
	}
	if len(values) == 0 {
		return nil
	}
	return a.ChangeSecrets(&signer, values)
}

// siteFindings reports a site whose pushes could not be read here.
func (p Paths) siteFindings(name string) []Finding {
	_, err := exec.LookPath("git")
	if err == nil || !slices.Contains(p.InForce.File.Servers[name].Speaks, config.SpeaksGit) {
		return nil
	}
	return []Finding{{
		Kind: NoGit, Problem: true, Server: name,
		Message: "can take no push, since writehold reads one with git, which is not on the PATH", Fix: "Install git.",
	}}
}

// diagnoseConfinement says whether exec can run here. It is a problem only if the policy counts on that.
func (p Paths) diagnoseConfinement(d *Diagnosis) {
	err := network.Check()
	d.Confines = err == nil
	if err != nil {
		d.add(Finding{
			Kind: CannotConfine, Problem: !reflect.ValueOf(p.InForce.File.Exec).IsZero(),
			Message: "`writehold exec` cannot run here: " + err.Error(),
		})
	}
}
