// Package exec tests `writehold exec`: what an agent inside can do, and what it cannot.
package exec

import (
	"testing"

	"github.com/writehold/writehold/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
