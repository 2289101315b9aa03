package ledger

import (
	"database/sql"
	"errors"
	"fmt"
)

// reversalsTable is made apart from the rest, since older books lack it.
const reversalsTable = `CREATE TABLE IF NOT EXISTS reversals (
    journal  TEXT PRIMARY KEY REFERENCES drafts (id),
    reversal TEXT NOT NULL REFERENCES drafts (id)
) STRICT`

type reversalOrder struct {
	JournalID string `json:"journal_id" jsonschema:"the id of a posted journal, such as D-2"`
}

// getReversal returns the journal that has reversed another, or else the one that would, which has no id yet.
func (b books) getReversal(o reversalOrder) (Draft, error) {
	var id string
	err := b.tx.QueryRow(`SELECT reversal FROM reversals WHERE journal = ?`, o.JournalID).Scan(&id)
	if err == nil {
		return b.getDraft(draftQuery{id})
	}
	if !errors.Is(err, sql.ErrNoRows) {
		return Draft{}, err
	}
	d, err := b.getDraft(draftQuery{o.JournalID})
	if err == nil && (d.Kind != journal || !d.Posted) {
		err = fmt.Errorf("%s is not a posted journal, and only that can be reversed", o.JournalID)
	}
	for i, line := range d.Lines {
		d.Lines[i].Debit, d.Lines[i].Credit = line.Credit, line.Debit
	}
	return Draft{Kind: journal, Date: d.Date, Memo: "Reverses " + d.ID, Total: d.Total, Lines: d.Lines}, err
}

func (b books) reverseJournal(o reversalOrder) (Draft, error) {
	d, err := b.getReversal(o)
	if err != nil {
		return Draft{}, err
	}
	if d.Posted {
		return Draft{}, fmt.Errorf("%s has been reversed by %s; nothing changed", o.JournalID, d.ID)
	}
	var lines []journalLine
	for _, line := range d.Lines {
		lines = append(lines, journalLine{line.Account, line.Debit, line.Credit, line.SupplierID})
	}
	d, err = b.addDraft(journal, heading{d.Date, d.Memo}, lines)
	if err != nil {
		return Draft{}, err
	}
	if _, err := b.tx.Exec(`INSERT INTO reversals VALUES (?, ?)`, o.JournalID, d.ID); err != nil {
		return Draft{}, err
	}
	return b.post(d.ID, journal)
}
