package relay

import (
	"cmp"
	"context"
	"os"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/protocol"
)

func (s *session) origin(ctx context.Context, r *protocol.Request) call.Origin {
	s.hostOnce.Do(func() {
		info := wire.ObjectOf(s.peer.Client.Info)
		s.hostName, s.hostVersion = info.Text("name"), info.Text("version")
	})
	onStdio := s.peer.RunID != ""
	from := call.Origin{Requester: s.peer.Requester, RunID: s.peer.RunID}
	if !onStdio {
		from = s.relay.servers.Gate.OriginOf(ctx, s.peer.Requester)
	}
	from.Host = hostIDs(r.Params.Object("_meta"), onStdio)
	from.Host.Name, from.Host.Version = s.hostName, s.hostVersion
	return from
}

// hostIDs finds the ids that Claude Code and Codex put in a request's _meta.
func hostIDs(meta wire.Object, onStdio bool) call.Host {
	if id := meta.Text("claudecode/toolUseId"); id != "" {
		host := call.Host{Call: id}
		// Claude Code names its conversation only to the processes that it starts. A
		// `serve`, or another host, started from its shell merely inherits the name.
		if onStdio {
			host.Conversation = os.Getenv("CLAUDE_CODE_SESSION_ID")
		}
		return host
	}
	turn := meta.Object("x-codex-turn-metadata")
	return call.Host{
		Conversation: cmp.Or(meta.Text("threadId"), turn.Text("thread_id"), meta.Text("sessionId"), turn.Text("session_id")),
		Call:         meta.Text("callId"),
		ParentRun:    turn.Text("parent_thread_id"),
	}
}
