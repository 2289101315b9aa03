// Package reading holds what writehold works out from a call's own text: a shell
// command, SQL, a patch, or the paths in its arguments. It does no I/O.
package reading

import (
	"slices"
	"strings"
)

// A Reading says what a call would do. All of it is payload, and none of it comes from a model.
// The zero Reading is of a call that only looks.
type Reading struct {
	Summary string // one line for a person, as raw text: whatever shows it must escape it
	Risks   []Risk

	Changes     bool // something. Without it the call is a read
	External    bool // it reaches a system beyond this machine
	Destructive bool // it discards work or data, or reaches beyond the project

	Files []File
	URLs  []string // the addresses that it names, as written

	Credentials []string // the files of credentials that it reads, once its Files have been judged
}

// Understood reports whether every part of the call could be read.
func (r *Reading) Understood() bool { return !r.Has(NotUnderstood) }

// Has reports whether the call has a risk of that kind.
func (r *Reading) Has(kind Kind) bool {
	return slices.ContainsFunc(r.Risks, func(risk Risk) bool { return risk.Kind == kind })
}

// maxOfKind bounds the risks of one kind, so that a long script stays quick to read and to show.
const maxOfKind = 5

// Add notes a risk, and what follows from its kind.
func (r *Reading) Add(kind Kind, text string) {
	r.Changes = r.Changes || kind != ReadsCredentials
	r.Destructive = r.Destructive || kind.destroys()
	alike := 0
	for _, risk := range r.Risks {
		if risk.Kind == kind {
			alike++
		}
	}
	if risk := (Risk{kind, text}); alike < maxOfKind && !slices.Contains(r.Risks, risk) {
		r.Risks = append(r.Risks, risk)
	}
}

// Join makes r the reading of a call that does all that both do. It keeps r's Summary.
func (r *Reading) Join(other Reading) {
	for _, risk := range other.Risks {
		r.Add(risk.Kind, risk.Text)
	}
	r.Changes, r.External = r.Changes || other.Changes, r.External || other.External
	r.Destructive = r.Destructive || other.Destructive
	r.Files, r.URLs = append(r.Files, other.Files...), append(r.URLs, other.URLs...)
}

// A File is a path that a call names. Readers only list files. Package policy
// judges them, so that a command and a file tool meet the same protections.
type File struct {
	// Path has forward slashes. It is absolute if the Place makes it so, and is never
	// tidied, since link/.. is not the folder that holds the link.
	Path string
	Use  Use

	Pattern bool // Path has a shell's wildcards, in which a backslash makes the next character plain
	Below   bool // everything below it is meant too
	Unknown bool // it is known only when the call runs, and Path is how it is written
}

// A Use is what a call does with a file.
type Use string

// The uses.
const (
	Lists   Use = "list"   // sees its name or size, or hands it to a program that does not show it
	Reads   Use = "read"   // shows, copies or sends what it holds
	Writes  Use = "write"  // creates or changes it
	Deletes Use = "delete" // removes it, or moves it away
	WorksIn Use = "work"   // builds, tests or commits in this folder, changing files that the call does not name
)

// Fixed splits a pattern into the folder before its first wildcard, and the rest. A plain path is all fixed.
func (f File) Fixed() (fixed, rest string) {
	if !f.Pattern {
		return f.Path, ""
	}
	end := strings.LastIndexByte(f.Path[:strings.IndexAny(f.Path+"*", `*?[\`)], '/') + 1
	return f.Path[:end], f.Path[end:]
}
