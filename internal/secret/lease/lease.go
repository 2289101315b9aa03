// Package lease obtains the credentials that calls are sent with, and revokes them.
package lease

import (
	"context"
	"fmt"
	"time"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/wire"
)

// A Provider issues credentials of one kind. Its errors may be logged and shown
// to the model, so they hold no secret.
type Provider interface {
	Issue(ctx context.Context, need Need) (*Lease, error)
	// Revoke ends the lease that had this Handle. It may be called again, and by another process.
	Revoke(ctx context.Context, handle Secret) error
}

// A Need says what a credential is wanted for.
type Need struct {
	Requester call.Requester // zero for a connection that all requesters share
	Call      *call.Call     // the claimed call; nil for a credential that serves many reads
	Arguments wire.Value     // of Call, exactly as they will be sent
}

// Token is the field of a credential that has only one.
const Token = "token"

// A Lease is one credential.
type Lease struct {
	ID        string            // safe for the record; empty if the issuer gives none
	Fields    map[string]Secret // Token, or such as username and password
	ExpiresAt time.Time         // zero if it does not end by itself
	Handle    Secret            // what Revoke needs; empty if it cannot be revoked

	// ChangeToken is for protocol.Request. A lease that has it has no Fields, and needs no process of its own.
	ChangeToken func(round int) (string, error)
}

// A Secret is text that is never printed or encoded by accident. Convert it to use it.
type Secret string

const hidden = "[secret]"

// Format hides the secret from fmt.
func (Secret) Format(f fmt.State, _ rune) { fmt.Fprint(f, hidden) }

// MarshalText hides the secret from encoders and loggers.
func (Secret) MarshalText() ([]byte, error) { return []byte(hidden), nil }
