// Package manual tests that the docs, the examples and the demo are true to the product.
package manual

import (
	"testing"

	"github.com/writehold/writehold/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
