package cli

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/writehold/writehold/internal/admin"
	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/approval/preview"
	"github.com/writehold/writehold/internal/auth/agents"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/record/audit"
	"github.com/writehold/writehold/internal/record/receipt"
)

func (a *app) receiptCommand(command *cobra.Command) runFunc {
	flags := command.Flags()
	view := flags.Bool("view", false,
		"include the arguments and preview that the approver saw, and their salt; this disclosure is recorded")
	checkpoints := flags.StringArray("checkpoint", nil,
		"prove against the latest checkpoint in this `file`, which the reader already has")
	archives := flags.StringArray("archive", nil, "read the call from this archive `file` (repeatable, oldest first)")
	source := a.overseeing(command)
	return a.onRecord(a.openExisting, func(ctx context.Context, args []string) error {
		if a.remote == nil {
			a.sweep()
		} else if len(*archives) > 0 {
			return usageError("--archive needs the store itself, and does not go with --gateway")
		}
		keys, err := ask(ctx, source, admin.Identify, struct{}{})
		if err != nil {
			return err
		}
		request := admin.ReceiptOrder{Prefix: args[0], View: *view, OSUser: agents.OSUser()}
		kept, err := readCheckpoints(*checkpoints, keys.Public)
		if err != nil {
			return err
		}
		if len(kept) > 0 {
			request.Against = new(slices.MaxFunc(kept, func(a, b audit.Checkpoint) int { return cmp.Compare(a.Size, b.Size) }))
		}
		for _, path := range *archives {
			file, err := os.Open(path)
			if err != nil {
				return err
			}
			defer file.Close()
			request.Archives = append(request.Archives, file)
		}
		file, err := ask(ctx, source, admin.Receipt, request)
		if err == nil && a.remote != nil {
			_, err = receipt.Verify(bytes.NewReader(file), keys.InForce)
		}
		if err != nil {
			return err
		}
		_, err = a.out.Write(file)
		return err
	})
}

func (a *app) printReceipt(r *receipt.Verified, key string, kept []audit.Checkpoint) error {
	if len(kept) > 0 && !slices.Contains(kept, r.Checkpoint) {
		return fmt.Errorf("the receipt's checkpoint, of %d records, is not among those given; ask for one made with `writehold audit receipt --checkpoint`", r.Checkpoint.Size)
	}
	c := r.Call
	a.say("Verified the receipt of %s, signed by key %s.", c.ID, key)
	if r.LatestKey != key {
		a.say("That key names %s as the one in force, which signed too. Pass that one from now on.", r.LatestKey)
	}
	if len(kept) > 0 {
		a.say("Its checkpoint is one of those kept elsewhere.")
	}
	t := a.table()
	t.row()
	t.field("Call", r.Records[0].Subject())
	t.field("Asked by", c.Agent+", for "+c.For)
	t.field("Shown", string(c.Shown))
	t.field("State", fmt.Sprintf("%s, when the log had %s", cmp.Or(stateText(c), r.Records[len(r.Records)-1].Event), phrase.Count(r.Checkpoint.Size, "record")))
	t.field("Unasked", approval.ObservedText(c))
	for _, s := range r.Signers {
		t.field("Signed", signerText(s))
	}
	if r.View != nil {
		t.field("Arguments", r.View.Arguments)
		shown := wire.PlainNumbers(r.View.Preview)
		if shown == string(preview.Preview{Missing: true}.Digested()) {
			shown = "what the call writes did not exist yet"
		}
		t.field("Preview", shown)
	}
	t.row()
	t.end()
	t = a.table()
	for _, e := range r.Records {
		t.row("  "+strconv.FormatInt(e.Seq, 10), phrase.Time(e.Time), e.Event, recordText(e))
	}
	return t.end()
}

func signerText(s receipt.Signer) string {
	text := s.Approver + ": " + cmp.Or(s.Verdict, "grant "+s.Grant)
	if s.Delegate != "" {
		text = fmt.Sprintf("%s: delegation %s to %s until %s", s.Approver, s.Delegation, s.Delegate, phrase.Time(s.Until))
	} else if s.For != "" {
		text = fmt.Sprintf("%s for %s: %s", s.Approver, s.For, s.Verdict)
	}
	switch {
	case s.Key == "":
		return text + ", on the store's word that they had signed in"
	case s.Passkey != "":
		text += fmt.Sprintf(", with passkey %s, enrolled by key %s", s.Passkey, s.Key)
	default:
		text += ", with key " + s.Key
	}
	if s.NamedIn == 0 {
		return text + ", theirs on the store's word"
	}
	return text + fmt.Sprintf(", theirs by the policy of record %d", s.NamedIn)
}
