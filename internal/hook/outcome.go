package hook

import (
	"cmp"
	"strings"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/hook/hostdef"
	"github.com/writehold/writehold/internal/lib/wire"
)

// outcome says what became of a tool. Some hosts have one event for success and failure alike.
func (p *payload) outcome(stage hostdef.Stage) call.State {
	switch {
	case stage != hostdef.After && stage != hostdef.Failure:
		return ""
	case p.Interrupted:
		return call.Uncertain
	case stage == hostdef.Failure:
		return call.Failed
	}
	for _, value := range []wire.Value{p.Response, asObject(p.Output), asObject(p.MCPResult), p.Result, p.PlainResult} {
		result := wire.ObjectOf(value)
		status := result.Get("exitCode")
		exited := status.Kind() == '0' && string(status) != "0"
		if exited || result.True("isError") || failedInGemini(result) || failedInCopilot(result) {
			return call.Failed
		}
	}
	return call.Succeeded
}

// lastLines returns the end of a text, where hosts put their own words after a command's output.
func lastLines(text string, n int) string {
	start := len(text)
	for ; n > 0 && start > 0; n-- {
		start = max(strings.LastIndexByte(text[:start], '\n'), 0)
	}
	return text[start:]
}

// failedInGemini relies on Gemini CLI naming a command's status only if it is not 0.
func failedInGemini(result wire.Object) bool {
	if result.Get("llmContent") == nil {
		return false
	}
	last := lastLines(result.Text("llmContent"), 4)
	ended := strings.Contains(last, "\nExit Code: ") || strings.Contains(last, "\nSignal: ")
	return result.Object("error") != nil || ended && strings.Contains(last, "\nProcess Group PGID: ")
}

func failedInCopilot(result wire.Object) bool {
	kind := cmp.Or(result.Text("resultType"), result.Text("result_type"), "success")
	last := strings.TrimSpace(lastLines(cmp.Or(result.Text("textResultForLlm"), result.Text("text_result_for_llm")), 1))
	_, status, ended := strings.Cut(last, " completed with exit code ")
	return kind != "success" || strings.HasPrefix(last, "<shellId: ") && ended && status != "0>"
}
