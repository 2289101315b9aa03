package git

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/egress"
	"github.com/writehold/writehold/internal/testenv"
)

var (
	someID  = strings.Repeat("a", 40)
	creates = formatSHA1.zero() + " " + someID + " "
)

// packOfDeltas has entries that each claim a result of that size.
func packOfDeltas(count int, size uint64) string {
	delta := binary.AppendUvarint([]byte{1}, size)
	var entry bytes.Buffer
	entry.WriteByte(refDelta<<4 | byte(len(delta)))
	entry.Write(make([]byte, 20))
	z := zlib.NewWriter(&entry)
	z.Write(delta)
	z.Close()
	header := binary.BigEndian.AppendUint32([]byte("PACK\x00\x00\x00\x02"), uint32(count))
	return string(header) + strings.Repeat(entry.String(), min(count, 100)) + string(make([]byte, 20))
}

func TestPushesThatAreRefusedUnread(t *testing.T) {
	one := packets(creates+"refs/heads/a") + flush
	var many strings.Builder
	for i := range maxRefs + 1 {
		many.WriteString(packets(fmt.Sprint(creates, "refs/tags/", i)))
	}
	for says, body := range map[string]string{
		"a file over the limit of 100 MiB":         one + packOfDeltas(1, 1<<40),
		"unpacks to more than the limit of 4 GiB":  one + packOfDeltas(100, maxObject),
		"more than the limit of 1000000 objects":   one + packOfDeltas(1<<30, 1),
		"more than the limit of 1000 refs":         many.String() + flush,
		"its pack is damaged":                      one + packOfDeltas(1, 1) + "more",
		"it is signed":                             packets("push-cert\x00 report-status") + flush,
		"it names a ref twice":                     packets(creates+"refs/heads/a", creates+"refs/heads/a") + flush,
		`"refs/heads/agent/../main" is not the fu`: packets(creates+"refs/heads/agent/../main") + flush,
		"is not two ids and a ref":                 packets(strings.ToUpper(creates)+"refs/heads/a") + flush,
		"it names no ref":                          "{}",
	} {
		named, stop := Protocol{}.Name(t.Context(), nil, pushOf(body))
		if named != nil || stop == nil {
			t.Fatalf("%s: it was named %v", says, named)
		}
		want(t, stop.Error(), says)
		if strings.Contains(says, "limit") != (stop.Code == call.CodeLimitExceeded) {
			t.Errorf("%s: the code is %s", says, stop.Code)
		}
	}
}

func TestOnlyWhatAsksIsAFetch(t *testing.T) {
	const lfs = "application/vnd.git-lfs+json"
	upload, fetch := mediaType(uploadPack, "request"), packets("command=fetch")+flush
	for _, c := range [][5]string{
		{"fetch", "GET", "/a/b.git/info/refs?service=git-receive-pack", "", ""},
		{"fetch", "GET", "/a/b/info/refs", "", ""},
		{"", "GET", "/a/b.git/objects/info/packs", "", ""},
		{"fetch", "POST", "/a/b/git-upload-pack", upload, fetch},
		{"", "POST", "/a/b/git-upload-pack", upload, packets("command=erase") + flush},
		{"", "POST", "/a/b/git-upload-pack?delete=1", upload, fetch},
		{"", "POST", "/api/contents/git-upload-pack", upload, `{"content":""}`},
		{"", "POST", "/api/contents/git-upload-pack", "application/json", fetch},
		{"", "POST", "/api/v1/repos/a/b/contents/git-upload-pack", upload, fetch},
		{"", "POST", "/forge/API/v4/projects/1/repository/files/a/info/lfs/locks/verify", lfs, `{"ref":"a"}`},
		{"", "POST", "/rest/api/1.0/projects/a/git-upload-pack", upload, fetch},
		{"", "POST", "/org/project/_apis/git-upload-pack", upload, fetch},
		{"fetch", "POST", "/acme/api/git-upload-pack", upload, fetch},
		{"fetch", "POST", "/acme/api/v2.git/git-upload-pack", upload, fetch},
		{"fetch", "POST", "/a/b.git/info/lfs/objects/batch", lfs, `{"operation":"download","objects":[]}`},
		{"", "POST", "/a/b.git/info/lfs/objects/batch", lfs, `{"operation":"upload"}`},
		{"", "POST", "/a/b.git/info/lfs/objects/batch", lfs, `{"operation":"download","Operation":"upload"}`},
		{"refused", "POST", "/a/b/git-receive-pack/", "", "x"},
		{"refused", "POST", "/a%2Fb/git-receive-pack", "", "x"},
		{"refused", "POST", "/a/b/git-receive-pack?x", "", "x"},
		{"refused", "PUT", "/a/b/elsewhere", mediaType(receivePack, "request"), "x"},
	} {
		r := &egress.Request{Method: c[1], URL: testenv.Must(url.Parse(c[2])), Header: http.Header{"Content-Type": {c[3]}}}
		if c[4] != "" {
			r.Body = strings.NewReader(c[4])
		}
		var got string
		if named, stop := (Protocol{}).Name(t.Context(), nil, r); stop != nil {
			got = "refused"
		} else if named != nil {
			got = named.Tool
		}
		if got != c[0] {
			t.Errorf("%q is %q", c, got)
		}
	}
}

func TestReportThatLeavesTheOutcomeOpen(t *testing.T) {
	c := commands{updates: []update{{name: "refs/heads/a"}, {name: "refs/heads/b"}}}
	for report, expected := range map[string]call.State{
		"":                                      call.Uncertain,
		"<html>":                                call.Uncertain,
		packets("unpack ok", "ok refs/heads/a"): call.Uncertain,
		packets("unpack ok", "ng refs/heads/a no") + flush: call.Uncertain,
		packets("unpack index-pack failed") + flush:        call.Failed,
	} {
		if state := (Protocol{}).Outcome("push", c.args(), http.StatusOK, []byte(report)); state != expected {
			t.Errorf("%q is %s", report, state)
		}
	}
}

func TestTheCacheIsBounded(t *testing.T) {
	s := &scratch{cache: t.TempDir()}
	file := func(name string, size int64, age time.Duration) {
		path := filepath.Join(s.cache, name)
		testenv.Must(0, os.MkdirAll(filepath.Dir(path), 0o700))
		testenv.Must(0, os.WriteFile(path, nil, 0o600))
		testenv.Must(0, os.Truncate(path, size))
		testenv.Must(0, os.Chtimes(path, time.Time{}, time.Now().Add(-age)))
	}
	file("git-mirror/a/pack/new", maxMirror/2+1, time.Minute)
	file("git-mirror/b/pack/old", maxMirror/2, time.Hour)
	file("git-push-dead", 0, 2*abandonedAfter)
	file("git-push-live", 0, time.Hour)
	s.trimMirrors()
	s.removeAbandoned()
	want(t, fmt.Sprint(s.glob("*/*/*/*"), s.glob("git-push-*")), "pack/new", "push-live", "not pack/old", "not push-dead")
}

// FuzzCommands checks that what is sent reads as what was judged.
func FuzzCommands(f *testing.F) {
	f.Add(packets("shallow "+someID, creates+"refs/heads/a\x00 atomic push-options") + flush + packets("ci.skip") + flush)
	f.Fuzz(func(t *testing.T, body string) {
		c, err := readCommands(strings.NewReader(body))
		if err != nil {
			return
		}
		if again, err := readCommands(strings.NewReader(c.String())); err != nil || !reflect.DeepEqual(again, c) {
			t.Fatalf("%+v is sent as %+v: %v", c, again, err)
		}
	})
}

func FuzzParsers(f *testing.F) {
	f.Add(packOfDeltas(2, 5))
	f.Add("tree " + someID + "\nparent " + someID + "\nauthor A <a> 1 +0000\ncommitter >\n\nsubject")
	f.Add("100644 a\x00" + someID[:20])
	f.Add(packets("# service=git-upload-pack") + flush + packets(someID+" HEAD\x00agent") + flush)
	f.Add(inBand(bandData, packets("unpack ok")+flush))
	f.Fuzz(func(t *testing.T, data string) {
		measurePack(strings.NewReader(data), formatSHA1)
		readMessage(someID, data)
		Protocol{}.Outcome("push", map[string]any{"sideband": true}, http.StatusOK, []byte(data))
		refusedReport(pushOf(data), "no", "no")
		if a, err := readAdvertisement(strings.NewReader(data)); err == nil {
			forPush(a)
		}
		if c := parseCommit([]byte(data), formatSHA1); c != nil && !formatSHA1.isID(c.tree) {
			t.Fatalf("the tree is %q", c.tree)
		}
		for name, e := range parseTree([]byte(data), formatSHA1) {
			if !formatSHA1.isID(e.id) || strings.Contains(name, "/") {
				t.Fatalf("%q is %v", name, e)
			}
		}
	})
}
