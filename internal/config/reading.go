package config

import (
	"cmp"
	"slices"

	"github.com/writehold/writehold/internal/call"
)

// Reading is the part of a tool's entry that says how to tell from a call's arguments what it does.
type Reading struct {
	// Each of these is CEL over args.
	Shell           string `json:"shell,omitempty"` // the command that it runs
	SQL             string `json:"sql,omitempty"`
	Patch           string `json:"patch,omitempty"`
	Workdir         string `json:"workdir,omitempty"` // the folder in which it runs, if the call names one
	ExternalWhen    string `json:"external_when,omitempty"`
	DestructiveWhen string `json:"destructive_when,omitempty"`

	Dialect  string   `json:"dialect,omitempty"`   // of SQL
	RowsFrom string   `json:"rows_from,omitempty"` // the tool that is asked for the rows of an UPDATE or DELETE
	Files    []string `json:"files,omitempty"`     // the arguments that are paths on this machine
	Remarks  []string `json:"remarks,omitempty"`   // the arguments that are words for people, and change nothing

	// Disputed is set by Server.Tool if globs disagree on the text. It is read for its risks, and is never understood.
	Disputed bool `json:"-"`
}

// MayRead reports whether some calls to the tool are reads.
func (t Tool) MayRead() bool {
	return t.Class == call.Read || t.ReadWhen != "" || t.Shell != "" || t.SQL != ""
}

// MayPreview reports whether some calls to one of the server's tools have a preview, perhaps a built-in one.
func (s Server) MayPreview(t Tool) bool {
	return t.Preview != nil || s.Intents || s.IsSite() || t.Patch != "" || t.SQL != ""
}

// HasText reports whether a call's own words say what it does: a command, SQL, a patch or paths.
func (r Reading) HasText() bool { return r.NamesFiles() || r.SQL != "" }

// NamesFiles reports whether the tool is known to work on this machine's files.
func (r Reading) NamesFiles() bool { return r.Shell != "" || r.Patch != "" || r.Files != nil }

func readingKeys(k *keys, r *Reading) {
	field(k, "shell", "An expression over `args` that gives the shell command which the tool runs, as text or a "+
		"list of words. See shell.md.", text, &r.Shell)
	field(k, "sql",
		"An expression over `args` that gives the SQL which the tool runs, as text or a list of texts. See sql.md.",
		text, &r.SQL)
	field(k, "dialect", "The kind of database that `sql` is for. See sql.md.",
		oneOf("postgres", "sqlite", "mysql"), &r.Dialect)
	field(k, "rows_from", "The tool that reads the rows which an `UPDATE` or `DELETE` would change, if this tool "+
		"cannot. See previews.md.", text, &r.RowsFrom)
	field(k, "patch", "An expression over `args` that gives the patch which the tool applies. See risks.md.",
		text, &r.Patch)
	field(k, "workdir", "An expression over `args` that gives the folder in which the call runs. A relative or "+
		"missing folder starts from the server's own folder, or from an intent's `place`. See risks.md.",
		text, &r.Workdir)
	field(k, "files",
		"The arguments that are paths on this machine, such as `path` or `[source, destination]`. See risks.md.",
		filled(fieldSet), &r.Files)
	field(k, "external_when",
		"An expression over `args`. When it is true or fails, the call has the effect `external`.",
		text, &r.ExternalWhen)
	field(k, "destructive_when", "An expression over `args`. When it is true or fails, the call has the effect "+
		"`destructive`, and is shown as risky.", text, &r.DestructiveWhen)
	field(k, "remarks", "The arguments that only describe a call, such as `description`. Two calls that differ only "+
		"in these count as the same call. See calls.md.", filled(textSet), &r.Remarks)
}

func (c *checker) checkReading(path []string, tool Tool) {
	var texts []string
	for key, expression := range map[string]string{"shell": tool.Shell, "sql": tool.SQL, "patch": tool.Patch} {
		if expression != "" {
			texts = append(texts, key)
		}
	}
	slices.Sort(texts)
	switch {
	case c.damaged:
	case len(texts) > 1:
		c.fail(below(path, texts[1]), "a tool has both "+texts[0]+" and "+texts[1], "keep the one that it runs")
	case len(texts) == 1 && !tool.Class.Acts():
		c.fail(below(path, texts[0]),
			"a call whose "+texts[0]+" cannot be read gets the tool's class, and must be a write",
			"make the class act; calls that only look are then reads")
	case len(texts) == 1 && tool.ReadWhen != "":
		c.fail(below(path, "read_when"), texts[0]+" says which calls are reads, so read_when would overrule it",
			"remove read_when; to let more calls pass, write an allow rule")
	case tool.SQL != "" && tool.Dialect == "":
		c.fail(below(path, "sql"), "databases read the same SQL in different ways, and this names no dialect",
			"add dialect: postgres, sqlite or mysql")
	case tool.SQL == "" && tool.Dialect != "":
		c.fail(below(path, "dialect"), "dialect means nothing without sql", "add a line such as sql: args.query")
	case tool.RowsFrom != "" && (tool.SQL == "" || tool.Preview != nil):
		c.fail(below(path, "rows_from"), "rows are read only for a tool that has sql and no preview", "remove rows_from")
	case tool.Workdir != "" && !tool.NamesFiles():
		c.fail(below(path, "workdir"), "workdir means nothing without shell, patch or files",
			"add one, or remove workdir")
	case tool.DestructiveWhen != "" && tool.Class == call.Read:
		c.fail(below(path, "destructive_when"), "a read cannot be destructive", "make the class act")
	}
}

// tighten takes on what another glob for the same tool finds dangerous.
func (r *Reading) tighten(other Reading) {
	either := func(a, b string) string {
		if a == "" || b == "" {
			return a + b
		}
		return "(" + a + "\n) || (" + b + "\n)" // the line ends keep a comment from swallowing the rest
	}
	r.ExternalWhen = either(r.ExternalWhen, other.ExternalWhen)
	r.DestructiveWhen = either(r.DestructiveWhen, other.DestructiveWhen)
	r.Files = sortedSet(slices.Concat(r.Files, other.Files))
}

// keepAgreed lets nothing make a call milder, unless another glob for the same tool says it too.
func (r *Reading) keepAgreed(other Reading) {
	text := func(r *Reading) [4]string { return [4]string{r.Shell, r.SQL, r.Dialect, r.Patch} }
	if text(r) != text(&other) || r.Workdir != other.Workdir {
		if r.Shell+r.SQL+r.Patch == "" {
			r.Shell, r.SQL, r.Dialect, r.Patch = other.Shell, other.SQL, other.Dialect, other.Patch
			r.Workdir = cmp.Or(r.Workdir, other.Workdir)
		}
		r.Disputed = r.Shell+r.SQL+r.Patch != ""
	}
	r.Remarks = common(r.Remarks, other.Remarks)
}
