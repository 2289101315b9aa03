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

	"github.com/writehold/writehold/internal/admin"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/escape"
	"github.com/writehold/writehold/internal/lib/fspath"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/policy/trial"
	"github.com/writehold/writehold/internal/setup"
)

func (a *app) policyTestCommand(command *cobra.Command) runFunc {
	a.jsonFlag(command)
	tried := a.triedPolicy(command)
	return func(ctx context.Context, args []string) error {
		path, err := a.findCases(args, command.Flags().Changed("config"))
		if err != nil {
			return err
		}
		p, err := tried(ctx)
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
		if fspath.IsFolder(path) {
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
		a.say("FAIL %s:%d: %s (call %d): expected %s, got %s", escape.Line(report.File), f.Line, escape.Line(f.Case),
			f.Step, escape.Line(f.Expected), escape.Line(f.Instead))
		if err := a.printExplanation(f.Got); err != nil {
			return err
		}
		a.say("")
	}
	a.say("%s passed, against %s.", phrase.Count(report.Passed, "case"), escape.Line(cmp.Or(a.configFlag, "your policy")))
	if report.Observing != nil {
		a.say("%s Cases with no time are judged as they will be afterwards.", report.Observing)
	}
	if report.Unmatched != nil {
		a.say("No case matched %s: %s.", phrase.Count(len(report.Unmatched), "rule"), join(report.Unmatched))
	}
	return nil
}

func (a *app) policyReplayCommand(command *cobra.Command) runFunc {
	a.jsonFlag(command)
	most := command.Flags().Int("limit", 100, "the greatest `number` of calls to list; all are counted")
	return func(ctx context.Context, args []string) error {
		if *most < 0 {
			return usageError("--limit cannot be negative")
		}
		if len(args) == 1 {
			a.configFlag = args[0]
		}
		edited, err := a.editedPolicy()
		if err != nil {
			return err
		}
		inForce, err := a.inForce(ctx)
		if err != nil {
			return err
		}
		if config.Revision(edited.File.Canonical()) == inForce.Revision {
			a.warn("the file is the revision in force, so no verdict can differ; edit it, or name an edited copy")
		}
		replay, err := trial.Compare(ctx, a.store.Reader, inForce, edited, *most)
		if err != nil {
			return err
		}
		return printAs(a, replay, a.printReplay)
	}
}

// showReplay tells an admin what a revision would have done. A store whose
// calls cannot be read must not keep a better policy out.
func (a *app) showReplay(ctx context.Context, change *setup.Change) error {
	replay, err := ask(ctx, a.target(), admin.Replay, string(change.File.Canonical()))
	if err == nil && replay.Replay == nil {
		err = errors.New("the answer is empty")
	}
	if err != nil {
		a.warn("the retained calls could not be replayed: " + err.Error())
		return nil
	}
	if replay.OnlyTheirs {
		a.say("You are no auditor, so only the calls that you may see are replayed.")
	}
	return a.printReplay(replay.Replay)
}

func (a *app) printReplay(r *trial.Replay) error {
	a.say("Replayed %s: %d loosened, %d tightened.", phrase.Count(r.Replayed, "retained call"), r.Loosened, r.Tightened)
	ordinary := a.printConcerns(r)
	if len(ordinary) > 0 {
		t := a.table("CHANGE", "ID", "TIME", "CALL", "AGENT", "IN FORCE", "THE FILE", "SUMMARY")
		for _, c := range ordinary {
			kind := "tightened"
			if c.Loosened {
				kind = "loosened"
			}
			t.row(kind, c.ID, phrase.Time(c.RequestedAt), c.Server+"."+c.Tool, c.Agent,
				rulingText(c.Before), rulingText(c.After), summaryOfChange(c))
		}
		if err := t.end(); err != nil {
			return err
		}
	}
	if changed := r.Loosened + r.Tightened; changed > len(r.Changes) {
		a.say("%d more are not listed; see `writehold policy replay --limit %d`.", changed-len(r.Changes), changed)
	}
	var gaps []string
	for _, gap := range []struct {
		n         int
		noun, why string
	}{
		{r.Reads, "read", "a read that passes keeps only a note"},
		{r.Erased, "call", "past retention, and erased"},
		{r.Lacking, "call", "stored without a preview or roots that a policy needs"},
		{r.Cut, "call", "refused, and too large to be kept whole"},
		{r.Altered, "call", "altered in the store"},
	} {
		if gap.n > 0 {
			gaps = append(gaps, fmt.Sprintf("%s (%s)", phrase.Count(gap.n, gap.noun), gap.why))
		}
	}
	if gaps != nil {
		a.say("Could not be replayed: %s.", join(gaps))
	}
	if r.CutShort {
		a.say("The replay was cut short, with %s not reached and reads not all counted; `writehold policy replay` takes the time it needs.", phrase.Count(r.NotReached, "newer call"))
	}
	return nil
}

// printConcerns names the rejected, undone and risky calls that an edit would allow, and returns the other changes.
func (a *app) printConcerns(r *trial.Replay) (ordinary []trial.Change) {
	if r.Concerns == 0 {
		return r.Changes
	}
	a.say("\nThe file would allow %s that somebody rejected or undid, or that had a risk:",
		phrase.Count(r.Concerns, "call"))
	ordinary = r.Changes
	for ; len(ordinary) > 0 && ordinary[0].Concern != nil; ordinary = ordinary[1:] {
		c := ordinary[0]
		a.say("  %s  %s  %s  %s", c.ID, phrase.Time(c.RequestedAt), escape.Line(c.Server+"."+c.Tool),
			escape.Summary(summaryOfChange(c)))
		a.flow("    ", phrase.Sentence(c.Concern.String()))
		a.flow("    ", "In force: "+rulingText(c.Before)+". The file: "+rulingText(c.After)+".")
	}
	a.say("")
	return ordinary
}

func rulingText(r trial.Ruling) string { return fmt.Sprintf("%s (%s)", r.Verdict, join(r.By)) }

func summaryOfChange(c trial.Change) string {
	return strings.TrimSpace(c.Summary + " " + string(c.Shown))
}
