// Package credentials tests who may reach a gateway, and the secrets, credentials and
// sandboxes that its servers get.
package credentials

import (
	"testing"

	"github.com/writehold/writehold/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
