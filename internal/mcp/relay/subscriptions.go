package relay

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/protocol"
)

const (
	maxSubscriptions = 10_000 // resources, for one link
	unsubscribeWait  = 10 * time.Second
)

// A subscriber is a session, and the URI by which it knows a resource.
type subscriber struct {
	session *session
	uri     string
}

// subscribe asks the gate for every subscriber, since its answer may depend on
// who asks. To a server, subscribing twice is subscribing once.
func (l *link) subscribe(ctx context.Context, who subscriber, r *protocol.Request) protocol.Reply {
	uri := r.Params.Text("uri")
	l.subscribing.Lock()
	defer l.subscribing.Unlock()
	// Noted first, because an update may come before the server's answer.
	added, room := l.addSubscriber(uri, who)
	if !room {
		return protocol.Failure(wire.CodeInvalidRequest, fmt.Sprintf("over the limit of %d subscriptions; unsubscribe from some", maxSubscriptions))
	}
	reply := who.session.forward(ctx, l, r)
	if reply.Error != nil && added {
		l.removeSubscriber(uri, who)
	}
	return reply
}

// unsubscribe tells the server only when nobody is left.
func (l *link) unsubscribe(ctx context.Context, who subscriber, r *protocol.Request) protocol.Reply {
	l.subscribing.Lock()
	defer l.subscribing.Unlock()
	if othersLeft := l.removeSubscriber(r.Params.Text("uri"), who); othersLeft {
		return protocol.Empty
	}
	return who.session.forward(ctx, l, r)
}

func (l *link) unsubscribeAll(s *session) {
	held := map[subscriber]string{}
	l.mu.Lock()
	for uri, subscribers := range l.subscriptions {
		for who := range subscribers {
			if who.session == s {
				held[who] = uri
			}
		}
	}
	l.mu.Unlock()
	if len(held) == 0 {
		return
	}
	go func() {
		ctx, cancel := context.WithTimeout(l.ctx, unsubscribeWait)
		defer cancel()
		for who, uri := range held {
			params := wire.Single("uri", wire.String(uri))
			r := &protocol.Request{Method: "resources/unsubscribe", Params: params, Client: s.peer.Client}
			l.unsubscribe(ctx, who, r).GiveReceipt(true)
		}
	}()
}

func (l *link) addSubscriber(uri string, who subscriber) (added, room bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.subscriptions[uri] == nil {
		if len(l.subscriptions) == maxSubscriptions {
			return false, false
		}
		l.subscriptions[uri] = map[subscriber]bool{}
	}
	added = !l.subscriptions[uri][who]
	l.subscriptions[uri][who] = true
	return added, true
}

func (l *link) removeSubscriber(uri string, who subscriber) (othersLeft bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.subscriptions[uri], who)
	if len(l.subscriptions[uri]) == 0 {
		delete(l.subscriptions, uri)
	}
	return l.subscriptions[uri] != nil
}

// notifySubscribers also tells those who subscribed to a parent of the
// resource, as the specification allows a server to expect.
func (l *link) notifySubscribers(params wire.Object) {
	updated := params.Text("uri")
	audience := map[subscriber]bool{}
	l.mu.Lock()
	for uri, subscribers := range l.subscriptions {
		rest, ok := strings.CutPrefix(updated, uri)
		if !ok || rest != "" && !strings.HasSuffix(uri, "/") && !strings.ContainsAny(rest[:1], "/?#") {
			continue
		}
		for who := range subscribers {
			audience[subscriber{who.session, who.uri + rest}] = true
		}
	}
	l.mu.Unlock()
	for who := range audience {
		if who.session.frozen(l.server) == nil {
			who.session.peer.Host.Notify("notifications/resources/updated", withText(params, "uri", who.uri))
		}
	}
}
