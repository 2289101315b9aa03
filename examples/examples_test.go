// Package examples holds example policies, and the test that runs their cases.
package examples

import (
	"encoding/json"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/policy"
	"github.com/writehold/writehold/internal/policy/trial"
	"github.com/writehold/writehold/internal/setup/preset"
)

func TestEveryExamplePassesItsCasesAndTheyCoverItsRules(t *testing.T) {
	policies, _ := filepath.Glob("*/writehold.yaml")
	if len(policies) < 3 {
		t.Fatalf("found only %v", policies)
	}
	for _, path := range policies {
		t.Run(filepath.Dir(path), func(t *testing.T) {
			source, err := config.Load(path)
			must(t, err)
			p, err := policy.Check(source)
			must(t, err)
			cases, err := config.LoadCases(filepath.Join(filepath.Dir(path), "writehold.test.yaml"))
			must(t, err)
			if cases.Defaults.Roots != nil && runtime.GOOS == "windows" {
				t.Skip("its cases have Unix paths")
			}
			report, err := trial.Test(p, cases)
			must(t, err)
			if report.Failures != nil || report.Unmatched != nil || source.Warnings != nil {
				t.Errorf("%+v\n%v", report, source.Warnings)
			}
			if folder := os.Getenv("WRITEHOLD_CORPUS"); folder != "" {
				checkAgainstRealTools(t, source, folder)
			}
		})
	}
}

func TestTheCodingExampleHasThePresetsRules(t *testing.T) {
	source, err := config.Load("coding/writehold.yaml")
	must(t, err)
	want := *source.File
	want.Rules = nil
	for _, rule := range append(preset.General(), preset.For(source.Servers)...) {
		rule.When = strings.ReplaceAll(rule.When, "\n", " ")
		want.Rules = append(want.Rules, rule.Rule)
	}
	slices.SortFunc(want.Rules, func(a, b config.Rule) int { return strings.Compare(a.Name, b.Name) })
	if source.YAML() != want.YAML() {
		t.Errorf("the preset would write:\n%s", want.YAML())
	}
}

// checkAgainstRealTools takes a folder of tools/list results.
func checkAgainstRealTools(t *testing.T, source *config.Source, folder string) {
	for server, file := range map[string]string{"files": "filesystem.json", "browser": "playwright.json", "github": "github.json"} {
		if _, used := source.Servers[server]; !used {
			continue
		}
		data, err := os.ReadFile(filepath.Join(folder, file))
		must(t, err)
		var list struct {
			Tools []struct {
				Name        string
				InputSchema json.RawMessage
			}
		}
		must(t, json.Unmarshal(data, &list))
		schemas := map[string]policy.ToolSchemas{}
		for _, tool := range list.Tools {
			schemas[tool.Name] = policy.ToolSchemas{Input: []byte(tool.InputSchema)}
		}
		if problems := policy.CheckTools(source, server, schemas); len(problems) > 0 {
			t.Error(problems)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
