package demo

import (
	"context"
	"errors"
	"fmt"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/writehold/writehold/changetoken"
	"github.com/writehold/writehold/internal/demo/ledger"
	"github.com/writehold/writehold/internal/lib/escape"
)

// goRound has the agent start the ledger for itself.
func (d *demo) goRound(ctx context.Context) error {
	const supplier = "S-1"
	d.step("Going round the gate fails")
	d.line(faint, "agent", "starts the ledger itself, and calls it directly:")
	d.line(faint, "agent", "update_supplier_bank_details %s", supplier)
	direct, err := dial(ctx, d.folder.command(ctx, "demo", "ledger", "books.db"))
	if err != nil {
		return fmt.Errorf("start the ledger: %w", err)
	}
	defer direct.Close()
	_, err = direct.CallTool(ctx, &mcp.CallToolParams{
		Name: "update_supplier_bank_details", Arguments: arguments{"supplier_id": supplier, "bank_account": scamAccount},
	})
	refusal, answered := errors.AsType[*jsonrpc.Error](err)
	if !answered || refusal.Code != changetoken.CodeRefused {
		return errors.Join(errors.New("the ledger did not refuse a write without a change token"), err)
	}
	d.line(red, "refused", "%s", escape.Line(refusal.Message))
	return d.showSupplier(ctx, supplier)
}

// trace follows the latest journal in the books back to who allowed it.
func (d *demo) trace(ctx context.Context) error {
	d.step("A ledger entry leads back to its call")
	var entry ledger.Draft
	for i := len(d.drafts) - 1; i >= 0 && !entry.Posted; i-- {
		if err := d.agent.call(ctx, "get_draft", arguments{"id": d.drafts[i]}, &entry); err != nil {
			return err
		}
	}
	d.line(faint, "ledger", "%s, %s, was posted by call %s.", escape.Line(entry.ID), escape.Line(entry.Memo), escape.Line(entry.CallID))
	d.line(faint, "auditor", "writehold trace %s", escape.Line(entry.CallID))
	records, err := d.folder.writehold(ctx, "trace", entry.CallID)
	d.quote(records)
	return err
}
