package upgrade

import (
	"path/filepath"
	"strings"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

func TestTheReleasesReceiptsAndExportsVerify(t *testing.T) {
	onEachStore(t, func(t *testing.T, w *harness.World) {
		o := newOffice(t, w)
		id := o.host.Call("post_draft", Draft).Held()
		w.As("dana", "approve", id).OK()
		o.host.Wait(id).OK()
		grant := GrantEntries(w, o.host)
		granted := o.host.Call("post_entry", Amount(400)).OK().Call.ID
		receipt := w.CLI("audit", "receipt", id, "--view").OK().Stdout
		byGrant := w.CLI("audit", "receipt", granted).OK().Stdout
		export := filepath.Join(w.Dir, "export.jsonl")
		w.WriteFile(export, w.CLI("audit", "export").OK().Stdout)
		key := harness.TextAt(receipt, "public_key")

		auditor := harness.New(t)
		verify := func(text string) harness.Output {
			return auditor.CLIWithInput(text, "audit", "verify", "-", "--key", key)
		}
		verify(receipt).OK().Says("ledger.post_draft", "succeeded", "dana: approve", "Northwind")
		verify(strings.Replace(receipt, "Northwind", "Southwind", 1)).Exits(1).Says("altered")
		verify(byGrant).OK().Says("dana: grant " + grant)
		verify(w.ReadFile(export)).OK()
		verify(strings.Replace(w.ReadFile(export), "post_draft", "post_other", 1)).Exits(1)

		// The log goes on from the export, and today's binary makes receipts for the release's calls.
		o.upgrade()
		o.host.Call("spend", Amount(1)).OK()
		w.CLI("audit", "verify", "--checkpoint", export).OK().Says("agrees with")
		verify(w.CLI("audit", "export").OK().Stdout).OK()
		verify(w.CLI("audit", "receipt", id, "--view").OK().Stdout).OK().Says("dana: approve", "Northwind")
	})
}

func TestTheReleasesBackupRestores(t *testing.T) {
	onEachStore(t, func(t *testing.T, w *harness.World) {
		o := newOffice(t, w)
		checkKey, checkLimit := spentKey(o), partUsedLimit(o)
		approved := o.host.Call("post_draft", Draft).Held()
		w.As("dana", "approve", approved).OK()
		backup := filepath.Join(w.Dir, "backup")
		w.CLI("backup", backup).OK()
		o.host.Wait(approved).OK()
		o.host.Close()

		w.Binary = harness.Binary(t)
		w.Flags = append(w.Flags, "--state-key", filepath.Join(w.State, "key"))
		w.State = filepath.Join(w.Home, "restored")
		if w.Postgres != nil {
			w.Postgres = nil
			w.OnPostgres() // an empty one
		}
		w.CLI("restore", backup).OK().Says("frozen")
		w.CLI("audit", "verify").OK()
		o.host = Bookkeeper(w)
		o.host.Call("spend", Amount(1)).Refused("frozen")
		w.As("dana", "unfreeze").OK()
		o.host.Wait(approved).Refused("restored")
		o.ledger.WantCalls("post_draft", 1)
		checkKey()
		checkLimit()
	})
}
