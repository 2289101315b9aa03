package calls

import (
	"path/filepath"
	"testing"

	"github.com/writehold/writehold/e2e/harness"
)

func TestAnApproverIsWarnedThatAHostsFileHasChanged(t *testing.T) {
	const warning = "What it would change has changed since it was held"
	p := newProject(t)
	path := filepath.Join(p.Dir, "todo.txt")
	write := `{"file_path":` + harness.Quote(path) + `,"content":"Tuesday\n"}`
	p.WriteFile(path, "Monday\n")
	id, shown := p.hold("Write", write)
	harness.Lacks(t, shown, warning)

	p.WriteFile(path, "Sunday\n")
	p.As("dana", "approve", id).OK().Says("Warning: "+warning, "Nothing has been sent. "+warning)
	p.wantStale(id, "Write", write)
	p.CLI("show", id).OK().Says("Nothing was sent:", "What changed after it was held", "Sunday")
}
