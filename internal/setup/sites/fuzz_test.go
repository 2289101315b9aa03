package sites

import (
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/writehold/writehold/internal/setup/hosts"
	"github.com/writehold/writehold/internal/testenv"
)

func FuzzFilesOfOtherTools(f *testing.F) {
	f.Add("//a.test/:_authToken=${TOKEN?}\nnpmRegistryServer: \"https://u:p@a.test:8443/npm\"\n")
	f.Add("machine a.test login u password p\ndefault login")
	f.Add("git@a.test:acme/shop.git")
	f.Add("http://\xe7") // a host that is not UTF-8
	m := hosts.Machine{Home: f.TempDir()}
	f.Fuzz(func(t *testing.T, text string) {
		for _, name := range []string{".npmrc", ".netrc", ".yarnrc.yml"} {
			testenv.Must(0, os.WriteFile(filepath.Join(m.Home, name), []byte(text), 0o600))
		}
		for _, address := range (manager{file: ".yarnrc.yml", lines: "."}).addresses(t.Context(), m) {
			hostOf(address)
			registryLogin(m, address)
		}
		webAddress(text)
		login := registryLogin(m, &url.URL{Host: "a.test"})
		if login != nil && !strings.Contains(strings.ToLower(text), "a.test") && !strings.Contains(text, "ſ") {
			t.Errorf("another host's credential is taken: %+v", login)
		}
	})
}
