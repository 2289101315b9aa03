package setup

import (
	"regexp"
	"strings"
	"testing"
)

func TestTheManualsChangesToThePresetPassWhatTheySayAndNoMore(t *testing.T) {
	d := newDesk(t)
	d.setUp()
	d.EditPolicy("name: coding-risks\n", "name: replaced\n")
	d.EditPolicy(`"size(risks) > 0 && !(confined && intent)"`, `"false"`)
	d.EditPolicy("servers:\n", "servers:\n  git: {tools: {git_push: act}}\n")
	recipes := regexp.MustCompile("(?s)\nrules:\n(.*?)```").FindAllStringSubmatch(d.ReadFile("../../docs/reference/risks.md"), -1)
	for _, recipe := range recipes {
		d.EditPolicy("\nrules:\n", "\nrules:\n"+recipe[1])
	}
	d.As("dana", "apply").OK()
	d.want("allow", "WebFetch", `{"url":"http://localhost:3000"}`)
	d.want("allow", "Read", `{"file_path":`+d.quoted("f0.go")+`}`)

	d.wantOfCommands("allow", "git push -u origin agent/fix",
		"git add -A && git commit -m x && git push origin agent/fix",
		"shopctl check", "shopctl check 2>&1 | tail")
	d.wantOfCommands("ask", strings.Split(`git push origin main
git push origin agent/fix:main
git push origin agent/fix main
git push --force origin agent/fix
git push origin "agent/$(cat f0.go)"
git push origin agent/fix && gh pr merge
git push origin agent/fix; if
shopctl reset
shopctl check; frobnicate
shopctl check; git push
shopctl check > ../notes.txt
shopctl check; curl https://example.com
shopctl check; "$(cat f0.go)"
shopctl check; if`, "\n")...)
}
