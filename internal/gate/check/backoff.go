package check

import (
	"fmt"
	"slices"
	"time"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/lazyregexp"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/policy"
)

// MaxPending is how many calls of one agent may wait for a decision.
const MaxPending = 1000

// MaxWaitingBytes is the size at which an agent's held calls, or its staged changes, leave no room for another.
const MaxWaitingBytes = 256 << 20

// After freeRejections of like calls within rejectionMemory, each further one
// doubles the time before that requester may ask for such a call again.
const (
	freeRejections  = 3
	rejectionMemory = 10 * time.Minute
	firstCoolOff    = 15 * time.Second
	maxDoublings    = 5
)

// spareApprovers refuses a request that would only wear people down.
func spareApprovers(k *Case, soFar Result, h History) (*finding, error) {
	if !soFar.Unanswered || k.held() {
		return nil, nil
	}
	pending, err := h.PendingCount(k.Call.Agent)
	if err != nil {
		return nil, err
	}
	if pending >= MaxPending {
		reason := fmt.Sprintf("this agent has reached the limit of %d calls waiting for approval", MaxPending)
		return refuse(call.CodeLimitExceeded, reason), nil
	}
	bytes, err := h.WaitingBytes(k.Call.Agent)
	if err != nil {
		return nil, err
	}
	if bytes >= MaxWaitingBytes {
		reason := fmt.Sprintf("this agent has reached the limit of %d MiB in calls that wait", MaxWaitingBytes>>20)
		return refuse(call.CodeLimitExceeded, reason), nil
	}
	rejected, err := recentRejections(k, h)
	if err != nil || len(rejected) < freeRejections {
		return nil, err
	}
	what := "calls to this tool"
	if own := commandsOf(k.Tool.Text(k.Facts)); own != nil {
		what = "commands like this one"
		rejected = slices.DeleteFunc(rejected, func(r *call.Call) bool { return runsNoneOf(own, k, r, h) })
	}
	times, last := countRejections(rejected)
	if times < freeRejections {
		return nil, nil
	}
	left := last.Add(firstCoolOff << min(times-freeRejections, maxDoublings)).Sub(k.Facts.Now)
	if left <= 0 {
		return nil, nil
	}
	reason := fmt.Sprintf("people have rejected %s %d times lately, so nobody will be asked again for %s",
		what, times, left.Truncate(time.Second)+time.Second)
	return refuse(call.CodeLimitExceeded, reason), nil
}

// recentRejections returns the requester's calls to the tool that were rejected within rejectionMemory.
func recentRejections(k *Case, h History) ([]*call.Call, error) {
	forgotten := func(r *call.Call) bool { return k.Facts.Now.Sub(r.ChangedAt) > rejectionMemory }
	for limit := 8; ; limit *= 4 {
		rejected, err := h.Rejections(k.Call, limit)
		if err != nil || len(rejected) < limit || forgotten(rejected[limit-1]) || limit > MaxPending {
			unrelated := func(r *call.Call) bool { return r.For != k.Call.For || forgotten(r) }
			return slices.DeleteFunc(rejected, unrelated), err
		}
	}
}

// countRejections counts the times that the requester has been told no, and returns the latest.
// Calls that waited side by side count once, since none of them was made in spite of another's rejection.
func countRejections(rejected []*call.Call) (times int, last time.Time) {
	slices.SortFunc(rejected, func(a, b *call.Call) int { return a.ChangedAt.Compare(b.ChangedAt) })
	var counted time.Time
	for _, r := range rejected {
		if times == 0 || r.RequestedAt.After(counted) {
			times, counted = times+1, r.ChangedAt
		}
		last = r.ChangedAt
	}
	return times, last
}

var (
	// withSubcommands are programs whose first word says what they do.
	withSubcommands = []string{
		"aws", "az", "cargo", "docker", "gcloud", "gh", "git", "go", "helm", "kubectl",
		"make", "npm", "npx", "pip", "pnpm", "terraform", "uv", "yarn",
	}
	subcommand = lazyregexp.Compile(`^[a-z][a-z-]*$`)
)

// commandsOf names the commands of a script that have an effect, such as "rm" or "git push".
// It is nil for any other call, and for a script in which it can name none.
func commandsOf(text *policy.Text) (names []string) {
	if text.Shell == nil {
		return nil
	}
	for _, c := range text.Shell.Commands {
		if c.Wrapper || !c.Changes && !c.External {
			continue
		}
		name, word := c.Program, slices.IndexFunc(c.Args, subcommand().MatchString)
		if word >= 0 && slices.Contains(withSubcommands, name) {
			name += " " + c.Args[word]
		}
		names = append(names, name)
	}
	return names
}

// runsNoneOf reports whether an earlier call to k's tool is known to run none of the named commands.
func runsNoneOf(names []string, k *Case, earlier *call.Call, h History) bool {
	stored, err := h.Request(earlier)
	if err != nil {
		return false
	}
	payload, payloadErr := call.DecodePayload(stored)
	args, argsErr := wire.DecodeObject(payload.Arguments())
	if payloadErr != nil || argsErr != nil {
		return false
	}
	theirs := commandsOf(k.Tool.Text(policy.Facts{Args: args, Place: k.Tool.PlaceOf(&payload.Paths)}))
	return !slices.ContainsFunc(theirs, func(name string) bool { return slices.Contains(names, name) })
}
