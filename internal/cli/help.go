package cli

import (
	_ "embed"
	"io"
	"strings"

	"github.com/spf13/cobra"
)

//go:embed help.txt
var helpText string

// Commands returns the tree of commands with all their help, for the manual.
func Commands() *cobra.Command {
	root := (&app{out: io.Discard, errOut: io.Discard}).rootCommand()
	describe(root)
	return root
}

// describeOnDemand reads help.txt only when help is asked for, so that no other start pays for it.
func describeOnDemand(root *cobra.Command) {
	show := root.HelpFunc()
	root.SetHelpFunc(func(command *cobra.Command, args []string) {
		describe(command)
		show(command, args)
	})
}

// describe gives a command, and those below it, their long help and examples.
func describe(command *cobra.Command) {
	for _, below := range command.Commands() {
		describe(below)
	}
	name := strings.TrimPrefix(command.CommandPath(), "writehold ")
	text := strings.ReplaceAll(helpText, "\r\n", "\n")
	if strings.HasPrefix(name, "hook ") { // the hosts share one section
		text = strings.ReplaceAll(text, "hook HOST", name)
	}
	_, section, found := strings.Cut(text, "\n## "+name+"\n")
	if !found {
		return
	}
	section, _, _ = strings.Cut("\n"+section, "\n## ")
	long, _, _ := strings.Cut(section, "\n$ ")
	command.Long = strings.TrimSpace(long)
	command.Example = strings.Trim(strings.ReplaceAll(section[len(long):], "\n$ ", "\n  "), "\n")
}
