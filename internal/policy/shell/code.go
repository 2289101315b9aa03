package shell

import (
	"strings"

	"github.com/writehold/writehold/internal/policy/patch"
	"github.com/writehold/writehold/internal/policy/reading"
)

// code reads a program that is written in the command, as for python -c. It is never a read. Like a script of the
// project it is ordinary, unless it plainly starts programs, uses the network or deletes folders.
func (c *command) code(text word) {
	c.hasCode, c.nameless = true, true
	c.build()
	if text.shape == anything && text.lead == "" {
		c.risk(reading.NotUnderstood, "has "+c.Program+" run code that is known only when it runs")
		return
	}
	for _, r := range find("@inline-code").rows {
		for _, name := range r.names {
			if hasName(text.text, name) {
				c.risk(reading.Kind(r.words[0]), "has "+c.Program+" run code that "+r.says)
				break
			}
		}
	}
	c.codeFiles(text.text)
}

// hasName reports whether code has the name, and not only as a part of a longer one.
func hasName(code, name string) bool {
	for offset := 0; ; {
		at := strings.Index(code[offset:], name)
		if at < 0 {
			return false
		}
		start, end := offset+at, offset+at+len(name)
		before := start > 0 && isNameByte(name[0]) && (isNameByte(code[start-1]) || code[start-1] == '.')
		after := end < len(code) && isNameByte(name[len(name)-1]) && isNameByte(code[end])
		if !before && !after {
			return true
		}
		offset = start + 1
	}
}

// codeFiles lists the files that code opens by a plain string, as in open(".env") or writeFileSync('a.txt', …).
func (c *command) codeFiles(code string) {
	for _, r := range find("@inline-files").rows {
		for _, name := range r.names {
			for _, call := range strings.Split(code, name)[1:] {
				if call == "" || call[0] != '"' && call[0] != '\'' || !c.spend(0) {
					continue
				}
				file, rest, _ := strings.Cut(call[1:], call[:1])
				rest = strings.TrimLeft(rest, `,) '"`)
				use := reading.Use(r.words[0])
				// A mode may follow, as in open(name, "w").
				mode := strings.IndexAny(rest, "wax") == 0 && strings.IndexAny(rest, `'"b+`) == 1
				if mode || strings.HasPrefix(rest, ".write") {
					use = reading.Writes
				}
				c.file(literal(file), use, false)
			}
		}
	}
}

// patch reads the patch that apply_patch is given.
func (c *command) patch(text word) {
	c.hasCode, c.step.Changes = true, true
	if text.shape != exact {
		c.risk(reading.NotUnderstood, "applies a patch that is known only when it runs")
		return
	}
	edits := patch.Read(text.text, reading.Place{})
	c.step.says = edits.Summary
	for _, risk := range edits.Risks {
		c.risk(risk.Kind, risk.Text)
	}
	for _, file := range edits.Files {
		c.file(literal(file.Path), file.Use, file.Below)
	}
}

// jq reads a filter of jq or yq, which can print the environment.
func (c *command) jq(filter word) {
	switch text := strings.TrimSpace(filter.text); {
	case text == "env" || text == "$ENV":
		c.show(word{environment: true})
	case hasName(text, "env") && !strings.Contains(text, `"env"`) || hasName(text, "$ENV"):
		c.risk(reading.NotUnderstood, "has "+c.Program+" read the environment, which may hold secrets")
	}
}
