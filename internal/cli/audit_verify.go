package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/lib/escape"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/record/audit"
	"github.com/writehold/writehold/internal/record/evidence"
	"github.com/writehold/writehold/internal/record/receipt"
	"github.com/writehold/writehold/internal/setup"
	"github.com/writehold/writehold/internal/store"
	"github.com/writehold/writehold/internal/store/statekey"
)

func (a *app) verifyCommand(command *cobra.Command) runFunc {
	command.Long = `Checks that no record was edited, removed, added or moved, and names the first that was.
Several files must join up, oldest first.

With --checkpoint it also shows a log that was cut off, or rewritten by someone who
holds the store's key.

A file must be signed by --key, or else by the key in force of the store on this
machine. With neither, it is checked against the key that it names itself.`
	command.Example = `  writehold audit verify --checkpoint /mnt/evidence/checkpoints
  writehold audit verify 2026.jsonl record.jsonl --key KEY
  writehold audit verify receipt.json --key KEY`
	var given string
	flags := command.Flags()
	flags.StringVar(&given, "key", "", "the store's public `key`, as its status command prints it, or a file that holds it")
	flags.StringVar(&given, "public-key", "", "the same as --key")
	checkpoints := flags.StringArray("checkpoint", nil, "a `file` of checkpoints that were kept elsewhere, or an archive (repeatable)")
	return func(ctx context.Context, files []string) error {
		key, err := a.expectedKey(ctx, given, flags.Changed("key") || flags.Changed("public-key"), len(files) > 0)
		if err != nil {
			return err
		}
		if len(files) == 0 {
			return a.verifyStore(*checkpoints)
		}
		// They may be older than key. They only add demands, and the files must be of the store that they name.
		kept, err := readCheckpoints(*checkpoints, "")
		if err != nil {
			return err
		}
		err = a.verifyFiles(files, key, kept)
		other, byOtherKey := errors.AsType[*audit.OtherKey](err)
		switch {
		case byOtherKey && a.store != nil && other.Store == a.store.Key.Public():
			return fmt.Errorf("%w; it was made before the key was rotated, or by someone who has an earlier secret. If none has leaked, pass --key %s", err, other.Store)
		case byOtherKey:
			return fmt.Errorf("%w; it is another store's, or was signed before that key was in force. Ask the store's owner for a new one, or for the right --key", err)
		case err == nil && key == "":
			a.say("The file names that key itself. Compare it with the one that the store's owner gave you, or pass --key.")
		}
		return err
	}
}

// expectedKey returns the key that must have signed, or nothing if there is no
// way to know. It opens the store only if it has to.
func (a *app) expectedKey(ctx context.Context, text string, given, ofFiles bool) (key string, err error) {
	if given {
		key, err = audit.ParseKey(text)
		if err != nil {
			readFile(text, func(file io.Reader) error {
				held, _ := io.ReadAll(io.LimitReader(audit.Text(file), 1<<10))
				key, err = audit.ParseKey(string(held))
				return nil
			})
		}
		if err != nil {
			return "", usageError("--key takes the key, or a file that holds it: " + err.Error())
		}
		if ofFiles {
			return key, nil
		}
	}
	switch err := a.openExisting(ctx); {
	case ofFiles && errors.Is(err, store.ErrNoStore):
		return "", nil
	case err != nil:
		return "", err
	case given && !slices.ContainsFunc(a.store.Key.Generations(), func(g statekey.Generation) bool { return g.Public() == key }):
		return "", fmt.Errorf("the record does not verify: %w: this store's is %s", audit.ErrOtherStore, a.store.Key.InForce().Public())
	}
	return a.store.Key.InForce().Public(), nil
}

func readCheckpoints(paths []string, key string) (kept []audit.Checkpoint, err error) {
	for _, path := range paths {
		if err := readFile(path, func(file io.Reader) error {
			more, err := audit.ReadCheckpoints(file, key)
			if err == nil {
				kept, key = append(kept, more...), more[0].PublicKey
			}
			return err
		}); err != nil {
			return nil, fmt.Errorf("cannot use the checkpoints: %w", err)
		}
	}
	return kept, nil
}

func (a *app) verifyStore(checkpoints []string) error {
	kept, err := readCheckpoints(checkpoints, a.store.Key.Public())
	if err != nil {
		return err
	}
	v, err := evidence.Verify(a.store, nil, kept...)
	if err != nil {
		return fmt.Errorf("the record does not verify: %w", err)
	}
	signed, err := evidence.Signed(a.store)
	if err != nil {
		signed = new(authority.Snapshot) // had any record left, Verify would have needed the statements
	}
	if err := a.reportLostEnds(signed); err != nil {
		return err
	}
	a.sayVerified(v, a.store.Key.InForce().Public())
	if signed.ArchivedThrough() == 0 {
		return nil
	}
	a.say("Of those, %d are here only as hashes. The archives have them:", v.Absent)
	t := a.table("  RECORDS", "FILE", "SIGNED BY", "SHA-256")
	for _, archive := range signed.Archives() {
		t.row(fmt.Sprintf("  %d to %d", archive.After+1, archive.Through), archive.File, archive.SignedBy, archive.SHA256)
	}
	return t.end()
}

func (a *app) verifyFiles(paths []string, key string, kept []audit.Checkpoint) error {
	v := audit.NewVerifier("", kept...)
	if len(kept) > 0 {
		v.PublicKey = kept[0].PublicKey
	}
	var shown *receipt.Verified
	for _, path := range paths {
		err := readFile(path, func(file io.Reader) (err error) {
			text := bufio.NewReader(audit.Text(file))
			if start, _ := text.Peek(32); !receipt.Begins(start) {
				return v.File(text)
			}
			if len(paths) > 1 {
				return usageError("a receipt is verified by itself")
			}
			shown, err = receipt.Verify(text, key)
			return err
		})
		if errors.Is(err, os.ErrNotExist) {
			return fmt.Errorf("%w; `writehold audit export` and `writehold audit receipt` make what this checks", err)
		}
		if err != nil {
			return fmt.Errorf("the record does not verify: %w", err)
		}
	}
	if shown != nil {
		return a.printReceipt(shown, cmp.Or(key, shown.Checkpoint.PublicKey), kept)
	}
	key = cmp.Or(key, v.PublicKey)
	if err := cmp.Or(v.ClosedBy(key), v.End()); err != nil {
		return fmt.Errorf("the record does not verify: %w", err)
	}
	a.sayVerified(v, key)
	return nil
}

func (a *app) sayVerified(v *audit.Verifier, key string) {
	a.say("Verified %s, signed by key %s.", phrase.Count(v.Seq-v.After, "record"), key)
	if v.InForce != "" && v.InForce != key {
		a.say("That key has handed over to %s, which signed too. Pass that one from now on.", v.InForce)
	}
	if v.After > 0 {
		a.say("They are records %d to %d. Those before them are in an archive.", v.After+1, v.Seq)
	}
	if v.Matched > 0 {
		a.say("The log agrees with %s kept elsewhere, up to record %d.", phrase.Count(v.Matched, "checkpoint"), v.Agreed)
	}
	if v.Earlier > 0 {
		a.say("%s could not be checked without the archive.", phrase.Count(v.Earlier, "older checkpoint"))
	}
}

// readFile gives a file, or with "-" standard input, to read. Its errors name the file.
func readFile(path string, read func(io.Reader) error) error {
	file := os.Stdin
	if path != "-" {
		var err error
		file, err = os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
	}
	if err := read(file); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// reportLostEnds fails while the store is frozen for a lost end, and afterwards still mentions it.
func (a *app) reportLostEnds(inForce *authority.Snapshot) error {
	ends, err := inForce.LostEnds(a.store.Reader)
	for _, end := range ends {
		if end.Frozen {
			return fmt.Errorf("the records that remain are sound, but %s. %s", end.Reason, setup.AfterLostEnd)
		}
		a.say("On the record: %s.", escape.Line(end.Reason))
	}
	return err
}
