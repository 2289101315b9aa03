package manual

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/writehold/writehold/internal/cli"
)

// A flagRow is one flag as its help gives it.
type flagRow struct{ name, form, meaning string }

// A flag that this many commands have is described once, at the top of the page.
const sharedByCommands = 5

// commandsReference has a section for each command, from its help.
func commandsReference(t *testing.T) string {
	for _, variable := range os.Environ() { // some flags take their defaults from these
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "WRITEHOLD_") {
			t.Setenv(name, "")
		}
	}
	root := cli.Commands()
	commands := commandsBelow(root)
	uses := map[flagRow]int{}
	for _, command := range commands {
		for _, row := range flagsOf(t, command) {
			uses[row]++
		}
	}
	maps.DeleteFunc(uses, func(_ flagRow, count int) bool { return count < sharedByCommands })
	shared := slices.SortedFunc(maps.Keys(uses), func(a, b flagRow) int {
		return cmp.Or(cmp.Compare(a.name, b.name), cmp.Compare(a.meaning, b.meaning))
	})

	var contents, sections strings.Builder
	group := ""
	for _, command := range commands {
		if command.Parent() == root {
			if title := cmp.Or(command.GroupID, "Other commands"); title != group {
				group = title
				fmt.Fprintf(&contents, "\n- %s:", title)
				fmt.Fprintf(&sections, "\n## %s\n", title)
			} else {
				contents.WriteString(",")
			}
			fmt.Fprintf(&contents, " [`%[1]s`](#%[1]s)", command.Name())
		}
		sections.WriteString(commandSection(t, command, shared))
	}
	return contents.String() + "\n\n## Common flags\n\nEvery command takes these flags.\n" +
		flagTable(flagsOf(t, root)) + "\nMany commands take the following flags, and name them below.\n" +
		flagTable(shared) + sections.String()
}

// commandsBelow lets the first host's hook stand for all, since they have the same help.
func commandsBelow(parent *cobra.Command) (all []*cobra.Command) {
	for i, command := range parent.Commands() {
		if !command.Hidden && (parent.Name() != "hook" || i == 0) {
			all = append(append(all, command), commandsBelow(command)...)
		}
	}
	return all
}

func commandSection(t *testing.T, command *cobra.Command, shared []flagRow) string {
	name := strings.TrimPrefix(command.CommandPath(), "writehold ")
	takesOperands := command.Use != command.Name()
	if command.Short == "" || takesOperands && command.Example == "" {
		t.Errorf("writehold %s needs a description, and an example in internal/cli/help.txt", name)
	}
	text := fmt.Sprintf("\n### %s\n\n", name)
	if takesOperands {
		text += fmt.Sprintf("`%s %s`\n\n", command.Parent().CommandPath(), command.Use)
	}
	text += cmp.Or(command.Long, command.Short+".") + "\n"
	if name == "hook" {
		var hosts []string
		for _, host := range command.Commands() {
			hosts = append(hosts, host.Name())
		}
		text += "Each host has a subcommand like the one below: " + codeList(hosts) + ".\n"
	}
	if command.Example != "" {
		text += "\n```sh" + strings.ReplaceAll("\n"+command.Example, "\n  ", "\n") + "\n```\n"
	}
	var own []flagRow
	var common []string
	for _, row := range flagsOf(t, command) {
		if slices.Contains(shared, row) {
			common = append(common, row.name)
		} else {
			own = append(own, row)
		}
	}
	text += flagTable(own)
	if common != nil {
		text += "\nCommon flags: " + codeList(common) + ".\n"
	}
	return text
}

func codeList(names []string) string { return "`" + strings.Join(names, "`, `") + "`" }

var flagName = regexp.MustCompile(`--[a-z-]+`)

func flagsOf(t *testing.T, command *cobra.Command) (rows []flagRow) {
	command.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		if flag.Hidden {
			return
		}
		value, usage := pflag.UnquoteUsage(flag)
		if usage == "" {
			t.Fatalf("%s --%s has no description", command.CommandPath(), flag.Name)
		}
		row := flagRow{name: "--" + flag.Name, meaning: capitalize(flagName.ReplaceAllString(usage, "`$0`")) + "."}
		row.form = strings.TrimSpace(row.name + " " + value)
		if flag.Shorthand != "" {
			row.form = "-" + flag.Shorthand + ", " + row.form
		}
		if !slices.Contains([]string{"", "false", "0", "[]"}, flag.DefValue) {
			row.meaning += " The default is `" + flag.DefValue + "`."
		}
		rows = append(rows, row)
	})
	return rows
}

func flagTable(rows []flagRow) string {
	if rows == nil {
		return ""
	}
	table := "\n| Flag | Meaning |\n|---|---|\n"
	for _, row := range rows {
		table += fmt.Sprintf("| `%s` | %s |\n", row.form, row.meaning)
	}
	return table
}
