package setup

import (
	"strings"
	"testing"

	"github.com/writehold/writehold/e2e/harness"
)

func TestAnUndoOfFilesIsSummarisedAsWhatItDoes(t *testing.T) {
	filesystem := harness.ReferenceServer(t, "filesystem")
	d := newEditingDesk(t)
	d.setUp(d.tapped("files", filesystem, d.Dir))
	tools := serverTools{d, d.Connect(d.Claude, "files")}
	tools.move("f0.go", "archive/f0.go")
	tools.host.Close()
	run := d.askAboutWrites()
	d.CLI("undo", "--run", run, "--yes").Exits(1)

	var shown string
	for _, undo := range d.Pending() {
		shown += d.CLI("show", undo.ID).OK().Stdout
	}
	harness.Lacks(t, shown, "Scope")
	for _, said := range []string{shown, d.CLI("pending").OK().Stdout, d.CLI("activity", "--run", run).OK().Stdout} {
		said = strings.ReplaceAll(said, "~/shop/", "./")
		harness.Contains(t, said, "moves ./archive/f0.go back to ./f0.go", "removes ./archive")
	}
}
