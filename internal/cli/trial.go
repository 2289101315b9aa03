package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/escape"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/policy/trial"
)

func (a *app) policyTestCommand(command *cobra.Command) runFunc {
	command.Long = `Runs the cases in writehold.test.yaml against writehold.yaml, with no server and
no store. FILE may be either of the two, or their folder: the cases of NAME.yaml
are in NAME.test.yaml. To run them against another policy, name both the cases
and --config.`
	a.jsonFlag(command)
	return func(_ context.Context, args []string) error {
		path, err := a.findCases(args, command.Flags().Changed("config"))
		if err != nil {
			return err
		}
		p, err := a.editedPolicy()
		if err != nil {
			return err
		}
		cases, err := config.LoadCases(path)
		if errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("%w; write the cases there, as in\n\ncases:\n  - {name: large payments ask, tool: ledger.pay, args: {amount: 5000}, expect: ask}", err)
		} else if err != nil {
			return err
		}
		report, err := trial.Test(p, cases)
		if err != nil {
			return err
		}
		err = printAs(a, report, a.printReport)
		if err == nil && report.Failures != nil {
			return fmt.Errorf("%d of %s failed", len(report.Failures), phrase.Count(len(cases.Cases), "case"))
		}
		return err
	}
}

// findCases returns the path of the cases, and makes their policy the one that is loaded.
func (a *app) findCases(args []string, policyNamed bool) (string, error) {
	if len(args) == 1 {
		path := args[0]
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			path = filepath.Join(path, "writehold.yaml")
		}
		extension := filepath.Ext(path)
		stem, isCases := strings.CutSuffix(strings.TrimSuffix(path, extension), ".test")
		if _, err := os.Stat(stem + extension); err == nil && !policyNamed || !isCases {
			a.configFlag = stem + extension
		}
		if isCases {
			return path, nil
		}
	}
	path, err := a.configPath()
	return strings.TrimSuffix(path, filepath.Ext(path)) + ".test" + filepath.Ext(path), err
}

func (a *app) printReport(report *trial.Report) error {
	for _, f := range report.Failures {
		a.say("FAIL %s:%d: %s (call %d): expected %s, got %s", escape.Line(report.File), f.Line, escape.Line(f.Case), f.Step, f.Expected, f.Got.Verdict)
		if err := a.printExplanation(f.Got); err != nil {
			return err
		}
		a.say("")
	}
	a.say("%s passed, against %s.", phrase.Count(report.Passed, "case"), escape.Line(cmp.Or(a.configFlag, "your policy")))
	if report.Unmatched != nil {
		a.say("No case matched %s: %s.", phrase.Count(len(report.Unmatched), "rule"), join(report.Unmatched))
	}
	return nil
}
