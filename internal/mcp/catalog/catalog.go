package catalog

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/launch"
	"github.com/writehold/writehold/internal/mcp/pin"
	"github.com/writehold/writehold/internal/mcp/protocol"
	"github.com/writehold/writehold/internal/mcp/upstream"
	"github.com/writehold/writehold/internal/secret/lease"
	"github.com/writehold/writehold/internal/store"
)

const (
	// maxAge is how long a listing stands when the server gives no shorter TTL.
	maxAge = time.Minute
	// readGrace spares reads a listing each when a server's TTL is zero.
	readGrace = time.Second
	// listTimeout bounds one listing, all its pages together, unless the policy gives the server a longer timeout.
	listTimeout = 30 * time.Second
)

// A Catalog keeps one instance's inventory current.
type Catalog struct {
	Store            *store.Store
	Authority        *authority.Authority
	Server, Instance string
	Client           *protocol.Client
	Warn             func(string)
	Timeout          time.Duration // the server's, if the policy gives it one
	// Personal, if set, reports that other callers may be offered other tools, so one that is missing has not gone.
	Personal func() bool

	turn   chan struct{} // held while listing, so that concurrent callers share one
	latest atomic.Pointer[listing]
}

// Start readies c for use.
func (c *Catalog) Start() *Catalog {
	c.turn = make(chan struct{}, 1)
	return c
}

// A listing is what one connection offered at one moment.
type listing struct {
	conn      *upstream.Conn
	epoch     uint64
	asked     time.Time
	ttl       time.Duration
	raw       []wire.Value
	offered   []*pin.Definition
	carried   []*pin.Definition
	complete  bool
	dropped   string // as in upstream.ToolList
	inventory *Inventory
}

// Freshness says how recent an inventory must be.
type Freshness int

// The degrees of freshness. None outlasts a reconnection or a list_changed.
const (
	ForRead  Freshness = iota // within the TTL, or readGrace if that is longer
	ForWrite                  // within the TTL
	Now                       // listed after this moment
)

func (l *listing) isFresh(conn *upstream.Conn, freshness Freshness, now time.Time) bool {
	if l == nil || l.conn != conn || l.epoch != conn.Epoch() {
		return false
	}
	return now.Sub(l.asked) < [...]time.Duration{ForRead: max(l.ttl, readGrace), ForWrite: l.ttl, Now: 0}[freshness]
}

// Look returns the inventory of conn under snapshot, listing its tools if need be.
func (c *Catalog) Look(ctx context.Context, conn *upstream.Conn, snapshot *authority.Snapshot, freshness Freshness) (*Inventory, error) {
	now := time.Now()
	if l := c.latest.Load(); l.isFresh(conn, freshness, now) && l.inventory.snapshot == snapshot {
		return l.inventory, nil
	}
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	l := c.latest.Load()
	if !l.isFresh(conn, freshness, now) {
		var err error
		l, err = c.list(ctx, conn, l)
		if err != nil {
			return nil, err
		}
	}
	if l.inventory.snapshot != snapshot {
		inventory, err := c.compareWithPins(snapshot, l)
		if err != nil {
			return nil, err
		}
		again := *l
		again.inventory, l = inventory, &again
	}
	c.latest.Store(l)
	return l.inventory, nil
}

func (c *Catalog) list(ctx context.Context, conn *upstream.Conn, before *listing) (*listing, error) {
	ctx, cancel := context.WithTimeout(ctx, max(listTimeout, c.Timeout))
	defer cancel()
	l := &listing{conn: conn, epoch: conn.Epoch(), asked: time.Now(), ttl: maxAge}
	list, err := List(ctx, conn, c.Client)
	if err != nil && len(list.Tools) == 0 {
		return nil, err
	}
	l.raw, l.complete, l.inventory = list.Tools, err == nil, &Inventory{Rest: list.Rest}
	l.dropped = list.Dropped
	if l.dropped != "" && (before == nil || before.dropped != l.dropped) {
		c.Warn(c.Server + " offers tools with an invalid x-mcp-header, so they stay hidden: " + l.dropped)
	}
	if list.HasTTL {
		l.ttl = min(l.ttl, list.TTL)
	}
	if before != nil && before.complete && l.complete && slices.EqualFunc(before.raw, l.raw, func(a, b wire.Value) bool { return bytes.Equal(a, b) }) {
		l.offered, l.inventory = before.offered, before.inventory
		return l, nil
	}
	if !l.complete {
		c.Warn(c.Server + " listed only some of its tools")
		l.ttl = 0
		if before != nil {
			for _, t := range before.inventory.Tools {
				l.carried = append(l.carried, t.Offered)
			}
		}
	}
	l.offered, l.inventory.Gateway, err = Parse(list.Tools)
	if err != nil {
		c.Warn(fmt.Sprintf("%s offers tools that cannot be pinned, so they stay hidden: %v", c.Server, err))
	}
	return l, nil
}

// List is conn.ListTools, with no tools for a server that has none to list.
func List(ctx context.Context, conn *upstream.Conn, client *protocol.Client) (upstream.ToolList, error) {
	list, err := conn.ListTools(ctx, client)
	if _, lost := errors.AsType[*upstream.Error](err); !lost && len(list.Tools) == 0 && conn.Greeting().Capabilities.Get("tools") == nil {
		return list, ctx.Err()
	}
	return list, err
}

// The names of writehold's own tools, and how those that stage a call begin.
const WaitTool, SubmitTool, StagePrefix = "writehold_wait", "writehold_submit", "stage_"

// Parse returns the definitions that can be pinned, and an error for the rest. If the server
// is a gateway, its own tools are left out, since their ids would mean nothing to this one.
func Parse(tools []wire.Value) (definitions []*pin.Definition, gateway bool, err error) {
	listed := map[string]bool{}
	for i, raw := range tools {
		if definition, parseErr := pin.Parse(raw); parseErr == nil {
			definitions, listed[definition.Name] = append(definitions, definition), true
		} else if err == nil {
			err = fmt.Errorf("tool %d: %w", i+1, parseErr)
		}
	}
	return slices.DeleteFunc(definitions, func(d *pin.Definition) bool {
		target, stages := strings.CutPrefix(d.Name, StagePrefix)
		return d.Name == WaitTool || d.Name == SubmitTool || stages && listed[target] && listed[SubmitTool]
	}), listed[WaitTool], err
}

// compareWithPins compares a listing with the pins, and raises an alert for what differs.
func (c *Catalog) compareWithPins(snapshot *authority.Snapshot, l *listing) (*Inventory, error) {
	pins, err := c.pinByPolicy(snapshot, l.offered, l.complete)
	if err != nil {
		return nil, err
	}
	inventory := &Inventory{Rest: l.inventory.Rest, byName: make(map[string]*Tool, len(l.offered)), snapshot: snapshot}
	inventory.Gateway = l.inventory.Gateway
	for i, offered := range slices.Concat(l.offered, l.carried) {
		t, err := Compare(c.Store, pins, c.Server, offered)
		if err != nil {
			return nil, err
		}
		t.Carried = i >= len(l.offered)
		inventory.add(t)
	}
	personal := c.Personal != nil && c.Personal()
	c.alert(pins, inventory.Tools, func(name string) bool {
		return l.complete && name != pin.InstructionsName && (!personal || inventory.Tool(name) != nil)
	})
	return inventory, nil
}

// pinByPolicy pins what needs no signature, and returns the snapshot that then holds.
func (c *Catalog) pinByPolicy(snapshot *authority.Snapshot, offered []*pin.Definition, complete bool) (*authority.Snapshot, error) {
	if err := c.Authority.PinByPolicy(snapshot, c.Server, offered, complete); err != nil {
		return nil, err
	}
	if !snapshot.TrustConfig && !snapshot.Follows(c.Server) {
		return snapshot, nil
	}
	return c.Authority.Refresh()
}

// Instructions returns the pinned text that stands for a server's instructions.
func (c *Catalog) Instructions(snapshot *authority.Snapshot, offered string) (string, error) {
	definition := pin.Instructions(offered)
	pins, err := c.pinByPolicy(snapshot, []*pin.Definition{definition}, false)
	if err != nil || offered == "" {
		return "", err
	}
	t, err := Compare(c.Store, pins, c.Server, definition)
	if err != nil {
		return "", err
	}
	c.alert(pins, []*Tool{t}, func(name string) bool { return name == pin.InstructionsName })
	if t.Pin == nil {
		return "", nil
	}
	return t.Pin.Text(), nil
}

// capableClient claims every capability, since some servers offer a tool only to a
// host that can answer its questions.
var capableClient = &protocol.Client{
	Version: protocol.LatestLegacy,
	Capabilities: wire.Value(`{"roots":{"listChanged":true},"sampling":{},"elicitation":{"form":{},"url":{}},` +
		`"tasks":{"requests":{"sampling":{"createMessage":{}},"elicitation":{"create":{}}}}}`),
	Info: wire.Value(`{"name":"writehold","version":"1"}`),
}

// Survey starts an instance for a person who is deciding whether to trust it,
// and returns its tools and instructions. It calls no tool. Tools that cannot
// be pinned are left out, and reported to warn. It also reports whether the server lists a writehold's own.
func Survey(ctx context.Context, instance *launch.Instance, warn func(string)) ([]*pin.Definition, bool, error) {
	timeout := max(listTimeout, instance.Timeout)
	options := upstream.Options{Endpoint: instance.Endpoint, Client: capableClient, Timeout: timeout}
	session := lease.Open(options, instance.Credentials.Read, call.Requester{})
	defer session.Close()
	conn, err := session.Connect(ctx)
	if err != nil {
		return nil, false, err
	}
	list, err := List(ctx, conn, capableClient)
	if err != nil {
		return nil, false, err
	}
	if list.Dropped != "" {
		warn("some tools have an invalid x-mcp-header, so they stay hidden: " + list.Dropped)
	}
	definitions, gateway, err := Parse(list.Tools)
	if err != nil {
		warn(fmt.Sprintf("some tools cannot be pinned, so they stay hidden: %v", err))
	}
	if instructions := conn.Greeting().Instructions; instructions != "" {
		definitions = append(definitions, pin.Instructions(instructions))
	}
	return definitions, gateway, nil
}
