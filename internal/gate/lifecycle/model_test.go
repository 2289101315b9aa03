package lifecycle

import (
	"slices"
	"time"

	"github.com/writehold/writehold/internal/call"
)

// The clock jumps by whole hours and the deadlines fall on half hours, so the
// time that a test really takes decides nothing.
const (
	expires   = 150 * time.Minute
	collect   = 90 * time.Minute
	reportBy  = 30 * time.Minute
	grantLife = 90 * time.Minute
)

const (
	principal = "omar" // the approver for whom the agent acts
	budget    = 5      // the most that pay may add up to before each payment asks
	grantUses = 2
)

// What an agent can call.
const (
	post   = "post"       // a plain act, for which grants are made
	pay    = "pay"        // external, with a preview, a once_per key and a limit
	refund = "refund"     // an intent, with a once_per key
	method = "acme/close" // outside MCP, so no rule applies to it
)

// silent is the outcome of a call that the agent gives up on, and the server answers later.
const silent call.State = "silent"

// A rule is all that the policy says of the tools.
type rule struct {
	verdict call.Verdict
	quorum  int
}

// A request is what twins have in common.
type request struct {
	tool    string
	amount  int
	invoice int // the once_per key of pay and refund
}

func (r request) pinned() bool { return r.tool == post || r.tool == pay }

func (r request) keyed() bool { return r.tool == pay || r.tool == refund }

// An entry is a call, as the model knows it.
type entry struct {
	request
	id    string // the gate's, once it has said
	state call.State
	code  call.Code

	definition, draft           int
	quorum                      int // 0 for an intent that nobody was asked about
	signed                      map[string]time.Duration
	overLimit                   bool
	alarmed, answered           bool   // it was held by more than the rule; a grant has answered it
	repeats                     *entry // the failed call with its key that approvers were shown
	before                      *entry // its twin that was sent
	beforeHappened, heldInDoubt bool   // as approvers were shown

	sent                           int
	listening, disproved           bool // for a late answer; by one
	expiresAt, deadline, changedAt time.Duration
	received                       bool
	receivedAt                     time.Duration
}

// trueState is happened for a call that was wrongly resolved.
func (e *entry) trueState() call.State {
	if e.disproved {
		return call.Happened
	}
	return e.state
}

// counts reports whether the call has its once_per key and its part of the budget.
func (e *entry) counts() bool {
	return e.state.Waiting() || e.state.Sent() && e.trueState() != call.NotHappened
}

// An answer is what the agent is told. It has no entry if no call was stored.
type answer struct {
	*entry
	code call.Code
}

// A standingGrant covers posts of an amount of 1.
type standingGrant struct {
	left, definition int
	until            time.Duration
}

// A model is the manual as a program, with no store, processes or signatures.
type model struct {
	now        time.Duration
	rule       rule
	frozen     bool
	definition int          // that the server offers
	accepted   map[int]bool // definitions
	draft      int          // what a preview shows
	outcome    call.State   // of the next call that is sent
	grant      standingGrant
	entries    []*entry
}

func (m *model) move(e *entry, state call.State, code call.Code) {
	e.state, e.code, e.changedAt, e.received, e.disproved = state, code, m.now, false, false
}

func (m *model) latest(match func(*entry) bool) *entry {
	for _, e := range slices.Backward(m.entries) {
		if match(e) {
			return e
		}
	}
	return nil
}

// ruleFor returns what the rules say of a request.
func (m *model) ruleFor(r request) rule {
	if r.tool == method {
		return rule{verdict: call.Allow}
	}
	return m.rule
}

// call is an agent making a request. An intent is claimed only if claim is set.
func (m *model) call(r request, claim bool) answer {
	if r.pinned() && !m.look() {
		return answer{code: call.CodeDefinitionChanged}
	}
	twin := m.latest(func(e *entry) bool { return e.request == r })
	otherDraft := twin != nil && r.tool == pay && twin.draft != m.draft
	if twin != nil && m.shares(twin) && !(otherDraft && twin.state == call.Rejected) {
		if otherDraft && twin.state.Waiting() {
			m.move(twin, call.Invalidated, call.CodeStalePreview)
		}
		return m.follow(twin, claim)
	}
	e := &entry{request: r, definition: m.definition, draft: m.draft, signed: map[string]time.Duration{}}
	e.repeats = m.holder(e)
	switch {
	case m.ruleFor(r).verdict == call.Deny:
		return answer{code: call.CodePolicyDenied}
	case m.frozen:
		return answer{code: call.CodeFrozen}
	case e.repeats != nil && e.repeats.state != call.Failed:
		return answer{code: call.CodeDuplicate}
	}

	e.overLimit = r.tool == pay && m.used()+r.amount > budget
	e.before = m.latest(func(e *entry) bool { return e.request == r && e.sent > 0 })
	e.beforeHappened = e.before != nil && e.before.trueState() == call.Happened
	asks, granted := m.ruleFor(r).verdict == call.Ask, m.grants(e)
	e.alarmed = m.inDoubt(e) || e.before != nil && m.doubles(e.before) || e.repeats != nil || e.overLimit
	takenBack := twin != nil && twin.state == call.Withdrawn && m.now < max(twin.expiresAt, twin.deadline)
	e.alarmed = e.alarmed || takenBack && asks && granted
	m.entries = append(m.entries, e)
	switch {
	case e.alarmed || asks && !granted:
		m.hold(e)
	case !claim:
		m.move(e, call.Approved, "")
		e.deadline = m.now + collect
	default:
		if asks {
			m.grant.left--
		}
		m.send(e)
	}
	return answer{e, e.code}
}

func (m *model) hold(e *entry) {
	m.move(e, call.Pending, call.CodeApprovalPending)
	e.quorum, e.expiresAt = max(1, m.ruleFor(e.request).quorum), m.now+expires
	e.deadline, e.heldInDoubt, e.answered = e.expiresAt, m.inDoubt(e), false
	clear(e.signed)
}

// makeGrant puts a grant in force, which answers the like calls that wait.
func (m *model) makeGrant(from *entry) (answered int) {
	m.grant = standingGrant{grantUses, from.definition, m.now + grantLife}
	for _, e := range m.entries {
		if e != from && e.state == call.Pending && m.grants(e) && !e.alarmed && !m.objects(e) && answered < grantUses {
			m.move(e, call.Approved, "")
			e.answered, e.deadline = true, m.now+collect
			answered++
		}
	}
	return answered
}

// sendByGrant is the claim of a call that a grant has answered. It is judged as a new call would be.
func (m *model) sendByGrant(e *entry) {
	asks := m.rule.verdict == call.Ask
	e.alarmed = m.inDoubt(e)
	if e.alarmed || asks && !m.grants(e) {
		m.hold(e)
		return
	}
	if asks {
		m.grant.left--
	}
	m.send(e)
}

func (m *model) grants(e *entry) bool {
	return e.tool == post && e.amount == 1 && m.grant.left > 0 && m.now < m.grant.until && m.grant.definition == e.definition
}

// holder returns the other call that has e's key: one that failed only if all did.
func (m *model) holder(e *entry) *entry {
	has := func(other *entry) bool {
		return other != e && e.keyed() && other.tool == e.tool && other.invoice == e.invoice && other.counts()
	}
	if live := m.latest(func(other *entry) bool { return has(other) && other.state != call.Failed }); live != nil {
		return live
	}
	return m.latest(has)
}

func (m *model) used() (sum int) {
	for _, e := range m.entries {
		if e.tool == pay && e.counts() && !(e.state == call.Pending && e.overLimit) {
			sum += e.amount
		}
	}
	return sum
}

func (m *model) inDoubt(e *entry) bool {
	return m.latest(func(other *entry) bool {
		return other.tool == e.tool && other.state == call.Uncertain || other.disproved && other.request == e.request
	}) != nil
}

// shares reports whether a twin of e is no call of its own.
func (m *model) shares(e *entry) bool {
	switch e.trueState() {
	case call.Pending, call.Approved, call.Sending, call.Uncertain:
		return true
	case call.Rejected:
		return m.now < e.expiresAt
	case call.Succeeded, call.Failed, call.Happened:
		return !e.received && m.now < e.changedAt+expires
	}
	return false
}

// doubles reports whether a person must confirm that e is to be done again.
func (m *model) doubles(e *entry) bool {
	switch {
	case m.shares(e):
		return false
	case e.trueState() == call.NotHappened, e.trueState() == call.Happened && !e.received:
		return true
	}
	return e.tool == pay && m.now <= e.changedAt || e.received && m.now < e.receivedAt
}

// follow is an agent coming back for e.
func (m *model) follow(e *entry, claim bool) answer {
	if e.state == call.Sending {
		return answer{e, call.CodeDuplicate}
	}
	holder, unsigned := m.holder(e), len(e.signed) < m.needs(e)
	switch {
	case e.state != call.Approved || !claim:
	case m.objects(e), unsigned && !e.answered:
		m.move(e, call.Invalidated, call.CodePolicyChanged)
	case m.frozen:
		return answer{e, call.CodeFrozen}
	case e.pinned() && (!m.look() || e.definition != m.definition):
		m.move(e, call.Invalidated, call.CodeDefinitionChanged)
	case unsigned:
		m.sendByGrant(e)
	case e.tool == pay && e.draft != m.draft:
		m.move(e, call.Invalidated, call.CodeStalePreview)
	case e.quorum > 0 && !e.heldInDoubt && e.before != nil && e.before.trueState() == call.Happened && !e.beforeHappened:
		m.move(e, call.Invalidated, call.CodeDuplicate)
	case holder != nil && (holder.state != call.Failed || e.quorum > 0 && holder != e.repeats):
		m.move(e, call.Invalidated, call.CodeDuplicate)
	case e.quorum == 0 && (holder != nil || m.inDoubt(e)):
		e.repeats = holder
		m.hold(e)
	default:
		m.send(e)
	}
	return answer{e, e.code}
}

func (m *model) send(e *entry) {
	e.sent++
	switch {
	case e.tool == refund:
		m.move(e, call.Sending, "")
		e.deadline = m.now + reportBy
	case m.outcome == silent, m.outcome == call.Uncertain:
		m.move(e, call.Uncertain, call.CodeOutcomeUncertain)
		e.listening = m.outcome == silent
	default:
		m.move(e, m.outcome, "")
	}
}

func (m *model) receive(e *entry) {
	if !e.received && e.state.Sent() && e.state.Ended() {
		e.received, e.receivedAt = true, m.now
	}
}

// report is a requester saying what became of its intent. It reports whether that is taken.
func (m *model) report(e *entry, state call.State) bool {
	switch {
	case e.state == call.Sending && state == call.Uncertain:
		m.move(e, state, call.CodeOutcomeUncertain)
	case e.state == call.Sending:
		m.move(e, state, "")
		m.receive(e)
	case e.state == call.Uncertain, e.state == call.Happened, e.state == call.NotHappened:
		m.hearLate(e, state)
	default:
		return e.state == state
	}
	return true
}

// hearLate takes word of a call that was given up on. Only a server's word ends the doubt.
func (m *model) hearLate(e *entry, state call.State) {
	e.listening = false
	switch {
	case state != call.Succeeded:
	case e.state == call.Uncertain && e.tool != refund:
		m.move(e, call.Happened, "")
	case e.trueState() == call.NotHappened:
		m.move(e, call.NotHappened, "")
		e.disproved = true
	}
}

// look reports whether the server's definition is an accepted one. If not, every request for its tools ends.
func (m *model) look() bool {
	for _, e := range m.entries {
		if e.pinned() && e.state.Waiting() && !m.accepted[m.definition] {
			m.move(e, call.Invalidated, call.CodeDefinitionChanged)
		}
	}
	return m.accepted[m.definition]
}

// objects reports whether today's rule asks more of e than the one that held it.
func (m *model) objects(e *entry) bool {
	today := m.ruleFor(e.request)
	return today.verdict == call.Deny || today.quorum > e.quorum
}

func (m *model) needs(e *entry) int {
	if today := m.ruleFor(e.request); today.verdict == call.Ask {
		return today.quorum
	}
	return e.quorum
}

func (m *model) review(e *entry) {
	if e.state.Waiting() && m.objects(e) {
		m.move(e, call.Invalidated, call.CodePolicyChanged)
	}
}

// approve, reject and resolve report whether the decision is taken.
func (m *model) approve(e *entry, who string) bool {
	m.review(e)
	if !e.state.Waiting() || who == principal || m.now >= e.expiresAt || e.tool == refund && e.state == call.Approved {
		return false
	}
	e.signed[who] = m.now
	if e.state == call.Pending && len(e.signed) >= m.needs(e) {
		m.move(e, call.Approved, "")
		e.deadline = m.now + collect
		for _, at := range e.signed { // which is later only if the clock has been set back
			e.deadline = max(e.deadline, at+collect)
		}
	}
	return true
}

func (m *model) reject(e *entry, who string) bool {
	m.review(e)
	switch {
	case !e.state.Waiting():
		return false
	case e.state == call.Approved || who == principal:
		m.move(e, call.Withdrawn, call.CodeWithdrawn)
	default:
		m.move(e, call.Rejected, call.CodeRejected)
	}
	return true
}

func (m *model) resolve(e *entry, who string, state call.State) bool {
	m.review(e)
	if e.state != call.Uncertain && !(e.disproved && state == call.Happened) || who == principal {
		return false
	}
	m.move(e, state, "")
	return true
}

func (m *model) jump(by time.Duration) {
	m.now += by
	for _, e := range m.entries {
		switch {
		case m.now < e.deadline:
		case e.state.Waiting():
			m.move(e, call.Expired, call.CodeExpired)
		case e.state == call.Sending:
			m.move(e, call.Uncertain, call.CodeOutcomeUncertain)
		}
	}
}
