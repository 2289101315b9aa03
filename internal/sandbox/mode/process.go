package mode

import (
	"cmp"
	"context"
	"net"
	"net/http"
	"net/netip"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/store"
)

// A Process is what one gateway knows of its own reach.
type Process struct {
	store *store.Store
	owner string
	cause atomic.Pointer[call.Cause] // nil unless something about this process makes it advisory
	// others is what the weakest gateway on the store said at the last Compare. All have the same secrets.
	others atomic.Pointer[call.Cause]
	box    *Box // nil except under exec
	known  atomic.Pointer[causes]
}

// causes are those that lie in one policy, by server.
type causes struct {
	file *config.File
	of   sync.Map
}

// NewProcess returns the Process of the gateway that is enlisted as owner. One
// that serves tells the store, for status and the inbox.
func NewProcess(s *store.Store, owner string, serving, anonymous bool) *Process {
	p := &Process{store: s, owner: owner}
	switch {
	case !serving:
		p.cause.Store(new(call.CauseRun))
		return p
	case anonymous:
		p.cause.Store(new(call.CauseAnonymous))
	case slices.ContainsFunc(s.Files(), openToAll):
		p.cause.Store(new(call.CauseReadableSecret))
	}
	p.publish()
	return p
}

// NewExec returns the Process of a gateway whose only agent is in box.
func NewExec(s *store.Store, owner string, box Box) *Process {
	p := &Process{store: s, owner: owner, box: &box}
	p.publish()
	p.Compare()
	return p
}

// Weaken makes every server advisory for as long as this process runs.
func (p *Process) Weaken(cause call.Cause) {
	if cause != "" && p.cause.CompareAndSwap(nil, &cause) {
		p.publish()
	}
}

// Of returns why a call to a server that this process makes now is advisory, if it is.
func (p *Process) Of(file *config.File, name string) call.Cause {
	known := p.known.Load()
	if known == nil || known.file != file {
		known = &causes{file: file}
		p.known.Store(known)
	}
	cause, found := known.of.Load(name)
	if !found {
		cause = inPolicy(file, name, p.box)
		known.of.Store(name, cause)
	}
	if cause == call.CauseExposedSecret {
		p.Weaken(call.CauseExposedSecret) // status cannot see this box, and the agent may keep what it has read
	}
	return cmp.Or(cause.(call.Cause), p.Cause())
}

// Cause returns what about this process, or another on its store, keeps every server from being enforced.
func (p *Process) Cause() call.Cause {
	return *cmp.Or(p.cause.Load(), p.others.Load(), new(call.Cause))
}

// Compare looks at the other gateways on the store. If it cannot, what it last saw stands.
func (p *Process) Compare() {
	if p.own() != "" {
		return
	}
	if cause, _, err := inGateways(p.store); err == nil && cause != call.CauseNotServing {
		p.others.Store(&cause)
	}
}

func (p *Process) own() call.Cause { return *cmp.Or(p.cause.Load(), new(call.Cause)) }

func (p *Process) publish() {
	write := func(tx *store.Tx) error {
		if p.box != nil {
			return tx.SetServing(p.owner, cmp.Or(p.own(), confining))
		}
		return tx.SetServing(p.owner, p.own())
	}
	if p.store.Update(write) != nil {
		p.store.Later(write)
	}
}

type peerKey struct{}

// Watch readies server for NoteAgent.
func (p *Process) Watch(server *http.Server) {
	server.ConnContext = func(ctx context.Context, conn net.Conn) context.Context {
		return context.WithValue(ctx, peerKey{}, sync.OnceFunc(func() {
			p.Weaken(ofPeer(addressOf(conn.RemoteAddr()), addressOf(conn.LocalAddr()), os.Geteuid(), socketOwner))
		}))
	}
}

// NoteAgent finds out who is at the other end of a request that comes as an agent's. An agent that could read
// the credential once may still have it, so the process then stays advisory. Where a person's command or
// browser runs says nothing of what agents can reach.
func (p *Process) NoteAgent(request context.Context) {
	if p.own() != "" {
		return
	}
	if judge, watched := request.Value(peerKey{}).(func()); watched {
		judge()
	} else {
		p.Weaken(call.CauseUnknownUser)
	}
}

func addressOf(address net.Addr) netip.AddrPort {
	tcp, _ := address.(*net.TCPAddr)
	return plain(tcp.AddrPort())
}

// plain gives an address one spelling.
func plain(a netip.AddrPort) netip.AddrPort {
	return netip.AddrPortFrom(a.Addr().Unmap().WithZone(""), a.Port())
}

// ofPeer judges the far end of a connection. Of another machine nothing can be known.
func ofPeer(peer, own netip.AddrPort, ownUser int, owner func(from, to netip.AddrPort) (user int, known bool)) call.Cause {
	if peer.IsValid() && !peer.Addr().IsLoopback() && peer.Addr() != own.Addr() {
		return ""
	}
	switch user, known := owner(peer, own); {
	case !known:
		return call.CauseUnknownUser
	case user == ownUser || user == 0:
		return call.CauseSameUser
	}
	return ""
}
