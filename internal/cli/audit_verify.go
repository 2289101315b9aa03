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

	"github.com/writehold/writehold/internal/admin"
	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/lib/escape"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/record/audit"
	"github.com/writehold/writehold/internal/record/evidence"
	"github.com/writehold/writehold/internal/record/receipt"
	"github.com/writehold/writehold/internal/setup"
	"github.com/writehold/writehold/internal/store"
)

func (a *app) verifyCommand(command *cobra.Command) runFunc {
	// A file is checked by itself, unless a gateway is asked for its key in so many words.
	source, flags := a.overseeing(command, func(files []string) bool { return len(files) > 0 }), command.Flags()
	flags.Lookup("key").Usage = "the store's public `key`, as writehold status prints it, or a file that holds it; " +
		"with --gateway, the file of your own private key"
	public := flags.String("public-key", "",
		"the store's public `key`, for use with --gateway, where --key is your own")
	checkpoints := flags.StringArray("checkpoint", nil,
		"also check against the checkpoints in this `file`, or against an archive (repeatable)")
	return func(ctx context.Context, files []string) error {
		if len(files) > 0 {
			a.bypassed = "" // what it works on is the files
		}
		given := flags.Changed("public-key")
		if _, err := readPublicKey(source.key); !given && flags.Changed("key") && (a.remote == nil || err == nil) {
			*public, source.key, given = source.key, "", true
		}
		key, keys, err := a.expectedKey(ctx, *public, given, len(files) > 0)
		if err != nil {
			return err
		}
		if len(files) == 0 {
			return a.verifyStore(ctx, keys.Public, key, *checkpoints, given)
		}
		// They may be older than key. They only add demands, and the files must be of the store that they name.
		kept, err := readCheckpoints(*checkpoints, "")
		if err != nil {
			return err
		}
		err = a.verifyFiles(files, key, kept)
		other, byOtherKey := errors.AsType[*audit.OtherKey](err)
		switch {
		case byOtherKey && keys.Public != "" && other.Store == keys.Public:
			return fmt.Errorf("%w; it was made before the key was rotated, or by someone who has an earlier secret. If none has leaked, pass --key %s", err, other.Store)
		case byOtherKey:
			return fmt.Errorf("%w; it is another store's, or was signed before that key was in force. Ask the store's owner for a new one, or for the right --key", err)
		case err == nil && key == "":
			a.say("The file names that key itself. Compare it with the one that the store's owner gave you, or pass --key.")
		}
		return err
	}
}

// readPublicKey takes a store's key, or a file that holds it.
func readPublicKey(text string) (key string, err error) {
	key, err = audit.ParseKey(text)
	if err != nil && text != "" {
		readFile(text, func(file io.Reader) error {
			held, _ := io.ReadAll(io.LimitReader(audit.Text(file), 1<<10))
			key, err = audit.ParseKey(string(held))
			return nil
		})
	}
	return key, err
}

// expectedKey returns the key that must have signed, or nothing if there is no
// way to know. It asks the store for its keys only if it has to.
func (a *app) expectedKey(
	ctx context.Context, text string, given, ofFiles bool,
) (key string, keys admin.Keys, err error) {
	if given {
		key, err = readPublicKey(text)
		if err != nil {
			return "", keys, usageError("--key takes the key, or a file that holds it: " + err.Error())
		}
		if ofFiles {
			return key, keys, nil
		}
	}
	err = a.onRecord(a.openExisting, func(ctx context.Context, _ []string) (err error) {
		keys, err = ask(ctx, a.target(), admin.Identify, struct{}{})
		return err
	})(ctx, nil)
	switch {
	case ofFiles && errors.Is(err, store.ErrNoStore):
		return "", keys, nil
	case err == nil && given && !slices.Contains(keys.Generations, key):
		err = fmt.Errorf("the record does not verify: %w: this store's is %s", audit.ErrOtherStore, keys.InForce)
	case given && a.remote != nil:
		return key, keys, err
	}
	return keys.InForce, keys, err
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

// verifyStore checks the record of the store whose first key is first.
func (a *app) verifyStore(ctx context.Context, first, key string, checkpoints []string, keyGiven bool) error {
	kept, err := readCheckpoints(checkpoints, first)
	if err != nil {
		return err
	}
	missing, missingErr := ask(ctx, a.target(), admin.Gaps, struct{}{})
	var v *audit.Verifier
	if a.remote == nil {
		v, err = evidence.Verify(a.store, nil, kept...)
	} else if missingErr != nil {
		return missingErr
	} else {
		v, err = a.verifyGateway(ctx, first, key, kept)
	}
	if err != nil {
		return fmt.Errorf("the record does not verify: %w", err)
	}
	if err := cmp.Or(missingErr, a.reportLostEnds(missing.LostEnds)); err != nil {
		return err
	}
	a.sayVerified(v, key)
	if a.remote != nil && !keyGiven && kept == nil {
		a.say("The gateway names that key itself. Pass --public-key or --checkpoint to hold it to what you have kept.")
	}
	if len(missing.Archives) == 0 {
		return nil
	}
	if a.remote == nil {
		a.say("Of those, %d are here only as hashes. The archives have them:", v.Absent)
	}
	t := a.table("  RECORDS", "FILE", "SIGNED BY", "SHA-256")
	for _, archive := range missing.Archives {
		t.row(fmt.Sprintf("  %d to %d", archive.After+1, archive.Through), archive.File, archive.Signer, archive.SHA256)
	}
	return t.end()
}

// verifyGateway checks a gateway's export here as it arrives, so that the verdict is not the gateway's.
func (a *app) verifyGateway(ctx context.Context, first, key string, kept []audit.Checkpoint) (*audit.Verifier, error) {
	export, sink := io.Pipe()
	defer export.Close()
	go func() { sink.CloseWithError(download(ctx, a.remote, admin.Export, admin.Selection{}, sink)) }()
	v := audit.NewVerifier(first, kept...)
	if err := v.File(export); err != nil {
		return nil, err
	}
	return v, cmp.Or(v.ClosedBy(key), v.End())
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
func (a *app) reportLostEnds(ends []authority.LostEnd) error {
	for _, end := range ends {
		if end.Frozen {
			return fmt.Errorf("the records that remain are sound, but %s. %s", end.Reason, setup.AfterLostEnd)
		}
		a.say("On the record: %s.", escape.Line(end.Reason))
	}
	return nil
}
