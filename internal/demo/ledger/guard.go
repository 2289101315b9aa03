package ledger

import (
	"context"
	"database/sql"
	"path/filepath"

	"github.com/writehold/writehold/changetoken"
)

// Audience is what a policy's change_token must name.
const Audience = "demo-ledger"

// KeysFile, beside the books, holds what `writehold token keys` prints.
const KeysFile = "keys.json"

// newGuard asks a token of every tool that can change the books. With a gateway's
// URL it gets the keys and redeems there; without, it needs nothing to be running.
func newGuard(db *sql.DB, dbPath, gatewayURL string) *changetoken.Guard {
	guard := &changetoken.Guard{
		Verifier: changetoken.Verifier{Audience: Audience},
		Reads:    []string{"get_trial_balance", "search_suppliers", "get_draft", "draft_journal_entry", "draft_payment_batch"}, // a draft commits nothing
	}
	if gatewayURL != "" {
		gateway := &changetoken.Gateway{URL: gatewayURL}
		guard.Keys, guard.Redeem = gateway.Keys, gateway.Redeem
		return guard
	}
	guard.Keys = changetoken.File(filepath.Join(filepath.Dir(dbPath), KeysFile))
	// Committed before the write, so that a token stays spent even if its call fails.
	guard.Redeem = func(ctx context.Context, _ string, claims *changetoken.Claims) error {
		result, err := db.ExecContext(ctx, `INSERT INTO spent_tokens VALUES (?) ON CONFLICT DO NOTHING`, claims.ID)
		if err != nil {
			return err
		}
		if added, _ := result.RowsAffected(); added != 1 {
			return changetoken.ErrSpent
		}
		return nil
	}
	return guard
}
