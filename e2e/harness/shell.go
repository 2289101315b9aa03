package harness

import (
	"path/filepath"
	"regexp"
)

// Shell has sh run a line on a pseudo-terminal, with writehold on its PATH and none of the World's flags.
func (w *World) Shell(line string) *Terminal {
	w.T.Helper()
	return w.onTerminal([]string{"sh", "-ec", `PATH="$0:$PATH"; ` + line, filepath.Dir(w.Binary)})
}

// AnswerAll types the answer whenever new text matches a prompt, a regular expression, until the command ends.
func (term *Terminal) AnswerAll(answers map[string]string) Output {
	term.t.Helper()
	Eventually(term.t, term.String()+" to end", func() bool {
		for prompt, answer := range answers {
			if regexp.MustCompile(prompt).MatchString(term.Stderr()[term.seen:]) {
				term.Answer(prompt, answer)
			}
		}
		select {
		case <-term.exited:
			return true
		default:
			return false
		}
	})
	return term.Finish()
}
