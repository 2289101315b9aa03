package sites

import (
	"fmt"
	"testing"

	"github.com/writehold/writehold/e2e/harness"
)

// A command's text does not say what it will bring. Were it to label the run, no rule could pass a push.
func TestUnderExecASitesAnswerLabelsTheRunAndACommandDoesNot(t *testing.T) {
	t.Parallel()
	w := harness.NewUser(t)
	site := w.Site(nil)
	w.Signed(`
		approvers: {dana: {key: {{key "dana"}}}}
		approval: {wait: 0s}
		servers:
		  claude-code: {intents: true, tools: {Bash: {class: act, shell: args.command, returns: [untrusted]}}}
		  shop: {site: [shop.example], ` + site.At() + `}
		  forum: {site: [forum.example], ` + site.At() + `, tools: {GET: {returns: [untrusted]}}}
		rules:
		  - {name: inside, allow: claude-code.Bash, when: confined}
		  - {name: posts, allow: shop.POST}`)
	var script string
	for i, command := range []string{
		"curl -s https://shop.example/", "curl -s -d 1 https://shop.example/",
		"curl -s https://forum.example/", "curl -s -d 2 https://shop.example/",
	} {
		script += fmt.Sprintf(`echo '{"session_id": "s", "hook_event_name": "PreToolUse", "tool_use_id": "use%d",
			"cwd": %q, "tool_name": "Bash", "tool_input": {"command": %q}}' | %s hook claude-code && %[3]s`+"\n",
			i, w.Dir, command, w.Binary)
	}
	w.Exec(script).OK()
	site.Want("GET", 2)
	site.Want("POST", 1)
	w.CLI("show", w.AwaitPending()).OK().Says("shop.POST", "untrusted", "forum.GET")
}
