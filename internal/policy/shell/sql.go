package shell

import (
	"strings"

	"github.com/writehold/writehold/internal/policy/reading"
	"github.com/writehold/writehold/internal/policy/sql"
)

// sqlCost is how many times more a byte of SQL counts against the limits than a byte of a word.
const sqlCost = 8

// sql reads what a database's client is given to run: SQL, and lines that are the client's own commands.
func (c *command) sql(dialect sql.Dialect, text word) {
	c.hasCode = true
	for _, r := range find("@host-variables").rows {
		for _, name := range r.names {
			if v, set := c.variables[name]; set {
				c.host(v.value)
			}
		}
	}
	if !text.known() {
		c.risk(reading.NotUnderstood, "runs SQL that is known only when it runs")
		return
	}
	// A line that only looks like a command, inside a string, leaves the SQL before it unfinished and not understood.
	var statements strings.Builder
	mark := `\`
	if dialect == sql.SQLite {
		mark = "."
	}
	for line := range strings.Lines(text.text) {
		own := strings.TrimSpace(line)
		if dialect == sql.MySQL && strings.HasSuffix(own, `\G`) {
			line = strings.TrimSuffix(own, `\G`) + ";\n"
		}
		if strings.HasPrefix(own, mark) {
			c.statements(dialect, statements.String())
			statements.Reset()
			c.clientCommand(dialect, own)
		} else {
			statements.WriteString(line)
		}
	}
	c.statements(dialect, statements.String())
}

func (c *command) clientCommand(dialect sql.Dialect, line string) {
	name := strings.Fields(line)[0]
	if dialect == sql.MySQL || !listed("@client-commands", name) || strings.ContainsAny(line[1:], "\\`") {
		c.risk(reading.NotUnderstood, "gives "+c.Program+" the command "+clip(name)+", which writehold does not know")
	}
}

func (c *command) statements(dialect sql.Dialect, text string) {
	if strings.TrimSpace(text) == "" || !c.spend(sqlCost*(len(text)+wordCost*wordCost)) {
		return
	}
	script := sql.Read(text, dialect)
	for _, risk := range script.Risks {
		c.risk(risk.Kind, risk.Text)
	}
	if dialect == sql.MySQL && strings.Contains(text, `\`) {
		c.risk(reading.NotUnderstood, "has a backslash, which mysql may take for a command of its own")
	}
	if script.Changes || c.step.says == "" {
		c.step.says = script.Summary + ", with " + c.Program
	}
	c.step.Changes = c.step.Changes || script.Changes
	c.step.External = c.step.External || script.External
	if script.Changes && dialect == sql.SQLite && len(c.operands) > 0 && !c.operands[0].is(":memory:") {
		c.file(c.operands[0], reading.Writes, false)
	}
}
