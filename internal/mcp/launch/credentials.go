package launch

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/lazyregexp"
	"github.com/writehold/writehold/internal/secret/credential"
	"github.com/writehold/writehold/internal/store"
)

// ownSettings returns the settings that only writehold itself uses: secrets, and addresses that may hold one.
func ownSettings(file *config.File) (secrets, addresses []string) {
	secrets = []string{file.Notify.Slack.BotToken, file.Notify.Slack.AppToken}
	if file.SSO != nil {
		secrets = append(secrets, file.SSO.ClientSecret)
	}
	for _, agent := range file.Agents {
		secrets = append(secrets, agent.Token)
	}
	for _, channel := range file.Notify.Channels {
		secrets, addresses = append(secrets, channel.Secret, channel.Token), append(addresses, channel.Webhook)
	}
	for _, to := range []config.Receivers{file.Evidence.Checkpoints, file.Evidence.Stream} {
		secrets, addresses = append(secrets, to.Secret, to.Authorization), append(addresses, to.Webhook)
	}
	if check := file.Guardrails.Check; check != nil {
		secrets, addresses = append(secrets, check.Token), append(addresses, check.URL)
	}
	for _, server := range file.Servers {
		if server.OAuth != nil {
			secrets = append(secrets, server.OAuth.ClientSecret, server.OAuth.PrivateKey)
		}
	}
	return secrets, addresses
}

// Credentials returns those that a policy refers to, as far as this process can read them.
func Credentials(file *config.File) (found []string) {
	secrets, addresses := ownSettings(file)
	for _, address := range addresses {
		found = append(found, inWritten("", address)...)
	}
	for _, channel := range file.Notify.Channels {
		found = append(found, inWritten("webhook", channel.Webhook)...) // its whole address is a secret
	}
	for _, server := range file.Servers {
		for _, c := range server.Credentials.All() {
			secrets = append(secrets, c.Secret)
			for _, reference := range c.References() {
				found = append(found, inWritten("", reference)...)
			}
		}
		found = append(found, inLaunch(server.Launch, inWritten)...)
	}
	for _, secret := range secrets {
		if config.References(secret) != nil {
			found = append(found, inWritten("secret", secret)...)
		}
	}
	return found
}

// variablesOf returns the names of the variables that a server's credentials
// come from or are delivered in.
func variablesOf(server config.Server) (from, into []string) {
	for _, c := range server.Credentials.All() {
		from = append(from, variablesIn(c.References()...)...)
		into = slices.AppendSeq(into, maps.Keys(c.Env))
	}
	return from, into
}

// variablesIn returns the variables that settings refer to, except those that every program needs.
func variablesIn(settings ...string) (names []string) {
	for _, setting := range settings {
		for _, reference := range config.References(setting) {
			if name, ok := variableIn(reference); ok && !slices.Contains(essential, name) {
				names = append(names, name)
			}
		}
	}
	return names
}

func variableIn(reference string) (name string, ok bool) {
	return strings.CutPrefix(strings.TrimSuffix(reference, "}"), "${env:")
}

// withheld returns the variables that a child must not inherit.
func withheld(s *store.Store, r Request) []string {
	names := append(slices.Concat(variablesOf(r.Server)), variablesIn(s.WrittenAddress())...)
	if r.Policy != nil {
		names = append(names, variablesIn(slices.Concat(ownSettings(r.Policy))...)...)
		for _, other := range r.Policy.Servers {
			from, _ := variablesOf(other)
			names = append(names, from...)
		}
	}
	return names
}

// SecretsOf returns the references from which a credential can be had.
func SecretsOf(c *config.Credential) []string {
	return slices.DeleteFunc(c.References(), func(reference string) bool {
		name, isVariable := variableIn(reference)
		return isVariable && reference != c.Secret && !credential.NamesSecret(name)
	})
}

// ReferencesIn returns every reference in a launch.
func ReferencesIn(l config.Launch) []string {
	return inLaunch(l, func(_, value string) []string { return config.References(value) })
}

// MayHoldCredential reports whether a launch has a credential, a setting that
// is named like one, or a reference that this process cannot look into.
func MayHoldCredential(l config.Launch) bool {
	return inLaunch(l, func(name, value string) []string {
		expanded, err := config.Expand(value)
		if err != nil || expanded != "" && credential.NamesSecret(name) || urlPassword().MatchString(expanded) {
			return []string{value}
		}
		return inWritten(name, value)
	}) != nil
}

var urlPassword = lazyregexp.Compile(`://[^/@\s]*:[^/@\s]+@`)

// HeldIn returns the credentials of a launch that a host has expanded.
func HeldIn(l config.Launch) *credential.Held {
	held := new(credential.Held)
	held.Add(inLaunch(l, inExpanded)...)
	return held
}

// inLaunch gathers what find finds in each setting of a launch.
func inLaunch(l config.Launch, find func(name, value string) []string) []string {
	found := find("", l.URL)
	for i, word := range l.Command {
		// A commit or an image's digest looks random too, so a word needs a flag that says more.
		flag, value, joined := strings.Cut(word, "=")
		if !joined || !strings.HasPrefix(flag, "-") {
			flag, value = l.Command[max(0, i-1)], word
		}
		if !credential.NamesSecret(flag) || !strings.HasPrefix(flag, "-") {
			flag = "name"
		}
		found = append(found, find(flag, value)...)
	}
	for _, settings := range []map[string]string{l.Env, l.Headers} {
		for name, value := range settings {
			found = append(found, find(name, value)...)
		}
	}
	return found
}

// inWritten looks at a setting whose references are not expanded, and at each of those.
func inWritten(name, text string) (found []string) {
	if value, err := config.Expand(text); err == nil {
		found = inExpanded(name, value)
	}
	for _, reference := range config.References(text) {
		variable, isVariable := variableIn(reference)
		if !isVariable {
			variable = "secret" // little else is kept in a file of its own
		}
		if value, err := config.Expand(reference); err == nil {
			found = append(found, inExpanded(variable, value)...)
		}
	}
	return found
}

// inExpanded leaves out the path of a file, such as GOOGLE_APPLICATION_CREDENTIALS holds.
func inExpanded(name, value string) []string {
	return slices.DeleteFunc(credential.InSetting(name, value), func(found string) bool {
		if strings.HasPrefix(found, "~/") || strings.HasPrefix(found, "./") {
			return true
		}
		_, err := os.Stat(found)
		return err == nil && filepath.Base(found) != found
	})
}
