package approval

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"time"

	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
)

// Tidy applies the retention in force to what is stored already, erases what is due, and gives back the space.
func (s Service) Tidy(ctx context.Context, snapshot *authority.Snapshot) error {
	if snapshot.HasLatestPolicy() { // or else gateways with different files would go through the store by turns
		err := s.Store.Shorten(ctx, retentionTerms(snapshot.File), func(c *call.Call) time.Duration {
			if snapshot.Removed(c.Server, c.Revision) != nil || snapshot.LostItsRetain(c) {
				return 0 // renaming a server or a tool must not erase what it was to keep
			}
			return time.Duration(snapshot.Policy.For(c).Retain)
		})
		if err != nil {
			return err
		}
	}
	if err := s.Store.Erase(); err != nil {
		return err
	}
	return s.Store.Shrink(ctx)
}

// retentionTerms is a digest of all that a policy says of how long payloads are kept, and 0 if it says nothing.
func retentionTerms(file *config.File) int64 {
	terms := map[[2]string]config.Duration{}
	if file.Retention.Details != 0 {
		terms[[2]string{}] = file.Retention.Details
	}
	for name, server := range file.Servers {
		for glob, tool := range server.Tools {
			if tool.Retain != 0 {
				terms[[2]string{name, glob}] = tool.Retain
			}
		}
	}
	if len(terms) == 0 {
		return 0
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", terms)) // it prints a map in order
	return int64(binary.BigEndian.Uint64(sum[:]))
}
