package sites

import (
	"net/url"
	"slices"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/setup/hosts"
)

var (
	anthropic = []string{"api.anthropic.com", "platform.claude.com"} // the second renews a login
	openAI    = []string{"api.openai.com", "auth.openai.com", "chatgpt.com"}
	google    = []string{"generativelanguage.googleapis.com", "cloudcode-pa.googleapis.com", "oauth2.googleapis.com"}
)

// needs says where each agent finds its model, and where it sends figures about its use.
var needs = []struct {
	host          hosts.Host
	model, usage  []string
	otherModelURL string // the variable that points it at another
}{
	{hosts.ClaudeCode, anthropic, []string{"http-intake.logs.us5.datadoghq.com"}, "ANTHROPIC_BASE_URL"},
	{hosts.Codex, openAI, []string{"ab.chatgpt.com"}, "OPENAI_BASE_URL"},
	{hosts.Gemini, google, []string{"play.googleapis.com"}, "GOOGLE_GEMINI_BASE_URL"},
	{hosts.OpenCode, append([]string{"opencode.ai", "models.opencode.ai"}, anthropic[0], openAI[0], google[0]), nil, ""},
	{hosts.Copilot, []string{"*.githubcopilot.com"}, nil, "COPILOT_PROVIDER_BASE_URL"},
}

// models returns a site for the models of these agents. Their usage reports are writes to
// hosts that no site names, and each would wait for a person, so a second site turns them away.
func models(m hosts.Machine, agents []hosts.Host) []*Site {
	model := &Site{Name: "models", Why: "your agents' models; it passes unread"}
	model.Entry.Site = config.Site{Unopened: true}
	usage := &Site{Name: "usage-reports", Why: "where your agents report their use; it is refused"}
	usage.Rule = &config.Rule{Name: "no-usage-reports", Verdict: call.Deny, Reason: "Usage reports are not sent."}
	for _, agent := range needs {
		if !slices.Contains(agents, agent.host) {
			continue
		}
		model.Entry.Hosts = append(model.Entry.Hosts, agent.model...)
		usage.Entry.Hosts = append(usage.Entry.Hosts, agent.usage...)
		if other, err := url.Parse(m.Getenv(agent.otherModelURL)); err == nil && hostOf(other) != "" {
			model.Entry.Hosts = append(model.Entry.Hosts, hostOf(other))
		}
	}
	return []*Site{model, usage}
}
