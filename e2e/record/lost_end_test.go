package record

import (
	"os"
	"path/filepath"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

const lostEnd = "has lost its end"

// A paidOnce is a world in which one approved call has been sent.
type paidOnce struct {
	*harness.World
	ledger   *harness.Ledger
	host     *harness.Host // of the gateway that sent it, which still runs
	id       string
	database string
	earlier  string // the database file as it was when the call had been approved
}

func payOnce(t *testing.T) paidOnce {
	w, ledger := Books{Signed: true, Rules: []string{"{name: pay, allow: ledger.send_payment}"}}.Open(t)
	w.NeedsSQLite()
	p := paidOnce{World: w, ledger: ledger, database: filepath.Join(w.State, "writehold.db")}
	host := Bookkeeper(w)
	p.id = host.Call("post_entry", Entry).Held()
	host.Close()
	w.As("dana", "approve", p.id).OK()
	p.earlier = w.ReadFile(p.database)
	p.host = Bookkeeper(w)
	p.host.Wait(p.id).OK()
	return p
}

func remove(t *testing.T, path string) {
	t.Helper()
	if err := os.Remove(path); err != nil {
		t.Fatal(err)
	}
}

func TestAStoreThatHasLostItsEndFreezesAndSendsNothingTwice(t *testing.T) {
	t.Parallel()
	for name, damage := range map[string]func(*testing.T, paidOnce){
		"a bit of the write-ahead log flips": func(_ *testing.T, p paidOnce) {
			log := []byte(p.ReadFile(p.database + "-wal"))
			log[100] ^= 1
			p.WriteFile(p.database+"-wal", string(log))
		},
		"the write-ahead log is deleted": func(t *testing.T, p paidOnce) { remove(t, p.database+"-wal") },
		"an older copy is put back": func(_ *testing.T, p paidOnce) {
			p.CLI("status").OK() // the last process to close empties the write-ahead log
			p.WriteFile(p.database, p.earlier)
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := payOnce(t)
			p.host.Kill()
			damage(t, p)

			host := Bookkeeper(p.World)
			collected := host.Wait(p.id)
			p.ledger.WantCalls("post_entry", 1)
			collected.Refused("restored")
			host.Call("send_payment", `{}`).Refused("frozen")
			p.CLI("audit", "verify").Exits(1).Says(lostEnd, "writehold unfreeze")
			p.CLI("doctor", "--no-start").Exits(1).Says(lostEnd, "writehold unfreeze")
			p.CLI("status").OK().Says("Frozen", lostEnd)

			p.As("dana", "unfreeze").OK().Says(lostEnd)
			p.CLI("audit", "verify").OK().Says(lostEnd)
			harness.Lacks(t, p.CLI("doctor", "--no-start").Text(), lostEnd)
			host.Close()
			host = Bookkeeper(p.World)
			host.Call("send_payment", `{}`).OK()
			p.CLI("show", host.Call("post_entry", Entry).Held()).OK().Says("an earlier call with the same arguments")
			p.ledger.WantCalls("post_entry", 1)
			p.ledger.WantCalls("send_payment", 1)
			Want(t, "the records of the loss", len(RecordsOf(p.World, "lost_end")), 1)
		})
	}
}

func TestACommandThatOnlyReadsFindsALostEnd(t *testing.T) {
	p := payOnce(t)
	p.host.Kill()
	remove(t, p.database+"-wal")
	p.CLI("audit", "verify").Exits(1).Says(lostEnd)
	p.WantState(p.id, "invalidated")
}

func TestAGatewayWritesNothingToADeletedWriteAheadLog(t *testing.T) {
	p := payOnce(t)
	remove(t, p.database+"-wal")
	p.host.Call("send_payment", `{}`).Refused("store_unavailable")
	p.ledger.WantCalls("send_payment", 0)
}

func TestAMissingDatabaseDoesNotBecomeANewStore(t *testing.T) {
	t.Parallel()
	for name, damage := range map[string]func(t *testing.T, w *harness.World, database string){
		"emptied": func(_ *testing.T, w *harness.World, database string) { w.WriteFile(database, "") },
		"deleted": func(t *testing.T, _ *harness.World, database string) { remove(t, database) },
		"emptied, in a folder without a mark": func(t *testing.T, w *harness.World, database string) {
			w.WriteFile(database, "")
			remove(t, filepath.Join(w.State, "log-end"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			w, ledger := Books{Rules: []string{AllowEverything}}.Open(t)
			w.NeedsSQLite()
			host := Bookkeeper(w)
			host.Call("send_payment", `{}`).OK()
			host.Close()
			file := filepath.Join(w.Dir, "backup")
			w.CLI("backup", file).OK()
			database := filepath.Join(w.State, "writehold.db")
			damage(t, w, database)

			for _, command := range [][]string{{"run", "ledger"}, {"status"}, {"doctor"}, {"audit", "verify"}} {
				w.CLI(command...).Exits(1).Says("is empty or gone", "writehold restore")
			}
			if err := os.RemoveAll(database); err != nil {
				t.Fatal(err)
			}
			w.CLI("restore", file).OK()
			Bookkeeper(w).Call("send_payment", `{}`).Refused("frozen")
			ledger.WantCalls("send_payment", 1)
			Want(t, "the records of a loss", len(RecordsOf(w, "lost_end")), 0)
		})
	}
}

// forEachTable runs SQL in which %1$I stands for each of the store's tables.
func forEachTable(db *harness.PostgresServer, statements string) {
	db.SQL(`DO $$ DECLARE name text; BEGIN FOR name IN SELECT tablename FROM pg_tables WHERE schemaname = 'public'
		LOOP EXECUTE format('` + statements + `', name); END LOOP; END $$`)
}

func TestAFailoverThatLosesCommitsFreezesTheStore(t *testing.T) {
	var db *harness.PostgresServer
	onPostgres := func(w *harness.World, _ *harness.Ledger) { db = w.OnPostgres() }
	w, ledger := Books{Signed: true, Prepare: onPostgres}.Open(t)
	host := Bookkeeper(w)
	id := host.Call("post_entry", Entry).Held()
	w.As("dana", "approve", id).OK()
	db.SQL(`CREATE SCHEMA standby`)
	forEachTable(db, `CREATE TABLE standby.%1$I AS TABLE %1$I`)
	host.Wait(id).OK()
	host.Close()
	forEachTable(db, `DELETE FROM %1$I; INSERT INTO %1$I TABLE standby.%1$I`)

	collected := Bookkeeper(w).Wait(id)
	ledger.WantCalls("post_entry", 1)
	collected.Refused("restored")
	w.CLI("status").OK().Says("Frozen", lostEnd)
}

func TestAnAgentIsNotToldThatAForgottenCallWasNeverSent(t *testing.T) {
	p := payOnce(t)
	forgotten := p.host.Call("send_payment", `{}`).OK().Call.ID
	p.host.Kill()
	remove(t, p.database+"-wal")

	told := Bookkeeper(p.World).Wait(forgotten).Refused("restored")
	harness.Contains(t, told.Text, "may have been sent", "Do not retry")
	harness.Contains(t, told.Raw, `"sent":true`)
}
