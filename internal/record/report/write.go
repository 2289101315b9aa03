package report

import (
	"bufio"
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"regexp"
	"strings"
)

// Markdown writes the page as GitHub-flavoured Markdown.
func (r *Report) Markdown(file io.Writer) error {
	out := bufio.NewWriter(file)
	// Markup, and what would make a link of a bare address. An underscore within a word is only that.
	marks := regexp.MustCompile("[\\\\`*\\[\\]<>|&~$@]|:/|\\b_+|_+\\b|(?i:www)\\.")
	escape := func(mark string) string {
		if mark[0] == '_' {
			return strings.Repeat(`\_`, len(mark))
		}
		return mark[:len(mark)-1] + `\` + mark[len(mark)-1:]
	}
	fmt.Fprintln(out, "# writehold: report of controls")
	for _, s := range r.sections() {
		fmt.Fprintf(out, "\n## %s\n\n", s.Title)
		if s.Note != "" {
			fmt.Fprintf(out, "%s\n\n", s.Note)
		}
		if len(s.Rows) == 0 {
			fmt.Fprintln(out, "None.")
			continue
		}
		fmt.Fprintf(out, "| %s |\n|%s\n", strings.Join(s.Columns, " | "), strings.Repeat("---|", len(s.Columns)))
		for _, row := range s.Rows {
			for _, cell := range row {
				fmt.Fprintf(out, "| %s ", marks.ReplaceAllStringFunc(cell, escape))
			}
			fmt.Fprintln(out, "|")
		}
	}
	return out.Flush()
}

//go:embed page.html
var page string

// HTML writes the page as one file that loads nothing and runs nothing.
func (r *Report) HTML(file io.Writer) error {
	parsed, err := template.New("report").Parse(page)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(file)
	if err := parsed.Execute(out, r.sections()); err != nil {
		return err
	}
	return out.Flush()
}
