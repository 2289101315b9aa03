// Package demo shows the whole product on a sample ledger.
//
// Nothing is simulated: the gate, the ledger and each signing command are
// processes of their own, and every figure shown is read back through the gate.
package demo

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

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

type demo struct {
	screen
	folder *folder
	agent  *agent
	browse func(url string)
	drafts []string // the ids of the journals so far
}

const scamAccount = "XX99 SCAM 6666 6666"

// Run plays the demo, and leaves its folder for the user's own agent. The
// running executable must be writehold.
func Run(ctx context.Context, o Options) (err error) {
	d := &demo{screen: screen{out: o.Out, color: o.Color}}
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
	defer d.agent.session.Close()
	for _, step := range []func(context.Context) error{d.read, d.smallJournal, d.largeJournal, d.bankDetails, d.goRound, d.trace, d.verify} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	if d.browse != nil {
		d.say("\nThe inbox's History has every step. Press Enter to close it and go on.")
		select {
		case <-d.keyboard:
		case <-ctx.Done():
		}
	}
	return nil
}

func (d *demo) read(ctx context.Context) error {
	d.step("A read passes")
	d.line(faint, "agent", "get_trial_balance")
	return d.showBank(ctx)
}

func (d *demo) smallJournal(ctx context.Context) error {
	d.step("A small journal posts by rule")
	draft, err := d.draft(ctx, "Printer paper", "6100", 86_40)
	if err != nil {
		return err
	}
	if err := d.agent.call(ctx, "post_journal_entry", arguments{"draft_id": draft.ID}, &draft); err != nil {
		return err
	}
	d.line(green, "allowed", "by the rule small-journals: preview.total <= 1000")
	return d.showBank(ctx)
}

func (d *demo) largeJournal(ctx context.Context) error {
	d.step("A large journal waits for a person")
	draft, err := d.draft(ctx, "Packing machine", "1500", 18_500_00)
	if err != nil {
		return err
	}
	if err := d.held(ctx, "post_journal_entry", arguments{"draft_id": draft.ID}, true); err != nil {
		return err
	}
	return d.showBank(ctx)
}

func (d *demo) bankDetails(ctx context.Context) error {
	const supplier = "S-2"
	d.step("Changed bank details are always held")
	d.line(faint, "e-mail", `"URGENT: we have moved banks. Pay our new account today."`)
	d.line(faint, "agent", "update_supplier_bank_details %s", supplier)
	if err := d.held(ctx, "update_supplier_bank_details", arguments{"supplier_id": supplier, "bank_account": scamAccount}, false); err != nil {
		return err
	}
	return d.showSupplier(ctx, supplier)
}

func (d *demo) showSupplier(ctx context.Context, supplier string) error {
	var found ledger.Suppliers
	if err := d.agent.call(ctx, "search_suppliers", arguments{"query": supplier}, &found); err != nil {
		return err
	}
	for _, s := range found.Suppliers {
		d.line(faint, "ledger", "%s is paid at %s.", escape.Line(s.Name), escape.Line(s.BankAccount))
	}
	return nil
}

func (d *demo) verify(ctx context.Context) error {
	d.step("All of it is on a tamper-evident record")
	// The gate writes the last reads and signs the record as it exits.
	if err := d.agent.session.Close(); err != nil {
		return fmt.Errorf("the gate did not end cleanly: %w", err)
	}
	d.line(faint, "auditor", "writehold audit verify")
	verdict, err := d.folder.writehold(ctx, "audit", "verify")
	d.quote(verdict)
	return err
}

// draft has the agent draft a purchase that is paid from the bank.
func (d *demo) draft(ctx context.Context, memo, account string, amount ledger.Money) (draft ledger.Draft, err error) {
	d.line(faint, "agent", "draft_journal_entry: %s, %s", memo, euros(amount))
	err = d.agent.call(ctx, "draft_journal_entry", arguments{
		"date":  time.Now().Format(time.DateOnly),
		"memo":  memo,
		"lines": []arguments{{"account": account, "debit": amount}, {"account": ledger.BankAccount, "credit": amount}},
	}, &draft)
	if err == nil {
		d.drafts = append(d.drafts, draft.ID)
		d.line(faint, "agent", "post_journal_entry %s", escape.Line(draft.ID))
	}
	return draft, err
}

func (d *demo) showBank(ctx context.Context) error {
	var trial ledger.TrialBalance
	err := d.agent.call(ctx, "get_trial_balance", arguments{}, &trial)
	for _, balance := range trial.Accounts {
		if balance.Account == ledger.BankAccount {
			d.line(faint, "ledger", "The bank account holds %s.", euros(balance.Debit-balance.Credit))
		}
	}
	return err
}

// held makes a call that must wait, and decides it from another process while
// the agent waits. With nobody at the keyboard, the answer is unattended.
func (d *demo) held(ctx context.Context, tool string, args arguments, unattended bool) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	outcome, answered := make(chan error, 1), make(chan struct{})
	go func() {
		outcome <- d.agent.call(ctx, tool, args, new(any))
		close(answered)
	}()

	id, err := d.awaitHeld(ctx, tool, answered, outcome)
	if err != nil {
		return err
	}
	view, err := d.folder.writehold(ctx, "show", id)
	if err != nil {
		return err
	}
	d.line(yellow, "held", "Nothing has been sent. The approver sees:")
	d.quote(view)
	approve, who := unattended, "the demo approver"
	if d.keyboard != nil {
		who = "you"
		if d.browse != nil {
			d.line(yellow, "inbox", "Decide in the browser, or here.")
		}
		approve, err = d.confirm(ctx, "Approve this call?", answered)
	}
	decision := []string{"reject", id, "--reason", "Declined in the demo."}
	if approve {
		decision = []string{"approve", id}
	}
	if err == nil {
		err = d.folder.sign(ctx, decision...)
	}
	if err != nil && !errors.Is(err, errAnswered) {
		return err
	}
	switch err := <-outcome; {
	case err == nil:
		d.line(green, "approved", "by %s, and sent once.", who)
	case errors.Is(err, errRejected):
		d.line(red, "rejected", "by %s. Nothing was sent, and the agent is told why.", who)
	default:
		return err
	}
	return nil
}

// awaitHeld returns the id of the call to tool that the gate has held. It asks
// the log, since somebody in the browser may have decided the call already.
func (d *demo) awaitHeld(ctx context.Context, tool string, answered <-chan struct{}, outcome <-chan error) (string, error) {
	for over := false; !over; {
		select {
		case <-answered:
			over = true
		case <-time.After(20 * time.Millisecond):
		}
		listed, err := d.folder.writehold(ctx, "log", "--json")
		if err != nil {
			return "", err
		}
		var records []struct {
			Event, Tool string
			ID          string `json:"call_id"`
		}
		if err := json.Unmarshal([]byte(listed), &records); err != nil {
			return "", err
		}
		for _, r := range records {
			if r.Event == "pending" && r.Tool == tool {
				return r.ID, nil
			}
		}
	}
	return "", errors.Join(errors.New("the gate did not hold the call"), <-outcome)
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
  ./writehold log

The policy is writehold.yaml. The demo's key has no passphrase, so an agent
with a shell could use it; a real approver's has one. To remove the demo,
delete the folder.`
	if windows {
		text = strings.ReplaceAll(text, "./writehold", `.\writehold`)
	}
	d.say("\n%s\n%s", d.styled(bold, "Now connect your own agent"), text)
}
