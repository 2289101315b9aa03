package approval

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/phrase"
)

// A Fate is what has become of a call so far, in the terms that a person cares about.
type Fate string

// The fates.
const (
	FateWaiting  Fate = "waiting"  // for people
	FateReady    Fate = "ready"    // it is approved, and nothing is about to send it
	FateUnderway Fate = "underway" // it is being sent, or about to be
	FateDone     Fate = "done"
	FateFailed   Fate = "failed" // it left, and did not do what was asked
	FateUnsent   Fate = "unsent" // it has ended, and nothing left
	FateUnknown  Fate = "unknown"
)

// FateOf returns a call's fate as far as its record tells, and "" for a record that is not about a call.
func FateOf(c *call.Call) Fate {
	switch state := c.TrueState(); {
	case state == "":
		return ""
	case state == call.Uncertain, c.Code == call.CodeRestored:
		return FateUnknown
	case state == call.Pending, state == call.Forwarded:
		return FateWaiting
	case state == call.Approved:
		return FateReady
	case state == call.Sending:
		return FateUnderway
	case state == call.Succeeded, state == call.Happened:
		return FateDone
	case state.Sent():
		return FateFailed
	}
	return FateUnsent
}

// The names of states that the record spells otherwise.
const (
	disprovedText = "Resolved wrongly"
	unjudgedText  = "Ran unjudged"
	waitingText   = "Waiting"
	withAgentText = "With its agent"
)

// StateText names a call's state in a word or two.
func StateText(c *call.Call) string {
	switch {
	case c.Disproved:
		return disprovedText
	case c.State == "" && c.Tool != "" && c.Verdict == "" && c.Intent:
		return unjudgedText
	case c.State == call.Pending:
		return waitingText
	case c.State == call.Sending && c.Intent:
		return withAgentText
	}
	return phrase.Capital(strings.ReplaceAll(string(c.State), "_", " "))
}

// StateText is the function of that name, for templates.
func (s Summary) StateText() string { return StateText(s.Call) }

// A Standing says what has become of a call, and claims nothing that has not happened yet.
type Standing struct {
	Fate Fate   `json:"fate"`
	Text string `json:"text"` // whole sentences, with no payload and no person's reason
	// Blocked says that an Obstacle keeps an approved call from going as it was asked to. Text says which.
	Blocked bool `json:"blocked,omitzero"`

	// These are payloads.
	Failure string `json:"failure,omitzero"` // the server's own words
	Changed string `json:"changed,omitzero"` // by the preview of a call that succeeded
}

// String says all of it. Whatever displays it must make it inert.
func (s Standing) String() string {
	switch {
	case s.Failure != "":
		return s.Text + " The server said: " + s.Failure
	case s.Changed != "":
		return s.Text + " The change: " + phrase.Sentence(s.Changed)
	}
	return s.Text
}

// Fine reports whether somebody who has just approved the call can go on to the next without reading more.
func (s Standing) Fine() bool {
	return !s.Blocked && (s.Fate == FateWaiting || s.Fate == FateReady || s.Fate == FateDone)
}

// StandingOf is the standing of a call as far as its record tells. A View has the rest.
func StandingOf(c *call.Call) Standing { return Standing{Fate: FateOf(c), Text: recordedText(c)} }

func recordedText(c *call.Call) string {
	because := func(text string) string { return phrase.Sentence(strings.TrimSuffix(text+": "+c.Reason, ": ")) }
	switch {
	case c.Disproved:
		return "It was resolved as not having happened, but it did take effect. Check that it was not repeated."
	case c.Code == call.CodeRestored:
		return "It may have been sent in the time that a restore made the store forget."
	case c.SettledBy == call.FromProbe, c.SettledBy == call.FromLateAnswer:
		return "It took effect, according to a later answer from the server."
	case c.Intent && c.State == call.Sending && c.ReportBy.IsZero():
		return "The agent makes this read itself, and does not report how it went."
	case c.Intent && intentTexts[c.State] != "":
		return intentTexts[c.State]
	case c.Undoes != "" && c.State == call.Approved:
		return "Nothing has been sent yet. It is sent when `writehold undo` goes ahead."
	case c.State == call.Forwarded:
		then := "The outcome is learned when the agent comes back for it."
		if c.SendNow {
			then = "A running gateway here keeps asking for the outcome."
		}
		return "Its server is another writehold gateway, which held it as call " + c.Behind + ". " + then
	case stateTexts[c.State] != "":
		return stateTexts[c.State]
	case c.State == call.Failed && c.Code != "":
		return because("It failed")
	case c.State == call.Failed && c.Class == call.Read:
		return "It was sent, and failed."
	case c.State == call.Failed:
		return "It was sent, and failed. It may have changed something all the same."
	case c.State == "":
		return ""
	}
	return because("Nothing was sent")
}

var stateTexts = map[call.State]string{
	call.Pending:     "Nothing has been sent.",
	call.Approved:    "Nothing has been sent yet. It is sent when the agent comes back for it.",
	call.Rejected:    "Nothing was sent.",
	call.Withdrawn:   "Nothing was sent.",
	call.Sending:     "It is being sent, and there is no answer yet.",
	call.Succeeded:   "It was sent, and succeeded.",
	call.Uncertain:   "It may or may not have happened, and will not be sent again.",
	call.Happened:    "It took effect, although its answer was lost.",
	call.NotHappened: "It did not take effect.",
}

// intentTexts are for calls that their agent makes, of which writehold knows only what it is told.
var intentTexts = map[call.State]string{
	call.Approved:  "Nothing has run yet. The agent may now run it, once.",
	call.Sending:   "The agent was told to go ahead, and has not yet reported how it went.",
	call.Succeeded: "The agent reports that it succeeded.",
	call.Failed:    "The agent's attempt counts as failed. It may have changed something all the same.",
}

// standing adds to the record what only the payloads, the signatures and the gateways can tell.
func (v *View) standing() Standing {
	s := StandingOf(v.Call)
	switch {
	case v.State == call.Pending:
		s.Text += Unmet(v.Needs)
	case v.State == call.Approved:
		s = outlook(v.Summary, v.Obstacles)
		if v.restsOnGrant() && s.Fate == FateReady && !s.Blocked {
			s.Text += " It goes back to waiting if no grant covers it then."
		}
		if v.restsOnGrant() && v.Sends {
			s.Text += " A grant sends nothing without the agent." + Unmet(v.Needs)
		}
	case s.Fate == FateDone && v.DryRun:
		s.Text += " It asked for a dry run, so it should have changed nothing."
	case s.Fate == FateDone && v.Change != nil && v.Change.Differs():
		s.Changed = v.Change.Summary
	case s.Fate == FateFailed, s.Fate == FateUnknown:
		s.Failure = failureText(v.Reply)
	}
	s.Text = strings.TrimSpace(s.Text + " " + ObservedText(v.Call))
	return s
}

// ObservedText says why nobody was asked about an observed call, and is "" for any other.
func ObservedText(c *call.Call) string {
	if c.ObservedUntil.IsZero() {
		return ""
	}
	return "It would have asked by default, but was observed, under a policy that observes until " +
		phrase.Time(c.ObservedUntil) + "."
}

// restsOnGrant reports whether a held call has been answered by a grant, and lacks approvals of its own.
func (v *View) restsOnGrant() bool {
	return v.State == call.Approved && v.Verdict == call.Ask && v.Grant != "" && !Tally{Needs: v.Needs}.Met()
}

// outlook is the standing of an approved call.
func outlook(c Summary, obstacles []Obstacle) Standing {
	s := StandingOf(c.Call)
	sendsNow := c.AgentWaiting || c.SendNow
	// A change does not keep a sender from trying, and it ends the call when one does.
	i := slices.IndexFunc(obstacles, func(o Obstacle) bool {
		return o.Kind == Frozen || o.Kind == SignerFrozen || o.Kind == GrantEnded ||
			o.Kind == NoGateway && sendsNow || o.Kind == Outdated && !sendsNow
	})
	switch {
	case i >= 0:
		s.Blocked, s.Text = true, "Nothing has been sent. "+obstacles[i].Text
	case c.AgentWaiting:
		s.Fate, s.Text = FateUnderway, "Nothing has been sent yet. The agent is waiting, but has not taken it so far."
	case c.SendNow:
		s.Fate, s.Text = FateUnderway, "Nothing has been sent yet. It waits for a gateway that can reach its server."
	}
	return s
}

// Unmet returns a sentence, with a space before it, for each need that is not met.
func Unmet(needs []Need) (text string) {
	for _, need := range needs {
		if !need.Met() {
			who := need.String()
			if len(need.Who()) == 1 {
				who = strings.TrimPrefix(who, "1 of ")
			}
			text += " It needs the approval of " + who + "."
		}
	}
	return text
}

// Outcomes says what has become of several calls: "3 succeeded, 1 was not sent."
func Outcomes(views []*View) string {
	counts := map[[2]string]int{}
	var order [][2]string
	for _, v := range views {
		words := fateWords[v.Standing.Fate]
		if v.Standing.Blocked {
			words = [2]string{"is approved but cannot be sent now", "are approved but cannot be sent now"}
		}
		if counts[words] == 0 {
			order = append(order, words)
		}
		counts[words]++
	}
	parts := make([]string, len(order))
	for i, words := range order {
		parts[i] = fmt.Sprint(counts[words], " ", words[0])
		if counts[words] > 1 {
			parts[i] = fmt.Sprint(counts[words], " ", cmp.Or(words[1], words[0]))
		}
	}
	return phrase.Sentence(strings.Join(parts, ", "))
}

// fateWords follow a number: one, and several if that differs.
var fateWords = map[Fate][2]string{
	FateWaiting:  {"still needs another approval", "still need another approval"},
	FateReady:    {"is approved and waits for its agent", "are approved and wait for their agent"},
	FateUnderway: {"has no outcome yet", "have no outcome yet"},
	FateDone:     {"succeeded"},
	FateFailed:   {"failed"},
	FateUnsent:   {"was not sent", "were not sent"},
	FateUnknown:  {"may or may not have happened"},
}
