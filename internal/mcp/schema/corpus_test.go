package schema

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/writehold/writehold/internal/lib/wire"
)

// WRITEHOLD_CORPUS names a folder of tools/list results, one SERVER.json each.
func TestCorpus(t *testing.T) {
	folder := os.Getenv("WRITEHOLD_CORPUS")
	if folder == "" {
		t.Skip("WRITEHOLD_CORPUS is not set")
	}
	files, _ := filepath.Glob(filepath.Join(folder, "*.json"))
	schemas, probes := 0, 0
	for _, file := range files {
		data, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		list, _ := wire.ParseObject(data)
		tools, _ := wire.ParseArray(list.Get("tools"))
		for _, raw := range tools {
			tool, _ := wire.ParseObject(raw)
			for _, field := range []string{"inputSchema", "outputSchema"} {
				if tool.Get(field) != nil {
					schemas++
					t.Run(filepath.Base(file)+"/"+tool.Text("name")+"/"+field, func(t *testing.T) { probes += probe(t, tool.Object(field)) })
				}
			}
		}
	}
	t.Logf("%d schemas, %d probes", schemas, probes)
	if schemas == 0 {
		t.Errorf("no schemas in %s", folder)
	}
}

// probe checks that a schema's required list, types and spellings are enforced.
func probe(t *testing.T, schema wire.Object) (probes int) {
	s := compile(t, string(schema.Value()))
	if err := s.ArgumentsFault(); err != nil {
		t.Error(err)
	}
	properties := schema.Object("properties")
	required := slices.DeleteFunc(schema.Array("required"), func(quoted wire.Value) bool {
		name, _ := wire.Unquote(quoted)
		return properties.Object(name).Get("default") != nil
	})
	if err := s.CheckArguments(map[string]any{}, nil); (err != nil) != (len(required) > 0) {
		t.Errorf("with %d required properties, {} gave %v", len(required), err)
	}
	for _, property := range properties {
		refuses := func(key, why string) {
			probes++
			if err := s.CheckArguments(map[string]any{key: nil}, nil); err == nil || !strings.Contains(err.Error(), key+": "+why) {
				t.Errorf("null for %s: got %v", key, err)
			}
		}
		if declared := properties.Object(property.Name); declared.Text("type") != "" && declared.Text("type") != "null" && !declared.True("nullable") {
			refuses(property.Name, "must be")
		}
		if upper := strings.ToUpper(property.Name); properties.Get(upper) == nil {
			refuses(upper, "differs only by case")
		}
	}
	return probes
}
