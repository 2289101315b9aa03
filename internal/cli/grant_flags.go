package cli

import (
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/writehold/writehold/internal/approval/grant"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
)

// grantFlags are the bounds of a grant, on `grant` and on `approve`.
type grantFlags struct {
	set       *pflag.FlagSet
	within    string
	max, same []string
	sites     []string
	unbounded bool
	uses      int
	lasts     string
	despite   string
}

func addGrantFlags(command *cobra.Command) *grantFlags {
	f := &grantFlags{set: pflag.NewFlagSet("", pflag.ContinueOnError)}
	f.set.StringVar(&f.within, "within", "", "grant only calls whose paths are all inside this `folder`")
	f.set.StringArrayVar(&f.max, "max", nil,
		"given `ARG=N`, grant only calls in which that number is from 0 to N (repeatable)")
	f.set.StringSliceVar(&f.same, "same", nil,
		"grant only calls in which this `argument` has the same value as in this call (repeatable)")
	f.set.StringSliceVar(&f.sites, "site", nil,
		"grant only calls whose URL in this `field` has the same scheme, host and port as in this call")
	f.set.BoolVar(&f.unbounded, "unbounded", false, "grant calls to this tool whatever their arguments")
	f.set.IntVar(&f.uses, "uses", 0,
		"the `number` of calls to grant, at most 1,000 (default: 100 with a folder or a site, else 10)")
	f.set.StringVar(&f.lasts, "for", "", "the `time` that the grant lasts, at most 30d (default: 1h)")
	f.set.StringVar(&f.despite, "despite", "",
		"give `untrusted` to let a bounded grant apply even after the agent has read untrusted content")
	command.Flags().AddFlagSet(f.set)
	return f
}

// givenFlag returns the name of a flag of the set that the command line has, or "".
func givenFlag(set *pflag.FlagSet) (name string) {
	set.VisitAll(func(flag *pflag.Flag) {
		if flag.Changed {
			name = flag.Name
		}
	})
	return name
}

// over returns the proposal with the flags applied. Any bound replaces all of the proposal's.
func (f *grantFlags) over(r grant.Request) (grant.Request, error) {
	bounded := f.set.Changed("within") || f.set.Changed("max") || f.set.Changed("same") || f.set.Changed("site")
	switch {
	case bounded && f.unbounded:
		return r, usageError("--unbounded cannot be given with --within, --max, --same or --site")
	case f.set.Changed("within") && f.within == "", f.set.Changed("same") && len(f.same) == 0:
		return r, usageError("--within needs a folder, and --same an argument; an empty one would bound nothing")
	case f.set.Changed("site") && len(f.sites) == 0:
		return r, usageError("--site needs a field, such as url or preview.url; an empty one would bound nothing")
	case bounded || f.unbounded:
		maxima, err := parseMaxima(f.max)
		if err != nil {
			return r, err
		}
		r.Within, r.Same, r.Max, r.Sites = f.within, f.same, maxima, f.sites
		r.Uses = r.UsualUses()
	}
	r.DespiteUntrusted = f.set.Changed("despite")
	if r.DespiteUntrusted && !strings.EqualFold(f.despite, string(call.Untrusted)) {
		return r, usageError("--despite takes only untrusted")
	}
	if f.set.Changed("uses") {
		r.Uses = f.uses
	}
	if f.set.Changed("for") {
		var lasts config.Duration
		if err := lasts.UnmarshalText([]byte(f.lasts)); err != nil {
			return r, usageError("--for is " + err.Error())
		}
		r.For = time.Duration(lasts)
	}
	return r, nil
}

func parseMaxima(bounds []string) (map[string]string, error) {
	maxima := map[string]string{}
	for _, bound := range bounds {
		field, most, ok := strings.Cut(strings.TrimPrefix(bound, "args."), "=")
		if _, twice := maxima[field]; !ok || twice {
			return nil, usageError("give one maximum for each argument, as in amount=250")
		}
		maxima[field] = most
	}
	return maxima, nil
}
