// Package lazyregexp puts off compiling regular expressions.
//
// The hook starts before every tool use, and needs few of the program's patterns.
// Compiling them all would take a quarter of its start.
package lazyregexp

import (
	"regexp"
	"sync"
)

// A Regexp compiles on first use.
type Regexp func() *regexp.Regexp

// Compile is regexp.MustCompile, put off.
func Compile(expression string) Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}
