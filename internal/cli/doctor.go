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

// A diagnosis is what doctor found.
type diagnosis struct {
	Problems int             `json:"problems"`
	Findings []setup.Finding `json:"findings"`
	Servers  []serverStatus  `json:"servers"`
}

func (a *app) doctorCommand(command *cobra.Command) runFunc {
	command.Long = `Looks for servers that bypass writehold, host entries that cannot work, secrets
in host files, edits that are not in force, and tools that have no class or
differ from their pins or from writehold.lock.

It starts the trusted servers to list their tools, and calls none of them.`
	a.jsonFlag(command)
	from := fromFlag(command)
	noStart := command.Flags().Bool("no-start", false, "start no server, and go by what gateways have seen")
	return func(ctx context.Context, _ []string) error {
		d, err := a.diagnose(ctx, *from, !*noStart)
		if err != nil {
			return err
		}
		err = printAs(a, d, a.printDiagnosis)
		if d.Problems > 0 {
			err = errors.Join(err, errors.New("found "+phrase.Count(d.Problems, "problem")))
		}
		return err
	}
}

func (a *app) diagnose(ctx context.Context, from []string, start bool) (*diagnosis, error) {
	place, err := a.setupPaths(from)
	if err == nil {
		place.InForce, err = a.inForceIfAny(ctx)
	}
	if err != nil {
		return nil, err
	}
	d := new(diagnosis)
	if place.InForce.Anchor == "" {
		d.Findings = []setup.Finding{{Kind: setup.NoPolicy, Problem: true, Message: "No policy is in force", Fix: "Run `writehold init`."}}
	} else if err := a.diagnoseStore(ctx, place, start, d); err != nil {
		return nil, err
	}
	d.Findings = append(d.Findings, place.HostFindings()...)
	for _, finding := range d.Findings {
		if finding.Problem {
			d.Problems++
		}
	}
	return d, nil
}

func (a *app) diagnoseStore(ctx context.Context, place setup.Paths, start bool, d *diagnosis) error {
	s, err := a.status(place)
	if err != nil {
		return err
	}
	d.Servers = s.Servers
	problem := func(f setup.Finding) {
		f.Problem = true
		d.Findings = append(d.Findings, f)
	}
	ends, err := place.InForce.LostEnds(a.store.Reader)
	if err != nil {
		return err
	}
	for _, end := range ends {
		if end.Frozen {
			problem(setup.Finding{Kind: "lost_end", Message: end.Reason, Fix: afterLostEnd})
		}
	}
	for _, id := range s.Disproved {
		problem(setup.Finding{Kind: "disproved", Message: "Call " + id + " was resolved as not having happened, but it did take effect",
			Fix: "Check that it was not repeated, and then run `writehold resolve --happened " + id + "`."})
	}
	switch s.FileState {
	case "edited":
		problem(setup.Finding{Kind: setup.Unapplied, File: place.Config,
			Message: "The policy file is edited, and the edits are not in force",
			Fix:     "Review and sign them with `writehold apply`."})
	case "unreadable":
		problem(setup.Finding{Kind: setup.Unreadable, File: place.Config,
			Message: "The policy file is missing or invalid", Fix: "See `writehold policy check`."})
	}
	var listings []*setup.Listing
	if start {
		list := func(ctx context.Context) { listings = place.List(ctx, a.store, place.InForce.Servers()) }
		if err := interruptible(ctx, list); err != nil {
			return err
		}
	}
	for _, server := range s.Servers {
		if !server.Trusted {
			problem(setup.Finding{Kind: setup.Untrusted, Server: server.Name,
				Message: "is not trusted, so it is not started",
				Fix:     "Review it with `writehold init` or `writehold trust`, or take it out of the policy."})
		}
		found, err := place.ServerFindings(a.store, server.Name, listings)
		if err != nil {
			return err
		}
		d.Findings = slices.Concat(d.Findings, found, place.CredentialFindings(server.Name))
	}
	found, err := place.LockFindings(a.store)
	d.Findings = append(d.Findings, found...)
	for _, receiver := range s.Evidence {
		if receiver.Problem != "" {
			problem(setup.Finding{Kind: "evidence_unsent", Message: channelText(receiver),
				Fix: "Mend the receiver, and try it with `writehold audit send`."})
		}
	}
	return err
}

func (a *app) printDiagnosis(d *diagnosis) error {
	if d.Problems == 0 {
		a.say("No problem was found.\n")
	}
	a.printFindings(d.Findings)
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
			lead, text := "note      ", strings.TrimSpace(f.Server+" "+nearby(oneLine(f.Message)))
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

const afterLostEnd = "All acts are frozen. Ask the servers what ran, and repeat any change of policy that is missing. " +
	"Then an admin runs `writehold unfreeze`."
