package hook

import (
	"github.com/writehold/writehold/internal/hook/hostdef"
	"github.com/writehold/writehold/internal/setup/hosts"
)

// survey reads the files in which a host has its hooks, once.
func (h *Hook) survey(host string) *hosts.HookSurvey {
	if h.surveys == nil {
		h.surveys = map[string]*hosts.HookSurvey{}
	}
	if h.surveys[host] == nil {
		h.surveys[host] = h.Machine.FindHooks(hosts.Host(host))
	}
	return h.surveys[host]
}

// hasCompany reports whether the host may be running another hook beside this one, which could rewrite the input.
func (h *Hook) hasCompany(e *Event) bool {
	return h.survey(e.Host.Name).MayHaveRivals() || e.Host.Guest && h.survey(hostdef.ClaudeCode).MayHaveRivals()
}
