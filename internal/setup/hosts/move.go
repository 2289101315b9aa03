package hosts

import (
	"cmp"
	"errors"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/atomicfile"
	"github.com/writehold/writehold/internal/setup/hosts/splice"
)

// Tokens are secrets that are kept in the store, by their names there.
type Tokens map[string]string

// literal reports a token that JSON and TOML both write as it is, so that it can
// be swapped for its stand-in and back in a file's text.
func literal(token string) bool {
	return len(token) >= 8 && !strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune(`"'\`, r) })
}

func (t Tokens) standIn(server, token string) string {
	for name, value := range t {
		if standIn := path.Base(name); value == token && name == config.MovedSecret(server, standIn) {
			return standIn
		}
	}
	standIn := config.NewStandIn()
	t[config.MovedSecret(server, standIn)] = token
	return standIn
}

// MoveTokens puts a stand-in in the place of each plain-text secret of a wrapped
// entry, and adds it to tokens, which must be stored before the file is saved.
// It returns how many it moved.
func (e *Entry) MoveTokens(tokens Tokens) (moved int, err error) {
	if e.Wrapped == nil || e.Wrapped.Name == "" || e.Unusable != "" {
		return 0, nil
	}
	swap := func(name, text string) string {
		for _, s := range slices.Backward(e.File.Host.secretsOutsideVariables(name, text)) {
			if token := text[s.start:s.end]; literal(token) && !config.StandIn().MatchString(token) {
				text = text[:s.start] + tokens.standIn(e.Wrapped.Name, token) + text[s.end:]
				moved++
			}
		}
		return text
	}
	env := map[string]any{}
	for _, name := range sorted(e.outer.env) {
		if text := swap(name, e.outer.env[name]); text != e.outer.env[name] {
			env[name] = text
		}
	}
	words, flag := slices.Clone(e.outer.command), ""
	for i := len(words) - len(e.launch.command); i < len(words); i++ {
		words[i], flag = swap(flag, words[i]), flagName(words[i])
	}
	if moved == 0 {
		return 0, nil
	}
	before, trusted := e.File.doc, e.Launch
	err = e.edit(func(editor *splice.Editor) {
		e.layout.setCommand(editor, words)
		if len(env) > 0 {
			editor.SetIn(e.layout.env, env)
		}
	})
	if err == nil && !reflect.DeepEqual(e.Launch, trusted) {
		e.File.doc = before
		e.read(before)
		err = e.errorf("without its secrets it would not be the launch that was trusted, so they stay")
	}
	if err != nil {
		return 0, err
	}
	return moved, nil
}

// HideInBackups swaps tokens for their stand-ins in every backup of the file.
func (f *File) HideInBackups(backups string, tokens Tokens) error {
	var pairs []string
	// The longest first, since one token may begin with another.
	for _, name := range slices.SortedFunc(maps.Keys(tokens), func(a, b string) int { return cmp.Compare(len(tokens[b]), len(tokens[a])) }) {
		pairs = append(pairs, tokens[name], path.Base(name))
	}
	hide := strings.NewReplacer(pairs...).Replace
	rounds, err := readRounds(backupFolder(backups, f.target))
	for _, r := range rounds {
		err = errors.Join(err,
			atomicfile.WriteFile(r.name+".before", strings.NewReader(hide(r.before))),
			atomicfile.WriteFile(r.name+".after", strings.NewReader(hide(r.after))))
	}
	return err
}

// reveal swaps stand-ins back. One whose token is gone, or cannot be written as it is, stays.
func (t Tokens) reveal(text string) string {
	return config.StandIn().ReplaceAllStringFunc(text, func(standIn string) string {
		for name, token := range t {
			if path.Base(name) == standIn && literal(token) {
				return token
			}
		}
		return standIn
	})
}

// StandIns counts those in the file as it was read, and as it will be saved.
func (f *File) StandIns() (before, after int) {
	count := func(doc *splice.Doc) int { return len(config.StandIn().FindAllString(doc.Text, -1)) }
	return count(f.saved), count(f.doc)
}
