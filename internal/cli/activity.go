package cli

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/writehold/writehold/internal/admin"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/collector"
	"github.com/writehold/writehold/internal/lib/escape"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/record/activity"
)

const (
	// usualCalls is how many calls are shown unless a period is named, so that the answer comes at once.
	usualCalls = 1000
	// followedCalls is how many earlier calls --follow begins with, likewise.
	followedCalls = 10
)

func (a *app) activityCommand(command *cobra.Command) runFunc {
	var q activity.Query
	flags := command.Flags()
	flags.Var(timeFlag{&q.Since}, "since",
		"show every call since this date, time or age, such as 3d (default: the latest 1,000 of the last 24h)")
	flags.StringVar(&q.Agent, "agent", "", "show only the calls of agents that match this `glob`")
	flags.StringVar(&q.Person, "person", "",
		"show only the calls made for, or decided by, people who match this `glob`")
	flags.StringVar(&q.Server, "server", "", "show only the calls to servers that match this `glob`")
	flags.StringVar(&q.Run, "run", "", "show only the calls of the run with this `id`, or the start of it")
	flags.BoolVar(&q.Writes, "writes", false, "leave out reads")
	all := flags.Bool("calls", false, "list every call, even if they do not fit on the screen")
	digests := flags.Bool("digest", false, "print the full summary of each run, and no calls")
	follow := flags.BoolP("follow", "f", false,
		"print the latest 10 calls, or all from --since, and then each call that is made or changes state")
	a.jsonFlag(command)
	flags.Lookup("json").Usage =
		"print a JSON array of calls, or of runs with --digest; with --follow, print one call on each line"
	source := a.overseeing(command)
	return func(ctx context.Context, _ []string) error {
		switch {
		case *digests && (*follow || *all):
			return usageError("--digest prints no calls, so it goes with neither --follow nor --calls")
		case q.Since.After(call.Now()):
			return usageError("--since is in the future; give an earlier time, or a duration such as 12h")
		case !q.Since.IsZero():
		case *follow:
			q.Limit = followedCalls
		case q.Run == "":
			q.Limit = usualCalls
		}
		collector.StayRelaxed()
		if a.remote == nil {
			if _, err := a.inForce(ctx); err != nil {
				return err
			}
			a.sweep()
		}
		if *follow {
			return a.followActivity(ctx, q)
		}
		found, err := ask(ctx, source, admin.Activity, q)
		if err != nil {
			return err
		}
		if gaps := gapsOf(found); a.asJSON && gaps != nil {
			a.warn(strings.Join(gaps, " "))
		}
		switch {
		case a.asJSON && *digests:
			return a.printJSON(found.Runs)
		case a.asJSON:
			return a.printJSON(found.Lines())
		case found.Runs == nil:
			return a.printLines(append([]string{noActivityText(q, found)}, gapsOf(found)...))
		}
		return a.printLines(layOutActivity(found, *digests, *all))
	}
}

func noActivityText(q activity.Query, found *activity.Activity) string {
	text := "No call was made"
	if q.Filtered() {
		text = "No such call was made"
	}
	if found.Since.IsZero() {
		return text + ". `writehold activity --since 7d` lists that week's runs."
	}
	return text + " since " + phrase.Time(found.Since) + ". To look further back, give --since."
}

func layOutActivity(found *activity.Activity, digests, all bool) []string {
	width, height, err := term.GetSize(int(os.Stdout.Fd()))
	layout := activityLayout{found, max(width, narrowestActivity), shortener()}
	onTerminal := err == nil && width > 0 && height > 0
	if !onTerminal {
		layout.width = pipedActivity
	}
	switch {
	case digests:
		return layout.digests()
	case onTerminal && !all:
		return layout.screen(height - 1) // the prompt has the last line
	}
	return layout.whole()
}

// printLines prints lines that have been made inert.
func (a *app) printLines(lines []string) error {
	if len(lines) == 0 {
		return nil
	}
	_, err := fmt.Fprintln(a.out, strings.Join(lines, "\n"))
	return err
}

// followActivity prints the latest calls, and then each that is made or moves on, until it is interrupted.
func (a *app) followActivity(ctx context.Context, q activity.Query) error {
	following := admin.Following{Query: q}
	for run := ""; ctx.Err() == nil; {
		moves, err := ask(ctx, a.target(), admin.Follow, following)
		if err == nil {
			err = a.printFollowed(moves.Lines, &run)
		}
		if err != nil {
			return err
		}
		following.After = &moves.Through
	}
	return nil
}

// printFollowed names the run whenever it is another than the last.
func (a *app) printFollowed(lines []activity.Line, lastRun *string) error {
	var texts []string
	for _, l := range lines {
		if a.asJSON {
			text, err := json.Marshal(l, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
			if err != nil {
				return err
			}
			texts = append(texts, escape.Block(string(text)))
			continue
		}
		if run := "Run " + l.RunID + "  " + l.Who(); run != *lastRun {
			texts, *lastRun = append(texts, escape.Line(run)), run
		}
		texts = append(texts, callLines([]activity.Line{l}, nearby)...)
	}
	return a.printLines(texts)
}
