package classify

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/wire"
)

// corpus reads the folder that WRITEHOLD_CORPUS names: a SERVER.json for each
// tools/list result, and labels.tsv with rows of server, tool, and read or write.
func corpus(t *testing.T) (folder string, servers map[string][]wire.Object) {
	folder = os.Getenv("WRITEHOLD_CORPUS")
	if folder == "" {
		t.Skip("WRITEHOLD_CORPUS is not set")
	}
	files, _ := filepath.Glob(filepath.Join(folder, "*.json"))
	servers = map[string][]wire.Object{}
	for _, file := range files {
		data, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		servers[strings.TrimSuffix(filepath.Base(file), ".json")], err = ParseList(data)
		if err != nil {
			t.Fatalf("%s: %v", file, err)
		}
	}
	if len(servers) == 0 {
		t.Fatalf("no tool lists in %s", folder)
	}
	return folder, servers
}

func TestCorpusClasses(t *testing.T) {
	folder, servers := corpus(t)
	table, err := os.ReadFile(filepath.Join(folder, "labels.tsv"))
	if err != nil {
		t.Fatal(err)
	}
	labels := map[[2]string]string{}
	for row := range strings.Lines(string(table)) {
		if cells := strings.Split(strings.TrimSpace(row), "\t"); len(cells) >= 3 {
			labels[[2]string{cells[0], cells[1]}] = cells[2]
		}
	}
	total, passed, doubtful := map[string]int{}, map[string]int{}, 0
	for server, tools := range servers {
		for _, def := range tools {
			p := Server{}.Tool(def.Without("annotations"))
			label := labels[[2]string{server, p.Tool}]
			total[label]++
			if p.Class == call.Read || p.Class == call.Stage && label == "write" {
				passed[label]++
			}
			if p.Doubtful {
				doubtful++
			}
			if label != "" && (label == "read") != (p.Class == call.Read) {
				t.Logf("%s %s is a %s, proposed as %s: %s", server, p.Tool, label, p.Class, p.Reason)
			}
			if hinted := (Server{}).Tool(def); p.Class != call.Read && hinted.Class == call.Read {
				t.Errorf("annotations made %s %s a read", server, p.Tool)
			}
		}
	}
	t.Logf("%d of %d reads proposed as reads, %d of %d writes as reads or stages; %d doubtful",
		passed["read"], total["read"], passed["write"], total["write"], doubtful)
	if total["read"] == 0 || passed["read"]*100 < total["read"]*85 || passed["write"]*200 > total["write"] {
		t.Error("want at least 85% of reads and at most 0.5% of writes")
	}
}

func TestCorpusFalseAlarms(t *testing.T) {
	_, servers := corpus(t)
	names, total := map[string][]string{}, 0
	for server, tools := range servers {
		for _, def := range tools {
			names[server], total = append(names[server], def.Text("name")), total+1
		}
	}
	flagged := map[[2]string]bool{}
	for server, tools := range servers {
		for _, finding := range Review(server, tools, names) {
			flagged[[2]string{server, finding.Tool}] = true
			t.Log(server, finding)
		}
	}
	t.Logf("%d of %d tools flagged", len(flagged), total)
	if len(flagged)*100 > total {
		t.Error("want at most 1%")
	}
}
