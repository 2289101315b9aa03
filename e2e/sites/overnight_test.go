package sites

import (
	"encoding/base64"
	"path/filepath"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

func TestAMergeThatCIAsksForIsSentOnceWhenADelegateApprovesIt(t *testing.T) {
	t.Parallel()
	gitea := harness.Gitea(t)
	w, repo := harness.New(t), gitea.Repo(t)
	site, ci, channel := w.Site(gitea.Handler().ServeHTTP), w.CI(), w.Receiver()
	repo.API("POST", "/contents/deps.txt", `{"content":"djI=","new_branch":"bump"}`)
	repo.API("POST", "/pulls", `{"title":"Bump","head":"bump","base":"main"}`)
	pull := func(member string) string { return harness.Get(repo.API("GET", "/pulls/1", ""), member) }
	w.Env = append(w.Env, "READ_TOKEN="+gitea.ReadToken, "WRITE_TOKEN="+gitea.WriteToken,
		"HOOK="+base64.StdEncoding.EncodeToString([]byte(HookKey)))
	w.Signed(`
		approvers:
		  dana: {key: {{key "dana"}}, oidc: "ci:1"}
		  kim:  {key: {{key "kim"}}, oidc: "ci:2"}
		  omar: {key: {{key "omar"}}, oidc: "ci:7"}
		issuers: [{name: ci, kind: github, ` + ci.Entry() + `, require: {repository_owner_id: "4711"}}]
		notify: {channels: {releases: {webhook: "` + channel.URL + `/hook", secret: "${env:HOOK}"}}}
		servers:
		  gitea: {site: [git.acme.test], ` + site.At() + `,
		    credentials: {read: {secret: "${env:READ_TOKEN}"}, write: {secret: "${env:WRITE_TOKEN}"}}}
		rules:
		  - {name: merges, ask: gitea.POST, approvers: [dana], wait: 0s, expires: 16h, send: true}`)
	merge := func(proxy *harness.Proxy, job harness.Claims) harness.SiteAnswer {
		proxy.Token = ci.GitHubJob(job)
		return proxy.Do("POST", "https://git.acme.test/api/v1/repos/"+repo.Name+"/pulls/1/merge",
			`{"Do":"merge","MergeTitleField":"never-shown"}`, "Content-Type: application/json")
	}

	t.Log("In the evening Dana delegates, and a job asks for the merge and ends. The gateway restarts overnight.")
	evening := w.ServeProxy([]string{}...)
	w.As("dana", "delegate", "kim", "--for", "2d", "--gateway", evening.URL).OK().Says("kim may decide for dana until")
	harness.Contains(t, channel.Await("/hook", 1).Body, `"type":"approver.delegated"`, `"delegate":"kim"`)
	id := merge(evening, nil).Held()
	harness.Contains(t, channel.Await("/hook", 2).Body, id, "kim may decide for dana", "Approving sends it")
	db := w.DB()
	harness.Eventually(t, "the delivery to be noted", func() bool { // or the restart would repeat it
		var left int
		return db.QueryRow(`SELECT count(*) FROM outbox WHERE event = 'call.waiting'`).Scan(&left) == nil && left == 0
	})
	evening.Kill()
	morning := w.ServeProxy([]string{}...)
	harness.Eventually(t, "Gitea to have checked the pull request", func() bool { return pull("mergeable") == "true" })

	t.Log("Kim sees it, is told that approving sends it, and approves.")
	w.CLI("pending", "--gateway", morning.URL, "--key", w.Key("kim")).OK().Says(id)
	w.As("omar", "approve", id).Exits(1).Says("the agent acts for them")
	site.Want("POST", 0)
	w.As("kim", "approve", id, "--gateway", morning.URL).OK().
		Says("Approving sends it", "nightly.yml@refs/heads/main", "Approved by kim for dana.", "It was sent, and succeeded.")
	Want(t, "merged", pull("merged"), "true")
	ended := channel.Await("/hook", 3)
	ended.WantSigned(t, HookKey)
	harness.Contains(t, ended.Body, `"type":"call.ended"`, id, `"state":"succeeded"`, "Approved by kim for dana.")
	harness.Lacks(t, ended.Body, "never-shown")

	t.Log("A later job, which somebody else has started, gets Gitea's answer by repeating the request.")
	merge(morning, harness.Claims{"actor_id": "99"}).OK()
	site.Want("POST", 1)
	Want(t, "the messages", len(channel.Posts("/hook")), 3)

	t.Log("The receipt shows for whom Kim decided, to somebody who has no store.")
	file := filepath.Join(w.Dir, "receipt.json")
	w.WriteFile(file, w.CLI("audit", "receipt", id).OK().Stdout)
	harness.New(t).CLI("audit", "verify", file, "--public-key", harness.TextAt(w.ReadFile(file), "public_key")).OK().
		Says("kim for dana: approve, with key", "dana: delegation", "to kim until")
	w.CLI("audit", "verify").OK()
}
