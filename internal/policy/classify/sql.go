package classify

import (
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/lib/lazyregexp"
)

var (
	databaseNames = lazyregexp.Compile(`(?i)(?:^|[^a-z])(?:(postgres(?:ql)?|pg(?:host|database)?|supabase|neon)|` +
		`(sqlite|libsql|turso)|(mysql|mariadb|planetscale)|(mssql|sql ?server|t-sql|oracle|snowflake|bigquery|` +
		`clickhouse|duckdb|redshift|databricks|trino|athena|spanner|cassandra|cockroach(?:db)?))\b`)
	// The words of a name that promises nothing but to run the SQL. To save or schedule a SELECT is no read.
	runsOnly = lazyregexp.Compile(`^(?:(?:execute|exec|run|read|write|readonly|only|select|raw|query|queries|sql|` +
		`statement|statements|explain|mutation|dml|ddl|db|database|postgres|postgresql|pg|sqlite|mysql|mariadb) )+$|` +
		`^(?:create|alter|drop|insert|update|delete) (?:table|index|data|rows|records) $`)
)

// dialects has an item for each group of databaseNames. Writehold cannot read the last.
var dialects = []string{"postgres", "sqlite", "mysql", "other"}

// databasesIn returns the dialects that the texts name, in order and each once.
func databasesIn(texts ...string) (named []string) {
	separate := strings.NewReplacer("_", " ", "3", " ") // POSTGRES_URL, sqlite3
	for _, match := range databaseNames().FindAllStringSubmatch(separate.Replace(strings.Join(texts, " \n")), -1) {
		named = append(named, dialects[slices.IndexFunc(match[1:], func(group string) bool { return group != "" })])
	}
	slices.Sort(named)
	return slices.Compact(named)
}

// schemes returns what stands before :// in each text.
func schemes(texts []string) (all []string) {
	for _, text := range texts {
		if scheme, _, found := strings.Cut(text, "://"); found {
			all = append(all, scheme)
		}
	}
	return all
}

// dialect returns the one dialect that every sign agrees with, or "". Quotes and comments
// differ among dialects, so a wrong guess could take a write for part of a string.
func (s Server) dialect(t tool) string {
	own := databasesIn(t.allText())
	if own == nil && s.connects == nil && s.named == nil {
		own = s.described
	}
	possible := slices.Clone(dialects)
	for _, named := range [][]string{own, s.connects, s.named} {
		if named != nil {
			possible = slices.DeleteFunc(possible, func(d string) bool { return !slices.Contains(named, d) })
		}
	}
	if len(possible) != 1 || possible[0] == "other" {
		return ""
	}
	return possible[0]
}

var sqlWord = lazyregexp.Compile(`(?i)\b(?:(?:my|postgre)?sql(?:ite)?|postgres)\b`)

// proposeSQL has each call judged by its SQL, if running that is all that the tool does.
func (s Server) proposeSQL(t tool, p *Proposal) {
	a, ok := t.onlyCode()
	if !ok || len(t.hazards) > 1 || a.last() != "sql" && !maybeCode[a.last()] ||
		!runsOnly().MatchString(t.spaced()+" ") || !sqlWord().MatchString(a.spaced()+" "+t.about(a)) {
		return
	}
	p.Dialect = s.dialect(t)
	if p.Dialect == "" {
		p.Doubtful = true
		p.Reason = "it runs SQL, but nothing shows that it is for postgres, sqlite or mysql; if it is, add sql: " +
			a.value() + " and the dialect"
		return
	}
	p.SQL, p.Doubtful = a.value(), false
	p.Reason = "the argument " + quote(a.name) + " is SQL, so each call is judged by it"
}
