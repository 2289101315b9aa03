package sites

import (
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

func TestAlwaysAllowARequest(t *testing.T) {
	s := newShop(t, nil, "", "")
	id := s.Do("POST", shopURL+"/notes", `{"text":"one"}`, asJSON).Held()
	s.As("dana", "policy", "allow", id).OK().Says("anything in body")
	s.Do("POST", shopURL+"/notes", `{"text":"two"}`, asJSON).OK()
	for _, address := range []string{shopURL + "/orders", shopURL + "/notes?purge=1", "https://eu.shop.example/notes"} {
		s.Do("POST", address, `{"text":"two"}`, asJSON).Held()
	}
	s.Do("PUT", shopURL+"/notes", `{"text":"two"}`, asJSON).Held()
	s.As("dana", "policy", "allow", s.Do("DELETE", shopURL+"/notes", "").Held()).Exits(1).Says("risky")
	s.site.Want("POST", 1)
}

func TestAlwaysAllowAPush(t *testing.T) {
	w := newGitWorld(t, harness.New, "0s")
	id := w.held(`commit one; git push origin HEAD:refs/heads/topic`)
	w.As("dana", "policy", "allow", id).OK().Says("only adds commits to refs/heads/topic")
	w.inside(`commit two; git push origin HEAD:refs/heads/topic`).OK()
	pushed := w.head()
	for _, push := range []string{
		`git push origin HEAD:main`, `git push origin :topic`,
		`git commit -q --amend -m other; git push --force origin HEAD:topic`,
	} {
		w.inside(push).Exits(1).Says("approval_pending")
	}
	Want(t, "the branch", w.Ref("topic"), pushed)
}

func TestASuggestedRuleAllowsPushesUnderAPrefix(t *testing.T) {
	w := newGitWorld(t, harness.New, "0s")
	first := w.held(`commit one; git push origin HEAD:refs/heads/bot/one`)
	w.As("dana", "approve", first, w.held(`git push origin HEAD:refs/heads/bot/two`)).OK()
	w.As("dana", "policy", "suggest", "--apply").OK().Says("refs/heads/bot/*", "is in force")
	w.inside(`commit three; git push origin HEAD:refs/heads/bot/three`).OK()
	Want(t, "the branch", w.Ref("bot/three"), w.head())
	w.inside(`git push origin HEAD:main`).Exits(1).Says("approval_pending")
}

func TestAlwaysAllowAComment(t *testing.T) {
	w := newGitHubWorld(t, "github.com", "api.github.com")
	w.sh(`gh api repos/acme/vault/issues/7/comments -f body=one`).Exits(1)
	id := w.AwaitPending()
	w.As("dana", "policy", "allow", id).OK().Says(`repo is "acme/vault"`)
	w.sh(`gh api repos/acme/vault/issues/12/comments -f body=two`).OK()
	w.sh(`gh api repos/acme/other/issues/7/comments -f body=two`).Exits(1).Says("approval_pending")
	w.wantWrites("POST /repos/acme/vault/issues/12/comments")
}
