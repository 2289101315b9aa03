package cli

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/writehold/writehold/internal/policy/classify"
)

// maxToolList is the most that a server may list.
const maxToolList = 128 << 20

// A classified is a proposal, and what looks like poisoning in its tool.
type classified struct {
	classify.Proposal
	Findings []classify.Finding `json:"findings,omitempty"`
}

func (a *app) classifyCommand(command *cobra.Command) runFunc {
	a.jsonFlag(command)
	return func(_ context.Context, args []string) error {
		data, err := readToolList(args[0])
		if err != nil {
			return err
		}
		tools, err := classify.ParseList(data)
		if err != nil {
			return fmt.Errorf("%s: %w", args[0], err)
		}
		findings := map[string][]classify.Finding{}
		for _, finding := range classify.Review("", tools, nil) {
			findings[finding.Tool] = append(findings[finding.Tool], finding)
		}
		rows := make([]classified, len(tools))
		server := classify.NewServer(classify.Launch{}, tools)
		for i, tool := range tools {
			rows[i] = classified{server.Tool(tool), findings[tool.Text("name")]}
		}
		return printAs(a, rows, a.printClassified)
	}
}

func readToolList(path string) (data []byte, err error) {
	err = readFile(path, func(file io.Reader) error {
		data, err = io.ReadAll(io.LimitReader(file, maxToolList+1))
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("%w; give a file that holds a tools/list result, or - for standard input", err)
	}
	if len(data) > maxToolList {
		return nil, fmt.Errorf("%s is larger than the limit of %d MiB", path, maxToolList>>20)
	}
	return data, nil
}

func (a *app) printClassified(rows []classified) error {
	const margin = "       "
	for _, row := range rows {
		title := row.Tool
		if len(row.Effects) > 0 {
			title += "  (" + join(row.Effects) + ")"
		}
		a.flow(fmt.Sprintf("%-7s", row.Class), title)
		if row.Doubtful {
			row.Reason = "doubtful: " + row.Reason
		}
		a.flow(margin, row.Reason)
		if row.Returns != nil {
			a.flow(margin, "returns "+join(row.Returns))
		}
		for _, line := range row.ByArguments() {
			a.flow(margin, line)
		}
		if row.Repeatable {
			a.flow(margin, "repeatable")
		}
		for _, finding := range row.Findings {
			a.flow(margin+"! ", "its "+finding.Field+" "+finding.Detail)
		}
	}
	if len(rows) == 0 {
		a.say("The list has no tools.")
	}
	return nil
}
