package store

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/writehold/writehold/e2e/harness"
)

func TestWhatStandsBetweenAReplicaAndItsDisk(t *testing.T) {
	if os.Getenv(postgresVariable) != "" {
		return
	}
	t.Parallel()
	server, dir := harness.Postgres(t), t.TempDir()
	at := func(port int) Location { return Location{Dir: dir, URL: server.URLAt(port), Freeze: freezeNothing} }

	t.Run("a pooler that shares sessions is refused", func(t *testing.T) {
		for _, settings := range []string{
			"pool_mode = transaction", "pool_mode = statement",
			"pool_mode = transaction\nserver_round_robin = 1\nmin_pool_size = 2",
		} {
			place := at(server.PgBouncer(settings))
			for range 2 {
				_, err := place.Open(t.Context(), true)
				wantError(t, err, "pool_mode = session")
			}
		}
	})

	t.Run("a replica that is lost behind a pooler is missed", func(t *testing.T) {
		wire := harness.NewWire(t, server.PgBouncer("pool_mode = session"))
		place := at(wire.Port)
		place.silentFor = 1500 * time.Millisecond
		lost, err := place.Open(t.Context(), true)
		must(t, err)
		defer lost.Close()
		defer wire.Cut()
		defer wire.SetTap(nil)
		other, err := at(server.Port).Open(t.Context(), false)
		must(t, err)
		defer other.Close()
		lost.Watch()
		claim(t, lost, "c")
		unlock, err := lost.db.lock(t.Context(), "a login")
		must(t, err)
		defer unlock()

		// The writer's, the listener's and the lock's connections outlast the silence that the server allows.
		harness.Eventually(t, "an idle replica to keep its locks", func() bool {
			var kept int
			must(t, other.scan([]any{&kept}, `SELECT count(*) FROM pg_locks JOIN pg_stat_activity USING (pid)
				WHERE locktype = 'advisory' AND query = '-- ping' AND backend_start < now() - interval '2 seconds'`))
			return kept == 3
		})
		wire.SetTap(func([]byte, bool) bool { return false })
		harness.Eventually(t, "the replica to be missed", func() bool {
			must(t, other.Update(func(tx *Tx) error { tx.Wake(); return nil })) // which is no word from the replica
			n, err := other.Gateways()
			return err == nil && n == 0
		})
		passOn, err := other.db.lock(t.Context(), "a login")
		must(t, err)
		passOn()
	})

	t.Run("only Neon may have fsync off", func(t *testing.T) {
		db := &postgres{silentFor: silentFor}
		configured := func() error {
			conn, err := pgconn.Connect(t.Context(), server.URL)
			must(t, err)
			defer hangUp(conn)
			return db.configure(t.Context(), conn)
		}
		set := func(name, value string) {
			server.SQL(fmt.Sprintf(`ALTER SYSTEM SET %s = '%s'`, name, value))
			server.SQL(`SELECT pg_reload_conf()`)
			harness.Eventually(t, name+" to be set", func() bool { return server.SQL(`SHOW ` + name)[0] == value })
		}
		server.SQL(`ALTER ROLE postgres SET synchronous_commit = local; ALTER ROLE postgres SET neon.safekeepers = 'a:5454'`)
		set("fsync", "off")
		set("synchronous_standby_names", "walproposer")
		wantError(t, configured(), "fsync turned off") // anybody can make such a setting up

		// Only an extension's own settings are listed, as this view pretends.
		server.SQL(`SET allow_system_table_mods = on; ALTER VIEW pg_catalog.pg_settings RENAME TO earlier_settings;
			CREATE VIEW pg_catalog.pg_settings AS SELECT 'neon.safekeepers' AS name, 'a:5454' AS setting`)
		must(t, configured())
		set("synchronous_standby_names", "other")
		wantError(t, configured(), "fsync turned off")
	})
}
