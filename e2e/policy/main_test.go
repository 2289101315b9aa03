// Package policy tests what the policy decides, and which policy, trust and pins are in force.
package policy

import (
	"testing"

	"github.com/writehold/writehold/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
