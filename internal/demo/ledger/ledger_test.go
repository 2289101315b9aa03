package ledger

import (
	"crypto/ed25519"
	"crypto/rand"
	"database/sql"
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/writehold/writehold/changetoken"
)

type client struct {
	*testing.T
	session *mcp.ClientSession
}

func newPath(t *testing.T) string { return filepath.Join(t.TempDir(), "my books #1 100%.db") }

// connect starts a server of its own on the file, as another process would.
func connect(t *testing.T, path string) client {
	db, err := open(t.Context(), path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { db.Close() })
	guard := newGuard(db, path, "")
	guard.Keys = keys.Keys
	near, far := mcp.NewInMemoryTransports()
	if _, err := newServer(db, guard).Connect(t.Context(), far, nil); err != nil {
		t.Fatal(err)
	}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), near, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { session.Close() })
	return client{t, session}
}

var (
	public, key, _ = ed25519.GenerateKey(nil)
	keys           = &changetoken.KeySet{Issuer: "test", Public: []ed25519.PublicKey{public}}
)

// allowed returns a call as a gateway would send it.
func allowed(tool, arguments string) *mcp.CallToolParams {
	now := time.Now().Unix()
	token, _ := changetoken.Sign(key, changetoken.Claims{
		Issuer: keys.Issuer, Audience: Audience, IssuedAt: now, ExpiresAt: now + 120,
		ID: rand.Text(), CallID: "call of " + tool, Tool: tool, Arguments: changetoken.Digest([]byte(arguments)),
	})
	return &mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(arguments), Meta: mcp.Meta{changetoken.MetaKey: token}}
}

func (c client) try(tool, arguments string) (text string, failed bool) {
	result, err := c.session.CallTool(c.Context(), allowed(tool, arguments))
	if err != nil {
		c.Errorf("%s: %v", tool, err)
		return "", true
	}
	return result.Content[0].(*mcp.TextContent).Text, result.IsError
}

func call[T any](c client, tool, arguments string) (out T) {
	c.Helper()
	text, failed := c.try(tool, arguments)
	if failed || json.Unmarshal([]byte(text), &out) != nil {
		c.Fatalf("%s: %s", tool, text)
	}
	return out
}

func (c client) wantBalance(account, want string) {
	c.Helper()
	trial := call[TrialBalance](c, "get_trial_balance", `{}`)
	got := map[string]string{}
	for _, a := range trial.Accounts {
		got[a.Account] = (a.Debit - a.Credit).String()
	}
	if got[account] != want || trial.Debits != trial.Credits {
		c.Errorf("account %s should hold %s: %+v", account, want, trial)
	}
}

func journalOf(lines string) string {
	return `{"date":"2026-03-01","memo":"Test","lines":[` + lines + `]}`
}

const pens = `{"account":"6100","debit":0.1},{"account":"6100","debit":0.2},{"account":"1000","credit":0.3}`

func TestJournalPostsExactlyAndOnce(t *testing.T) {
	path := newPath(t)
	c := connect(t, path)
	id := call[Draft](c, "draft_journal_entry", journalOf(pens)).ID
	c.wantBalance("6100", "0.00")
	if preview := call[map[string]any](c, "get_draft", `{"id":"`+id+`"}`); preview["total"] != 0.3 || preview["date"] != "2026-03-01" {
		t.Errorf("preview = %v", preview)
	}

	var posted atomic.Int32
	var wg sync.WaitGroup
	for range 4 {
		other := connect(t, path)
		wg.Go(func() {
			if text, failed := other.try("post_journal_entry", `{"draft_id":"`+id+`"}`); !failed {
				posted.Add(1)
			} else if !strings.Contains(text, "already in the books") {
				t.Error(text)
			}
		})
	}
	wg.Wait()
	if posted.Load() != 1 {
		t.Errorf("posted %d times", posted.Load())
	}
	c.wantBalance("6100", "0.30")
	c.wantBalance("1000", "84199.70")
}

func TestPaymentGoesToTheAccountAtRelease(t *testing.T) {
	c := connect(t, newPath(t))
	call[Draft](c, "draft_payment_batch", `{"date":"2026-03-01","memo":"Run","payments":[{"supplier_id":"S-1","amount":600},{"supplier_id":"S-3","amount":9.5}]}`)
	moveAndWant := func(account, want string) {
		t.Helper()
		call[Supplier](c, "update_supplier_bank_details", `{"supplier_id":"S-1","bank_account":"`+account+`"}`)
		if d := call[Draft](c, "get_draft", `{"id":"D-2"}`); d.Lines[0].PayTo != want || d.Total != 609_50 {
			t.Errorf("batch = %+v", d)
		}
	}
	moveAndWant("XX00 SECOND", "XX00 SECOND")
	if text, failed := c.try("post_journal_entry", `{"draft_id":"D-2"}`); !failed {
		t.Errorf("a payment passed as a journal: %s", text)
	}
	call[Draft](c, "release_payment_batch", `{"draft_id":"D-2"}`)
	moveAndWant("XX00 THIRD", "XX00 SECOND")
	c.wantBalance("1000", "83590.50")
	if found := call[Suppliers](c, "search_suppliers", `{"query":"PAPER"}`).Suppliers; len(found) != 1 || found[0].Owed != 40_50 {
		t.Errorf("found %+v", found)
	}
	if found := call[Suppliers](c, "search_suppliers", `{"query":"%"}`).Suppliers; len(found) != 0 {
		t.Errorf("found %+v", found)
	}
}

func TestToolErrorsChangeNothing(t *testing.T) {
	c := connect(t, newPath(t))
	pair := func(first string) string { return journalOf(first + `,{"account":"1000","credit":5}`) }
	for _, bad := range []struct{ tool, arguments, want string }{
		{"draft_journal_entry", pair(`{"account":"6100","debit":5.01}`), "debits are 5.01 and credits 5.00"},
		{"draft_journal_entry", pair(`{"account":"6100","debit":5.001}`), "two decimals"},
		{"draft_journal_entry", pair(`{"account":"6100","debit":1e10}`), "up to"},
		{"draft_journal_entry", pair(`{"account":"6100","credit":-5}`), "above zero"},
		{"draft_journal_entry", pair(`{"account":"6100","debit":6,"credit":1}`), "one amount"},
		{"draft_journal_entry", pair(`{"account":"9","debit":5}`), "no account"},
		{"draft_journal_entry", pair(`{"account":"2000","debit":5}`), "supplier_id is needed"},
		{"draft_journal_entry", journalOf(""), "2 to 100 lines"},
		{"draft_journal_entry", strings.Replace(journalOf(pens), "03-01", "02-30", 1), "YYYY-MM-DD"},
		{"draft_payment_batch", `{"date":"2026-03-01","memo":"Run","payments":[{"supplier_id":"S-9","amount":1}]}`, "no supplier"},
		{"release_payment_batch", `{"draft_id":"D-1"}`, "is a journal"},
		{"update_supplier_bank_details", `{"supplier_id":"S-9","bank_account":"XX00 DEMO 1"}`, "no supplier"},
		{"update_supplier_bank_details", `{"supplier_id":"S-1","bank_account":"?"}`, "not an account number"},
		{"get_draft", `{"id":"D-2"}`, "no draft"},
	} {
		if text, failed := c.try(bad.tool, bad.arguments); !failed || !strings.Contains(text, bad.want) {
			t.Errorf("%s %s = %s, want an error with %q", bad.tool, bad.arguments, text, bad.want)
		}
	}
	c.wantBalance("1000", "84200.00")
}

func TestWritesNeedATokenOnceAndKeepItsCall(t *testing.T) {
	path := newPath(t)
	c, restarted := connect(t, path), connect(t, path)
	call[Draft](c, "draft_journal_entry", journalOf(pens))
	for tool, arguments := range map[string]string{
		"post_journal_entry":           `{"draft_id":"D-2"}`,
		"release_payment_batch":        `{"draft_id":"D-9"}`, // it fails, and spends its token all the same
		"update_supplier_bank_details": `{"supplier_id":"S-1","bank_account":"XX00 SECOND"}`,
	} {
		request := allowed(tool, arguments)
		_, bare := c.session.CallTool(t.Context(), &mcp.CallToolParams{Name: tool, Arguments: request.Arguments})
		_, first := c.session.CallTool(t.Context(), request)
		_, second := restarted.session.CallTool(t.Context(), request)
		if !strings.Contains(fmt.Sprint(bare), changetoken.ErrMissing.Error()) || first != nil || !strings.Contains(fmt.Sprint(second), changetoken.ErrSpent.Error()) {
			t.Errorf("%s: without a token %v; with one %v; again %v", tool, bare, first, second)
		}
	}
	if d := call[Draft](c, "get_draft", `{"id":"D-2"}`); d.CallID != "call of post_journal_entry" {
		t.Errorf("journal = %+v", d)
	}
	if s := call[Suppliers](c, "search_suppliers", `{"query":"S-1"}`).Suppliers[0]; s.CallID != "call of update_supplier_bank_details" {
		t.Errorf("supplier = %+v", s)
	}
}

func TestMoneyFromJSON(t *testing.T) {
	for number, want := range map[string]string{
		"12": "12.00", "0.07": "0.07", "-0.5": "-0.50", "1.230": "1.23", "1.5E2": "150.00", "90071992547409.93": "90071992547409.93",
		"0.001": "", "1e19": "", "1e999999": "", `"1"`: "",
	} {
		var m Money
		if err := json.Unmarshal([]byte(number), &m); (err == nil) != (want != "") || err == nil && m.String() != want {
			t.Errorf("%s = %s, %v; want %q", number, m, err, want)
		}
	}
}

func TestAnotherDatabaseIsLeftAlone(t *testing.T) {
	path := filepath.Join(t.TempDir(), "mine.db")
	db, err := sql.Open("sqlite", path)
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	if _, err := db.Exec(`CREATE TABLE mine (x)`); err != nil {
		t.Fatal(err)
	}
	if _, err := open(t.Context(), path); !strings.Contains(fmt.Sprint(err), "some other database") {
		t.Errorf("open = %v", err)
	}
}
