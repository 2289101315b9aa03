package shell

import (
	"strings"

	"github.com/writehold/writehold/internal/policy/reading"
)

// awk reads an awk program, for what runs commands or opens files: system, pipes, getline < and print >.
func (c *command) awk(program word) {
	a := &awkProgram{rest: program.text, printDepth: -1}
	if program.shape != exact || !a.read() {
		c.risk(reading.NotUnderstood, "gives awk a program that runs commands, or that writehold cannot follow")
	}
	for _, name := range a.writes {
		c.use(literal(name), reading.Writes)
	}
	if a.environment {
		c.risk(reading.NotUnderstood, "has awk read the environment, which may hold secrets")
	}
}

type awkProgram struct {
	rest        string
	writes      []string
	environment bool

	depth      int    // of parentheses
	printDepth int    // at which a print statement is open, or -1
	getline    bool   // the statement has one
	previous   string // token
	conditions []bool // for each open parenthesis, whether it follows if, while or for
	divides    bool   // a slash here would be a division, and not the start of a pattern
}

// read reports whether the program is well formed, and does nothing but print and write the files that it names.
func (a *awkProgram) read() bool {
	for a.rest != "" {
		token, ok := a.next()
		if !ok {
			return false
		}
		if token == "" {
			continue
		}
		divides := isNameByte(token[0]) || token[0] == '"' || token[0] == '/' && len(token) > 1 || token == "]"
		switch token {
		case "system", "|", "@", "ARGV", "SYMTAB":
			return false
		case "ENVIRON":
			a.environment = true
		case "print", "printf":
			a.printDepth, divides = a.depth, false
		case "return", "else", "do", "in", "case", "exit":
			divides = false
		case "getline":
			a.getline = true
		case "++", "--":
			divides = true
		case "(":
			a.depth++
			a.conditions = append(a.conditions, a.previous == "if" || a.previous == "while" || a.previous == "for")
		case ")":
			if a.depth == 0 {
				return false
			}
			a.depth--
			divides, a.conditions = !a.conditions[a.depth], a.conditions[:a.depth]
		case "\n":
			if strings.Contains(" , && || ? : ", " "+a.previous+" ") || a.depth > 0 {
				continue
			}
			fallthrough
		case ";", "}":
			a.printDepth, a.getline = -1, false
		case "<":
			if a.getline {
				return false
			}
		case ">", ">>":
			if a.printDepth == a.depth && !a.redirect() {
				return false
			}
		}
		a.previous, a.divides = token, divides
	}
	return true
}

// redirect takes the file that print writes to, and reports whether it is one plain string.
func (a *awkProgram) redirect() bool {
	quoted, found := strings.CutPrefix(strings.TrimLeft(a.rest, " \t"), `"`)
	name, rest, closed := strings.Cut(quoted, `"`)
	rest = strings.TrimLeft(rest, " \t")
	if !found || !closed || strings.Contains(name, `\`) || strings.HasPrefix(name, "/inet") ||
		rest != "" && !strings.ContainsAny(rest[:1], ";}\n") {
		return false
	}
	a.rest, a.writes = rest, append(a.writes, name)
	return true
}

// next takes a token, which is empty for spaces and comments.
func (a *awkProgram) next() (token string, ok bool) {
	length := 1
	switch first := a.rest[0]; {
	case first == ' ' || first == '\t':
		a.rest = a.rest[1:]
		return "", true
	case strings.HasPrefix(a.rest, "\\\n"):
		a.rest = a.rest[2:]
		return "", true
	case first == '#':
		comment, _, _ := strings.Cut(a.rest, "\n")
		a.rest = a.rest[len(comment):]
		return "", true
	case first == '/' && (a.previous == "length" || a.previous == "++" || a.previous == "--"):
		return "", false // a division to one awk, and a pattern to another
	case first == '"', first == '/' && !a.divides:
		length = quotedLength(a.rest)
	case first >= '0' && first <= '9': // 1system() is two tokens
		length = len(a.rest) - len(strings.TrimLeft(a.rest, "0123456789."))
		if length < len(a.rest) && isNameByte(a.rest[length]) && !strings.HasPrefix(a.rest[length:], "e") {
			return "", false
		}
		if strings.HasPrefix(a.rest[length:], "e") {
			length = len(a.rest) - len(strings.TrimLeft(a.rest[length+1:], "0123456789"))
		}
	case isNameByte(first):
		for length < len(a.rest) && isNameByte(a.rest[length]) {
			length++
		}
	case len(a.rest) > 1 && strings.Contains(" || && ++ -- >> >= <= ", " "+a.rest[:2]+" "):
		length = 2
	}
	token, a.rest = a.rest[:length], a.rest[length:]
	return token, length > 0
}

// quotedLength returns the length of the string or pattern that text starts with, or 0 if its end is not clear.
func quotedLength(text string) int {
	for i := 1; i < len(text) && text[i] != '\n'; i++ {
		switch {
		case text[i] == text[0]:
			return i + 1
		case text[i] == '\\':
			i++
		case text[i] == '[' && text[0] == '/':
			// Some awks end a pattern at a slash between brackets, but then refuse it as unfinished.
			length := bracketLength(text[i:])
			if length == 0 || strings.Contains(text[i:i+length], `\]`) && strings.Contains(text[i:i+length], "/") {
				return 0
			}
			i += length - 1
		}
	}
	return 0
}

func isNameByte(b byte) bool {
	return b == '_' || b >= 'a' && b <= 'z' || b >= 'A' && b <= 'Z' || b >= '0' && b <= '9'
}
