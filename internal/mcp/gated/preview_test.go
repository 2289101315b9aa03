package gated

import (
	"testing"

	"github.com/writehold/writehold/internal/approval/preview"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/protocol"
	"github.com/writehold/writehold/internal/policy"
)

func TestPreviewOfAReply(t *testing.T) {
	const (
		pick     = "pick: {from: page.items, where: item.id == args.id}"
		notFound = `{"isError":true,"content":[{"type":"text","text":"not found"}]}`
	)
	items := func(list string) string { return `{"structuredContent":{"page":{"items":` + list + `}}}` }
	for _, c := range []struct{ keys, result, want string }{
		{pick, items(`[{"id":2},{"z":1.50,"id":1}]`), `{"z":1.50,"id":1}`},
		{pick, items(`[{"id":1},{"id":1}]`), "failed"},
		{pick, items(`[{"id":1},{"id":"1"}]`), "failed"},
		{pick, items(`[{"id":2}]`), "failed"},
		{pick, items(`null`), "failed"},
		{pick + ", missing: size(result) == 0", items(`[{"id":2}]`), "missing"},
		{pick + ", missing: size(result) == 0", notFound, "failed"},
		{pick + ", ignore: seen", items(`[{"id":1,"seen":5}]`), `{"id":1}`},
		{"ignore: [page.items.seen, page.absent.x]", items(`[{"id":1,"seen":5},7]`), `{"page":{"items":[{"id":1},7]}}`},
		{`missing: error == "not found"`, notFound, "missing"},
		{`missing: error == "gone"`, notFound, "failed"},
		{`missing: error == "not found"`, `{"content":[{"type":"text","text":"not found"}]}`, `"not found"`},
		{`missing: result == null`, notFound, "failed"},
	} {
		src, err := config.Parse("p.yaml", []byte("servers: {s: {tools: {r: read, w: {class: act, preview: {tool: r, "+c.keys+"}}}}}"))
		if err != nil {
			t.Fatal(err)
		}
		rules, err := policy.Check(src)
		if err != nil {
			t.Fatal(err)
		}
		args, _ := wire.DecodeObject([]byte(`{"id":1}`))
		result, _ := wire.ParseObject([]byte(c.result))
		p, err := preview.Of(rules.Tool("s", "w"), args, ReadAnswer(protocol.Reply{Result: result}))
		got := string(p.Raw)
		if p.Missing {
			got = "missing"
		} else if p.Failed() {
			got = "failed"
		}
		if got != c.want || (err != nil) != p.Failed() {
			t.Errorf("%s on %s: %s, %v; want %s", c.keys, c.result, got, err, c.want)
		}
	}
}
