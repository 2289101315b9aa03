package patch_test

import (
	"strings"
	"testing"

	"github.com/aymanbagabas/go-udiff"

	"github.com/writehold/writehold/internal/policy/patch"
	"github.com/writehold/writehold/internal/policy/reading"
)

// A patch that applies adds and removes only its own lines, and another program's diff of two texts leads from
// the first to the second.
func FuzzApply(f *testing.F) {
	const code = "package a\n\nfunc a() {\n\tx\n}\n\nfunc b() {\n\tx\n}\n"
	f.Add(code, marked("*** Update File: a.go\n@@ func b() {\n-\tx\n+\ty\n }\n*** End of File"))
	f.Add(code, marked("*** Update File: a.go\n@@\n package a\n+// a\n\n*** Add File: b.go\n+package b"))
	f.Add("-- old\ny",
		"--- a/q.sql\n+++ b/q.sql\n@@ -1,2 +1,2 @@\n--- old\n+++ new\n y\n\\ No newline at end of file\n")
	f.Add("", "--- /dev/null\n+++ b/n\n@@ -0,0 +1 @@\n+x\n")
	f.Add(code, strings.Replace(code, "x", "y", 1)+"var c int")
	const names, noNewline = "--- f\n+++ f\n", "\\ No newline at end of file\n"
	f.Add("a\nb\n", names+"@@ -1 +1 @@\n-a\n+x\n"+noNewline) // none of these may join or split a line
	f.Add("ab\n", names+"@@ -1 +1 @@\n-a\n"+noNewline+"+x\n")
	f.Add("a\n", names+"@@ -1 +1,2 @@\n-a\n+x\n"+noNewline+"+y\n")
	f.Add("a", names+"@@ -1,0 +2 @@\n+x\n")
	f.Fuzz(func(t *testing.T, text, other string) {
		if strings.Contains(text, "\r") { // Apply takes lines that end in LF
			return
		}
		for _, edit := range patch.Read(other, reading.Place{}).Edits {
			if after, err := edit.Apply(text); err == nil && !accountsFor(edit, text, after) {
				t.Errorf("%+v makes it %q", edit, after)
			}
		}
		diff := udiff.Unified("a/f", "b/f", text, other)
		if diff == "" || strings.Contains(other, "\r") || strings.Contains(diff, "*** Begin Patch") {
			return
		}
		p := patch.Read(diff, reading.Place{})
		if !p.Understood() || len(p.Edits) != 1 {
			t.Fatalf("%q is read as %+v", diff, p)
		}
		if after, err := p.Edits[0].Apply(text); err != nil || after != other {
			t.Errorf("%q makes it %q (%v)", diff, after, err)
		}
	})
}

// accountsFor reports whether two texts differ by just the lines that the edit adds and removes, in any order.
func accountsFor(edit patch.Edit, before, after string) bool {
	counts := map[string]int{}
	for text, weight := range map[*string]int{&before: 1, &after: -1} {
		for line := range strings.Lines(*text) {
			counts[strings.TrimSuffix(line, "\n")] += weight
		}
	}
	for _, hunk := range edit.Hunks {
		for _, line := range hunk.Lines {
			counts[line.Text] += map[byte]int{'+': 1, '-': -1}[line.Sign]
		}
	}
	for _, n := range counts {
		if n != 0 {
			return false
		}
	}
	return true
}
