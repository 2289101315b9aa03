package credentials

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

func TestStoredSecretReachesItsServerAndNobodyElse(t *testing.T) {
	t.Parallel()
	const first, second = "first-5up3r-53cr3t-value", "second-5up3r-53cr3t-value"
	w := harness.New(t)
	ledger := w.Ledger("ledger")
	ledger.UseHTTP()
	w.Signed(`
		approvers:
		  dana: {key: {{key "dana"}}}
		  omar: {key: {{key "omar"}}}
		admins: [dana]
		servers:
		  ledger:
		    {{launch "ledger"}}
		    tools: {get_balance: read}`)
	set := func(person, value string) harness.Output {
		return w.CLIWithInput(value, "secret", "set", "ledger-key", "--key", w.Key(person), "--yes")
	}
	w.CLIWithInput(first, "secret", "set", "ledger-key", "--yes").Exits(1)
	set("omar", first).Exits(1)
	set("dana", "\n").Exits(1).Says("empty")
	w.CLI("secret", "set", "a b").Exits(2)
	set("dana", "\ufeff"+first+"\r\n").OK()
	w.EditPolicy("tools:", `headers: {X-Api-Key: "${secret:ledger-key}"}`+"\n    tools:")
	w.As("dana", "apply").OK()
	w.As("dana", "trust", "ledger").OK()

	host := w.Run("ledger")
	sent := func() string {
		host.Call("get_balance", `{}`).OK()
		calls := ledger.Calls("get_balance")
		return calls[len(calls)-1].Header.Get("X-Api-Key")
	}
	Want(t, "the header", sent(), first)
	set("dana", second).OK()
	harness.Eventually(t, "the new value", func() bool { return sent() == second })

	shown := w.CLI("secret", "list", "--json").OK().Says("ledger-key").Text() + w.CLI("audit", "export").OK().Says("secrets_changed").Text()
	harness.Lacks(t, shown+allFiles(t, w.State), first, second)
	w.CLI("token", "rotate", "--yes").Exits(1)
	w.As("omar", "token", "rotate").Exits(1).Says("no admin")
	w.As("dana", "token", "rotate").OK()
	w.As("dana", "secret", "remove", "ledger-key").OK()
	harness.Eventually(t, "a refusal", func() bool {
		return strings.Contains(host.Call("get_balance", `{}`).Text, "no secret is stored as ledger-key")
	})
}

func TestAMissingSecretSpendsNoApprovalAndANewOneIsUsedAtOnce(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	ledger := w.Ledger("ledger")
	ledger.UseHTTP()
	w.TrustConfig(`
		approvers:
		  dana: {key: {{key "dana"}}}
		approval: {wait: 0s}
		servers:
		  ledger:
		    {{launch "ledger"}}
		    credentials: {read: {secret: "${secret:r}"}, write: {secret: "${secret:w}"}}
		    tools: {get_balance: read}`)
	set := func(name, value string) { w.CLIWithInput(value, "secret", "set", name).OK() }
	set("r", "first-reader")
	host := w.Run("ledger")
	id := host.Call("post_entry", `{"amount":1}`).Held()
	w.As("dana", "approve", id).OK()
	harness.Contains(t, host.Wait(id).Refused("credential_unavailable").Text, "writehold secret set")
	w.CLI("doctor", "--no-start", "--json").Exits(1).Says(`"no_credential"`)

	set("w", "only-writer")
	set("r", "second-reader")
	harness.Eventually(t, "the new read credential", func() bool {
		host.Call("get_balance", `{}`).OK()
		calls := ledger.Calls("get_balance")
		return calls[len(calls)-1].Header.Get("Authorization") == "Bearer second-reader"
	})
	host.Wait(id).OK()
	Want(t, "the write's header", ledger.WantCalls("post_entry", 1)[0].Header.Get("Authorization"), "Bearer only-writer")
}

func TestInitMovesTokensOutOfHostFilesAndUndoPutsThemBack(t *testing.T) {
	l := NewLaptop(t)
	const inEnv, inArgs, inHeader = "env-70k3n-0123456789", "args-70k3n-0123456789", "header-70k3n-0123456789"
	remote := l.World.Ledger("remote")
	entry := Local("books", append(slices.Clone(l.Ledger.Command), "--api-key", inArgs)...)
	l.List(l.Cursor, strings.TrimSuffix(entry, "}")+`, "env": {"BOOKS_TOKEN": "`+inEnv+`", "COLOR": "blue"}}`,
		fmt.Sprintf(`"remote": {"url": %q, "headers": {"Authorization": "Bearer %s"}}`, remote.URL, inHeader))
	original := l.ReadFile(l.Cursor)

	out := l.Terminal("init", "--key", l.Key("dana")).Answer(StartPrompt, "y").Answer(ReviewPrompt, "y").
		Answer(`Move 3 tokens .*\[y/N\] `, "y").Finish().OK()
	harness.Lacks(t, out.Text()+allFiles(t, l.Home)+allFiles(t, l.State), inEnv, inArgs, inHeader)
	harness.Lacks(t, l.CLI("doctor").Text(), "plain text")
	l.CLI("init").OK().Says("Nothing was changed")

	l.Connect(l.Cursor, "books").Call("get_balance", `{}`).OK()
	starts := l.Ledger.Starts()
	harness.Contains(t, fmt.Sprint(starts[len(starts)-1]), "BOOKS_TOKEN="+inEnv, "--api-key "+inArgs)
	l.Connect(l.Cursor, "remote").Call("get_balance", `{}`).OK()
	Want(t, "the header", remote.WantCalls("get_balance", 1)[0].Header.Get("Authorization"), "Bearer "+inHeader)

	// One server's stand-in opens nothing in another's launch.
	_, booksEnv := l.CommandOf(l.Cursor, "books")
	argv, _ := l.CommandOf(l.Cursor, "remote")
	slices.Sort(booksEnv)
	l.Env = []string{"WRITEHOLD_HEADER_AUTHORIZATION=" + strings.TrimPrefix(booksEnv[0], "BOOKS_TOKEN=")}
	l.Spawn(argv...).Initialize("{}").Call("get_balance", `{}`).Refused("upstream_unavailable")
	remote.WantCalls("get_balance", 1)

	l.CLI("init", "--undo").Exits(1)
	harness.Lacks(t, l.CLI("init", "--undo", "--dry-run").OK().Text()+l.ReadFile(l.Cursor), inEnv, inArgs, inHeader)
	l.As("dana", "init", "--undo").OK()
	Want(t, "the host's file", l.ReadFile(l.Cursor), original)
}

// allFiles returns the content of every file below a folder.
func allFiles(t *testing.T, folder string) string {
	t.Helper()
	var all strings.Builder
	filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			text, _ := os.ReadFile(path)
			all.Write(text)
		}
		return nil
	})
	if all.Len() == 0 {
		t.Fatalf("%s is empty", folder)
	}
	return all.String()
}

func TestServerInheritsNoSecretOfWriteholdsOwn(t *testing.T) {
	const secret = "c2VjcmV0LW9mLXRoZS1ldmlkZW5jZS1zdHJlYW0="
	w, ledger := Books{Top: `evidence: {checkpoints: {webhook: "${env:HOOK}", secret: "${env:HOOK_SECRET}"}}`}.Open(t)
	w.Env = append(w.Env, "HOOK="+w.Receiver().URL, "HOOK_SECRET="+secret, "PLAIN=kept")
	ledger.OnCall("get_balance", harness.Text(secret))
	harness.Lacks(t, Bookkeeper(w).Call("get_balance", `{}`).OK().Text, secret)
	for name, value := range map[string]string{"HOOK": "", "HOOK_SECRET": "", "PLAIN": "kept"} {
		Want(t, "the server's "+name, ledger.Starts()[0].Getenv(name), value)
	}
}
