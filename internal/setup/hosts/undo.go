package hosts

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"

	"github.com/aymanbagabas/go-udiff"

	"github.com/writehold/writehold/internal/lib/fspath"
	"github.com/writehold/writehold/internal/setup/hosts/splice"
)

// Undo returns the files that have backups, or those of them named by from, with
// every saved edit taken back and ready for Save. A file that nobody else changed
// comes back byte for byte; in any other, later edits stay, also inside an entry.
// Tokens that were moved to the store come back too.
func Undo(m Machine, backups string, tokens Tokens, from ...string) *Survey {
	survey := &Survey{}
	var folders []string
	for _, path := range from {
		folders = append(folders, backupFolder(backups, fspath.Real(fspath.From(m.Dir, path))))
	}
	if len(from) == 0 {
		all, err := os.ReadDir(backups)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			survey.Broken = append(survey.Broken, err)
		}
		for _, folder := range all {
			folders = append(folders, filepath.Join(backups, folder.Name()))
		}
	}
	for _, folder := range folders {
		if file, err := undoFile(m, folder, tokens); err != nil {
			survey.Broken = append(survey.Broken, err)
		} else if file != nil {
			survey.Files = append(survey.Files, file)
			if file.made != nil {
				survey.folders = append(survey.folders, file.made[1:]...)
			}
		}
	}
	return survey
}

// RemoveFolders ends an Undo, once its files are saved. It removes the folders that were made for them.
func (s *Survey) RemoveFolders() {
	for _, folder := range slices.Backward(slices.Sorted(slices.Values(s.folders))) {
		os.Remove(folder) // fails if it has gained other files
	}
}

// undoFile returns nil if there is nothing to undo, because no round or no file is left.
func undoFile(m Machine, folder string, tokens Tokens) (*File, error) {
	rounds, err := readRounds(folder)
	if len(rounds) == 0 {
		return nil, err
	}
	last := rounds[len(rounds)-1]
	file, err := open(m, location{last.Host, last.Path, last.Project})
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	file.doc, err = file.parse(tokens.reveal(file.doc.Text))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file.Path, err)
	}
	for _, r := range slices.Backward(rounds) {
		r.before, r.after = tokens.reveal(r.before), tokens.reveal(r.after)
		if err := file.undo(r); err != nil {
			return nil, err
		}
		file.undone = append(file.undone, r.name)
		if r.Journal.Made != nil {
			file.made = r.Journal.Made
		}
	}
	file.Entries = file.entriesIn(file.doc)
	return file, nil
}

func (f *File) undo(r round) error {
	before, err := f.parse(r.before)
	if err != nil {
		return fmt.Errorf("the backup %s.before is damaged: %w", r.name, err)
	}
	current := f.doc.Text
	if current == r.after {
		f.doc = before
		return nil
	}
	if err := f.takeBack(r.Journal, before); err != nil {
		return err
	}
	if err := f.takeBackHooks(r, before); err != nil {
		return fmt.Errorf("%s: %w", f.Path, err)
	}
	if isScript(f.Path) {
		return nil
	}
	// A merge of lines also restores the entries' layout. It knows nothing of
	// meaning, so it is used only if it agrees with the result above.
	if edits, ok := udiff.Merge(udiff.Lines(r.after, r.before), udiff.Lines(r.after, current)); ok {
		text, applyErr := udiff.Apply(r.after, edits)
		merged, err := f.parse(text)
		if applyErr == nil && err == nil && reflect.DeepEqual(merged.Root.Value(), f.doc.Root.Value()) {
			f.doc = merged
		}
	}
	return nil
}

func (f *File) takeBackHooks(r round, before *splice.Doc) error {
	after, err := f.parse(r.after)
	for _, host := range r.Journal.Hooked {
		if err == nil {
			err = f.unhook(host, before)
		}
	}
	for _, key := range r.Journal.Trusted {
		if err == nil {
			err = f.untrust(key, before, after)
		}
	}
	return err
}

// takeBack reverses a journal's edits, as far as they are still in the file.
func (f *File) takeBack(j journal, before *splice.Doc) error {
	for _, allowed := range j.Allowed {
		if err := f.disallow(allowed, allowed.Object); err != nil {
			return err
		}
	}
	originals := f.entriesIn(before)
	at := func(path []string) *Entry {
		if i := slices.IndexFunc(originals, func(e *Entry) bool { return slices.Equal(e.path, path) }); i >= 0 {
			return originals[i]
		}
		return nil
	}
	for _, entry := range f.entriesIn(f.doc) {
		original := at(entry.path)
		// An entry that was renamed or copied since is known by its name in the policy.
		if original == nil && entry.Wrapped != nil {
			if i := slices.IndexFunc(j.Wrapped, func(w wrappedEntry) bool { return w.Name == entry.Wrapped.Name }); i >= 0 {
				original = at(j.Wrapped[i].Entry)
			}
		}
		if original != nil {
			if err := entry.takeBack(j, original); err != nil {
				return err
			}
		}
	}
	return nil
}

func (e *Entry) takeBack(j journal, original *Entry) error {
	for _, allowed := range j.Allowed {
		if slices.Equal(allowed.Object, original.path) && !slices.Equal(e.path, original.path) {
			if err := e.File.disallow(allowed, e.path); err != nil {
				return err
			}
		}
	}
	for _, fixed := range j.Versions {
		if i := slices.Index(e.launch.command, fixed.To); i >= 0 && slices.Equal(fixed.Entry, original.path) {
			if err := e.setWord(i, fixed.From); err != nil {
				return err
			}
		}
	}
	switch {
	case e.Wrapped == nil, !slices.ContainsFunc(j.Wrapped, func(w wrappedEntry) bool { return slices.Equal(w.Entry, original.path) }):
		return nil
	case original.Wrapped != nil:
		return e.Wrap(*original.Wrapped)
	case e.launch.url != "":
		return e.unwrapRemote(original)
	case len(e.launch.command) == 0:
		return nil // its launch has moved to the policy, by hand
	}
	return e.edit(func(editor *splice.Editor) {
		e.layout.setCommand(editor, e.launch.command)
		if len(e.launch.command) == 1 && original.node.Get("args") == nil {
			editor.Delete("args")
		}
	})
}

// unwrapRemote takes the values from the entry as it is now, and from the
// original the keys that wrapping changed or removed.
func (e *Entry) unwrapRemote(original *Entry) error {
	l, at := e.launch, e.layout
	inherited := slices.DeleteFunc(slices.Clone(e.outer.inherited), func(name string) bool {
		return name == l.bearerVariable || slices.ContainsFunc(sorted(l.headerVariables), func(h string) bool { return l.headerVariables[h] == name })
	})
	if original.Transport == Stdio {
		return e.errorf("it was a local server and is now a remote one; write its url in the host's form by hand, and undo again")
	}
	if e.File.Host == Codex && (len(l.env) > len(original.outer.env) || len(inherited) > 0 || l.cwd != "") {
		return e.errorf("it has gained env, env_vars or cwd, which Codex refuses beside a url; remove them, and undo again")
	}
	return e.edit(func(editor *splice.Editor) {
		restore := func(key string) {
			if node := original.node.Get(key); node != nil && editor.Get(key) == nil {
				editor.Set(key, node.Value())
			}
		}
		setAll := func(key string, values map[string]string) {
			for _, name := range sorted(values) {
				editor.SetIn(key, map[string]any{name: values[name]})
			}
			if len(original.node.Get(key).Members()) == 0 {
				restore(key)
			}
		}
		for _, key := range typeKeys {
			if was := original.node.Get(key); was.Kind() == splice.String {
				editor.Set(key, was.Text())
			}
		}
		urlKey := cmp.Or(original.layout.url, "url")
		editor.Set(at.program, l.url)
		editor.Rename(at.program, urlKey)
		editor.Delete("args", "env_vars")
		if len(l.env) == 0 && original.node.Get(at.env) == nil {
			editor.Delete(at.env)
		}
		editor.DeleteIn(at.env, slices.DeleteFunc(sorted(e.outer.env), func(name string) bool { _, own := l.env[name]; return own })...)
		setAll(at.headers, l.headers)
		if e.File.Host == Codex {
			setAll("env_http_headers", l.headerVariables)
			if l.bearerVariable != "" {
				editor.Set("bearer_token_env_var", l.bearerVariable)
			}
		}
		for _, key := range append([]string{"url", "httpUrl", "serverUrl", at.program, "args"}, oauthKeys...) {
			restore(key)
		}
	})
}

// disallow takes an item that AllowWait added out of object, or out of its list.
func (f *File) disallow(allowed allowedTool, object []string) error {
	if allowed.List == "" {
		if f.doc.Root.Get(object...).Get(allowed.Item).Text() != "allow" {
			return nil
		}
		return f.edit(object, func(editor *splice.Editor) { editor.Delete(allowed.Item) })
	}
	list := f.doc.Root.Get(object...).Get(allowed.List).List()
	i := slices.Index(list, allowed.Item)
	if i < 0 {
		return nil
	}
	return f.edit(object, func(editor *splice.Editor) { editor.SetList(allowed.List, slices.Delete(list, i, i+1)) })
}
