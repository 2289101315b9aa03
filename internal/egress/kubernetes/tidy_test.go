package kubernetes

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/writehold/writehold/internal/egress"
)

// restarting is a site whose deployment was last written at noon, and whose dry run of a restart is at now.
type restarting struct {
	egress.Site
	now string
}

const noon = "2027-01-04T12:00:00Z"

func (s restarting) Read(_ context.Context, r *egress.Request) (*http.Response, error) {
	annotations := ""
	if r.Method == http.MethodPatch {
		annotations = fmt.Sprintf(`"kubectl.kubernetes.io/restartedAt": %q`, s.now)
	}
	object := fmt.Sprintf(`{
		"metadata": {"name": "web", "creationTimestamp": %[1]q, "managedFields": [{"time": %[1]q}]},
		"spec": {"template": {"metadata": {"annotations": {%[2]s}}}},
		"status": {"conditions": [{"lastUpdateTime": %[1]q}]}}`, noon, annotations)
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(object))}, nil
}

func TestAPreviewInTheSecondOfTheLastWriteIsLikeALaterOne(t *testing.T) {
	restart := name(requestOf(`PATCH /apis/apps/v1/namespaces/shop/deployments/web | Content-Type: ` + strategicPatch +
		` < {"spec": {"template": {"metadata": {"annotations": {"kubectl.kubernetes.io/restartedAt": "` +
		timeOfSending + `"}}}}}`))
	at := func(now string) string {
		return string(Protocol{}.Preview(restart.Tool, restart.Args)(t.Context(), restarting{now: now}).Raw)
	}
	if first, later := at(noon), at("2027-01-04T12:00:01Z"); first != later || !strings.Contains(first, generated) {
		t.Errorf("the preview went from\n%s\nto\n%s", first, later)
	}
}
