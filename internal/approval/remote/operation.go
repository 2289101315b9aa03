package remote

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/go-json-experiment/json"

	"github.com/writehold/writehold/internal/approval"
)

// An Operation is what a command asks of a store. It is written once: the command runs it on this machine's store,
// or has a gateway run it. In and Out travel as JSON.
type Operation[In, Out any] struct {
	Name string // the last part of its path
	For  Role
	Run  func(context.Context, Asker, In) (Out, error)
}

// An Asker is who asks for an operation, and the store that they ask.
type Asker struct {
	approval.Access // its Snapshot is what is in force
	Service         approval.Service
	Origin          string // the gateway's public address, if it knows one
}

// Local reports whether the command has opened the store itself. Whoever can do that has every role.
func (a Asker) Local() bool { return a.Via == approval.ViaOSUser }

// A Role says who may ask a gateway for an operation. The zero Role is nobody's.
type Role struct {
	who     string
	has     func(approval.Access) bool
	keyless bool
}

// The roles. An operation for Members must itself keep to what Access lets each of them see.
var (
	Members   = Role{who: "people with a key", has: func(approval.Access) bool { return true }}
	Approvers = Role{who: "approvers", has: func(a approval.Access) bool { return a.Approver }}
	Admins    = Role{who: "admins", has: func(a approval.Access) bool { return a.Admin }}
	Auditors  = Role{who: "auditors", has: approval.Access.SeesAll}
	Overseers = Role{who: "admins and auditors", has: func(a approval.Access) bool { return a.Admin || a.SeesAll() }}
	// Anybody needs no key, so what is sent must carry its own authority.
	Anybody = Role{has: Members.has, keyless: true}
)

// Check returns why somebody lacks the role, if they do.
func (r Role) Check(a approval.Access) error {
	if r.has != nil && r.has(a) {
		return nil
	}
	return forbidden(fmt.Sprintf("that is for %s, and the policy in force does not make %s one; "+
		"it lists people under approvers, admins and auditors", r.who, a.Name))
}

type forbidden string

func (f forbidden) Error() string { return string(f) }

// Offered is an Operation of any type.
type Offered interface {
	mount(*http.ServeMux, server)
}

const operationPath = "operations/"

// maxOperation has room for a policy with the definitions of its servers' tools.
const maxOperation = 16 << 20

func (o Operation[In, Out]) mount(mux *http.ServeMux, s server) {
	mux.HandleFunc("POST "+Prefix+operationPath+o.Name, s.answer(o.For, maxOperation, func(r request) (any, error) {
		in, err := decode[In](r.body)
		if err != nil {
			return nil, err
		}
		return o.Run(r.ctx, Asker{r.Access, s.Service, s.origin}, in)
	}))
}

// decode refuses what it does not know, since a filter or a condition that was dropped would change the meaning.
func decode[In any](body []byte) (in In, err error) {
	if json.Unmarshal(body, &in, lenient, json.RejectUnknownMembers(true)) != nil {
		return in, errors.New("the gateway does not understand the request; is it of an older release?")
	}
	return in, nil
}

// Ask has a gateway run the operation.
func (o Operation[In, Out]) Ask(ctx context.Context, c *Client, in In) (out Out, err error) {
	body, err := json.Marshal(in, lenient)
	if err == nil {
		err = c.send(ctx, http.MethodPost, operationPath+o.Name, body, &out, !o.For.keyless)
	}
	return out, err
}

// NeedsKey reports whether a gateway must know who asks.
func (o Operation[In, Out]) NeedsKey() bool { return !o.For.keyless }
