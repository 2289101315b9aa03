package approval

import (
	"errors"
	"slices"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/phrase"
)

// Account returns what a View says of who has decided what about a call and of where it stands,
// as lines for a message. They hold no payload and no person's reason.
func (s Service) Account(c *call.Call) ([]string, error) {
	deeds, err := s.Deeds(c)
	if err != nil {
		return nil, err
	}
	rest, err := s.prospects(c)
	if errors.Is(err, ErrErased) || errors.Is(err, ErrAltered) {
		rest, err = []string{StandingOf(c).Text}, nil
	}
	lines := append([]string{phrase.Sentence(deeds.String())}, rest...)
	return slices.DeleteFunc(lines, func(line string) bool { return line == "" }), err
}

func (s Service) prospects(c *call.Call) ([]string, error) {
	if !c.State.Waiting() {
		return []string{StandingOf(c).Text}, nil
	}
	if c.State == call.Approved {
		standing, err := s.Outlook(c)
		return []string{standing.Text}, err
	}
	snapshot, err := s.Authority.Current()
	if err != nil {
		return nil, err
	}
	k, err := Open(s.Store.Reader, snapshot, c)
	if err != nil {
		return nil, err
	}
	tally, tallyErr := k.Tally(s.Store.Reader)
	obstacles, err := s.Obstacles(k)
	v := View{Summary: Summarize(c), Obstacles: obstacles}
	v.addSending(k, tally)
	return append(othersWhoMay(k.withDelegates(tally.Needs)), v.Warnings(false)...), errors.Join(tallyErr, err)
}

// othersWhoMay names those who can answer besides the usual approvers, since a message is how they find out.
func othersWhoMay(needs []Need) (lines []string) {
	add := func(line string) {
		if !slices.Contains(lines, line) {
			lines = append(lines, line)
		}
	}
	for _, need := range needs {
		if need.Escalation.Done {
			add("It has been escalated to " + names(need.Escalation.Who) + ".")
		}
		for _, d := range need.Delegates {
			add("As a delegate, " + d.To + " may decide for " + d.From + ".")
		}
	}
	return lines
}
