package network

import (
	"context"

	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/sandbox"
)

// Check makes a box with its network, and returns why exec cannot run on this machine and how to mend that, or nil.
func Check() error {
	return sandbox.Check(func(box *sandbox.Box) error {
		running, err := Plan{Policy: new(config.File)}.Start(context.Background(), box, Gate{})
		if err == nil {
			running.Close()
		}
		return err
	})
}
