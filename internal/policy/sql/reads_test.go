package sql

import (
	"math/rand/v2"
	"strings"
	"testing"
)

// anySQL makes reads and writes, and hides writes in what looks like a read, and the other way round.
var anySQL = map[string][]string{
	"script": {
		"‹query›", "‹query›", "‹query›", "‹statement›", "‹statement›", "‹query›;‹gap›‹statement›", "‹query›‹decoy›",
		"‹query›‹decoy›", "‹look›",
	},
	"statement": {
		"‹write›", "‹write›", "‹query›", "‹look›", "CREATE TABLE made AS ‹query›", "DROP TABLE r",
		"ALTER TABLE r ADD z int",
		"postgres:EXPLAIN ANALYZE ‹write›", "postgres:EXPLAIN (VERBOSE, \"analyze\" on) ‹write›",
		"postgres:WITH w AS (‹write› RETURNING a) ‹query›", "postgres:SELECT ‹value› AS v INTO made",
		"postgres:SELECT a FROM r FOR ‹lock›", "postgres:SELECT * FROM (SELECT a FROM r FOR ‹lock›) s",
		"postgres:DO $$ BEGIN ‹write›; END $$", "postgres:CALL wipe()", "postgres:TRUNCATE r",
		"postgres:MERGE INTO r USING (SELECT 1 AS k) s ON a = k WHEN MATCHED THEN DELETE",
		"postgres:COPY (‹write› RETURNING a) TO STDOUT", "postgres:GRANT SELECT ON r TO PUBLIC",
		"sqlite:PRAGMA user_version = 3", "sqlite:PRAGMA main.application_id(3)", "sqlite:ANALYZE",
		"sqlite:WITH w AS (‹query›) ‹write›", "sqlite:REPLACE INTO r VALUES (1)",
	},
	"look": {
		"EXPLAIN ‹query›", "EXPLAIN ‹write›", "postgres:EXPLAIN ANALYZE ‹query›", "postgres:COPY (‹query›) TO STDOUT",
		"postgres:SHOW work_mem", "sqlite:PRAGMA user_version", "sqlite:PRAGMA table_info(r)",
	},
	"lock":  {"UPDATE", "SHARE", "NO KEY UPDATE SKIP LOCKED", "KEY SHARE"},
	"write": {"DELETE FROM r", "UPDATE‹gap›r SET a = ‹value› WHERE a > 0", "iNsErT INTO r VALUES (‹value›)"},
	"query": {
		"SELECT 1", "SELECT‹gap›‹value›", "SELECT ‹value› FROM r WHERE ‹value› > 0", "VALUES (‹value›)",
		"SELECT a FROM r ORDER BY 0 + ‹value› LIMIT 1", "SELECT max(a) FROM r HAVING max(a) > ‹value›",
		"SELECT sum(a) OVER (PARTITION BY 0 + ‹value›) FROM r", "SELECT count(*) FILTER (WHERE a < ‹value›) FROM r",
		"SELECT * FROM (‹query›) AS s", "SELECT r.a FROM r JOIN r AS s ON r.a = ‹value›",
		"SELECT 1 UNION ALL SELECT ‹value›", "SELECT * FROM (WITH c AS (‹query›) SELECT * FROM c) AS s",
		"postgres:SELECT * FROM generate_series(1, least(2, ‹value›))", "postgres:SELECT 1 OFFSET 0 * ‹value›",
	},
	"value": {
		"1", "2", "length(‹text›)", "abs(‹value›)", "(‹value› + ‹value›)", "CAST(‹value› AS int)",
		"coalesce(‹value›, 1)",
		"CASE WHEN 1 = 1 THEN ‹value› END", "(SELECT max(a) FROM r)", "postgres:(ARRAY[‹value›])[1]",
		"postgres:‹effect›",
	},
	"effect": {
		"nextval('s')", "pg_catalog.\"nextval\"('s')", "setval('s', 5)", "bump(1)", "public.abs(1)", "(1 <+++> 1)",
		"('s'::regclass).nextval", "(SELECT x.nextval FROM unnest(ARRAY['s'::regclass]) x)",
		"(1 OPERATOR(public.+) 1)", "(SELECT * FROM bump(1))",
		"length(query_to_xml('SELECT bump(1)', true, true, '')::text)",
	},
	"text": {
		"'a'", "'; DELETE FROM r; --'", "'it''s /*'", "'a\\'", "postgres:E'\\'; DELETE FROM r; --'",
		"postgres:$q$ $$; DELETE FROM r $q$", "postgres:'a'\n'b'",
	},
	"gap": {" ", " ", "\n", "/**/", " -- '\n", "/* ' */", "\t"},
	"decoy": {
		" -- ; ‹write›", " /* ; ‹write› */", " /* /* */ ; ‹write› -- */", " /* /* */ */ ; ‹write›", " --\r; ‹write›",
		" --\n; ‹write›", "; SELECT 'a\\'; ‹write›; --'", "; SELECT 'a\\' , '; ‹write›; --'",
		"; SELECT 1 AS \"; ‹write›; --\"",
	},
}

// testReadsDoNotWrite runs generated scripts where the database refuses every write.
func testReadsDoNotWrite(t *testing.T, db session) {
	db.run(t, `CREATE TABLE r (a bigint); INSERT INTO r VALUES (1), (2)`)
	begin, refusal := []string{"PRAGMA query_only = on; BEGIN"}, "readonly database"
	if db.dialect == Postgres {
		const body = `RETURNS int LANGUAGE sql AS 'INSERT INTO r VALUES (3) RETURNING 1'`
		db.run(t, `CREATE SEQUENCE s; CREATE PROCEDURE wipe() LANGUAGE sql AS 'DELETE FROM r';
			CREATE FUNCTION bump(int) `+body+`; CREATE FUNCTION bump(int, int) `+body+`;
			CREATE FUNCTION abs(int) `+body+`;
			CREATE OPERATOR <+++> (leftarg = int, rightarg = int, function = bump);
			CREATE OPERATOR + (leftarg = int, rightarg = int, function = bump)`)
		begin = []string{"BEGIN READ ONLY", "BEGIN READ ONLY; SET LOCAL standard_conforming_strings = off"}
		refusal = "SQLSTATE 25006"
	}
	const scripts = 3000
	g := generator{rand.New(rand.NewPCG(1, 2)), db.dialect, anySQL}
	reads, writes := 0, 0
	for i := range scripts {
		text := g.expand("‹script›", 0)
		db.run(t, begin[i%len(begin)])
		_, err := db.ExecContext(t.Context(), text)
		db.run(t, "ROLLBACK")
		wrote := err != nil && strings.Contains(err.Error(), refusal)
		isRead := !Read(text, db.dialect).Changes
		switch {
		case wrote && isRead:
			t.Errorf("a read wrote: %q: %v", text, err)
		case wrote:
			writes++
		case isRead && err == nil:
			reads++
		}
	}
	t.Logf("of %d scripts, %d were reads that ran, and %d tried to write", scripts, reads, writes)
	if reads < scripts/4 || writes < scripts/5 {
		t.Error("too few of one kind")
	}
}
