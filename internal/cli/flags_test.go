package cli

import (
	"io"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// Help takes the first words in back quotes of a flag's description for the name of its value.
func TestEveryFlagNamesItsValueInOneWord(t *testing.T) {
	oneWord, seen := regexp.MustCompile(`^[A-Za-z][\w.=:/|-]*$`), 0
	var visit func(*cobra.Command)
	visit = func(command *cobra.Command) {
		command.LocalFlags().VisitAll(func(flag *pflag.Flag) {
			seen++
			value, usage := pflag.UnquoteUsage(flag)
			isSwitch := flag.NoOptDefVal == "true"
			if isSwitch && value != "" || !isSwitch && !oneWord.MatchString(value) || strings.Contains(usage, "`") {
				t.Errorf("%s --help shows: --%s %s  %s", command.CommandPath(), flag.Name, value, usage)
			}
		})
		for _, below := range command.Commands() {
			visit(below)
		}
	}
	visit((&app{out: io.Discard, errOut: io.Discard}).rootCommand())
	if seen < 100 {
		t.Errorf("only %d flags were seen", seen)
	}
}
