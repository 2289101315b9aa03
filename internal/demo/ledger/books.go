// Package ledger is the demo's MCP server: the double-entry books of a made-up
// company, in one SQLite file that several processes may share.
package ledger

import (
	"context"
	"database/sql"
	_ "embed"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"strings"

	_ "modernc.org/sqlite"

	"github.com/writehold/writehold/changetoken"
)

// The accounts that a payment moves money between.
const (
	BankAccount    = "1000"
	payableAccount = "2000"
)

//go:embed books.sql
var openingBooks string

// books is one transaction on the file. A tool's work is a method of it.
type books struct {
	tx     *sql.Tx
	callID string // from the change token; empty for a tool that needs none
}

// open creates and seeds the file if it is new.
func open(ctx context.Context, path string) (*sql.DB, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	// Every transaction takes the write lock at once, so none acts on a stale read.
	source := url.URL{
		Scheme:   "file",
		Path:     "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"),
		RawQuery: "_txlock=immediate&_pragma=busy_timeout(10000)&_pragma=foreign_keys(1)",
	}
	db, err := sql.Open("sqlite", source.String())
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(1)
	if err := transact(ctx, db, books.prepare); err != nil {
		db.Close()
		return nil, fmt.Errorf("open the books in %s: %w", path, err)
	}
	return db, nil
}

func transact(ctx context.Context, db *sql.DB, work func(books) error) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback()
	b := books{tx: tx}
	if claims, ok := changetoken.FromContext(ctx); ok {
		b.callID = claims.CallID
	}
	if err := work(b); err != nil {
		return err
	}
	return tx.Commit()
}

func (b books) prepare() error {
	if err := b.seed(); err != nil {
		return err
	}
	_, err := b.tx.Exec(reversalsTable)
	return err
}

func (b books) seed() error {
	var tables, application int
	err := b.tx.QueryRow(`SELECT (SELECT count(*) FROM sqlite_schema), application_id FROM pragma_application_id`).Scan(&tables, &application)
	switch {
	case err != nil || application == applicationID:
		return err
	case tables > 0:
		return errors.New("the file is some other database; name a new one")
	}
	_, err = b.tx.Exec(fmt.Sprintf("%s PRAGMA application_id = %d", openingBooks, applicationID))
	return err
}

// applicationID marks a SQLite file as ours. It spells "LDGR".
const applicationID = 0x4c444752

// collect runs a query, and scans each row into the fields of a new T.
func collect[T any](b books, fields func(*T) []any, query string, args ...any) ([]T, error) {
	rows, err := b.tx.Query(query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	all := []T{}
	for rows.Next() {
		var one T
		if err := rows.Scan(fields(&one)...); err != nil {
			return nil, err
		}
		all = append(all, one)
	}
	return all, rows.Err()
}

// A TrialBalance is the balance of every account.
type TrialBalance struct {
	Accounts []Balance `json:"accounts"`
	Debits   Money     `json:"debits" jsonschema:"the sum of the debit balances"`
	Credits  Money     `json:"credits" jsonschema:"the sum of the credit balances, which is the same"`
}

// A Balance is on one side of an account, and the other side is zero.
type Balance struct {
	Account string `json:"account" jsonschema:"the account's code"`
	Name    string `json:"name"`
	Debit   Money  `json:"debit"`
	Credit  Money  `json:"credit"`
}

func (b books) trialBalance(struct{}) (t TrialBalance, err error) {
	t.Accounts, err = collect(b, func(a *Balance) []any { return []any{&a.Account, &a.Name, &a.Debit, &a.Credit} }, `
		SELECT code, name, max(net, 0), max(-net, 0) FROM (
			SELECT code, name, (
				SELECT coalesce(sum(debit - credit), 0) FROM lines JOIN drafts ON drafts.id = draft
				WHERE posted AND account = code) AS net
			FROM accounts)
		ORDER BY code`)
	for _, a := range t.Accounts {
		t.Debits += a.Debit
		t.Credits += a.Credit
	}
	return t, err
}
