package sites

import (
	"encoding/base64"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

// A gitWorld has a clone of a repository on a real Gitea, which agents know as git.acme.test.
type gitWorld struct {
	*harness.World
	*harness.GiteaRepo
	site *harness.Site
	// onPush, if set, stands in for Gitea when a push arrives.
	onPush *atomic.Pointer[http.HandlerFunc]
}

const gitHelpers = `set -e; commit() { echo "$1" >> notes.txt; git add -A; git commit -qm "$1"; }
`

func newGitWorld(t *testing.T, world func(testing.TB) *harness.World, wait string) gitWorld {
	t.Parallel()
	gitea := harness.Gitea(t)
	w := gitWorld{World: world(t), GiteaRepo: gitea.Repo(t), onPush: new(atomic.Pointer[http.HandlerFunc])}
	w.site = w.Site(func(out http.ResponseWriter, r *http.Request) {
		if handler := w.onPush.Load(); handler != nil && strings.HasSuffix(r.URL.Path, "/git-receive-pack") {
			(*handler)(out, r)
		} else {
			gitea.Handler().ServeHTTP(out, r)
		}
	})
	w.Env = append(w.Env, "READ_TOKEN="+gitea.ReadToken, "WRITE_TOKEN="+gitea.WriteToken)
	w.Signed(People + `
		approval: {wait: ` + wait + `}
		servers:
		  gitea: {site: [git.acme.test], speaks: [git], ` + w.site.At() + `,
		    credentials: {read: {secret: "${env:READ_TOKEN}"}, write: {secret: "${env:WRITE_TOKEN}"}}}
		rules:
		  - name: own-branches
		    allow: gitea.push
		    when: args.refs.all(r, r.name.startsWith("refs/heads/agent/") && !r.force && !r.delete)
		  - name: keep-tags
		    deny: gitea.push
		    when: args.refs.exists(r, r.name.startsWith("refs/tags/"))
		    reason: People make the tags.`)
	w.Outside(`git config --global user.name Ada; git config --global user.email ada@example.com
		git clone -q ` + w.DirectURL() + ` .
		git remote set-url origin https://git.acme.test/` + w.Name + `.git`).OK()
	return w
}

func (w gitWorld) inside(script string) harness.Output {
	w.T.Helper()
	return w.Exec(gitHelpers + script)
}

// held runs a push that must wait for a person, and returns its call.
func (w gitWorld) held(script string) string {
	w.T.Helper()
	output := w.inside(script).Exits(1).Says("[remote rejected]", "approval_pending")
	id := strings.TrimPrefix(reasonOf(output.Stderr), "approval_pending ")
	w.WantState(id, "pending")
	output.Says("writehold wait " + id)
	return id
}

// reasonOf returns the code and the call that git prints beside a ref that writehold did not send.
func reasonOf(printed string) string {
	_, reason, _ := strings.Cut(printed, "(writehold: ")
	reason, _, _ = strings.Cut(reason, ")")
	return reason
}

func (w gitWorld) head() string {
	return strings.TrimSpace(w.Outside("git rev-parse HEAD").OK().Stdout)
}

// asColleague pushes a commit to main past the gate.
func (w gitWorld) asColleague(subject string) {
	w.T.Helper()
	w.Outside(gitHelpers + `cd "$(mktemp -d -p "$HOME")"
		git clone -q ` + w.DirectURL() + ` .; commit "` + subject + `"; git push -q`).OK()
}

// pushes counts those that Gitea has received, and checks that they alone had the write credential.
func (w gitWorld) pushes() (n int) {
	w.T.Helper()
	for _, r := range w.site.Received() {
		token := w.ReadToken
		if strings.Contains(r.Target, "git-receive-pack") {
			token, n = w.WriteToken, n+1
		}
		basic := "Basic " + base64.StdEncoding.EncodeToString([]byte("x-access-token:"+token))
		if r.Header.Get("Authorization") != basic {
			w.T.Errorf("%s %s came with the wrong credential", r.Method, r.Target)
		}
	}
	return n
}

func (w gitWorld) wantPushes(n int) {
	w.T.Helper()
	if got := w.pushes(); got != n {
		w.T.Fatalf("Gitea received %d pushes, want %d", got, n)
	}
}

func TestGitFetchesAndOwnBranchesNeedNobody(t *testing.T) {
	w := newGitWorld(t, harness.NewUser, "0s")
	w.asColleague("Take notes")
	output := w.inside(`url=$(git remote get-url origin); git pull -q
		git -c protocol.version=0 clone -q $url /tmp/original; git clone -q --depth 1 $url /tmp/shallow
		git clone -q --filter=blob:none $url /tmp/partial; cat /tmp/*/notes.txt
		commit "Add the tax"; git push origin HEAD:agent/tax
		head -c 1500000 /dev/urandom > large; commit "Add a large file"; git push origin HEAD:agent/tax
		cd /tmp/shallow; commit "From a shallow clone"; git push origin HEAD:agent/shallow`).OK()
	Want(t, "the clones that have the notes", strings.Count(output.Stdout, "Take notes"), 3)
	Want(t, "agent/tax", w.Ref("agent/tax"), w.head())
	w.wantPushes(3)
	Want(t, "the calls that wait", len(w.Pending()), 0)

	w.inside(`git tag v1; git push origin v1`).Exits(1).Says("remote: ", "People make the tags.", "policy_denied")
	w.wantPushes(3)
	for _, record := range w.Records() {
		harness.Lacks(t, record.Line, w.Name, "agent/tax", w.WriteToken, w.ReadToken)
	}
}

func TestGitPushToMainShowsItsDiffAndLandsOnce(t *testing.T) {
	w := newGitWorld(t, harness.NewUser, "0s")
	id := w.held(`commit "Round the total"; git push origin main`)
	Want(t, "the call that a repeat joins", w.held(`git -c pack.compression=0 push --quiet origin main`), id)
	w.CLI("pending").OK().Says("pushes 1 commit to main, in ")
	shown := w.CLI("show", id).OK().Says("pushes 1 commit to main", "notes.txt", "+ Round the total")
	harness.Lacks(t, shown.Stdout, "args.")
	harness.Eventually(t, "the preview's reads to be on the record as that", func() bool {
		return w.RecordsWhere(func(r harness.Record) bool { return strings.Contains(r.Line, `"preview_of"`) }) != nil
	})
	w.As("dana", "approve", id, "--send").Exits(1).Says("needs its agent", "does not store the commits")
	w.wantPushes(0)

	w.As("dana", "approve", id).OK()
	w.inside(`git push origin main; git push origin main`).OK().Says("main -> main", "Everything up-to-date")
	Want(t, "main", w.Ref("main"), w.head())
	w.WantState(id, "succeeded")
	w.wantPushes(1)
}

func TestGitPushStaysOpenAndIsRepeatedAfterItGaveUp(t *testing.T) {
	w := newGitWorld(t, harness.NewUser, "5m")
	waiting := w.StartExec(gitHelpers + `commit "Round the total"; git push origin main`)
	w.As("dana", "approve", w.AwaitPending()).OK()
	waiting.Output().OK()
	w.wantPushes(1)

	waiting = w.StartExec(gitHelpers + `commit "Round the tax"; git push origin main`)
	id := w.AwaitPending()
	waiting.Kill()
	w.As("dana", "approve", id).OK()
	w.wantPushes(1)
	w.inside(`git push origin main`).OK()
	w.WantState(id, "succeeded")
	Want(t, "main", w.Ref("main"), w.head())
	w.wantPushes(2)
}

func TestGitForcedPushNamesWhatItDrops(t *testing.T) {
	w := newGitWorld(t, harness.NewUser, "0s")
	w.inside(`commit "Add the tax"; commit "Test the tax"; git push origin HEAD:agent/tax`).OK()
	id := w.held(`git reset -q --hard HEAD~2; commit "Start again"; git push --force origin HEAD:agent/tax`)
	w.CLI("show", id).OK().Says("rewrites agent/tax, dropping 2 commits",
		"Add the tax", "- Test the tax", "+ Start again")
	w.As("dana", "reject", id, "--reason", "Keep the tests").OK()
	w.inside(`git push --force origin HEAD:agent/tax`).Exits(1).Says("Keep the tests", "rejected "+id)

	w.CLI("show", w.held(`git push origin :agent/tax`)).OK().Says("deletes agent/tax, dropping 2 commits")
	w.wantPushes(1)
}

func TestGitSSHRemoteGoesThroughTheGate(t *testing.T) {
	w := newGitWorld(t, harness.NewUser, "0s")
	w.Outside(`git remote set-url origin git@git.acme.test:` + w.Name + `.git`).OK()
	w.inside(`git fetch; commit "Add the tax"; git push origin HEAD:agent/tax`).OK()
	Want(t, "agent/tax", w.Ref("agent/tax"), w.head())
	w.wantPushes(1)
}

func TestGitRemoteThatMovedSinceApprovalGetsNothing(t *testing.T) {
	w := newGitWorld(t, harness.NewUser, "5m")
	waiting := w.StartExec(gitHelpers + `commit "Round the total"; git push --force origin main`)
	id := w.AwaitPending()
	w.asColleague("Work of a colleague")
	theirs := w.Ref("main")
	w.As("dana", "approve", id)
	waiting.Output().Exits(1).Says("stale_preview")

	// The same command is now another call, and git, which has not fetched, sends all of its history.
	w.StartExec(`git push --force origin main`)
	w.CLI("show", w.AwaitPending()).OK().Says("pushes 1 commit to main, dropping 1 commit", "Work of a colleague")
	Want(t, "main", w.Ref("main"), theirs)
	w.wantPushes(0)
}

func TestGitPushThatGiteaTurnsDownHasFailed(t *testing.T) {
	w := newGitWorld(t, harness.NewUser, "0s")
	w.API("POST", "/branch_protections", `{"rule_name":"main"}`)
	id := w.held(`commit "Round the total"; git push origin main`)
	w.As("dana", "approve", id).OK()
	w.inside(`git push origin main`).Exits(1).Says("protected branch")
	w.WantState(id, "failed")
	w.wantPushes(1)
}

func TestGitPushWhoseAnswerIsLostIsSettledFromTheRefs(t *testing.T) {
	w := newGitWorld(t, harness.NewUser, "0s")
	var arrives atomic.Bool
	w.onPush.Store(new(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if arrives.Load() {
			w.Handler().ServeHTTP(httptest.NewRecorder(), r)
		}
		panic(http.ErrAbortHandler)
	})))
	states := func() (all []string) {
		for _, record := range w.RecordsWhere(func(r harness.Record) bool { return r.Tool == "push" }) {
			all = append(all, record.State)
		}
		return all
	}
	arrives.Store(true)
	w.inside(`commit "Add the tax"; git push origin HEAD:agent/tax || true
		git push origin HEAD:agent/tax`).OK().Says("up-to-date")
	harness.Contains(t, strings.Join(states(), " "), "uncertain happened")
	w.wantPushes(1)

	arrives.Store(false)
	w.inside(`commit "Test the tax"; git push origin HEAD:agent/tax ||
		git push origin HEAD:agent/tax`).Exits(1).Says("outcome_uncertain")
	Want(t, "how often the refs settled a push", strings.Count(strings.Join(states(), " "), "happened"), 1)
	w.wantPushes(2)
}

func TestGitPushThatIsKnownToBeStaleCannotBeApproved(t *testing.T) {
	w := newGitWorld(t, harness.NewUser, "0s")
	elsewhere := w.held(`commit "Round the total"; git push origin HEAD:release`)
	w.As("dana", "approve", elsewhere).OK()
	first := w.held(`git push origin main`)
	w.asColleague("Work of a colleague")
	w.inside(`git push origin main`).Exits(1).Says("fetch first")
	w.WantState(first, "invalidated")
	w.As("dana", "approve", first).Exits(1)
	w.WantState(elsewhere, "approved")

	// Of two that start from one commit, the one that lands ends the other.
	second := w.held(`git fetch -q; git reset -q --hard origin/main; commit "Add the tax"; git push origin main`)
	w.As("dana", "approve", second).OK()
	third := w.held(`git commit -q --amend -m "Add the VAT"; git push origin main`)
	w.As("dana", "approve", third).OK()
	w.inside(`git push origin main`).OK()
	w.WantState(second, "invalidated")
	w.wantPushes(1)
}

// Here the one token may write, as many a person's does, so only writehold keeps a read from writing.
func TestGitIsNoNameForOtherRequests(t *testing.T) {
	w := newGitWorld(t, harness.New, "0s")
	w.EditPolicy("env:READ_TOKEN", "env:WRITE_TOKEN")
	w.EditPolicy("rules:", "rules:\n  - {name: fetches, allow: gitea.fetch}")
	w.As("dana", "apply").OK()
	p := w.ServeProxy()
	repo := "https://git.acme.test/" + w.Name + ".git"
	files := "https://git.acme.test/api/v1/repos/" + w.Name + "/contents"
	const lfs = "Content-Type: application/vnd.git-lfs+json"
	for _, r := range [][]string{
		{"POST", "POST", files + "/git-upload-pack", "0000", "Content-Type: application/x-git-upload-pack-request"},
		{"POST", "POST", files + "/a.git/info/lfs/locks/verify", `{"ref":"main"}`, lfs},
		{"UNREADABLE", "POST", repo + "/info/lfs/objects/batch", `{"operation":"download","Operation":"upload"}`, lfs},
	} {
		Want(t, r[2], w.Show(p.Do(r[1], r[2], r[3], r[4:]...).Held()).Tool, r[0])
	}
	for _, path := range []string{"/socket", "/info/refs"} {
		id := p.Do("GET", strings.Replace(repo, "https", "http", 1)+path, "", "Upgrade: websocket").Held()
		Want(t, path, w.Show(id).Tool, "UPGRADE")
	}

	// As plain HTTP, these pushes would have no diff, and would not meet the rule about tags.
	push := func(options, address string) harness.Output {
		return w.Outside("git tag -f v1; " + strings.Join(p.Env(), " ") + " git " + options + " push " + address + " v1")
	}
	push("-c http.extraHeader=X-Host:a", repo).Exits(128).Says("invalid_arguments", "the header X-Host")
	push("", strings.Replace(repo, ".test/", ".test//", 1)).Exits(128).Says("invalid_arguments", "doubled slash")
	p.Do("POST", repo+"/git-receive-pack", "x", "X-Host: a").Refused("invalid_arguments")
	Want(t, "what Gitea received", len(w.site.Received()), 0)
}
