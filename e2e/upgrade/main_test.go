// Package upgrade tests that what the released binary made goes on working with today's.
package upgrade

import (
	"testing"

	"github.com/writehold/writehold/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// onEachStore runs a test in a World with the release, on SQLite and again on PostgreSQL.
func onEachStore(t *testing.T, test func(*testing.T, *harness.World)) {
	t.Parallel()
	for name, onPostgres := range map[string]bool{"SQLite": false, "PostgreSQL": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			release := harness.Release(t)
			w := harness.New(t)
			w.Binary = release
			if onPostgres {
				w.OnPostgres()
			}
			test(t, w)
		})
	}
}
