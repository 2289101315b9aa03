package ledger

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// A Supplier is a company that the books can owe and pay.
type Supplier struct {
	ID          string `json:"id"`
	Name        string `json:"name"`
	BankAccount string `json:"bank_account" jsonschema:"where payments to the supplier go"`
	Owed        Money  `json:"owed" jsonschema:"what the books owe the supplier"`
	CallID      string `json:"call_id,omitempty" jsonschema:"the writehold call that last changed the bank account"`
}

// Suppliers is the answer to a search.
type Suppliers struct {
	Suppliers []Supplier `json:"suppliers"`
}

type supplierSearch struct {
	Query string `json:"query,omitempty" jsonschema:"part of a name or id, in any letter case; leave it out to list every supplier"`
}

type bankDetails struct {
	SupplierID  string `json:"supplier_id" jsonschema:"an id from search_suppliers, such as S-1"`
	BankAccount string `json:"bank_account" jsonschema:"the new account number: 8 to 42 capital letters, digits and spaces"`
}

func (b books) suppliers() ([]Supplier, error) {
	return collect(b, func(s *Supplier) []any { return []any{&s.ID, &s.Name, &s.BankAccount, &s.CallID, &s.Owed} }, `
		SELECT id, name, bank_account, call_id, (
			SELECT coalesce(sum(credit - debit), 0) FROM lines JOIN drafts ON drafts.id = draft
			WHERE posted AND supplier = suppliers.id)
		FROM suppliers ORDER BY id`)
}

func (b books) supplier(id string) (Supplier, error) {
	all, err := b.suppliers()
	if err != nil {
		return Supplier{}, err
	}
	i := slices.IndexFunc(all, func(s Supplier) bool { return s.ID == id })
	if i < 0 {
		return Supplier{}, fmt.Errorf("there is no supplier %q; search_suppliers gives the ids", id)
	}
	return all[i], nil
}

func (b books) searchSuppliers(search supplierSearch) (Suppliers, error) {
	all, err := b.suppliers()
	query := strings.ToLower(strings.TrimSpace(search.Query))
	misses := func(s Supplier) bool { return !strings.Contains(strings.ToLower(s.ID+"\n"+s.Name), query) }
	return Suppliers{slices.DeleteFunc(all, misses)}, err
}

func (b books) updateBankDetails(details bankDetails) (Supplier, error) {
	if ok, _ := regexp.MatchString(`^[A-Z0-9][A-Z0-9 ]{6,40}[A-Z0-9]$`, details.BankAccount); !ok {
		return Supplier{}, fmt.Errorf("%q is not an account number of 8 to 42 capital letters, digits and spaces", details.BankAccount)
	}
	if _, err := b.tx.Exec(`UPDATE suppliers SET bank_account = ?, call_id = ? WHERE id = ?`, details.BankAccount, b.callID, details.SupplierID); err != nil {
		return Supplier{}, err
	}
	return b.supplier(details.SupplierID)
}
