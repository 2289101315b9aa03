package egress

import (
	"testing"

	"github.com/writehold/writehold/internal/gate"
	"github.com/writehold/writehold/internal/policy/request"
)

func TestAWriteStaysWithinItsRepositoryOrNamespace(t *testing.T) {
	for _, c := range []struct {
		args map[string]any
		want string
	}{
		{map[string]any{"repo": "acme/shop"}, "acme/shop"},
		{request.KubernetesTarget{Resource: "pods", Namespace: "shop"}.Args(), "shop"},
		{request.KubernetesTarget{Resource: "nodes", Name: "n1"}.Args(), ""},
		{map[string]any{"namespace": "shop", "body": map[string]any{"repo": "acme/shop"}}, ""},
	} {
		if got := gate.Bounded(new(exchange)).Within(&gate.Subject{Args: c.args}); got != c.want {
			t.Errorf("%v is within %q, want %q", c.args, got, c.want)
		}
	}
}
