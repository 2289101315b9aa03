package sql

import (
	"slices"
	"strings"
	"testing"
)

func testPostgresLists(t *testing.T, db session) {
	db.run(t, `CREATE SCHEMA extensions; SET search_path = extensions;
		CREATE EXTENSION pg_trgm; CREATE EXTENSION fuzzystrmatch; CREATE EXTENSION unaccent; CREATE EXTENSION pgcrypto;
		CREATE EXTENSION "uuid-ossp"; RESET search_path`)
	defer db.run(t, `DROP SCHEMA extensions CASCADE`)
	all := db.column(t, `SELECT proname FROM pg_proc`)
	volatile := db.column(t, `SELECT proname FROM pg_proc WHERE provolatile = 'v'`)

	t.Run("stable functions exist and are not volatile", func(t *testing.T) {
		newer := strings.Fields(`any_value array_reverse array_sort casefold crc32 crc32c date_add date_subtract erf
			erfc gamma lgamma pg_basetype pg_input_error_info pg_input_is_valid to_bin to_oct uuid_extract_timestamp
			uuid_extract_version`)
		for name := range Postgres.lists()["stable"].names {
			if slices.Contains(volatile, name) || !slices.Contains(all, name) && !slices.Contains(newer, name) {
				t.Errorf("%s is volatile, or not a function", name)
			}
		}
	})

	// PostgreSQL marks a function unsafe in a parallel query if it writes, takes a transaction id or changes a setting.
	t.Run("no harmless function is unsafe in parallel", func(t *testing.T) {
		readOnlyState := []string{"currval", "lastval", "pg_sequence_last_value", "current_schema", "current_schemas"}
		for _, name := range db.column(t, `SELECT proname FROM pg_proc WHERE proparallel = 'u'`) {
			if Postgres.isHarmless(name) && !slices.Contains(readOnlyState, name) {
				t.Errorf("%s is taken for harmless", name)
			}
		}
	})

	t.Run("a volatile function is not taken for a column", func(t *testing.T) {
		for _, name := range db.column(t, `SELECT proname FROM pg_proc WHERE pronamespace = 'pg_catalog'::regnamespace
			AND provolatile = 'v' AND pronargs >= 1 AND pronargs - pronargdefaults <= 1
			AND proargtypes[0] <> 'internal'::regtype AND proname !~ '_validator$'`) {
			for _, text := range []string{"SELECT (1)." + name, "SELECT x." + name + " FROM abs(1) x"} {
				if !Postgres.isHarmless(name) && !Read(text, Postgres).Changes {
					t.Errorf("%s is a read", text)
				}
			}
		}
	})

	t.Run("every operator is known and none is volatile", func(t *testing.T) {
		for _, name := range db.column(t, `SELECT oprname FROM pg_operator
			WHERE oprnamespace = 'pg_catalog'::regnamespace`) {
			if !Postgres.knows("operators", name) {
				t.Errorf("%s is not known", name)
			}
		}
		const ofVolatile = `SELECT oprname FROM pg_operator JOIN pg_proc p ON p.oid = oprcode WHERE provolatile = 'v'`
		if names := db.column(t, ofVolatile); len(names) > 0 {
			t.Errorf("%q are volatile", names)
		}
	})
}
