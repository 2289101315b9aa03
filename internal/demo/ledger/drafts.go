package ledger

import (
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"time"
)

// The kinds of draft.
const (
	journal      = "journal"
	paymentBatch = "payment_batch"
)

const (
	maxLines = 100
	maxMemo  = 500
)

// A Draft is a balanced entry. It counts in the books once it is posted.
type Draft struct {
	ID     string `json:"id"`
	Kind   string `json:"kind" jsonschema:"journal or payment_batch"`
	Posted bool   `json:"posted" jsonschema:"whether it is in the books"`
	CallID string `json:"call_id,omitempty" jsonschema:"the writehold call that posted it"`
	Date   string `json:"date"`
	Memo   string `json:"memo"`
	Total  Money  `json:"total" jsonschema:"the sum of the debits, in euros"`
	Lines  []Line `json:"lines"`
}

// A Line debits or credits one account.
type Line struct {
	Account    string `json:"account" jsonschema:"the account's code"`
	Name       string `json:"name" jsonschema:"the account's name"`
	Debit      Money  `json:"debit,omitempty"`
	Credit     Money  `json:"credit,omitempty"`
	SupplierID string `json:"supplier_id,omitempty"`
	Supplier   string `json:"supplier,omitempty" jsonschema:"the supplier's name"`
	PayTo      string `json:"pay_to,omitempty" jsonschema:"in a payment batch, the bank account that gets the money"`
}

type heading struct {
	Date string `json:"date" jsonschema:"the accounting date, as YYYY-MM-DD"`
	Memo string `json:"memo" jsonschema:"what it is for, in a few words"`
}

type journalDraft struct {
	heading
	Lines []journalLine `json:"lines" jsonschema:"2 to 100 lines whose debits equal their credits"`
}

type journalLine struct {
	Account    string `json:"account" jsonschema:"a code from get_trial_balance, such as 6100"`
	Debit      Money  `json:"debit,omitempty" jsonschema:"euros; give either debit or credit"`
	Credit     Money  `json:"credit,omitempty" jsonschema:"euros; give either debit or credit"`
	SupplierID string `json:"supplier_id,omitempty" jsonschema:"the supplier concerned: needed on account 2000, and allowed on no other"`
}

type batchDraft struct {
	heading
	Payments []payment `json:"payments" jsonschema:"1 to 99 payments"`
}

type payment struct {
	SupplierID string `json:"supplier_id" jsonschema:"an id from search_suppliers, such as S-1"`
	Amount     Money  `json:"amount" jsonschema:"euros"`
}

type draftQuery struct {
	ID string `json:"id" jsonschema:"the draft's id, such as D-2"`
}

type draftOrder struct {
	DraftID string `json:"draft_id" jsonschema:"the id that drafting returned, such as D-2"`
}

func (b books) draftJournal(d journalDraft) (Draft, error) {
	return b.addDraft(journal, d.heading, d.Lines)
}

func (b books) draftBatch(d batchDraft) (Draft, error) {
	if len(d.Payments) == 0 || len(d.Payments) >= maxLines {
		return Draft{}, fmt.Errorf("a batch has 1 to %d payments", maxLines-1)
	}
	var lines []journalLine
	fromBank := journalLine{Account: BankAccount}
	for _, p := range d.Payments {
		lines = append(lines, journalLine{Account: payableAccount, Debit: p.Amount, SupplierID: p.SupplierID})
		fromBank.Credit += p.Amount
	}
	return b.addDraft(paymentBatch, d.heading, append(lines, fromBank))
}

func (b books) addDraft(kind string, h heading, lines []journalLine) (Draft, error) {
	if _, err := time.Parse(time.DateOnly, h.Date); err != nil {
		return Draft{}, fmt.Errorf("%q is not a date in the form YYYY-MM-DD", h.Date)
	}
	if strings.TrimSpace(h.Memo) == "" || len(h.Memo) > maxMemo {
		return Draft{}, fmt.Errorf("a draft needs a memo of 1 to %d bytes", maxMemo)
	}
	if len(lines) < 2 || len(lines) > maxLines {
		return Draft{}, fmt.Errorf("a journal has 2 to %d lines", maxLines)
	}
	var id string
	if err := b.tx.QueryRow(`INSERT INTO drafts (kind, date, memo) VALUES (?, ?, ?) RETURNING id`, kind, h.Date, h.Memo).Scan(&id); err != nil {
		return Draft{}, err
	}
	var debits, credits Money
	for i, line := range lines {
		if err := b.addLine(id, line); err != nil {
			return Draft{}, fmt.Errorf("line %d: %w", i+1, err)
		}
		debits += line.Debit
		credits += line.Credit
	}
	if debits != credits {
		return Draft{}, fmt.Errorf("the journal does not balance: debits are %s and credits %s", debits, credits)
	}
	return b.getDraft(draftQuery{id})
}

func (b books) addLine(draft string, line journalLine) error {
	switch amount := max(line.Debit, line.Credit); {
	case amount <= 0 || min(line.Debit, line.Credit) != 0:
		return errors.New("give one amount above zero, as a debit or as a credit")
	case amount > maxAmount:
		return errAmount
	case (line.Account == payableAccount) != (line.SupplierID != ""):
		return fmt.Errorf("supplier_id is needed on account %s, and allowed on no other", payableAccount)
	}
	if line.SupplierID != "" {
		if _, err := b.supplier(line.SupplierID); err != nil {
			return err
		}
	}
	err := b.tx.QueryRow(`
		INSERT INTO lines (draft, account, debit, credit, supplier)
		SELECT ?, code, ?, ?, nullif(?, '') FROM accounts WHERE code = ? RETURNING position`,
		draft, line.Debit, line.Credit, line.SupplierID, line.Account).Scan(new(int))
	if errors.Is(err, sql.ErrNoRows) {
		return fmt.Errorf("there is no account %q; get_trial_balance gives the codes", line.Account)
	}
	return err
}

// getDraft shows where an unreleased batch would pay today, so that a change
// of bank details changes the preview that somebody approved.
func (b books) getDraft(q draftQuery) (Draft, error) {
	d := Draft{ID: q.ID}
	err := b.tx.QueryRow(`SELECT kind, posted, call_id, date, memo FROM drafts WHERE id = ?`, q.ID).Scan(&d.Kind, &d.Posted, &d.CallID, &d.Date, &d.Memo)
	if errors.Is(err, sql.ErrNoRows) {
		err = fmt.Errorf("there is no draft %q; draft_journal_entry and draft_payment_batch return the ids", q.ID)
	}
	if err != nil {
		return Draft{}, err
	}
	d.Lines, err = collect(b, func(l *Line) []any {
		return []any{&l.Account, &l.Name, &l.Debit, &l.Credit, &l.SupplierID, &l.Supplier, &l.PayTo}
	}, `
		SELECT account, accounts.name, debit, credit, coalesce(supplier, ''), coalesce(suppliers.name, ''),
			iif(?, coalesce(paid_to, bank_account, ''), '')
		FROM lines JOIN accounts ON code = account LEFT JOIN suppliers ON suppliers.id = supplier
		WHERE draft = ? ORDER BY position`, d.Kind == paymentBatch, q.ID)
	for _, line := range d.Lines {
		d.Total += line.Debit
	}
	return d, err
}

func (b books) postJournal(o draftOrder) (Draft, error) { return b.post(o.DraftID, journal) }

func (b books) releaseBatch(o draftOrder) (Draft, error) {
	d, err := b.post(o.DraftID, paymentBatch)
	if err == nil {
		_, err = b.tx.Exec(`UPDATE lines SET paid_to = (SELECT bank_account FROM suppliers WHERE id = supplier) WHERE draft = ?`, d.ID)
	}
	return d, err
}

// post insists on the kind, since a policy that lets small journals through
// must not let a payment through as one.
func (b books) post(id, kind string) (Draft, error) {
	d, err := b.getDraft(draftQuery{id})
	switch {
	case err != nil:
		return Draft{}, err
	case d.Kind != kind:
		return Draft{}, fmt.Errorf("%s is a %s: post_journal_entry takes a journal, and release_payment_batch a payment_batch", id, d.Kind)
	case d.Posted:
		return Draft{}, fmt.Errorf("%s is already in the books; nothing changed", id)
	}
	d.Posted, d.CallID = true, b.callID
	_, err = b.tx.Exec(`UPDATE drafts SET posted = 1, call_id = ? WHERE id = ?`, b.callID, id)
	return d, err
}
