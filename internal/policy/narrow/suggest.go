package narrow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/escape"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/policy"
	"github.com/writehold/writehold/internal/policy/trial"
	"github.com/writehold/writehold/internal/store"
)

// Suggestions are the rules that would have saved the most questions. They quote calls, and so are payload.
type Suggestions struct {
	// Questions are the calls that people approved or granted, or that passed as observed,
	// and that the policy in force would still ask about.
	Questions int          `json:"questions"`
	Saved     int          `json:"saved"`
	Rules     []Suggestion `json:"rules"` // the one that saves most first
	Left      []Left       `json:"left"`  // the other questions

	Refused    int `json:"refused"`    // the calls that somebody rejected or undid, of any age
	Unanswered int `json:"unanswered"` // held calls that wait or have expired, on which no rule rests
	Erased     int `json:"erased"`     // calls that are past retention, and could not be looked at
}

// A Suggestion is one rule, and how many questions it would have saved that no rule before it would.
type Suggestion struct {
	Name  string   `json:"name"`
	Allow []string `json:"allow"`
	When  string   `json:"when"` // folded into lines
	Saves int      `json:"saves"`
	Gist  string   `json:"summary"` // the condition in words, less what all rules have
	Free  []string `json:"free"`    // what may hold anything
}

// Rule returns the suggestion for the policy file.
func (s Suggestion) Rule() (rule config.Rule, comment string) {
	comment = "Suggested: it would have saved " + phrase.Count(s.Saves, "question") + "."
	if s.Free != nil {
		comment += "\nThe agent may put anything in " + escape.Line(strings.Join(s.Free, ", ")) + "."
	}
	return config.Rule{Name: s.Name, Verdict: call.Allow, Tools: s.Allow, When: s.When}, comment
}

// Left is some questions about one tool that no suggested rule answers.
type Left struct {
	Tool    string `json:"tool"`
	Count   int    `json:"count"`
	Why     string `json:"why"`
	Example string `json:"example"` // the id of the latest
}

// A search is the work of one Suggest.
type search struct {
	Suggestions
	ctx     context.Context
	store   *store.Store
	inForce *authority.Snapshot
	file    *config.File // in force, but with nothing observed: else every call would pass already
	since   time.Time

	projects   projects
	questions  []*question
	shapes     map[string][]*sample
	refused    map[string][]refusal // by tool
	refusals   refusals
	candidates []candidate
}

// A question is a call that took somebody's attention, or would have.
type question struct {
	*sample
	savedBy []string // the candidates that allow it in the replay
}

// Suggest returns up to most rules for the questions since a time. None covers a retained call that is risky,
// or that somebody rejected or undid, however old that is.
func Suggest(ctx context.Context, st *store.Store, inForce *authority.Snapshot, since time.Time, most int) (*Suggestions, error) {
	s := &search{ctx: ctx, store: st, inForce: inForce, file: inForce.File.WithoutObserve(), since: since}
	s.projects, s.shapes, s.refused = projects{}, map[string][]*sample{}, map[string][]refusal{}
	stored, retained, err := st.CallCounts()
	if err != nil {
		return nil, err
	}
	s.Erased = stored - retained
	unobserved, err := policy.CompileUnder(s.file, inForce.Policy.Baseline)
	if err != nil {
		return nil, err
	}
	if err := trial.Rejudge(ctx, st.Reader, inForce, unobserved, s.gather); err != nil {
		return nil, err
	}
	for _, shape := range slices.Sorted(maps.Keys(s.shapes)) {
		s.cover(s.shapes[shape])
	}
	if err := s.prove(most); err != nil {
		return nil, err
	}
	s.pick(most)
	s.explainRest()
	return &s.Suggestions, ctx.Err()
}

var (
	errRisky  = errors.New("they are risky, and so are left to a person each time")
	errFailed = errors.New("they failed or did not run, so no rule rests on them")
	errUnread = errors.New("writehold could not read them, and so leaves them to a person each time")
)

// gather sorts one retained call.
func (s *search) gather(k *approval.Case, today *trial.Ruling) error {
	c := k.Call
	concern, err := trial.ConcernOf(s.store.Reader, k)
	if err != nil || c.Own() {
		return err
	}
	if concern != nil {
		s.refuse(k, concern)
	}
	asks := today != nil && today.Verdict == call.Ask && !c.RequestedAt.Before(s.since)
	switch {
	case !asks, c.Undoes != "", concern != nil && concern.Kind != trial.Risky:
	case wasLetThrough(c):
		q := &question{sample: &sample{call: c, left: errRisky}}
		if concern == nil {
			q.sample = s.sampleOf(k, today.By)
		}
		s.questions = append(s.questions, q)
	case c.WasHeld():
		s.Unanswered++
	}
	return nil
}

// wasLetThrough reports whether people said yes to a call, or were not asked only because it was observed.
func wasLetThrough(c *call.Call) bool {
	// A call that is short of its quorum has approvers too, but no time of decision.
	return c.Observed() || c.Grant != "" || len(c.Approvers) > 0 && c.WasHeld() && !c.DecidedAt.IsZero()
}

func (s *search) refuse(k *approval.Case, concern *trial.Concern) {
	if concern.Kind != trial.Risky {
		s.Refused++
	}
	facts := k.Facts
	facts.Builtin = policy.BuiltinPreview{} // none is fetched for a call that a rule allows, so its risks are not seen
	if len(k.Tool.Read(facts).Risks) > 0 {
		return // every rule refuses a risk by itself
	}
	one, _ := sampleOf(k, true, s.projects) // whatever could be read of it helps to tell it from the others
	s.refusals.note(k, one)
	s.refused[one.target()] = append(s.refused[one.target()], refusal{one, facts})
}

// sampleOf files a question under its shape, unless no rule could answer it.
func (s *search) sampleOf(k *approval.Case, causes []string) *sample {
	unanswerable := heldBy(causes)
	if config.IsGlob(k.Call.Server + k.Call.Tool) {
		unanswerable = errGlob
	} else if k.Tool.StandsForOthers() {
		unanswerable = errUnread
	} else if unanswerable == nil && cameToNothing(k) {
		unanswerable = errFailed
	}
	if unanswerable != nil {
		return &sample{call: k.Call, left: unanswerable}
	}
	one, err := sampleOf(k, true, s.projects)
	one.left = err
	if err == nil {
		s.shapes[one.shape()] = append(s.shapes[one.shape()], one)
	}
	return one
}

// cameToNothing reports a call that its server or host turned down, such as a payment over the bank's own limit.
// A command on this machine is none, since a test that fails is as ordinary as one that passes.
func cameToNothing(k *approval.Case) bool {
	c := k.Call
	isLocalCommand := k.Tool.Shell != "" && !c.Effects.Has(call.External)
	return c.TrueState() == call.NotHappened || c.State == call.Failed && !isLocalCommand
}

// heldBy returns the first of a verdict's causes that no suggested rule answers, or nil.
func heldBy(causes []string) error {
	for _, cause := range causes {
		switch {
		case cause == call.ByDefault:
		case cause == call.ByUntrusted:
			return errors.New("their run had read untrusted content; a rule for that needs `despite`, " +
				"which `writehold policy allow` can add")
		case call.IsBuiltInCause(cause):
			return fmt.Errorf("they are held by %s, which no allow rule answers", call.ByText(cause))
		default:
			return fmt.Errorf("they are held by %s, and an ask beats any allow", call.ByText(cause))
		}
	}
	return nil
}

// prove replays every retained call under the likeliest candidates, with all of the gate's checks. It notes
// which questions each one saves, and drops any that lets a call of concern through after all.
func (s *search) prove(most int) error {
	slices.SortStableFunc(s.candidates, func(a, b candidate) int { return len(b.samples) - len(a.samples) })
	for len(s.candidates) > 0 && (len(s.candidates)-1)/2 >= most {
		leave(s.candidates[len(s.candidates)-1].samples, errBeyondLimit)
		s.candidates = s.candidates[:len(s.candidates)-1]
	}
	if len(s.candidates) == 0 {
		return nil
	}
	var rules []config.Rule
	for i := range s.candidates {
		rule := &s.candidates[i].rule
		rule.Name = nameFor(rule.Tools, slices.Concat(s.file.Rules, rules))
		rules = append(rules, *rule)
	}
	compiled, err := compileWith(s.file, rules...)
	if err != nil {
		return err
	}
	next := s.questions // they come again in the same order
	return trial.Rejudge(s.ctx, s.store.Reader, s.inForce, compiled, func(k *approval.Case, is *trial.Ruling) error {
		for len(next) > 0 && next[0].call.Seq < k.Call.Seq {
			next = next[1:]
		}
		q := new(question)
		if len(next) > 0 && next[0].call.Seq == k.Call.Seq {
			q = next[0]
		}
		if is == nil {
			return nil
		}
		if is.Verdict != call.Allow {
			if why := heldBy(is.By); q.sample != nil && why != nil && q.left != errRisky {
				q.left = why
			}
			return nil
		}
		q.savedBy = is.By
		return s.dropIfOfConcern(k, is.By)
	})
}

func (s *search) dropIfOfConcern(k *approval.Case, allowedBy []string) error {
	concern, err := trial.ConcernOf(s.store.Reader, k)
	if concern != nil {
		s.candidates = slices.DeleteFunc(s.candidates, func(c candidate) bool {
			allows := slices.Contains(allowedBy, c.rule.Name)
			if allows {
				leave(c.samples, errRefused)
			}
			return allows
		})
	}
	return err
}

var errBeyondLimit = errors.New("a further rule would answer them; ask for more rules with --limit")

// pick takes the candidate that saves most of the questions that are still open, again and again.
// It leaves in s.questions those that stay open.
func (s *search) pick(most int) {
	s.Questions = len(s.questions)
	taken := slices.Clone(s.file.Rules)
	for len(s.candidates) > 0 {
		saves := map[string]int{}
		for _, q := range s.questions {
			for _, name := range q.savedBy {
				saves[name]++
			}
		}
		best := slices.MaxFunc(s.candidates, func(a, b candidate) int { return saves[a.rule.Name] - saves[b.rule.Name] })
		name := best.rule.Name
		if saves[name] < minSaved {
			return
		}
		s.candidates = slices.DeleteFunc(s.candidates, func(c candidate) bool { return c.rule.Name == name })
		if len(s.Rules) == most {
			leave(best.samples, errBeyondLimit)
			continue
		}
		rule := best.rule
		rule.Name = nameFor(rule.Tools, taken) // with no gaps in the numbers
		taken, s.Saved = append(taken, rule), s.Saved+saves[name]
		s.Rules = append(s.Rules, Suggestion{rule.Name, rule.Tools, rule.When, saves[name], best.gist(), best.freed()})
		s.questions = slices.DeleteFunc(s.questions, func(q *question) bool { return slices.Contains(q.savedBy, name) })
	}
}

func (s *search) explainRest() {
	index := map[Left]int{}
	for _, q := range s.questions {
		kind := Left{Tool: q.target(), Why: cmp.Or(q.left, errFew).Error()}
		if _, known := index[kind]; !known {
			index[kind], s.Left = len(s.Left), append(s.Left, kind)
		}
		s.Left[index[kind]].Count++
		s.Left[index[kind]].Example = q.call.ID
	}
	slices.SortStableFunc(s.Left, func(a, b Left) int { return b.Count - a.Count })
}
