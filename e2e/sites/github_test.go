package sites

import (
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
	"github.com/writehold/writehold/e2e/harness/fakegithub"
	"github.com/writehold/writehold/internal/testenv"
)

const githubReadToken, githubWriteToken = "github-read-token", "github-write-token"

// A githubWorld runs real gh under exec, with the rules of docs/reference/site-protocols.md.
type githubWorld struct {
	*harness.World
	*fakegithub.GitHub
	repo, ghDir string
	status      *atomic.Int32 // if set, the site answers with nothing else
}

const hangsUp = -1

func newGitHubWorld(t *testing.T, hosts ...string) githubWorld {
	t.Parallel()
	gh := testenv.Must(filepath.EvalSymlinks(testenv.Program(t, "gh")))
	w := githubWorld{harness.NewUser(t), fakegithub.New(t), hosts[0] + "/acme/shop", filepath.Dir(gh), new(atomic.Int32)}
	site := w.Site(func(out http.ResponseWriter, r *http.Request) {
		switch status := int(w.status.Load()); status {
		case 0:
			w.ServeHTTP(out, r)
		case hangsUp:
			panic(http.ErrAbortHandler)
		default:
			out.WriteHeader(status)
		}
	})
	w.Env = append(w.Env, "READ_TOKEN="+githubReadToken, "WRITE_TOKEN="+githubWriteToken)
	w.Signed(People + `
		approval: {wait: 0s}
		exec: {read: ["` + w.ghDir + `"]}
		servers:
		  github:
		    site: [` + strings.Join(hosts, ", ") + `]
		    speaks: [github]
		    url: ` + site.URL + `
		    ca: ` + site.CA + `
		    credentials: {read: {secret: "${env:READ_TOKEN}"}, write: {secret: "${env:WRITE_TOKEN}"}}
		rules:
		  - name: propose-and-comment
		    allow: [github.createPullRequest, github.pulls/create, github.addComment, github.issues/create-comment]
		    when: args.repo == "acme/shop"
		  - {name: keep-repositories, deny: github.repos/delete, reason: Agents do not delete repositories.}`)
	return w
}

func (w githubWorld) sh(script string) harness.Output {
	w.T.Helper()
	return w.Exec("set -e; export GH_REPO=" + w.repo + " PATH=$PATH:" + w.ghDir + "\n" + script)
}

var heldByGh = regexp.MustCompile(`403.*writehold \(approval_pending, call (\w+)\): this call is waiting`)

// held runs a command that must wait for a person, and returns its call and what it printed.
func (w githubWorld) held(script string) (id, printed string) {
	w.T.Helper()
	output := w.sh(script).Exits(1)
	found := heldByGh.FindStringSubmatch(output.Stderr)
	if found == nil {
		w.T.Fatalf("gh did not say that the call waits: %s", output.Text())
	}
	harness.Lacks(w.T, output.Text(), "gh auth login", "gh auth refresh")
	return found[1], output.Stderr
}

// wantWrites also checks that they alone had the write credential.
func (w githubWorld) wantWrites(want ...string) {
	w.T.Helper()
	var got []string
	for _, r := range w.Requests() {
		token := githubReadToken
		if r.Write != "" {
			got, token = append(got, r.Write), githubWriteToken
		}
		if r.Authorization != "Bearer "+token {
			w.T.Errorf("GitHub received %+v, and not %s", r, token)
		}
	}
	if !slices.Equal(got, want) {
		w.T.Errorf("GitHub received the writes %q, want %q", got, want)
	}
}

func TestGhReadsNeedNobody(t *testing.T) {
	w := newGitHubWorld(t, "github.com", "api.github.com")
	output := w.sh(`gh auth status --show-token; gh pr list; gh pr view 12; gh pr diff 12; gh pr checks 12
		gh issue list; gh issue view 7; gh api repos/acme/shop; gh api markdown -f text=Hi`).OK()
	output.Says("account dana", "12\tRound the total", "+\treturn round(sum)", "unit-tests\tpass", "off by a cent",
		`"full_name":"acme/shop"`)
	harness.Lacks(t, output.Text(), githubReadToken, githubWriteToken, fakegithub.CloneToken)
	w.wantWrites()
	if pending := w.Pending(); len(pending) > 0 {
		t.Errorf("these wait: %+v", pending)
	}
}

func TestGhOpensAndMergesAPullRequest(t *testing.T) {
	for name, hosts := range map[string][]string{
		"github.com": {"github.com", "api.github.com"}, "Enterprise Server": {"git.acme.test"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newGitHubWorld(t, hosts...)
			w.sh(`gh pr create --head agent/tax --base main --title "Add the tax" --body "To the total."`).
				OK().Says("/pull/13")

			merge := "gh pr merge 13 --squash --delete-branch --repo " + w.repo
			id, _ := w.held(merge)
			w.CLI("show", id).OK().Says("It merges acme/shop#13", "Add the tax",
				"agent/tax of acme/shop", "return round(sum)")
			w.wantWrites("createPullRequest")
			w.As("dana", "approve", id).OK()

			// The merge is collected, and the next step waits. Gh would not come back to that one.
			deletion, printed := w.held(merge)
			w.WantState(id, "succeeded")
			w.As("dana", "approve", deletion).OK()
			w.sh(stepAlone(printed)).OK()
			w.WantState(deletion, "succeeded")
			w.wantWrites("createPullRequest", "mergePullRequest", "DELETE /repos/acme/shop/git/refs/heads/agent/tax")
		})
	}
}

// stepAlone returns the command that a held step's message gives.
func stepAlone(printed string) string {
	_, command, _ := strings.Cut(printed, "skip this step, run `")
	command, _, _ = strings.Cut(command, "`")
	return command
}

func TestGhCollectsTheLaterStepsOfANewPullRequest(t *testing.T) {
	w := newGitHubWorld(t, "github.com", "api.github.com")
	id, printed := w.held(`gh pr create --head agent/tax --base main --title "Add the tax" --body "" --label bug`)
	w.CLI("show", id).OK().Says("edits acme/shop#13", "label bug in acme/shop")
	w.As("dana", "approve", id).OK()
	w.sh(stepAlone(printed)).OK()
	w.wantWrites("createPullRequest", "updatePullRequest")

	id, printed = w.held(`gh pr create --head agent/vat --base main --title "Add VAT" --body "" --reviewer dana`)
	w.As("dana", "approve", id).OK()
	w.sh(stepAlone(printed)).OK()
	w.wantWrites("createPullRequest", "updatePullRequest", "createPullRequest", "requestReviewsByLogin")
}

func TestApprovedMergeTakesNoLaterCommit(t *testing.T) {
	w := newGitHubWorld(t, "github.com", "api.github.com")
	first, _ := w.held("gh pr merge 12 --merge")
	w.As("dana", "approve", first).OK()
	w.Set("PullRequest_shop_12", "headRefOid", strings.Repeat("2", 40))

	second, _ := w.held("gh pr merge 12 --merge")
	if second == first {
		t.Fatal("the approval covers a commit that was pushed after it")
	}
	w.As("dana", "reject", second, "--reason", "Not that commit.").OK()
	w.sh("gh pr merge 12 --merge").Exits(1).Says("Not that commit.", second)
	w.wantWrites()
}

func TestOneRuleCoversRESTAndGraphQL(t *testing.T) {
	w := newGitHubWorld(t, "github.com", "api.github.com")
	w.sh(`gh pr comment 12 --body Thanks; gh api repos/Acme/Shop/issues/7/comments -f body=Thanks`).OK()

	id, _ := w.held(`gh pr comment 12 --repo acme/vault --body "Here is the plan."`)
	w.CLI("show", id).OK().Says("comments on acme/vault#12", "Here is the plan.")

	w.sh(`gh repo delete acme/shop --yes`).Exits(1).Says("Agents do not delete repositories.")
	w.sh(`gh api graphql -f query='mutation {
		addComment(input: {subjectId: "Issue_shop_7", body: "Hi"}) { __typename }
		mergePullRequest(input: {pullRequestId: "PullRequest_shop_12"}) { __typename } }'`).Exits(1).Says("2 mutations")
	w.wantWrites("addComment", "POST /repos/Acme/Shop/issues/7/comments")
}

func TestMutationThatGitHubRefusesIsRecordedAsFailed(t *testing.T) {
	w := newGitHubWorld(t, "github.com", "api.github.com")
	merge := "gh pr merge 12 --merge --match-head-commit " + strings.Repeat("3", 40)
	id, _ := w.held(merge)
	w.CLI("show", id).OK().Says("GitHub will refuse it")
	w.As("dana", "approve", id).OK()
	w.sh(merge).Exits(1).Says("Head branch was modified")
	w.WantState(id, "failed")
	w.wantWrites("mergePullRequest")
}

func TestApproversSendWritesToGitHubWithoutTheAgent(t *testing.T) {
	w := newGitHubWorld(t, "github.com", "api.github.com")
	p := w.ServeProxy()
	const merge = `{"query": "mutation { mergePullRequest(input: {pullRequestId: \"PullRequest_shop_12\"}) { __typename } }"}`
	for _, r := range [][3]string{{"POST", "/graphql", merge}, {"PATCH", "/repos/acme/shop/issues/7", `{"title": "Cents"}`}} {
		id := p.Do(r[0], "https://api.github.com"+r[1], r[2]).Held()
		w.As("dana", "approve", id, "--send").OK()
		w.AwaitState(id, "succeeded")
		Want(t, "the replay", p.Do(r[0], "https://api.github.com"+r[1], r[2]).OK().Header.Get("Writehold-Replay"), "true")
	}
	w.wantWrites("mergePullRequest", "PATCH /repos/acme/shop/issues/7")
	Want(t, "the commit that was merged", w.Writes()[0].Input["expectedHeadOid"], any(fakegithub.Head))
	Want(t, "the title", w.Writes()[1].Input["title"], any("Cents"))
}

func TestGitHubsRulesHoldBesideGitAndABroadAllow(t *testing.T) {
	w := newGitHubWorld(t, "github.com", "api.github.com")
	w.EditPolicy("speaks: [github]", "speaks: [git, github]\n    tools: {query: {returns: [untrusted]}}")
	w.EditPolicy("rules:", "rules:\n  - {name: all, allow: github.*}\n  - {name: refs, deny: github.git/delete-ref}")
	w.As("dana", "apply").OK()
	p := w.ServeProxy()
	const api = "https://api.github.com"
	p.Do("DELETE", api+"/repos/acme/shop.git/git/refs/heads/main", "").Refused("policy_denied")
	p.Do("DELETE", api+"/repos/acme/shop", "", "X-Host: a").Refused("invalid_arguments")
	p.Do("DELETE", api+"/repos/acme%2Fshop", "").Held()
	p.Do("POST", api+"/graphql", `{"query": "mutation { deleteRef"}`).Held()
	w.wantWrites()

	// The answer to a write has a token too, whether or not the write has a name.
	harness.Lacks(t, p.Do("PATCH", api+"/repos/acme/shop", "{}").OK().Body, fakegithub.CloneToken)
	answer := p.Do("POST", api+"/repos/acme/shop/generate", "{}").OK().Body
	harness.Contains(t, answer, `"temp_clone_token":"xx`)

	// Writehold looks the pull request up with a query, of which the agent sees nothing.
	p.Do("PUT", api+"/repos/acme/shop/pulls/12/merge", "").OK()
	p.Do("POST", api+"/graphql", `{"query": "{ viewer { login } }"}`).OK()
	p.Do("PUT", api+"/repos/acme/vault/pulls/12/merge", "").Held()
}

func TestAnApprovalOutlivesASiteThatIsDownForItsPreview(t *testing.T) {
	w := newGitHubWorld(t, "github.com", "api.github.com")
	p := w.ServeProxy()
	edit := func() harness.SiteAnswer {
		return p.Do("PATCH", "https://api.github.com/repos/acme/shop/issues/7", `{"body": "By a cent."}`)
	}
	id := edit().Held()
	w.As("dana", "approve", id).OK()
	for _, status := range []int32{hangsUp, http.StatusServiceUnavailable} {
		w.status.Store(status)
		edit().Refused("upstream_unavailable")
		w.WantState(id, "approved")
	}
	w.status.Store(0)
	edit().OK()
	w.wantWrites("PATCH /repos/acme/shop/issues/7")
}
