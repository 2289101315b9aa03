package sql

import (
	"fmt"
	"slices"
)

// clauses are the parts of an UPDATE or DELETE, without their keywords. A derived
// query is made of their own text, so the database reads them as it will read the write.
type clauses struct {
	With, Target, From, Where tokens
	Tail                      tokens // ORDER BY and LIMIT, with the keywords

	set, returning tokens
}

// cutClauses splits a statement that a parser has accepted at the keywords which are outside all brackets.
func cutClauses(statement tokens, verb string, dialect Dialect) clauses {
	var c clauses
	current := &c.With
	for i, t := range statement {
		next := current
		previous := statement.word(i - 1)
		if isName := previous == "as" || previous == "."; t.depth == 0 && !isName {
			next = c.after(current, statement[i:], previous, verb, dialect)
		}
		if next == current || next == &c.Tail {
			*next = append(*next, t)
		}
		current = next
	}
	for found := "start"; found != ""; {
		found, c.Target = c.Target.cutPrefix("or abort", "or fail", "or rollback", "from")
		if found == "" && dialect == MySQL {
			found, c.Target = c.Target.cutPrefix("low_priority", "quick")
		}
	}
	return c
}

// after returns the clause that begins with the first of the tokens, or else the current one.
func (c *clauses) after(current *tokens, rest tokens, previous, verb string, dialect Dialect) *tokens {
	switch word := rest.word(0); {
	case current == &c.With:
		if word == verb && !slices.Contains([]string{"with", "recursive", ","}, previous) { // or it names a query
			return &c.Target
		}
	case word == "set" && current == &c.Target && verb == "update" && previous != verb && previous != "only":
		return &c.set
	case word == "from" && current == &c.set && previous != "distinct", word == "using" && current == &c.Target:
		return &c.From
	case word == "where":
		return &c.Where
	case word == "returning" && dialect != MySQL:
		return &c.returning
	case word == "order" || word == "limit":
		return &c.Tail
	}
	return current
}

// An assignment gives one column its new value.
type assignment struct {
	tokens tokens // that the value comes from
	value  string // an expression that works it out; empty if a query cannot
}

// assignments takes the SET clause apart, and leaves the columns' names to the parser.
func (c *clauses) assignments(dialect Dialect) (all []assignment) {
	isEquals := func(t token) bool { return t.depth == 0 && (t.word == "=" || t.word == "==") }
	for _, item := range c.set.split() {
		equals := slices.IndexFunc(item, isEquals)
		targets, value := item[:max(equals, 0)], item[equals+1:]
		parts := []assignment{{tokens: value, value: value.String()}}
		if inside := targets.inBrackets(); inside != nil {
			parts = spread(value, len(inside.split()))
		}
		if dialect == Postgres && (targets.has("[") || targets.has(".")) { // it sets a part of a column
			parts = slices.Repeat([]assignment{{tokens: item}}, len(parts))
		}
		all = append(all, parts...)
	}
	return all
}

// spread gives each column of (a, b) = value its part.
func spread(value tokens, count int) []assignment {
	_, row := value.cutPrefix("row")
	inside := row.inBrackets()
	items := inside.split()
	query, _ := inside.cutPrefix("select", "with", "values", "table")
	parts, names := make([]assignment, count), "c0"
	for i := 1; i < count; i++ {
		names += fmt.Sprintf(", c%d", i)
	}
	for i := range parts {
		parts[i].tokens = value
		switch {
		case query != "" && count <= maxSpread:
			parts[i].value = fmt.Sprintf("WITH writehold_row(%s) AS %s SELECT c%d FROM writehold_row", names, row, i)
		case query == "" && len(items) == count:
			parts[i] = assignment{tokens: items[i], value: items[i].String()}
		}
	}
	return parts
}

// maxSpread bounds the columns that get their values from one subquery, which is repeated for each.
const maxSpread = 32

// split cuts a list at its commas.
func (ts tokens) split() (items []tokens) {
	start := 0
	for i, t := range ts {
		if t.word == "," && t.depth == ts[0].depth {
			items, start = append(items, ts[start:i]), i+1
		}
	}
	if start < len(ts) {
		items = append(items, ts[start:])
	}
	return items
}

// inBrackets returns what is inside, if the tokens are one pair of round brackets.
func (ts tokens) inBrackets() tokens {
	if len(ts) < 3 || ts[0].word != "(" {
		return nil
	}
	inside := ts[1 : len(ts)-1]
	if slices.ContainsFunc(inside, func(t token) bool { return t.depth == ts[0].depth }) {
		return nil
	}
	return inside
}

func (ts tokens) has(word string) bool {
	return slices.ContainsFunc(ts, func(t token) bool { return t.word == word })
}
