package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"
)

// A runFunc is the body of a command.
type runFunc = func(ctx context.Context, args []string) error

// A commandRow is one command. A subcommand follows its parent, and its use begins with the parent's name.
type commandRow struct {
	use      string
	operands cobra.PositionalArgs
	define   func(*cobra.Command) runFunc // adds the flags and the long help, and returns the body
	short    string
}

// addCommands adds every command, in the order in which the help lists them.
func (a *app) addCommands(root *cobra.Command) {
	none, one, upToOne, many := cobra.NoArgs, cobra.ExactArgs(1), cobra.MaximumNArgs(1), cobra.ArbitraryArgs
	a.addGroup(root, "Set up and check", []commandRow{
		{"demo", none, a.demoCommand, "See the whole product on a sample ledger"},
		{"demo ledger FILE", one, ledgerCommand, "Serve the demo's ledger on standard input and output"},
		{"init", none, a.initCommand, "Put the MCP servers of your editors and agents behind the gate"},
		{"status", none, a.statusCommand, "Show what is in force, and what needs a person"},
		{"doctor", none, a.doctorCommand, "Check the set-up, and exit with 1 if something is wrong"},
		{"join URL", one, a.joinCommand, "Tie this machine to a company's gateway, and take its baseline"},
		{"sync", none, a.syncCommand, "Take the company's baseline and freezes now, and send the records"},
		{"leave", none, a.leaveCommand, "Sign that this machine leaves its company, and tell it"},
		{"notify", none, onlyParent, "Try the channels that tell people of waiting calls"},
		{"notify test [CHANNEL…]", many, a.notifyTestCommand, "Send a test message to each channel"},
		{"classify FILE", one, a.classifyCommand, "Propose a class for each tool of a saved tools/list result"},
	})
	a.addGroup(root, "Be the gateway", append([]commandRow{
		{"exec [--agent NAME] -- COMMAND…", many, a.execCommand, "Run an agent in a sandbox whose only way out is the gate"},
		{"run [NAME] [-- COMMAND…]", many, a.runCommand, "Be the gateway on standard input and output"},
		{"serve", none, a.serveCommand, "Be the gateway on HTTP"},
		{"connect URL", one, a.connectCommand, "Relay standard input and output to a team's gateway"},
		{"hook", none, onlyParent, "Put a host's built-in tools under the policy"},
	}, a.hookRows()...))
	a.addGroup(root, "Decide", []commandRow{
		{"inbox", none, a.inboxCommand, "Decide on all that waits, with the key unlocked once"},
		{"pending", none, a.pendingCommand, "List the calls that wait, and those whose outcome is uncertain"},
		{"show ID", one, a.showCommand, "Show one call, with what it would change"},
		{"approve ID...", cobra.MinimumNArgs(1), a.approveCommand, "Show waiting calls, and sign their approval"},
		{"reject ID... --reason TEXT", cobra.MinimumNArgs(1), a.rejectCommand,
			"Reject waiting calls, or take back unused approvals"},
		{"wait ID", one, a.waitCommand, "Wait for the decision on a call, and exit with 0 if it is approved"},
		{"resolve ID --happened|--not-happened", one, a.resolveCommand, "Say what became of an uncertain call"},
		{"delegate NAME --for TIME", one, a.delegateCommand, "Let another approver decide for you, for a time"},
		{"delegate list", none, a.listDelegationsCommand, "List the delegations that have not ended"},
		{"delegate revoke ID", one, a.revokeDelegationCommand, "End a delegation at once"},
		{"undo ID | --run RUN", upToOne, a.undoCommand, "Take back a call, or all the writes of a run"},
	})
	a.addGroup(root, "Govern", []commandRow{
		{"policy", none, onlyParent, "Work on the policy file"},
		{"policy check [FILE]", upToOne, a.policyCheckCommand,
			"Check the policy file, also against the pinned tools"},
		{"policy test [FILE]", upToOne, a.policyTestCommand, "Run the cases that are kept beside the policy"},
		{"policy explain SERVER.TOOL | ID", one, a.policyExplainCommand, "Show how the file judges one call"},
		{"policy replay [FILE]", upToOne, a.policyReplayCommand,
			"List the retained calls whose verdicts the file would change"},
		{"policy allow ID", one, a.allowCommand, "Add and sign a narrow rule that lets calls like a held one pass"},
		{"policy suggest", none, a.suggestCommand, "Print the narrow rules that would have saved the most questions"},
		{"policy sign [FILE]", upToOne, a.policySignCommand,
			"Sign the policy in a file beside it, for CI to put in force"},
		{"policy schema", none, noFlags(a.printSchema), "Print a JSON Schema of the policy file, for editors"},
		{"apply", none, a.applyCommand, "Sign the policy file, to put it in force"},
		{"trust [NAME] [-- COMMAND…]", many, a.trustCommand,
			"Review a server, and sign that it may start with the tools that it has"},
		{"pins [NAME]", upToOne, a.pinsCommand, "List pinned tools, and definitions that wait to be accepted"},
		{"pins accept NAME [TOOL…]", cobra.MinimumNArgs(1), a.acceptCommand,
			"Show new and changed definitions, and sign that they are accepted"},
		{"pins dismiss NAME TOOL…", cobra.MinimumNArgs(2), a.dismissPinsCommand,
			"Take definitions out of the inbox, unaccepted"},
		{"pins revoke NAME TOOL…", cobra.MinimumNArgs(2), a.revokePinsCommand,
			"Take back every accepted definition of some tools"},
		{"pins lock [NAME…]", many, a.lockCommand,
			"Write the tools' definitions to writehold.lock, to keep in git"},
		{"grant ID", one, a.grantCommand, "Allow calls like one that was held, within bounds, for a while"},
		{"grant list", none, a.listGrantsCommand, "List the grants that have not ended"},
		{"grant sign GRANT", one, a.signGrantCommand, "Add your signature to a grant that needs more than one"},
		{"grant renew GRANT", one, a.renewGrantsCommand,
			"Sign what is left of a grant that a change of policy has ended"},
		{"grant revoke GRANT|--all", upToOne, a.revokeGrantCommand, "End a grant at once; this needs no key"},
		{"exception ID --reason TEXT", one, a.exceptionCommand,
			"Lift the deny that stopped a call to an ask, for its run"},
		{"labels", none, a.labelsCommand, "List the runs that have read untrusted or private content"},
		{"labels clear RUN", one, a.clearLabelsCommand, "Sign that a run may act as if it had read nothing"},
		{"freeze", none, a.freezeCommand, "Stop all acts, or reads too, or one person's, agent's or server's"},
		{"unfreeze", none, a.unfreezeCommand, "Sign the end of every freeze, or of one"},
		{"approver", none, onlyParent, "Add people who may sign"},
		{"approver add NAME", one, a.addApproverCommand,
			"Make a passphrase-protected key, and add its owner to the policy file"},
		{"passkey", none, onlyParent, "Enrol passkeys, which sign in the web inbox"},
		{"passkey add", none, a.addPasskeyCommand, "Make a passkey in the browser, and sign that it is yours"},
		{"passkey list", none, a.listPasskeysCommand, "List the passkeys that count today"},
		{"passkey remove FINGERPRINT", one, a.removePasskeyCommand,
			"Take a passkey back, as its owner or an admin"},
		{"agent", none, onlyParent, "Add agents that sign in to `serve`"},
		{"agent add NAME", one, a.addAgentCommand,
			"Make a bearer token for `serve`, and add its digest to the policy file"},
		{"person", none, onlyParent, "Remove somebody who has left"},
		{"person remove NAME", one, a.removePersonCommand,
			"Take a person out of the policy, and end their tokens, logins, grants and calls"},
		{"recover NAME", one, noFlags(a.recoverKey), "Replace an approver's key, with their recovery code"},
		{"key", none, onlyParent, "Make and rotate the store's key"},
		{"key new", none, noFlags(a.printNewKey),
			"Print a fresh secret, for a new store's key or the next rotation"},
		{"key rotate", none, a.rotateKeyCommand, "Put the key's next secret in force"},
		{"secret", none, onlyParent, "Keep secrets encrypted in the store, for ${secret:NAME}"},
		{"secret set NAME", one, a.secretSetCommand, "Store a secret, or replace it"},
		{"secret list", none, a.secretListCommand, "List the names of stored secrets"},
		{"secret remove NAME", one, a.secretRemoveCommand, "Delete a stored secret"},
		{"secret move", none, a.secretMoveCommand, "Move plain-text tokens out of hosts' files"},
		{"login NAME", many, a.loginCommand, "Sign in to a remote server that uses OAuth"},
		{"token", none, onlyParent, "Print or rotate the keys that sign change tokens"},
		{"token keys", none, a.tokenKeysCommand,
			"Print the public keys as a JWK Set, for a server that checks change tokens"},
		{"token rotate", none, a.tokenRotateCommand, "Sign change tokens with a new key from now on"},
	})
	a.addGroup(root, "Evidence", []commandRow{
		{"activity", none, a.activityCommand, "Show what agents did: what changed, was refused, was read and left"},
		{"fleet", none, a.fleetCommand, "List the company's laptops, and what bypasses writehold on each"},
		{"fleet show NAME", one, a.fleetShowCommand, "Show the laptops of a person, or one by its machine or id"},
		{"fleet servers", none, a.fleetServersCommand, "List every MCP server in the company, and who uses it"},
		{"fleet forget NAME", one, a.fleetForgetCommand, "Take a laptop off the list"},
		{"log", none, a.logCommand, "List the latest records"},
		{"trace ID", one, a.traceCommand, "List every record of one call"},
		{"audit", none, onlyParent, "Verify the record, and give evidence from it"},
		{"audit verify [FILE…]", many, a.verifyCommand,
			"Check the store's record, or exports, archives or a receipt"},
		{"audit export", none, a.exportCommand, "Print the record as JSON Lines or CSV"},
		{"audit receipt ID", one, a.receiptCommand,
			"Print one call's evidence, which anyone can check with the public key"},
		{"audit report", none, a.reportCommand, "Write one page of controls: what is in force, and how it worked"},
		{"audit checkpoint", none, a.checkpointCommand,
			"Print a signed checkpoint of the record, to keep elsewhere"},
		{"audit send", none, a.sendCommand, "Send a checkpoint and the stream now, as gateways do"},
		{"audit archive FILE --before WHEN", one, a.archiveCommand, "Sign for old records to move to a file"},
		{"compact", none, a.compactCommand, "Erase what is past its retention, and shrink the store's file"},
		{"backup FILE", one, noFlags(a.backUp), "Copy the whole store, without its key, to a new file"},
		{"restore FILE", one, noFlags(a.restore),
			"Make a frozen store from a backup, in a new folder or an empty database"},
	})
	a.addGroup(root, "", []commandRow{
		{"version", none, a.versionCommand, "Print the version"},
	})
}

// addGroup adds commands under a title of the help. Those without one come last.
func (a *app) addGroup(root *cobra.Command, title string, rows []commandRow) {
	if title != "" {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
	}
	parent := root
	for _, row := range rows {
		command := a.newCommand(row)
		if use, isChild := strings.CutPrefix(row.use, parent.Name()+" "); isChild {
			command.Use = use
			parent.AddCommand(command)
		} else {
			command.GroupID, parent = title, command
			root.AddCommand(command)
		}
	}
}

func (a *app) newCommand(row commandRow) *cobra.Command {
	command := &cobra.Command{Use: row.use, Short: row.short}
	command.Args = func(_ *cobra.Command, args []string) error {
		err := row.operands(command, args)
		if err != nil && !command.HasSubCommands() { // cobra would only count them, or take one for a subcommand
			return usageError("wrong number of arguments; write: " + command.UseLine())
		}
		return err
	}
	run := row.define(command)
	command.RunE = func(_ *cobra.Command, args []string) error {
		a.started = true
		if err := refuseInside(command); err != nil {
			return err
		}
		a.noteBypass(command)
		return run(command.Context(), args)
	}
	return command
}

// after returns a body that runs only once open has succeeded.
func after(open func(context.Context) error, run runFunc) runFunc {
	return func(ctx context.Context, args []string) error {
		if err := open(ctx); err != nil {
			return err
		}
		return run(ctx, args)
	}
}

// noFlags defines a command that has only a body.
func noFlags(run runFunc) func(*cobra.Command) runFunc {
	return func(*cobra.Command) runFunc { return run }
}

// onlyParent defines a command that only holds others.
func onlyParent(command *cobra.Command) runFunc {
	return func(context.Context, []string) error {
		return usageError(command.Name() + " needs a subcommand, such as " + command.Commands()[0].Name())
	}
}
