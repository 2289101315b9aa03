// Package company tests what a company rolls out: many laptops, people and gateways together.
package company

import (
	"testing"

	"github.com/writehold/writehold/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
