package shell

import "github.com/writehold/writehold/internal/policy/reading"

// sql reads what a database's client is given to run.
func (c *command) sql(dialect string, text word) {
	c.coded = true
	c.risk(reading.NotUnderstood, "runs SQL")
}
