package config

// A Site is the part of a server's entry that makes it a system which agents reach over HTTP,
// through `exec` or the proxy. The entry's URL, if it has one, is where the site really is.
type Site struct {
	Hosts    []string `json:"site,omitempty"`   // the names that agents dial
	Speaks   []string `json:"speaks,omitempty"` // protocols besides plain HTTP
	CA       string   `json:"ca,omitempty"`     // whom to trust there, in place of the system's roots
	Unopened bool     `json:"unopened,omitzero"`

	ServerName string `json:"server_name,omitempty"` // on its certificate, if that is not the name in its URL
}

// IsSite reports whether the entry is of a site.
func (s Site) IsSite() bool { return len(s.Hosts) > 0 }

// The protocols that a site may speak.
const (
	SpeaksGit        = "git"
	SpeaksGitHub     = "github"
	SpeaksKubernetes = "kubernetes"
)

func siteKeys(k *keys, s *Site) {
	field(k, "site", "It is no MCP server: agents reach it over HTTP, by these names.", filled(textSet), &s.Hosts)
	field(k, "speaks", "What the site speaks besides plain HTTP.",
		set(oneOf(SpeaksGit, SpeaksGitHub, SpeaksKubernetes)), &s.Speaks)
	field(k, "ca", "The certificates to trust at the site, in place of the system's.", text, &s.CA)
	field(k, "server_name", "The name on the site's certificate, if its url has another.", text, &s.ServerName)
	field(k, "unopened", "Connections to the site pass unread, as a model's API needs.", boolean, &s.Unopened)
}
