package sse

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"
)

func readAll(in io.Reader, limit int) (events []string, position Position) {
	Read(in, &position, limit, func(event Event) bool {
		events = append(events, fmt.Sprintf("%s=%s", event.Name, event.Data))
		return true
	})
	return events, position
}

var streams = []struct {
	text     string
	events   []string
	position Position
}{
	{"data: a\n\ndata:b\ndata:  c\n\n", []string{"message=a", "message=b\n c"}, Position{}},
	{"\uFEFFdata: a\r\n\r\ndata: b\r\rdata: c\n\r\n", []string{"message=a", "message=b", "message=c"}, Position{}},
	{": comment\n\nevent: x\n\ndata\n\nevent: endpoint\ndata: /m\n\n", []string{"message=", "endpoint=/m"}, Position{}},
	{"id: 1\nretry: 20\n\nretry: soon\nid: a\x00\n\nid: 2\ndata: cut short\n", nil, Position{"1", 20 * time.Millisecond}},
	{"id: 1\ndata:\n\nid\n\n", []string{"message="}, Position{}},
}

func TestEvents(t *testing.T) {
	for _, stream := range streams {
		if events, position := readAll(strings.NewReader(stream.text), 100); !slices.Equal(events, stream.events) || position != stream.position {
			t.Errorf("%q gave %q at %+v", stream.text, events, position)
		}
	}
}

func TestLongDataKeepsItsEnds(t *testing.T) {
	const limit = 5000
	for _, middle := range []string{strings.Repeat("x", 1<<20), strings.Repeat("x\ndata: ", 1<<16)} {
		events, _ := readAll(strings.NewReader("data: head"+middle+"tail\n\ndata: next\n\n"), limit)
		if len(events) != 2 || events[1] != "message=next" {
			t.Fatalf("%d events", len(events))
		}
		data := strings.TrimPrefix(events[0], "message=")
		if len(data) <= limit || len(data) > 2*limit || !strings.HasPrefix(data, "head") || !strings.HasSuffix(data, "tail") {
			t.Errorf("%d bytes kept", len(data))
		}
	}
}

// Neither the way a stream is cut into reads nor its line endings may matter.
func FuzzReader(f *testing.F) {
	for _, stream := range streams {
		f.Add(stream.text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		events, position := readAll(iotest.OneByteReader(strings.NewReader(text)), len(text))
		plain := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
		wantEvents, wantPosition := readAll(strings.NewReader(plain), len(text))
		if !slices.Equal(events, wantEvents) || position != wantPosition {
			t.Errorf("%q at %+v, want %q at %+v", events, position, wantEvents, wantPosition)
		}
	})
}
