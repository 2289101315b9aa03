package local

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/policy/reading"
	"github.com/writehold/writehold/internal/policy/shell"
)

// A gitCall is a command of a script as git reads it. It is zero for another program.
type gitCall struct {
	subcommand string
	words      []word // after the subcommand
	dir        string
	obscure    error // why its repository or its settings are not known
}

func (c gitCall) isStep() bool { return c.subcommand == "commit" || c.subcommand == "push" }

func gitCallOf(command shell.Command) (call gitCall) {
	if command.Program != "git" {
		return call
	}
	words := make([]word, len(command.Args))
	for i, arg := range command.Args {
		words[i] = word{arg, !command.Literal(i)}
	}
	call.dir = command.Dir
	for len(words) > 0 && strings.HasPrefix(words[0].text, "-") {
		option, value := words[0].text, word{}
		words = words[1:]
		valued := []string{"-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env", "--attr-source"}
		if slices.Contains(valued, option) && len(words) > 0 {
			value, words = words[0], words[1:]
		}
		call.readOption(option, value)
	}
	if len(words) > 0 {
		call.subcommand, call.words = words[0].text, words[1:]
	}
	if command.Steered {
		call.obscure = errors.New("the command sets a variable, such as GIT_DIR, that can change what git does")
	}
	if command.Dir == "" || !reading.IsAbsolute(call.dir) {
		call.obscure = errors.New("the folder that git runs in is not known, or not on this machine")
	}
	return call
}

// readOption reads one of the options that go before the subcommand.
func (c *gitCall) readOption(option string, value word) {
	section, _, _ := strings.Cut(strings.ToLower(value.text), ".")
	harmless := []string{"user", "author", "committer", "commit", "gpg", "color", "advice", "http", "credential"}
	switch {
	case option == "-C" && !value.computed && !strings.HasPrefix(value.text, "~"):
		c.dir = reading.Place{Dir: c.dir}.Path(value.text)
	case option == "-c" && slices.Contains(harmless, section):
	case option == "--no-pager", option == "-P", option == "--no-optional-locks":
	default:
		c.obscure = fmt.Errorf("writehold does not follow git %s", clip(strings.TrimSpace(option+" "+value.text)))
	}
}
