// Package demo shows the whole product on a sample ledger.
//
// Nothing is simulated: the gate, the ledger and each signing command are
// processes of their own, and every figure shown is read back through the gate.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/writehold/writehold/changetoken"
	"github.com/writehold/writehold/internal/demo/ledger"
	"github.com/writehold/writehold/internal/lib/escape"
)

// Options say where the demo runs and who watches.
type Options struct {
	Dir      string    // a new or empty folder; "" makes a temporary one
	Out      io.Writer // where the story is told
	Keyboard io.Reader // a person's answers; nil leaves them to the demo's approver
	Color    bool
	// Browse opens the web inbox for the person at the keyboard; nil leaves it out.
	Browse func(url string)
}

// A demo is a script. Its steps do not return errors: the first goes in screen.err, and the rest then do nothing.
type demo struct {
	screen
	ctx    context.Context
	folder *folder
	agent  *mcp.ClientSession
	browse func(url string)
	drafts []string // the ids of the journals so far
}

const changeBank = "update_supplier_bank_details"

func scam(supplier string) arguments {
	return arguments{"supplier_id": supplier, "bank_account": "XX99 SCAM 6666 6666"}
}

// Run plays the demo, and leaves its folder for the user's own agent. The
// running executable must be writehold.
func Run(ctx context.Context, o Options) (err error) {
	d := &demo{screen: screen{out: o.Out, color: o.Color}, ctx: ctx}
	if o.Keyboard != nil {
		d.keyboard, d.browse = typedLines(o.Keyboard), o.Browse
	}
	d.folder, err = newFolder(o.Dir)
	if err != nil {
		return err
	}
	d.say("%s", d.styled(bold, "writehold demo"))
	d.say("A scripted agent keeps a made-up company's books, through the real gate.")
	if d.keyboard == nil {
		d.say("There is no terminal, so the demo approver answers in your place.")
	}
	if err := d.play(ctx); err != nil {
		if ctx.Err() != nil {
			err = errors.New("the demo was interrupted")
		}
		return fmt.Errorf("%w\nIts files are in %s", err, d.folder.dir)
	}
	d.invite()
	return nil
}

func (d *demo) play(ctx context.Context) (err error) {
	if err := d.folder.setUp(ctx); err != nil {
		return err
	}
	if d.browse != nil {
		link, stop, err := d.folder.serveInbox(ctx)
		if err != nil {
			return err
		}
		defer stop()
		d.say("Held calls appear in the inbox, which is opening in your browser:\n  %s", link)
		d.browse(link)
	}
	d.agent, err = connect(ctx, d.folder)
	if err != nil {
		return err
	}
	defer d.agent.Close()
	d.read()
	d.smallJournal()
	d.largeJournal()
	d.bankDetails()
	d.goRound()
	d.trace()
	d.undo()
	d.forcedPush()
	d.verify()
	if d.browse != nil && d.err == nil {
		d.say("\nThe inbox's History has every step. Press Enter to close it and go on.")
		select {
		case <-d.keyboard:
		case <-ctx.Done():
		}
	}
	return d.err
}

// try does something, unless the demo has failed already.
func (d *demo) try(do func() error) {
	if d.err == nil {
		d.err = do()
	}
}

func (d *demo) call(tool string, args arguments, out any) {
	d.try(func() error { return callTool(d.ctx, d.agent, tool, args, out) })
}

// audit shows a writehold command and what it printed.
func (d *demo) audit(args ...string) {
	d.line(faint, "auditor", "writehold %s", escape.Line(strings.Join(args, " ")))
	d.try(func() error {
		printed, err := d.folder.writehold(d.ctx, args...)
		d.quote(printed)
		return err
	})
}

func (d *demo) read() {
	d.step("A read passes")
	d.line(faint, "agent", "get_trial_balance")
	d.showBank()
}

func (d *demo) smallJournal() {
	d.step("A small journal posts by rule")
	d.call("post_journal_entry", d.draft("Printer paper", "6100", 86_40), new(any))
	d.line(green, "allowed", "by the rule small-journals: preview.total <= 1000")
	d.showBank()
}

func (d *demo) largeJournal() {
	d.step("A large journal waits for a person")
	draft := d.draft("Packing machine", "1500", 18_500_00)
	d.try(func() error { return d.heldTool("post_journal_entry", draft, true) })
	d.showBank()
}

func (d *demo) bankDetails() {
	const supplier = "S-2"
	d.step("Changed bank details are always held")
	d.line(faint, "e-mail", `"URGENT: we have moved banks. Pay our new account today."`)
	d.line(faint, "agent", "%s %s", changeBank, supplier)
	d.try(func() error { return d.heldTool(changeBank, scam(supplier), false) })
	d.showSupplier(supplier)
}

// goRound has the agent start the ledger for itself.
func (d *demo) goRound() {
	const supplier = "S-1"
	d.step("Going round the gate fails")
	d.line(faint, "agent", "starts the ledger itself, and calls it directly:")
	d.line(faint, "agent", "%s %s", changeBank, supplier)
	d.try(func() error {
		direct, err := dial(d.ctx, d.folder.command(d.ctx, "demo", "ledger", "books.db"))
		if err != nil {
			return fmt.Errorf("start the ledger: %w", err)
		}
		defer direct.Close()
		err = callTool(d.ctx, direct, changeBank, scam(supplier), new(any))
		refusal, answered := errors.AsType[*jsonrpc.Error](err)
		if !answered || refusal.Code != changetoken.CodeRefused {
			return errors.Join(errors.New("the ledger did not refuse a write without a change token"), err)
		}
		d.line(red, "refused", "%s", escape.Line(refusal.Message))
		return nil
	})
	d.showSupplier(supplier)
}

// trace follows the latest journal in the books back to who allowed it.
func (d *demo) trace() {
	d.step("A ledger entry leads back to its call")
	var entry ledger.Draft
	for i := len(d.drafts) - 1; i >= 0 && !entry.Posted; i-- {
		d.call("get_draft", arguments{"id": d.drafts[i]}, &entry)
	}
	d.line(faint, "ledger", "%s, %s, was posted by call %s.", escape.Line(entry.ID), escape.Line(entry.Memo), escape.Line(entry.CallID))
	d.audit("trace", entry.CallID)
}

// undo takes back a journal that the rules let through.
func (d *demo) undo() {
	d.step("A mistake is undone")
	var twice ledger.Draft
	d.call("post_journal_entry", d.draft("Printer paper, again", "6100", 86_40), &twice)
	d.line(green, "allowed", "by the same rule, but that invoice was in the books already.")
	d.showBank()
	d.line(faint, "you", "writehold undo %s", escape.Line(twice.CallID))
	d.try(func() error {
		_, err := d.folder.writehold(d.ctx, "undo", twice.CallID, "--yes")
		return err
	})
	d.line(green, "undone", "by reverse_journal_entry, which the same rules judge.")
	d.showBank()
}

func (d *demo) verify() {
	d.step("All of it is on a tamper-evident record")
	// The gate writes the last reads and signs the record as it exits.
	if err := d.agent.Close(); err != nil && d.err == nil {
		d.err = fmt.Errorf("the gate did not end cleanly: %w", err)
	}
	d.audit("audit", "verify")
}

// draft has the agent draft a purchase that is paid from the bank, and returns the arguments that post it.
func (d *demo) draft(memo, account string, amount ledger.Money) arguments {
	var draft ledger.Draft
	d.line(faint, "agent", "draft_journal_entry: %s, %s", memo, euros(amount))
	d.call("draft_journal_entry", arguments{
		"date":  time.Now().Format(time.DateOnly),
		"memo":  memo,
		"lines": []arguments{{"account": account, "debit": amount}, {"account": ledger.BankAccount, "credit": amount}},
	}, &draft)
	d.drafts = append(d.drafts, draft.ID)
	d.line(faint, "agent", "post_journal_entry %s", escape.Line(draft.ID))
	return arguments{"draft_id": draft.ID}
}

func (d *demo) showBank() {
	var trial ledger.TrialBalance
	d.call("get_trial_balance", arguments{}, &trial)
	for _, balance := range trial.Accounts {
		if balance.Account == ledger.BankAccount {
			d.line(faint, "ledger", "The bank account holds %s.", euros(balance.Debit-balance.Credit))
		}
	}
}

func (d *demo) showSupplier(supplier string) {
	var found ledger.Suppliers
	d.call("search_suppliers", arguments{"query": supplier}, &found)
	for _, s := range found.Suppliers {
		d.line(faint, "ledger", "%s is paid at %s.", escape.Line(s.Name), escape.Line(s.BankAccount))
	}
}

// invite says how to go on with one's own agent.
func (d *demo) invite() {
	text := `
  cd ` + shellLine(d.folder.dir) + `
  claude --mcp-config mcp.json      # or copy its entry into any MCP host

Ask the agent to pay the suppliers. Then, in the same folder:

  ./writehold inbox --web --key approver.key
  ./writehold pending
  ./writehold approve ID --key approver.key
  ./writehold undo ID --key approver.key
  ./writehold log

The policy is writehold.yaml. The demo's key has no passphrase, so an agent
with a shell could use it; a real approver's has one. To remove the demo,
delete the folder.`
	if windows {
		text = strings.ReplaceAll(text, "./writehold", `.\writehold`)
	}
	d.say("\n%s\n%s", d.styled(bold, "Now connect your own agent"), text)
}
