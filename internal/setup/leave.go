package setup

import (
	"fmt"
	"slices"

	"github.com/writehold/writehold/internal/setup/hosts"
)

// Leave takes out of the plan every entry for which why has an answer.
func (p *Plan) Leave(why func(*Launch, *hosts.Entry) string) {
	p.Launches = slices.DeleteFunc(p.Launches, func(l *Launch) bool {
		var kept []*hosts.Entry
		for _, e := range l.Entries {
			if because := why(l, e); because != "" {
				p.Left = append(p.Left, Left{e, because})
			} else {
				kept = append(kept, e)
			}
		}
		l.Entries = kept
		return len(kept) == 0
	})
}

// LeaveDistrusted is for a set-up that nobody reviews. It takes out the entries
// that went through writehold and are no longer trusted, as a person may have meant that.
func (p *Plan) LeaveDistrusted() {
	p.Leave(func(l *Launch, e *hosts.Entry) string {
		if e.Wrapped != nil && (!l.Trusted || !p.anchored(e.Wrapped.Flags)) {
			return "its trust was revoked, or its launch or state folder has changed; run `writehold init` without --yes"
		}
		return ""
	})
}

// SharedFiles returns the plan's host files that git tracks.
func (p *Plan) SharedFiles() []*hosts.File {
	return slices.DeleteFunc(p.Files(), func(f *hosts.File) bool { return !Shared(f) })
}

// LeaveFiles takes out every entry of those files.
func (p *Plan) LeaveFiles(files []*hosts.File, why string) {
	p.Leave(func(_ *Launch, e *hosts.Entry) string {
		if slices.ContainsFunc(files, func(f *hosts.File) bool { return f.Path == e.File.Path }) {
			return why
		}
		return ""
	})
}

// LeaveUnchosen takes out the untrusted launches that the person did not agree to start.
func (p *Plan) LeaveUnchosen(chosen []*Launch) {
	p.Leave(func(l *Launch, _ *hosts.Entry) string {
		if !l.Trusted && !slices.Contains(chosen, l) {
			return "you did not start it"
		}
		return ""
	})
}

// markOf stands for an entry as it is written now.
func markOf(e *hosts.Entry) string {
	return endpointOf(fmt.Sprint(e.File.Path, e.Project, e.Key, e.Display(), e.DisplayEnv()))
}

// RememberFailed notes which entries Survey could not list, so that doctor does not simply advise another init.
// Before there is a store it writes nothing, since init then promises that nothing was changed.
func (p *Plan) RememberFailed() error {
	m := p.recall()
	before := slices.Clone(m.Failed)
	for _, e := range hosts.Find(p.Machine, p.From...).Entries() { // as on disk, without the versions that were offered
		same := func(other *hosts.Entry) bool {
			return other.File.Path == e.File.Path && other.Project == e.Project && other.Key == e.Key
		}
		m.Failed = slices.DeleteFunc(m.Failed, func(mark string) bool { return mark == markOf(e) })
		if slices.ContainsFunc(p.failed, same) {
			m.Failed = append(m.Failed, markOf(e))
		}
	}
	if slices.Equal(before, m.Failed) || !HasStore(p.State) {
		return nil
	}
	return p.remember(m)
}

// LeaveFailed takes out the launches whose tools Survey could not list.
func (p *Plan) LeaveFailed() {
	// `login` needs a policy in force.
	listed := func(l *Launch) bool { return l.Err == nil }
	willHavePolicy := p.InForce.Anchor != "" || slices.ContainsFunc(p.Launches, listed)
	p.Leave(func(l *Launch, e *hosts.Entry) string {
		switch {
		case l.Err == nil:
			return ""
		case l.Err != ErrNeedsLogin:
			p.failed = append(p.failed, e)
			return l.Err.Error()
		case willHavePolicy && l.LoginCommand() != "":
			return "it needs a login; run this, and then `writehold init` again:\n" + l.LoginCommand()
		}
		return "it needs a login, which `writehold init` offers in a terminal"
	})
}
