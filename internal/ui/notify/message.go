package notify

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/approval/grant"
	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/escape"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/catalog"
	"github.com/writehold/writehold/internal/secret/mint"
	"github.com/writehold/writehold/internal/store"
)

// A message is what a channel is given to send: ids, names and `show` fields.
type message struct {
	store.Notice
	link string // to the web inbox; empty if there is none

	call       *call.Call
	reused     *call.Call           // whose change token came a second time
	account    []string             // who has decided what about call, and where it stands
	grant      *grant.View          // that waits for a signature
	delegation *approval.Delegation // that has just been made
	shown      wire.Object
	tools      []string   // that are new or changed
	parts      []*message // of a digest
	buttons    buttons
}

// compose returns the one message for those notices that are still true, or nil.
func (n *notifier) compose(notices []store.Notice, to channel) (*message, error) {
	snapshot, err := n.Approvals.Authority.Current()
	if err != nil {
		return nil, err
	}
	inbox := cmp.Or(snapshot.File.Notify.InboxURL, n.Inbox())
	var parts []*message
	told := map[string]bool{}
	for _, notice := range notices {
		if told[notice.Subject] {
			continue
		}
		m, err := n.describe(snapshot, notice, inbox)
		if err != nil {
			return nil, err
		}
		// Where a message is rewritten, only the end of a call that nobody stayed for is worth another.
		if m != nil && (!m.tellsEnd() || !to.rewrites || m.call.SendNow) {
			parts, told[notice.Subject] = append(parts, m), true
		}
	}
	switch {
	case len(parts) == 0:
		return nil, nil
	case len(parts) > 1:
		// Only the first few are listed, so those that need a person come first.
		ended := slices.DeleteFunc(slices.Clone(parts), func(m *message) bool { return !m.tellsEnd() })
		parts = append(slices.DeleteFunc(parts, (*message).tellsEnd), ended...)
		return &message{parts: parts, link: inbox}, nil
	}
	m := parts[0]
	if m.call != nil {
		m.account, err = n.Approvals.Account(m.call)
		if err != nil {
			return nil, err
		}
	}
	if to.buttons && m.call != nil && m.call.State == call.Pending {
		k, err := approval.Open(n.store.Reader, snapshot, m.call)
		if err == nil {
			m.shown, m.buttons = k.Shown(), n.buttonsFor(k)
		} else if !errors.Is(err, approval.ErrErased) {
			return nil, err
		}
	}
	return m, nil
}

func (n *notifier) describe(snapshot *authority.Snapshot, notice store.Notice, inbox string) (m *message, err error) {
	m = &message{Notice: notice, link: inbox}
	if notice.Event == store.NoticeDefinition {
		tools, err := catalog.Unaccepted(n.store, snapshot, notice.Subject)
		if len(tools) == 0 {
			return nil, err
		}
		for _, t := range tools {
			m.tools = append(m.tools, t.Offered.Name)
		}
		return m, nil
	}
	if notice.Event == store.NoticeGrant {
		return n.describeGrant(m)
	}
	if notice.Event == store.NoticeDelegated {
		m.delegation, err = approval.LoadDelegation(n.store.Reader, snapshot, notice.Subject)
		if m.delegation == nil || m.delegation.Idle != "" || !call.Now().Before(m.delegation.Until) {
			return nil, err
		}
		return m, nil
	}
	if inbox != "" {
		m.link += "/calls/" + mint.CallOf(notice.Subject) // which is a call's id, or a token's
	}
	if notice.Event == store.NoticeTokenReused {
		m.reused, err = n.store.Call(mint.CallOf(notice.Subject))
		return m, err
	}
	m.call, err = n.store.Call(notice.Subject)
	if errors.Is(err, store.ErrUnknownCall) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	needsPerson := m.call.NeedsResolving() || m.call.State == call.Pending && !m.call.Overdue(call.Now())
	if !needsPerson && notice.Event != eventMoved && !m.tellsEnd() {
		return nil, nil
	}
	m.shown, _ = wire.ParseObject(m.call.Shown) // it is empty if the tool shows nothing
	return m, nil
}

func (m *message) tellsEnd() bool { return m.Event == store.NoticeEnded }

const (
	maxName   = 100 // bytes of a name in a message
	maxListed = 5   // tools, or parts of a digest
)

// title is one line that begins with writehold's own words.
func (m *message) title() string {
	switch {
	case m.parts != nil:
		return digestTitle(m.parts)
	case m.Event == eventTest:
		return "writehold: this channel works"
	case m.reused != nil:
		return "Change token used twice: " + name(m.reused.Server) + "." + name(m.reused.Tool)
	case m.grant != nil:
		return "Grant needs a signature: " + name(m.grant.Server) + "." + name(m.grant.Tool)
	case m.delegation != nil:
		return "Delegated: " + name(m.delegation.To) + " decides for " + name(m.delegation.From)
	case m.call == nil:
		return "Tool definitions changed: " + name(m.Subject)
	}
	what := "Approval needed"
	switch state := m.call.State; {
	case state == call.Uncertain:
		what = "Outcome uncertain"
	case state != call.Pending:
		what = approval.StateText(m.call)
	case m.Event == eventReminder:
		what = "Still waiting"
	case m.Event == eventAdded:
		what = "Escalated"
	case m.Event == eventEscalated:
		what = "About to expire"
	}
	if m.call.Risky && m.call.State == call.Pending {
		what += " (risky)"
	}
	return what + ": " + name(m.call.Server) + "." + name(m.call.Tool)
}

func digestTitle(parts []*message) string {
	waiting := len(slices.DeleteFunc(slices.Clone(parts), (*message).tellsEnd))
	waits := fmt.Sprintf("%d things wait for a person", waiting)
	if waiting == 1 {
		waits = "1 thing waits for a person"
	}
	switch ended := phrase.Count(len(parts)-waiting, "call") + " ended"; waiting {
	case 0:
		return "writehold: " + ended
	case len(parts):
		return "writehold: " + waits
	default:
		return "writehold: " + waits + ", and " + ended
	}
}

// fields are the `show` fields, one to a line. A value stays JSON, so that it
// cannot pass for another line.
func fields(shown wire.Object) (lines []string) {
	for _, field := range shown {
		lines = append(lines, name(field.Name)+": "+plain(string(field.Value)))
	}
	return lines
}

// lines are the body without the fields.
func (m *message) lines() (lines []string) {
	switch {
	case m.parts != nil:
		return listed(m.parts, (*message).title)
	case m.Event == eventTest:
		return []string{"Nothing waits for you. This came from: writehold notify test"}
	case m.reused != nil:
		return []string{"The second use was refused. Something besides the gateway has had the token.", "See: writehold trace " + m.reused.ID}
	case m.grant != nil:
		return grantLines(m.grant)
	case m.delegation != nil:
		return []string{"Until " + phrase.Time(m.delegation.Until) + ", also on the calls that wait already."}
	case m.call == nil:
		return append([]string{"New or changed, until an admin reviews them with: writehold pins"}, listed(m.tools, name)...)
	}
	c := m.call
	lines = append(lines, fmt.Sprintf("Call %s by %s, for %s", c.ID, name(c.Agent), name(c.For)))
	if c.State == call.Pending {
		lines = append(lines, "Expires "+phrase.Time(c.ExpiresAt))
	}
	for _, line := range m.account {
		lines = append(lines, plain(line))
	}
	return lines
}

// body is the whole text for a channel that takes at most limit bytes.
func (m *message) body(limit int) string {
	return cut(strings.Join(slices.Concat(m.lines(), fields(m.shown)), "\n"), limit)
}

func listed[T any](items []T, line func(T) string) (lines []string) {
	for _, item := range items[:min(len(items), maxListed)] {
		lines = append(lines, line(item))
	}
	if len(items) > maxListed {
		lines = append(lines, fmt.Sprintf("and %d more", len(items)-maxListed))
	}
	return lines
}

func name(text string) string { return cut(plain(text), maxName) }

// Notifiers make a link of whatever looks like a URL. Each escape here is
// JSON's, so a shown value keeps its meaning.
var unmark = strings.NewReplacer("://", `:\/\/`, "www.", `www\u002e`, "<", `\u003c`, ">", `\u003e`,
	"&lt;", `\u0026lt;`, "&gt;", `\u0026gt;`, "&amp;", `\u0026amp;`, "&#", `\u0026#`)

// plain makes foreign text one line with no hidden characters, tags, mentions or URLs.
func plain(text string) string { return unmark.Replace(escape.Line(text)) }

func cut(text string, limit int) string {
	const mark = "… (cut short)"
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit-len(mark)], "") + mark
}

func testMessage(link string) *message {
	return &message{Notice: store.Notice{ID: call.NewID(), Event: eventTest}, link: link}
}
