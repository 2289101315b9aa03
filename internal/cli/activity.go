package cli

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/collector"
	"github.com/writehold/writehold/internal/lib/escape"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/record/activity"
	"github.com/writehold/writehold/internal/record/history"
)

const (
	// usualCalls is how many calls are shown unless a period is named, so that the answer comes at once.
	usualCalls = 1000
	// followedCalls is how many earlier calls --follow begins with, likewise.
	followedCalls = 10
	// followInterval is how often --follow looks. Reads wake no other process.
	followInterval = 200 * time.Millisecond
)

func (a *app) activityCommand(command *cobra.Command) runFunc {
	command.Long = `Sum up what changed, what was refused, which credentials were read and what left the machine.
Then list each call, by run. On a terminal it shows as many as fit on the screen.`
	command.Example = `  writehold activity
  writehold activity --since 3d --agent claude-code --writes
  writehold activity --run 5c1f --digest`
	var q activity.Query
	flags := command.Flags()
	flags.Var(timeFlag{&q.Since}, "since", "every call from this date, time or duration ago (default: the last 24h)")
	flags.StringVar(&q.Agent, "agent", "", "only the calls of this agent (a `glob`)")
	flags.StringVar(&q.Person, "person", "", "only the calls made for this person, or decided by them (a `glob`)")
	flags.StringVar(&q.Server, "server", "", "only the calls to this server (a `glob`)")
	flags.StringVar(&q.Run, "run", "", "only the calls of the run whose `id` begins so")
	flags.BoolVar(&q.Writes, "writes", false, "leave out reads")
	all := flags.Bool("calls", false, "list every call, also on a terminal")
	digests := flags.Bool("digest", false, "print each run's digest in full, and no calls")
	follow := flags.BoolP("follow", "f", false, "keep printing calls as they are made, and as they move on")
	a.jsonFlag(command)
	flags.Lookup("json").Usage = "print an array of calls, or of runs with --digest; with --follow, a call a line"
	return a.withPolicy(func(ctx context.Context, snapshot *authority.Snapshot, _ []string) error {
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
		a.sweep()
		if *follow {
			return a.followActivity(ctx, snapshot, q)
		}
		found, err := activity.Of(a.approvals(), snapshot, q)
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
	})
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
func (a *app) followActivity(ctx context.Context, snapshot *authority.Snapshot, q activity.Query) error {
	through, err := a.store.RecordCount()
	if err != nil {
		return err
	}
	found, err := activity.Of(a.approvals(), snapshot, q)
	if err != nil {
		return err
	}
	// Those that have moved meanwhile come in their turn.
	lines := slices.DeleteFunc(found.Lines(), func(l activity.Line) bool { return l.LastSeq > through })
	for run := ""; ; {
		if err := a.printFollowed(lines, &run); err != nil {
			return err
		}
		last, err := a.store.RecordCount()
		if err != nil {
			return err
		}
		if last <= through {
			select {
			case <-ctx.Done():
				return nil
			case <-time.After(followInterval):
			}
			a.store.Sweep() // so that calls expire with no gateway there; the first sweep has warned of any failure
		}
		snapshot, err = a.authority.Refresh()
		if err != nil {
			return err
		}
		after := through
		through = max(after, min(last, after+history.MaxLines))
		lines, err = activity.Moved(a.approvals(), snapshot, q, after, through)
		if err != nil || ctx.Err() != nil {
			return err
		}
	}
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
