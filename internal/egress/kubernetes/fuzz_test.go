package kubernetes

import (
	"reflect"
	"testing"

	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/policy/request"
)

func FuzzBody(f *testing.F) {
	f.Add([]byte("kind: Pod\nspec:\n  containers: [{name: a, securityContext: {privileged: yes, runAsUser: 0x_1}}]\n"))
	f.Add([]byte("k8s\x00\n\t\n\x02v1\x12\x03Pod\x12\x11\n\x03\n\x01a\x12\n\x12\x06\n\x01c\x12\x01iX\x01"))
	f.Add([]byte("k8s\x00\n\x0f\n\x02v1\x12\tConfigMap\x12\x08\x12\x06\n\x01k\x12\x01v"))
	f.Fuzz(func(t *testing.T, body []byte) {
		for _, media := range []string{"application/yaml", "application/vnd.kubernetes.protobuf"} {
			named := name(requestOf("POST /api/v1/namespaces/a/pods | Content-Type: " + media + " < " + string(body)))
			if named != nil && !request.Read([]string{"kubernetes"}, named.Tool, named.Args).Changes {
				t.Errorf("as %s it makes a read of a write", media)
			}
		}
		// What was read from YAML is sent as JSON.
		if value, err := fromYAML(body); err == nil {
			if sent, err := wire.Decode(encode(value)); err != nil || !reflect.DeepEqual(sent, value) {
				t.Errorf("%#v is sent as %#v: %v", value, sent, err)
			}
		}
	})
}
