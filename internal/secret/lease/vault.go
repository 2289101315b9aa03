package lease

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/writehold/writehold/internal/config"
)

// vault issues the dynamic secrets of Vault and OpenBao.
type vault struct{ config.Vault }

// do makes one request for a path below /v1.
func (v vault) do(ctx context.Context, method, path string, body, answer any) error {
	token, err := config.Expand(v.Token)
	if err != nil {
		return err
	}
	header := http.Header{"X-Vault-Token": {token}}
	if v.Namespace != "" {
		header.Set("X-Vault-Namespace", v.Namespace)
	}
	return api{name: "Vault", address: v.Address, header: header}.do(ctx, method, "/v1/"+path, body, answer)
}

func (v vault) Issue(ctx context.Context, _ Need) (_ *Lease, err error) {
	var answer struct {
		LeaseID string         `json:"lease_id"`
		Seconds int64          `json:"lease_duration"`
		Data    map[string]any `json:"data"`
	}
	asked := time.Now()
	if len(v.Parameters) == 0 {
		err = v.do(ctx, http.MethodGet, v.Path, nil, &answer)
	} else {
		err = v.do(ctx, http.MethodPost, v.Path, v.Parameters, &answer)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", v.Path, err)
	}
	// Version 2 of the key-value engine wraps its secret once more.
	if inner, ok := answer.Data["data"].(map[string]any); ok && answer.Data["metadata"] != nil {
		answer.Data = inner
	}
	lease := &Lease{ID: answer.LeaseID, Fields: map[string]Secret{}, Handle: Secret(answer.LeaseID)}
	for name, value := range answer.Data {
		if text, ok := value.(string); ok {
			lease.Fields[name] = Secret(text)
		}
	}
	if answer.LeaseID != "" { // without a lease, the duration is only advice to read again
		lease.ExpiresAt = asked.Add(time.Duration(answer.Seconds) * time.Second)
	}
	return lease, nil
}

// Revoke returns once the secret is gone from its backend.
func (v vault) Revoke(ctx context.Context, handle Secret) error {
	// With the id in the path, a Vault policy can allow revoking these leases alone.
	return v.do(ctx, http.MethodPut, "sys/leases/revoke/"+string(handle), map[string]bool{"sync": true}, nil)
}
