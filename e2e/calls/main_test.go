// Package calls tests the path of one call or intent: waiting, approval, twins,
// the checks before sending, and outcomes. Each test counts what the server received.
package calls

import (
	"testing"

	"github.com/writehold/writehold/e2e/harness"
)

func TestMain(m *testing.M) { harness.MainOfCore(m) }
