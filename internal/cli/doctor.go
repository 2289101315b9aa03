package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/setup"
)

func (a *app) doctorCommand(command *cobra.Command) runFunc {
	a.jsonFlag(command)
	from := fromFlag(command)
	noStart := command.Flags().Bool("no-start", false, "start no server, and use the tool lists that gateways last saw")
	return func(ctx context.Context, _ []string) error {
		d, err := a.diagnose(ctx, *from, !*noStart)
		if err != nil {
			return err
		}
		a.reportBriefly(ctx)
		err = printAs(a, d, a.printDiagnosis)
		if d.Problems > 0 {
			err = errors.Join(err, errors.New("found "+phrase.Count(d.Problems, "problem")))
		}
		return err
	}
}

func (a *app) diagnose(ctx context.Context, from []string, start bool) (*setup.Diagnosis, error) {
	place, err := a.setupPaths(from)
	if err == nil {
		place.InForce, err = a.inForceIfAny(ctx)
	}
	if err != nil {
		return nil, err
	}
	var listings []*setup.Listing
	if start && place.InForce.Anchor != "" {
		list := func(ctx context.Context) { listings = place.List(ctx, a.store, place.InForce.Servers()) }
		if err := interruptible(ctx, list); err != nil {
			return nil, err
		}
	}
	return place.Diagnose(a.store, listings)
}

func (a *app) printDiagnosis(d *setup.Diagnosis) error {
	if d.Problems == 0 {
		a.say("No problem was found.\n")
	}
	a.printFindings(d.Findings)
	if d.Confines {
		a.say("This machine can confine an agent, with `writehold exec`.\n")
	}
	a.printModes(d.Servers)
	return nil
}

// printFindings gives a fix once, after the last of the findings that share it.
func (a *app) printFindings(findings []setup.Finding) {
	var fixes []string
	for _, f := range findings {
		if !slices.Contains(fixes, f.Fix) {
			fixes = append(fixes, f.Fix)
		}
	}
	for _, fix := range fixes {
		for _, f := range findings {
			if f.Fix != fix {
				continue
			}
			lead, text := "note      ", strings.TrimSpace(f.Server+" "+nearby(phrase.OneLine(f.Message)))
			if f.Problem {
				lead = "problem   "
			}
			if f.File != "" {
				text += " (" + strings.TrimSuffix(fmt.Sprintf("%s:%d", nearby(f.File), f.Line), ":0") + ")"
			}
			a.flow(lead, text)
		}
		if fix != "" {
			a.flow("          ", fix)
		}
		a.say("")
	}
}
