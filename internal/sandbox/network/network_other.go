//go:build !linux

package network

import (
	"context"
	"errors"
)

// A Network serves a box, and only Linux has those.
type Network struct{}

func (Plan) Start(context.Context, Box, Gate) (*Network, error) { return nil, errors.ErrUnsupported }

func (*Network) Close() []string { return nil }
