package kubeconfig

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/writehold/writehold/internal/config"
)

// A Credential has a token, a client certificate, or both. Its JSON is the status that a plugin prints.
type Credential struct {
	Token       string    `json:"token"`
	Certificate string    `json:"clientCertificateData"` // PEM
	Key         string    `json:"clientKeyData"`         // PEM
	ExpiresAt   time.Time `json:"expirationTimestamp"`
}

// A Runner runs a program with further variables, and returns what it prints.
type Runner func(words, env []string) (output string, err error)

// Obtain returns the credential of a context as it is now. No error holds a part of it.
func Obtain(settings config.Kubeconfig, run Runner) (Credential, error) {
	e, err := open(settings)
	if err != nil {
		return Credential{}, err
	}
	c, err := e.credential(run)
	if err != nil {
		return Credential{}, fmt.Errorf("the context %q: %w", settings.Context, err)
	}
	return c, nil
}

func (e entry) credential(run Runner) (Credential, error) {
	u := e.User
	if err := u.check(); err != nil {
		return Credential{}, err
	}
	if !u.hasStanding() {
		return u.Plugin.run(e.Cluster, run)
	}
	certificate, certificateErr := contents(u.CertificateData, u.CertificateFile)
	key, keyErr := contents(u.KeyData, u.KeyFile)
	c := Credential{Token: u.Token, Certificate: string(certificate), Key: string(key)}
	if u.TokenFile != "" { // it is the fresher of the two
		token, err := os.ReadFile(u.TokenFile)
		if err != nil && c.Token == "" {
			return c, err
		}
		if err == nil {
			c.Token = strings.TrimSpace(string(token))
		}
	}
	return c, errors.Join(certificateErr, keyErr)
}

// hasStanding reports whether the user has a credential without a plugin, which kubectl then does not run.
func (u user) hasStanding() bool {
	return u.Token != "" || u.TokenFile != "" || u.CertificateData != "" || u.CertificateFile != ""
}

func (u user) check() error {
	switch {
	case u.As != "": // to ignore it would give the agent the stronger identity
		return errors.New("its user acts as another, with `as`; give it a credential of that identity's own")
	case !u.hasStanding() && u.Plugin == nil:
		return errors.New("its user has no token, client certificate or exec plugin; give it one")
	}
	return nil
}

// A plugin is a program that prints an ExecCredential.
type plugin struct {
	APIVersion   string `yaml:"apiVersion"`
	Command      string
	Args         []string
	Env          []struct{ Name, Value string }
	WantsCluster bool `yaml:"provideClusterInfo"`
}

func (p *plugin) run(c cluster, run Runner) (Credential, error) {
	spec := map[string]any{"interactive": false}
	if p.WantsCluster {
		spec["cluster"] = c.forPlugin()
	}
	info, err := json.Marshal(map[string]any{"apiVersion": p.APIVersion, "kind": "ExecCredential", "spec": spec})
	if err != nil {
		return Credential{}, err
	}
	env := []string{"KUBERNETES_EXEC_INFO=" + string(info)}
	for _, variable := range p.Env {
		env = append(env, variable.Name+"="+variable.Value)
	}
	output, err := run(append([]string{p.Command}, p.Args...), env)
	if err != nil {
		return Credential{}, err
	}
	var answer struct {
		Status Credential `json:"status"`
	}
	if json.Unmarshal([]byte(output), &answer) != nil || answer.Status.Token+answer.Status.Certificate == "" {
		return Credential{}, errors.New("its plugin printed no credential; sign in with kubectl, and try again")
	}
	return answer.Status, nil
}

func (c cluster) forPlugin() map[string]any {
	ca, _ := contents(c.CAData, c.CAFile) // a plugin that needs it says so
	info := map[string]any{"server": c.Server, "tls-server-name": c.ServerName, "certificate-authority-data": ca}
	for _, e := range c.Extensions {
		if e.Name == "client.authentication.k8s.io/exec" {
			info["config"] = e.Extension
		}
	}
	return info
}
