package front

import (
	"bufio"
	"context"
	"io"
	"testing"

	"github.com/writehold/writehold/internal/mcp/protocol"
)

// instant is a Backend that costs nothing, so that front alone is measured.
type instant struct{ *fake }

func (b instant) Open(Peer) Session { return b }

func (instant) Close() {}

func (instant) Serve(context.Context, *protocol.Request) protocol.Reply { return protocol.Empty }

func BenchmarkStdioCall(b *testing.B) {
	const params = `{"name":"echo","arguments":{"text":"hello"}}`
	for era, line := range map[string]string{"legacy": request(1, "tools/call", params), "modern": modernRequest(1, "tools/call", params, elicits)} {
		b.Run(era, func(b *testing.B) {
			in, input := io.Pipe()
			output, out := io.Pipe()
			defer input.Close()
			go ServeStream(b.Context(), instant{newFake(nil)}, StdioOptions{}, in, out)
			replies := bufio.NewReader(output)
			exchange := func(line []byte) {
				input.Write(line)
				if _, err := replies.ReadSlice('\n'); err != nil {
					b.Fatal(err)
				}
			}
			exchange([]byte(initializeRequest(protocol.LatestLegacy, `{}`) + "\n"))
			b.ReportAllocs()
			for call := []byte(line + "\n"); b.Loop(); {
				exchange(call)
			}
		})
	}
}
