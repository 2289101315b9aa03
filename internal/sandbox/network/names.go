package network

import (
	"container/list"
	"net"
	"net/netip"
	"strings"
	"sync"

	"golang.org/x/net/dns/dnsmessage"
)

// The addresses come from the block for benchmarks, which no real host has. Programs
// that guard against requests to loopback and private addresses mostly let it pass.
var (
	boxAddress  = netip.AddrFrom4([4]byte{198, 19, 0, 2})
	nameServer  = netip.AddrFrom4([4]byte{198, 19, 0, 1})
	boxAddress6 = netip.AddrFrom16([16]byte{0x20, 0x01, 0, 2, 15: 2})
)

// maxNames is how many names have an address at one time. They fill 198.18.0.0/16, less each .0 and .255.
const maxNames = 256 * 254

// names gives each name an address, and asks nobody: a lookup outside would carry the name out before any verdict.
type names struct {
	mu        sync.Mutex
	recent    list.List // of *lease, the last to be asked for or dialled first
	byName    map[string]*list.Element
	byAddress map[netip.Addr]*list.Element
}

type lease struct {
	name    string
	address netip.Addr
}

// address returns name's address. When none is free, it takes the one that has gone unused for longest.
func (n *names) address(name string) netip.Addr {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.byName == nil {
		n.byName, n.byAddress = map[string]*list.Element{}, map[netip.Addr]*list.Element{}
	}
	element, count := n.byName[name], n.recent.Len()
	switch {
	case element != nil:
	case count < maxNames:
		address := netip.AddrFrom4([4]byte{198, 18, byte(count / 254), byte(count%254 + 1)})
		element = n.recent.PushFront(&lease{address: address})
		n.byAddress[address] = element
	default:
		element = n.recent.Back()
		delete(n.byName, element.Value.(*lease).name)
	}
	n.byName[name] = element
	n.recent.MoveToFront(element)
	given := element.Value.(*lease)
	given.name = name
	return given.address
}

// endpoint returns what a program meant by dialling an address: a name, or else the address itself.
func (n *names) endpoint(dialled netip.AddrPort) endpoint {
	n.mu.Lock()
	defer n.mu.Unlock()
	element := n.byAddress[dialled.Addr()]
	if element == nil {
		return endpoint{dialled.Addr().String(), dialled.Port()}
	}
	n.recent.MoveToFront(element)
	return endpoint{element.Value.(*lease).name, dialled.Port()}
}

// serve answers queries until conn is closed. Each answer fits a datagram, so no resolver needs TCP.
func (n *names) serve(conn net.PacketConn) {
	query := make([]byte, 4096)
	for {
		size, from, err := conn.ReadFrom(query)
		if err != nil {
			return
		}
		if answer := n.answer(query[:size]); answer != nil {
			conn.WriteTo(answer, from)
		}
	}
}

// answer returns nil for what is no query.
func (n *names) answer(query []byte) []byte {
	var parser dnsmessage.Parser
	asked, err := parser.Start(query)
	if err != nil || asked.Response {
		return nil
	}
	reply := dnsmessage.Message{Header: dnsmessage.Header{
		ID: asked.ID, OpCode: asked.OpCode, Response: true, Authoritative: true,
		RecursionDesired: asked.RecursionDesired, RecursionAvailable: true,
	}}
	question, err := parser.Question()
	if err != nil || asked.OpCode != 0 {
		reply.RCode = dnsmessage.RCodeFormatError
	} else {
		reply.Questions = []dnsmessage.Question{question}
		reply.Answers, reply.RCode = n.records(question)
	}
	packed, _ := reply.Pack()
	return packed
}

func (n *names) records(q dnsmessage.Question) ([]dnsmessage.Resource, dnsmessage.RCode) {
	name, ok := hostName(q.Name.String())
	if !ok || strings.HasSuffix(name, ".invalid") || strings.HasSuffix(name, ".arpa") && q.Type == dnsmessage.TypePTR {
		return nil, dnsmessage.RCodeNameError
	}
	record := dnsmessage.Resource{Header: dnsmessage.ResourceHeader{Name: q.Name, Class: dnsmessage.ClassINET, TTL: 60}}
	local := loopbacksOf(name) != nil
	switch {
	case q.Type == dnsmessage.TypeA && local:
		record.Body = &dnsmessage.AResource{A: loopbacks[0].As4()}
	case q.Type == dnsmessage.TypeAAAA && local:
		record.Body = &dnsmessage.AAAAResource{AAAA: loopbacks[1].As16()}
	case q.Type == dnsmessage.TypeA:
		record.Body = &dnsmessage.AResource{A: n.address(name).As4()}
	default:
		return nil, dnsmessage.RCodeSuccess
	}
	return []dnsmessage.Resource{record}, dnsmessage.RCodeSuccess
}

// hostName returns a name in its one spelling. Only such names are safe in a terminal and in a line of policy.
func hostName(text string) (name string, ok bool) {
	odd := strings.ContainsFunc(text, func(r rune) bool {
		return !('a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || strings.ContainsRune("-_.", r))
	})
	name = strings.ToLower(strings.TrimSuffix(text, "."))
	return name, !odd && name != ""
}
