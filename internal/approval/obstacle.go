package approval

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/approval/preview"
	"github.com/writehold/writehold/internal/approval/preview/local"
	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/gate/check"
	"github.com/writehold/writehold/internal/store"
)

// An ObstacleKind is a reason why a waiting call would not be sent now, even with its approvals.
type ObstacleKind string

// The kinds of obstacle.
const (
	Frozen    ObstacleKind = "frozen"
	Outdated  ObstacleKind = "outdated" // its preview or a path has changed
	NoGateway ObstacleKind = "no_gateway"

	SignerFrozen ObstacleKind = "signer_frozen"
	GrantEnded   ObstacleKind = "grant_ended" // the one that answered it while it waited
)

// An Obstacle is a warning. It decides nothing: the gate finds out for itself at the claim.
type Obstacle struct {
	Kind ObstacleKind `json:"kind"`
	Text string       `json:"text"`
}

var obstacleTexts = map[ObstacleKind]string{
	Frozen: "This agent's writes to this server are frozen, so it cannot be sent now.",
	Outdated: "What it would change has changed since it was held, so it will not be sent as it is. " +
		"The agent has to ask again.",
	NoGateway:  "No running gateway has this server, so nothing can send it until one starts.",
	GrantEnded: "The grant that answered it has ended, so it needs an approval, unless another grant covers it.",
}

// Obstacles returns what is known to stand in the way of a waiting call.
func (s Service) Obstacles(k *Case) (found []Obstacle, err error) {
	c := k.Call
	if !c.State.Waiting() {
		return nil, nil
	}
	looks, err := s.looks(c)
	if err != nil {
		return nil, err
	}
	add := func(kind ObstacleKind, applies bool) {
		if applies {
			found = append(found, Obstacle{kind, obstacleTexts[kind]})
		}
	}
	if check.Frozen(new(k.Checked())) {
		found = append(found, Obstacle{Frozen, obstacleTexts[Frozen] + " " + k.afterFreeze()})
	}
	suspended, err := s.suspendedApprovals(k)
	if err != nil {
		return nil, err
	}
	found = append(found, suspended...)
	add(Outdated, looks.outdated || s.filesChanged(k))
	add(NoGateway, !k.needsAgent() && looks.unreachable)
	lacksGrant, err := s.lacksGrant(k)
	add(GrantEnded, lacksGrant)
	return found, err
}

// afterFreeze says what it takes to send a frozen call. An agent that meets a freeze is told to stop.
func (k *Case) afterFreeze() string {
	switch {
	case k.needsAgent():
		return "After an admin lifts the freeze, its agent has to come back for it."
	case k.Call.State == call.Approved && k.Call.SendNow, k.Call.State == call.Pending && k.Decision.Send:
		return "It goes without the agent if an admin lifts the freeze before it expires."
	}
	return "After an admin lifts the freeze, it goes only if its agent comes back or an approver has asked to send it."
}

// suspendedApprovals says so if the call is short of approvals, and a frozen person has given one.
func (s Service) suspendedApprovals(k *Case) ([]Obstacle, error) {
	if !slices.ContainsFunc(k.Snapshot.Freezes(), authority.Freeze.OfWholePerson) {
		return nil, nil
	}
	tally, err := k.Tally(s.Store.Reader)
	if err != nil || tally.Met() || tally.Frozen == nil {
		return nil, err
	}
	const text = "What %s approved does not count while they are frozen. " +
		"Another approver can approve it in their place."
	return []Obstacle{{SignerFrozen, fmt.Sprintf(text, names(tally.Frozen))}}, nil
}

// lacksGrant reports whether the call rests on a grant that has since been revoked or used up, or has expired.
func (s Service) lacksGrant(k *Case) (bool, error) {
	c := k.Call
	if c.Grant == "" || c.Verdict != call.Ask {
		return false, nil
	}
	open, err := s.Store.GrantIsOpen(c.Grant, call.Now())
	if err != nil || open {
		return false, err
	}
	tally, err := k.Tally(s.Store.Reader)
	return !tally.Met(), err
}

// ObstaclesOf is Obstacles for a call that has not been opened.
func (s Service) ObstaclesOf(c *call.Call) ([]Obstacle, error) {
	if !c.State.Waiting() {
		return nil, nil
	}
	snapshot, err := s.Authority.Refresh()
	if err != nil {
		return nil, err
	}
	k, err := Load(s.Store.Reader, snapshot, c)
	if err != nil {
		return nil, err
	}
	return s.Obstacles(k)
}

// filesChanged looks at the files of a host's own tool, which no gateway has, if they are on this machine.
func (s Service) filesChanged(k *Case) bool {
	c := k.Call
	if !c.Intent || c.Served || c.Sandbox != (call.Sandbox{}) || s.Store.Shared() {
		return false
	}
	if k.Preview.Builtin.Kind != preview.KindFiles {
		return false
	}
	again := local.Preview(k.Tool, k.Facts, true)
	return again != nil && !k.StillShows(s.Store.Reader, again(context.Background()))
}

// looks is what the gateways have said of a call, since only they can reach its server.
type looks struct {
	outdated    bool // by the latest look at its preview
	unreachable bool // every gateway that runs has said that it lacks the server, or none runs
	answered    bool // the latest question needs no further answer
}

func (s Service) looks(c *call.Call) (l looks, err error) {
	gateways, err := s.Store.Gateways()
	if err != nil {
		return l, err
	}
	answers, err := s.Store.LookAnswers(c.ID)
	lacking := 0
	for _, answer := range answers {
		switch {
		case answer.Finding != store.FoundNoServer:
			l.outdated, l.answered = answer.Finding == store.FoundChanged, answer.Current
		case answer.Current && s.Store.Alive(answer.Gateway):
			lacking++
		}
	}
	l.unreachable = lacking >= gateways
	l.answered = l.answered || l.unreachable
	return l, err
}

// Faces reports whether there is an obstacle of a kind.
func (v *View) Faces(kind ObstacleKind) bool {
	return slices.ContainsFunc(v.Obstacles, func(o Obstacle) bool { return o.Kind == kind })
}

// Warnings returns what somebody must know before they approve. Send says that they ask for the call to be sent.
func (v *View) Warnings(send bool) (lines []string) {
	for _, o := range v.Obstacles {
		switch {
		case o.Kind == GrantEnded, o.Kind == SignerFrozen: // an approval is just what it needs
		case o.Kind != NoGateway, send, v.SendBy != nil, v.PolicySends: // an agent that comes back brings its gateway
			lines = append(lines, o.Text)
		}
	}
	if text := v.SendingText(); text != "" {
		lines = append(lines, text)
	}
	return lines
}

// FreezesText says what is frozen, and is "" if nothing is.
func FreezesText(snapshot *authority.Snapshot) string {
	var sentences []string
	for _, f := range snapshot.Freezes() {
		sentences = append(sentences, FreezeText(f))
	}
	if snapshot.FrozenByCompany() {
		sentences = append(sentences, "The company has frozen this machine.")
	}
	return strings.Join(sentences, " ")
}

// FreezeText says what a freeze stops.
func FreezeText(f authority.Freeze) string {
	what, where := "writes", ""
	if f.Reads {
		what = "reads and writes"
	}
	whose := "Every agent's " + what
	if f.Agent != "" || f.Person != "" {
		whose = "The " + what + " of " + f.Whose()
	}
	if f.Server != "" {
		where = " to " + f.Server
	}
	return whose + where + " are frozen."
}
