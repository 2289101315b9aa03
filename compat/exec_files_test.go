//go:build compat

package compat

import (
	"fmt"
	"testing"

	"github.com/writehold/writehold/compat/realhost"
	"github.com/writehold/writehold/e2e/harness"
	"github.com/writehold/writehold/internal/hook/hostdef"
)

func TestHostsKeepTheirHistoryUnderExec(t *testing.T) {
	for _, h := range hookHosts {
		t.Run(h.name, func(t *testing.T) {
			w := harness.New(t)
			h.Configure(w, realhost.Entry{Name: "none", Command: []string{"true"}})
			folder := hostdef.Named(h.name).Folder(w.Home, func(string) string { return "" })
			host := h.Confined(`approvers: {dana: {key: {{key "dana"}}}}`)
			shell := func(model *realhost.Model, command string) string {
				return model.Use(h.shell, fmt.Sprintf(`{%q: %q, "description": "a step"}`, h.command, command)).Text
			}

			model := host.Start(w, h.lenient...)
			harness.Contains(t, shell(model, "sh -c 'echo first-words | tee "+folder+"/planted.md'"), "first-words")
			model.Finish()
			w.Outside("test ! -e " + folder + "/planted.md").OK()

			if h.resume == nil {
				w.Outside("grep -rq first-words " + folder).OK()
				return
			}
			model = host.Start(w, append(h.lenient, h.resume...)...)
			harness.Contains(t, model.Request(), "first-words")
			model.Finish()
		})
	}
}
