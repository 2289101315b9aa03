package github

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/parser"

	"github.com/writehold/writehold/e2e/harness/fakegithub"
	"github.com/writehold/writehold/internal/approval/change"
	"github.com/writehold/writehold/internal/approval/preview"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/egress"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/policy"
	"github.com/writehold/writehold/internal/policy/reading"
	"github.com/writehold/writehold/internal/policy/request"
	"github.com/writehold/writehold/internal/testenv"
)

// A site sends reads to a handler, and like the gate refuses all else.
type site struct {
	egress.Site
	handler http.Handler
}

func (s site) Read(ctx context.Context, r *egress.Request) (*http.Response, error) {
	named, refusal := Protocol{}.Name(ctx, s, r)
	if refusal != nil || read(named).Changes {
		return nil, errors.New("not a read")
	}
	return s.send(r), nil
}

func (s site) send(r *egress.Request) *http.Response {
	body, _ := readBody(r)
	w := httptest.NewRecorder()
	s.handler.ServeHTTP(w, httptest.NewRequest(r.Method, r.URL.String(), strings.NewReader(string(body))))
	return w.Result()
}

func read(named *egress.Named) reading.Reading {
	return request.Read([]string{"github"}, named.Tool, named.Args)
}

// requestOf takes "METHOD /path", or "METHOD host/path".
func requestOf(line, body string) *egress.Request {
	method, target, _ := strings.Cut(line, " ")
	if strings.HasPrefix(target, "/") {
		target = "api.github.com" + target
	}
	address := testenv.Must(url.Parse("https://" + target))
	r := &egress.Request{Method: method, Host: address.Host, URL: address, Header: http.Header{}}
	if body != "" {
		r.Body = strings.NewReader(body)
	}
	return r
}

func graphQL(document, rest string) string {
	return `{"query":` + string(wire.String(document)) + rest + `}`
}

const (
	post    = "POST /graphql"
	merge   = `mergePullRequest(input: {pullRequestId: "PullRequest_shop_12"}) { clientMutationId }`
	comment = `addComment(input: {subjectId: "Issue_shop_7", body: "Hi"}) { clientMutationId }`
)

// mutation makes a request of fields, and gives the last a selection if it has none.
func mutation(fields string) string {
	if strings.HasSuffix(fields, ")") {
		fields += " { __typename }"
	}
	return graphQL("mutation { "+fields+" }", "")
}

func TestRequestsAreNamed(t *testing.T) {
	const merged, commented = "mergePullRequest act: merges acme/shop#12", "addComment act: comments on acme/shop#7"
	const unreadable = "graphql act: sends GraphQL that writehold cannot read [not_understood]"
	const queried = "query read: queries GitHub"
	for _, c := range []struct{ line, body, want string }{
		{post, graphQL(`{ viewer { login } }`, ""), queried},
		{post, graphQL("\ufeff# mutation { x }\r\nquery { mutation: viewer { login } }", ""), queried},
		{"GET /graphql?query=%7Bviewer%7Blogin%7D%7D", "", queried},
		{post, mutation(merge), merged},
		{"POST git.acme.test/api/graphql", mutation(merge), merged},
		{"POST /GraphQL/", mutation(merge), merged},
		{post, mutation("addComment: " + merge), merged},
		{post, graphQL("mutation { ...a } fragment a on Mutation { ... { "+merge+" ...a } }", ""), merged},
		{post, graphQL("query a { viewer { login } } mutation b { "+merge+" }", `,"operationName":"b"`), merged},
		{post, graphQL("query a { viewer { login } } mutation b { "+merge+" }", `,"operationName":"a"`), queried},
		{post, graphQL(`mutation($s: Boolean = true) { deleteRef(input: {refId: "x"}) @skip(if: $s) { __typename } `+
			comment+` }`, ""), commented},
		{post, graphQL(`mutation($id: ID = "Issue_vault_7", $with: Boolean!, $unset: String) {
			addComment(input: {subjectId: $id, body: """a "b" """, clientMutationId: $unset}) { ...f } }
			fragment f on AddCommentPayload { clientMutationId @include(if: $with) }`,
			`,"variables":"{\"id\":\"Issue_shop_7\",\"with\":true}"`), commented},
		{post, mutation(`addComment(input: {subjectId: "unseen", body: "Hi"}) { __typename }`),
			"addComment act: comments on (unknown)"},
		{post, mutation(`addLabelsToLabelable(input: {labelableId: "Issue_vault_7", labelIds: ["LA_shop"]})`),
			"addLabelsToLabelable act: adds labels to (unknown)"},
		{post, mutation(`updateRef(input: {refId: "REF_shop", oid: "1", force: true}) { __typename }`),
			"updateRef act: moves refs/heads/main of acme/shop [rewrites_history]"},
		{post, mutation(`updateRefs(input: {repositoryId: "R_shop", refUpdates: {name: "a", afterOid: "00"}})`),
			"updateRefs act: moves branches or tags of acme/shop [rewrites_history]"},
		{post, mutation(`deleteEnvironment(input: {id: "x"}) { __typename }`),
			"deleteEnvironment act: asks GitHub to delete environment [drops_data privileged]"},

		{post, graphQL("{ viewer {", ""), unreadable},
		{post, graphQL("subscription { a }", ""), unreadable},
		{post, `{"extensions":{"persistedQuery":{"sha256Hash":"ab"}}}`, unreadable},

		{post, mutation(comment + merge), "refused: it makes 2 mutations"},
		{post, graphQL("mutation { "+comment+" ...a } fragment a on Mutation { "+merge+" }", ""),
			"refused: it makes 2"},
		{post, "[" + mutation(merge) + "]", "refused: it is a batch"},
		{post, `{"query":"{a}","query":"mutation{b}"}`, "refused: its body is not one strict JSON"},
		{post, graphQL("query a { b } mutation a { "+merge+" }", `,"operationName":"a"`), "refused: its operationName"},
		{post, graphQL("{ a } mutation { "+merge+" }", ""), "refused: its operationName"},
		{post + "?query=mutation", graphQL("{ a }", ""), "refused: GraphQL must be all in"},
		{"GET /graphql?query=" + url.QueryEscape("mutation {"+merge+"}"), "", "refused: a mutation must be"},
		{post, mutation(`query(input: {})`), "refused: it is not in the form"},
		{post, mutation(`mergePullRequest(input: {pullRequestId: "unseen"})`), "refused: writehold could not look up"},
		{post, graphQL(`{ a { ...f } } fragment f on R { name: tempCloneToken }`, ""), "refused: tempCloneToken"},
		{post, graphQL(strings.Repeat("{a", 200)+strings.Repeat("}", 200), ""), "refused: its GraphQL is nested"},
		{post, graphQL(strings.Repeat("{a", 9000), ""), "refused: its GraphQL is nested deeper"},
		{post, graphQL("{"+strings.Repeat("a ", maxTokens)+"}", ""), "refused: its GraphQL is over the limit"},
		{post, strings.Repeat(" ", maxBody+1), "refused: its body is over the limit of 4.0 MiB"},

		{"PUT /repos/Acme/Shop/pulls/012/merge/", "", "pulls/merge act: merges acme/shop#12"},
		{"PUT git.acme.test/api/v3/repos/acme/shop/pulls/12/%6derge", "{}", "pulls/merge act: merges acme/shop#12"},
		{"DELETE /repositories/1", "", "repos/delete act: deletes the repository acme/shop [drops_data]"},
		{"POST /repos/acme/shop", `{"private":false}`,
			"repos/update act: changes the settings of acme/shop [privileged]"},
		{"PATCH /repos/acme/shop/git/refs/heads%2Fa/b", `{"force":"true"}`,
			"git/update-ref act: moves refs/heads/a/b of acme/shop [rewrites_history]"},
		{"POST uploads.github.com/repos/acme/shop/releases/1/assets?name=a.zip", "PK",
			"repos/upload-release-asset act: adds a file to a release of acme/shop [deploys]"},
		{"POST /markdown", `{"text":"a"}`, "markdown/render read"},
		{"GET /repos/acme/shop/pulls", "", "GET read"},
		{"GET /repos/acme/shop/secret-scanning/alerts", "", "secret-scanning/list-alerts-for-repo act"},
		{"GET /organizations/7/secret-scanning/alerts", "", "secret-scanning/list-alerts-for-org act"},
		{"POST /repos/acme/shop/autolinks", "{}", "not ours"},
		{"PATCH /repos/acme/shop/git/refs/heads/a?force=true", "{}", "refused: it has parameters in its URL"},
		{"PATCH /repos/acme/shop/git/refs/heads/a", `{"force":false,"force":true}`, "refused: its body is not strict"},
		{"DELETE /repos/acme/shop/labels/..%2F..%2Fvault", "", "refused: its path could be read"},
		{"POST github.com/acme/shop.git/git-upload-pack", "0000", "not ours"},
	} {
		g := fakegithub.New(t)
		s, got := site{handler: g}, "not ours"
		r := requestOf(c.line, c.body)
		named, refusal := Protocol{}.Name(t.Context(), s, r)
		if refusal != nil {
			got = "refused: " + refusal.Error()
		} else if named != nil && named.Tool != "" {
			r := read(named)
			var kinds []reading.Kind
			for _, risk := range r.Risks {
				kinds = append(kinds, risk.Kind)
			}
			class := map[bool]string{true: "act", false: "read"}[r.Changes]
			got = fmt.Sprintf("%s %s: %s %v", named.Tool, class, r.Summary, kinds)
		}
		if !strings.HasPrefix(got, c.want) {
			t.Errorf("%s %.200s\n got %s\nwant %s", c.line, c.body, got, c.want)
		}
		if named == nil || named.Build == nil {
			continue
		}
		named.Args[request.Host], named.Args[request.Path] = r.Host, r.URL.EscapedPath()
		s.send(testenv.Must(Protocol{}.Recall(named.Tool, named.Args).Build(t.Context(), s, named.Args)))
		writes := g.Writes()
		if read(named).Changes != (len(writes) == 1) ||
			request.IsGitHubMutation(named.Tool) && writes[0].Write != named.Tool {
			t.Errorf("%s %s was named %s, and GitHub ran %v", c.line, c.body, named.Tool, writes)
		}
	}
}

func TestOneMutationIsOneCallHoweverItIsSpelt(t *testing.T) {
	s := site{handler: fakegithub.New(t)}
	var spellings []string
	for _, body := range []string{
		mutation(comment),
		graphQL("mutation Add($in: AddCommentInput!) {\n addComment(input: $in) { clientMutationId } }",
			`,"variables":{"in":{"body":"Hi","subjectId":"Issue_shop_7"},"unused":1}`),
	} {
		named, _ := Protocol{}.Name(t.Context(), s, requestOf(post, body))
		spellings = append(spellings, string(wire.AppendCanonical(nil, named.Args)))
	}
	if spellings[0] != spellings[1] {
		t.Errorf("the arguments differ: %q", spellings)
	}
}

func TestAMergeNamesItsCommitAndShowsItsDiff(t *testing.T) {
	for _, r := range []*egress.Request{
		requestOf(post, mutation(merge)), requestOf("PUT /repos/acme/shop/pulls/12/merge", `{"sha":null}`),
	} {
		g := fakegithub.New(t)
		s := site{handler: g}
		named, _ := Protocol{}.Name(t.Context(), s, r)
		look := lookAt(named)
		before := look(t.Context(), s)
		wantShown(t, named, before,
			"acme/shop#12: Round the total", "agent/round of acme/shop", "1 file: 1 line added, 1 removed",
			"Kind:added Old:0 New:4 Text:\treturn round(sum)", fakegithub.Head)
		g.Set("PullRequest_shop_12", "headRefOid", strings.Repeat("2", 40))
		if slices.Equal(before.Digested(), look(t.Context(), s).Digested()) {
			t.Errorf("%s has the same preview after a push", named.Tool)
		}
		s.send(testenv.Must(named.Build(t.Context(), s, named.Args)))
		if sent := fmt.Sprint(g.Writes()); !strings.Contains(sent, fakegithub.Head) {
			t.Errorf("%s does not name the commit that was shown: %s", named.Tool, sent)
		}
	}
}

func TestAPreviewSaysWhatIDsNameAndShowsTheText(t *testing.T) {
	s := site{handler: fakegithub.New(t)}
	for body, parts := range map[string][]string{
		mutation(`addComment(input: {subjectId: "Issue_shop_7", body: "One\n\u001b[2JTwo"})`): {
			"issue acme/shop#7: Totals are off by a cent", "Text:One", `Text:⟨\u001b⟩[2JTwo`,
		},
		mutation(`requestReviews(input: {pullRequestId: "PullRequest_shop_12", teamIds: "T_web",
			userIds: ["U_dana", "x"]})`): {
			"team Web", "user dana", "x names nothing that the read credential can see",
		},
	} {
		named, _ := Protocol{}.Name(t.Context(), s, requestOf(post, body))
		wantShown(t, named, lookAt(named)(t.Context(), s), parts...)
	}
}

func lookAt(named *egress.Named) func(context.Context, egress.Site) preview.Preview {
	named.Args["host"], named.Args["path"] = "api.github.com", "/"
	return Protocol{}.Preview(named.Tool, named.Args)
}

func wantShown(t *testing.T, named *egress.Named, p preview.Preview, parts ...string) {
	t.Helper()
	shown := fmt.Sprintf("%+v", change.Of(&policy.Tool{}, testenv.Must(json.Marshal(named.Args)), p))
	for _, part := range parts {
		if !strings.Contains(shown, part) {
			t.Errorf("%s lacks %q: %s", named.Tool, part, shown)
		}
	}
}

func TestOutcomes(t *testing.T) {
	for body, want := range map[string]call.State{
		`{"data":{"addComment":{"clientMutationId":null}}}`:                                      call.Succeeded,
		`{"data":{"addComment":{"subject":{"body":"the start of a long`:                          call.Succeeded,
		`{"data":{"addComment":null},"errors":[{"type":"FORBIDDEN","path":["addComment"]}]}`:     call.Failed,
		`{"errors":[{"message":"No such field","locations":[{"line":1}]}]}`:                      call.Failed,
		`{"errors":[{"type":"RATE_LIMITED"}]}`:                                                   call.Failed,
		`{"data":{"addComment":{"a":null}},"errors":[{"type":"FORBIDDEN","path":["addC","a"]}]}`: call.Uncertain,
		`{"data":null,"errors":[{"message":"Something went wrong. This may be a timeout"}]}`:     call.Uncertain,
		`{}`:     call.Uncertain,
		`<html>`: call.Uncertain,
	} {
		if got := (Protocol{}).Outcome("addComment", nil, http.StatusOK, []byte(body)); got != want {
			t.Errorf("%s is %s, want %s", body, got, want)
		}
	}
}

func TestCloneTokensAreHiddenWhereverAReadEnds(t *testing.T) {
	const given = `[{"a":"temp_clone_token":"","temp_clone_token": "AB1","b":"\"temp_clone_token\":\"C\""},` +
		`{"temp_clone_token":null,"c":"D"}]`
	got, _ := io.ReadAll(&tokenHider{ReadCloser: io.NopCloser(iotest.OneByteReader(strings.NewReader(given)))})
	if want := strings.Replace(given, "AB1", "xxx", 1); string(got) != want {
		t.Errorf("got %s", got)
	}
}

func TestTheTableAgreesWithGitHub(t *testing.T) {
	parameter := regexp.MustCompile(`\{[^}]*\}`)
	published := map[string]string{}
	var path string
	lines := regexp.MustCompile(`(?m)^  "(/.*)": \{$|^    (\w+): operations\["(.*)"\];$`)
	for _, m := range lines.FindAllStringSubmatch(fakegithub.Published(t, "openapi-types/types.d.ts"), -1) {
		if m[1] != "" {
			path = parameter.ReplaceAllString(m[1], "{}")
		}
		published[m[3]] = strings.ToUpper(m[2]) + " " + path
	}
	mutations := fakegithub.Schema(t).Mutation.Fields
	for _, o := range request.GitHubOperations() {
		names := o.Names
		if o.Method != "" {
			if ours := o.Method + " " + parameter.ReplaceAllString(o.Path, "{}"); published[names[0]] != ours {
				t.Errorf("%s is %q, and not %q", names[0], published[names[0]], ours)
			}
			found, _ := findRoute(o.Method, strings.Split(parameter.ReplaceAllString(o.Path[1:], "1"), "/"))
			if found.Names[0] != names[0] {
				t.Errorf("%s hides %s", found.Names[0], names[0])
			}
			names = names[1:]
		}
		for _, name := range names {
			if mutations.ForName(name) == nil {
				t.Errorf("GitHub has no mutation %s", name)
			}
		}
		for _, risk := range read(&egress.Named{Tool: o.Names[0]}).Risks {
			if !slices.Contains(reading.Kinds, risk.Kind) {
				t.Errorf("%s has the unknown risk %s", o.Names[0], risk.Kind)
			}
		}
	}
	for _, m := range mutations {
		if !request.IsGitHubMutation(m.Name) || len(m.Arguments) != 1 ||
			m.Arguments.ForName("input").Type.String() != strings.ToUpper(m.Name[:1])+m.Name[1:]+"Input!" {
			t.Errorf("%s is not in the form that asMutation gives every mutation", m.Name)
		}
	}
	for _, definition := range fakegithub.Schema(t).Types {
		for _, field := range definition.Fields {
			if definition.Kind == ast.InputObject && field.Type.Name() == "ID" &&
				references(nil, field.Name, "x") == nil {
				t.Errorf("%s.%s holds an id that would not be looked up", definition.Name, field.Name)
			}
		}
	}
}

// FuzzGraphQL checks that what is sent has one operation, which is what the call says.
func FuzzGraphQL(f *testing.F) {
	for _, seed := range []string{
		"{ a }", "mutation { " + merge + " }", "query { a(b: \"mutation\\n\\u0001\") } # c",
		`mutation($v: [Int] = [1, 2e3]) { ...f }
		fragment f on M { aB(input: {c: $v}) @include(if: true) { d(e: $v) } }`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		tool, args, err := readGraphQL(requestOf(post, graphQL(text, "")))
		if err != nil {
			return
		}
		sent, err := parser.ParseQuery(&ast.Source{Input: args["document"].(string)})
		if err != nil || len(sent.Operations) != 1 {
			t.Fatalf("%q is sent as %q: %v", text, args["document"], err)
		}
		o := sent.Operations[0]
		if isQuery := tool == request.GitHubQuery; isQuery != (o.Operation == ast.Query) ||
			!isQuery && (len(o.SelectionSet) != 1 || o.SelectionSet[0].(*ast.Field).Name != tool) {
			t.Fatalf("%q is named %s, and sent as %q", text, tool, args["document"])
		}
	})
}

func BenchmarkName(b *testing.B) {
	for _, fields := range []int{10, 500, 5000} {
		r := requestOf(post, graphQL("{"+strings.Repeat(`a(n: 1) { b } `, fields)+"}", ""))
		b.Run(fmt.Sprint(r.Body.Size(), "B"), func(b *testing.B) {
			for b.Loop() {
				if _, refusal := (Protocol{}).Name(b.Context(), nil, r); refusal != nil {
					b.Fatal(refusal)
				}
			}
		})
	}
}
