// Package lazyregexp puts off compiling regular expressions.
//
// Every gateway links the packages that serve `init`, and compiling all their
// patterns would take a quarter of its start.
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
