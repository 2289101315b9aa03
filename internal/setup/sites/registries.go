package sites

import (
	"cmp"
	"context"
	"encoding/base64"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/lazyregexp"
	"github.com/writehold/writehold/internal/setup/hosts"
)

// A manager says where a package manager tells its registries: in what a command prints, or in a file of the
// home folder. The addresses are on the lines that match. No default is written here, so a mirror is all that is used.
type manager struct {
	name, command, file, lines string
}

var managers = []manager{
	{name: "npm", command: "npm config list --json", lines: `^\s*"(@.*:)?registry":`},
	{name: "yarn", command: "yarn config get registry", lines: `^http`},
	{name: "yarn", file: ".yarnrc.yml", lines: `^\s*npmRegistryServer:`},
	{name: "go", command: "go env GOPROXY", lines: `.`},
	{name: "pip", command: "pip3 download --help", lines: `^\s*-i, --index-url`},
	{name: "pip", command: "pip3 config list", lines: `index-url=`},
	{name: "uv", file: ".config/uv/uv.toml", lines: `^\s*(url|index-url|extra-index-url)\s*=`},
	{name: "cargo", file: ".cargo/config.toml", lines: `^\s*(registry|index)\s*=`},
	{name: "maven", file: ".m2/settings.xml", lines: `<url>`},
	{name: "gem", command: "gem sources", lines: `^http`},
}

var webAddresses = lazyregexp.Compile(`https?://[^\s"'<>,|)\\]+`)

func (p manager) addresses(ctx context.Context, m hosts.Machine) (found []*url.URL) {
	var text string
	if p.command != "" {
		text = ask(ctx, m, nowhere(m), strings.Fields(p.command)...)
	} else {
		text = readFile(m.Home, p.file)
	}
	if p.name == "go" { // which names its checksum database without a scheme, after the key if there is one
		words := strings.Fields(ask(ctx, m, nowhere(m), "go", "env", "GOSUMDB"))
		if len(words) == 1 && words[0] != "off" {
			name, _, _ := strings.Cut(words[0], "+")
			words[0] = "https://" + name
		}
		text += strings.Join(words, " ")
	}
	tells := regexp.MustCompile(p.lines)
	for line := range strings.Lines(text) {
		for _, written := range webAddresses().FindAllString(line, -1) {
			if address, err := url.Parse(written); err == nil && tells.MatchString(line) {
				found = append(found, address)
			}
		}
	}
	return found
}

// registries returns a read-only site for each host that a package manager is set to use.
func registries(ctx context.Context, m hosts.Machine) (found []*Site) {
	addresses := make([][]*url.URL, len(managers))
	var asking sync.WaitGroup
	for i, p := range managers {
		asking.Go(func() { addresses[i] = p.addresses(ctx, m) })
	}
	asking.Wait()
	for i, p := range managers {
		for _, address := range addresses[i] {
			s := readOnly(p.name+"-registry", "where "+p.name+" gets packages")
			s.Entry.Hosts, s.Login = []string{hostOf(address)}, registryLogin(m, address)
			if p.name == "npm" { // `npm install` posts the list of its packages, to learn which are unsafe
				audit := `args.path.endsWith("/-/npm/v1/security/advisories/bulk")`
				s.Entry.Tools = map[string]config.Tool{"POST": {Class: call.Act, ReadWhen: audit}}
			}
			// A credential goes to every host of its site, so a host that has one shares no site.
			if last := len(found) - 1; last >= 0 && found[last].Name == s.Name && cmp.Or(found[last].Login, s.Login) == nil {
				found[last].Entry.Hosts = append(found[last].Entry.Hosts, s.Entry.Hosts...)
			} else {
				found = append(found, s)
			}
		}
	}
	return found
}

var onlyReads = &config.Rule{
	Name: "read-only-sites", Verdict: call.Deny, When: `class != "read"`, Reason: "This site may only be read.",
}

func readOnly(name, why string) *Site {
	return &Site{Name: name, Why: why + "; it is only read", Rule: onlyReads}
}

var npmLogins = lazyregexp.Compile(`(?mi)^\s*//([^/\s]+)/\S*:(_auth|_authToken)\s*=\s*"?([^\s"]+)`)

// registryLogin finds the person's credential for a registry: in its address, in .npmrc or in .netrc.
func registryLogin(m hosts.Machine, address *url.URL) *Login {
	basic := func(from, encoded string) *Login {
		headers := map[string]string{"Authorization": "Basic {token}"}
		return &Login{From: from, Copy: encoded, Credential: config.Credential{Headers: headers}}
	}
	encode := func(user, password string) string {
		return base64.StdEncoding.EncodeToString([]byte(user + ":" + password))
	}
	if address.User != nil {
		password, _ := address.User.Password()
		return basic("the password in its address", encode(address.User.Username(), password))
	}

	npmrc := readFile(cmp.Or(m.Getenv("NPM_CONFIG_USERCONFIG"), filepath.Join(m.Home, ".npmrc")))
	for _, parts := range npmLogins().FindAllStringSubmatch(npmrc, -1) {
		host, key, value := parts[1], parts[2], parts[3]
		if !strings.EqualFold(host, address.Host) {
			continue
		}
		login := &Login{From: "your token in .npmrc", Copy: value}
		if strings.EqualFold(key, "_auth") {
			login = basic(login.From, value)
		}
		if name, refers := strings.CutPrefix(login.Copy, "${"); refers {
			login.Copy, login.Credential.Secret = "", "${env:"+strings.TrimRight(name, "?}")+"}"
		}
		return login
	}

	words := strings.Fields(readFile(cmp.Or(m.Getenv("NETRC"), filepath.Join(m.Home, ".netrc"))))
	values := map[string]string{}
	for pair := range slices.Chunk(words, 2) {
		if pair[0] == "machine" || pair[0] == "default" {
			clear(values)
		}
		values[pair[0]] = pair[len(pair)-1]
		if strings.EqualFold(values["machine"], address.Hostname()) && values["login"] != "" && values["password"] != "" {
			return basic("your password in .netrc", encode(values["login"], values["password"]))
		}
	}
	return nil
}
