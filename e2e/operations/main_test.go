// Package operations tests a gateway as a service: serving, replicas, crashes and long runs.
package operations

import (
	"testing"

	"github.com/writehold/writehold/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
