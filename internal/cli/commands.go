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
	define   func(*cobra.Command) runFunc // adds the flags, and returns the body
	short    string
}

// addCommands adds every command, in the order in which the help lists them.
func (a *app) addCommands(root *cobra.Command) {
	none, one, upToOne, many := cobra.NoArgs, cobra.ExactArgs(1), cobra.MaximumNArgs(1), cobra.ArbitraryArgs
	a.addGroup(root, "Set up and check", []commandRow{
		{"demo", none, a.demoCommand, "Try writehold on a sample ledger"},
		{"demo ledger FILE", one, ledgerCommand, "Serve the demo's ledger on standard input and output"},
		{"init", none, a.initCommand, "Put your coding agents and MCP servers behind writehold"},
		{"status", none, a.statusCommand, "Show the policy in force, and what needs a person"},
		{"doctor", none, a.doctorCommand, "Check the set-up for gaps and mistakes"},
		{"notify", none, onlyParent, "Test notifications"},
		{"notify test [CHANNEL…]", many, a.notifyTestCommand, "Send a test message to each channel"},
		{"classify FILE", one, a.classifyCommand, "Propose a class for each tool in a saved list of tools"},
	})
	a.addGroup(root, "Run agents and servers through writehold", append([]commandRow{
		{"exec [--agent NAME] -- COMMAND…", many, a.execCommand,
			"Run an agent in a sandbox, and check its network requests"},
		{"run [NAME] [-- COMMAND…]", many, a.runCommand, "Run a gateway for one host, on standard input and output"},
		{"serve", none, a.serveCommand, "Run a gateway for a team, over HTTP"},
		{"connect URL", one, a.connectCommand, "Connect a host to a team's gateway"},
		{"hook", none, onlyParent, "Check a host's built-in tools, such as its shell"},
	}, a.hookRows()...))
	a.addGroup(root, "Approve, reject and undo calls", []commandRow{
		{"inbox", none, a.inboxCommand, "Go through the calls that wait for you"},
		{"pending", none, a.pendingCommand, "List the calls that wait, or whose outcome is uncertain"},
		{"show ID", one, a.showCommand, "Show a call, and what it would change"},
		{"approve ID...", cobra.MinimumNArgs(1), a.approveCommand, "Approve waiting calls"},
		{"reject ID... --reason TEXT", cobra.MinimumNArgs(1), a.rejectCommand,
			"Reject waiting calls, or withdraw approvals that are not yet used"},
		{"wait ID", one, a.waitCommand, "Wait for the decision on a call"},
		{"resolve ID --happened|--not-happened", one, a.resolveCommand, "Record whether an uncertain call took effect"},
		{"delegate NAME --for TIME", one, a.delegateCommand, "Let another approver decide for you for a time"},
		{"delegate list", none, a.listDelegationsCommand, "List the delegations that have not ended"},
		{"delegate revoke ID", one, a.revokeDelegationCommand, "End a delegation at once"},
		{"undo ID | --run RUN", upToOne, a.undoCommand, "Undo a call, or all the writes of a run"},
	})
	a.addGroup(root, "Allow more, or stop everything", []commandRow{
		{"grant ID", one, a.grantCommand, "Allow calls like a held one for a while"},
		{"grant list", none, a.listGrantsCommand, "List the grants that have not ended"},
		{"grant sign GRANT", one, a.signGrantCommand, "Add your signature to a grant that needs more than one"},
		{"grant renew GRANT", one, a.renewGrantsCommand,
			"Sign again for what was left of a grant when the policy changed"},
		{"grant revoke GRANT|--all", upToOne, a.revokeGrantCommand, "End a grant at once, without needing a key"},
		{"exception ID --reason TEXT", one, a.exceptionCommand,
			"Let people approve calls that a rule denies, for one run"},
		{"labels", none, a.labelsCommand, "List the runs that have read untrusted or private content"},
		{"labels clear RUN", one, a.clearLabelsCommand, "Remove a run's labels"},
		{"freeze", none, a.freezeCommand, "Stop all writes, or those of one agent, person or server"},
		{"unfreeze", none, a.unfreezeCommand, "Lift every freeze, or one"},
	})
	a.addGroup(root, "Change the policy and trust servers", []commandRow{
		{"policy", none, onlyParent, "Check, test and improve the policy file"},
		{"policy check [FILE]", upToOne, a.policyCheckCommand, "Check the policy file for mistakes"},
		{"policy test [FILE]", upToOne, a.policyTestCommand, "Run the policy's test cases"},
		{"policy explain SERVER.TOOL | ID", one, a.policyExplainCommand, "Show how the policy file judges one call"},
		{"policy replay [FILE]", upToOne, a.policyReplayCommand,
			"List the earlier calls that the policy file would judge differently"},
		{"policy allow ID", one, a.allowCommand, "Add a rule that allows calls like a held one"},
		{"policy suggest", none, a.suggestCommand, "Suggest rules that would have saved the most questions"},
		{"policy sign [FILE]", upToOne, a.policySignCommand, "Sign the policy for CI to put in force"},
		{"policy schema", none, noFlags(a.printSchema), "Print a JSON Schema of the policy file, for editors"},
		{"apply", none, a.applyCommand, "Sign the policy file and put it in force"},
		{"trust [NAME] [-- COMMAND…]", many, a.trustCommand, "Review a server and its tools, and allow it to start"},
		{"pins [NAME]", upToOne, a.pinsCommand, "List accepted tool definitions, and those that have changed"},
		{"pins accept NAME [TOOL…]", cobra.MinimumNArgs(1), a.acceptCommand,
			"Review and accept new and changed tool definitions"},
		{"pins dismiss NAME TOOL…", cobra.MinimumNArgs(2), a.dismissPinsCommand,
			"Take tool definitions out of the inbox without accepting them"},
		{"pins revoke NAME TOOL…", cobra.MinimumNArgs(2), a.revokePinsCommand,
			"Withdraw every accepted definition of the named tools"},
		{"pins lock [NAME…]", many, a.lockCommand, "Write tool definitions to writehold.lock, to keep in git"},
	})
	a.addGroup(root, "Manage people, agents and secrets", []commandRow{
		{"approver", none, onlyParent, "Add people who may approve calls"},
		{"approver add NAME", one, a.addApproverCommand, "Add an approver, and make their key"},
		{"passkey", none, onlyParent, "Manage passkeys, which sign approvals in the web inbox"},
		{"passkey add", none, a.addPasskeyCommand,
			"Make a passkey in the browser, and sign with your key that it is yours"},
		{"passkey list", none, a.listPasskeysCommand, "List the passkeys that are valid now"},
		{"passkey remove FINGERPRINT", one, a.removePasskeyCommand, "Remove a passkey"},
		{"agent", none, onlyParent, "Add agents that may use a team's gateway"},
		{"agent add NAME", one, a.addAgentCommand, "Add an agent, and make its token"},
		{"person", none, onlyParent, "Remove somebody who has left"},
		{"person remove NAME", one, a.removePersonCommand,
			"Remove a person, and end their tokens, logins, grants and calls"},
		{"recover NAME", one, noFlags(a.recoverKey), "Replace an approver's lost key, using their recovery code"},
		{"login NAME", many, a.loginCommand, "Sign in to a remote server that uses OAuth"},
		{"secret", none, onlyParent, "Keep secrets encrypted in the store"},
		{"secret set NAME", one, a.secretSetCommand, "Store a secret, or replace it"},
		{"secret list", none, a.secretListCommand, "List the names of stored secrets"},
		{"secret remove NAME", one, a.secretRemoveCommand, "Delete a stored secret"},
		{"secret move", none, a.secretMoveCommand, "Move plain-text tokens out of hosts' files"},
		{"token", none, onlyParent, "Manage the keys that sign change tokens"},
		{"token keys", none, a.tokenKeysCommand,
			"Print the public keys as a JWK Set, for a server that checks change tokens"},
		{"token rotate", none, a.tokenRotateCommand, "Sign change tokens with a new key from now on"},
	})
	a.addGroup(root, "Apply a company's rules to laptops", []commandRow{
		{"join URL", one, a.joinCommand, "Join this machine to your company's gateway"},
		{"sync", none, a.syncCommand, "Fetch the company's rules and send it this machine's records now"},
		{"leave", none, a.leaveCommand, "Stop applying the company's rules, and tell the company"},
		{"fleet", none, a.fleetCommand, "List the company's laptops, and what bypasses writehold on each"},
		{"fleet show NAME", one, a.fleetShowCommand, "Show one laptop, or all of a person's"},
		{"fleet servers", none, a.fleetServersCommand, "List every MCP server in the company, and who uses it"},
		{"fleet forget NAME", one, a.fleetForgetCommand, "Take a laptop off the list"},
	})
	a.addGroup(root, "See what happened", []commandRow{
		{"activity", none, a.activityCommand, "Show what agents have done"},
		{"log", none, a.logCommand, "List the latest records"},
		{"trace ID", one, a.traceCommand, "List every record of one call"},
		{"audit", none, onlyParent, "Verify the record, and export evidence from it"},
		{"audit verify [FILE…]", many, a.verifyCommand, "Check that the record has not been tampered with"},
		{"audit export", none, a.exportCommand, "Print the record as JSON Lines or CSV"},
		{"audit receipt ID", one, a.receiptCommand, "Print the evidence for one call"},
		{"audit report", none, a.reportCommand, "Write a report of the controls in force, and how they worked"},
		{"audit checkpoint", none, a.checkpointCommand, "Print a signed checkpoint of the record, to keep elsewhere"},
		{"audit send", none, a.sendCommand, "Send a checkpoint and new records to the policy's evidence receivers now"},
		{"audit archive FILE --before WHEN", one, a.archiveCommand, "Move old records to a file"},
	})
	a.addGroup(root, "Maintain the store", []commandRow{
		{"backup FILE", one, noFlags(a.backUp), "Copy the store to a file"},
		{"restore FILE", one, noFlags(a.restore), "Make a store from a backup"},
		{"compact", none, a.compactCommand, "Erase expired details, and shrink the store's file"},
		{"key", none, onlyParent, "Make and rotate the store's key"},
		{"key new", none, noFlags(a.printNewKey), "Print a new secret, for a new store's key or the next rotation"},
		{"key rotate", none, a.rotateKeyCommand, "Start to use the next secret of the store's key"},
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
		if name, _, _ := strings.Cut(row.use, " "); a.onlyCommand != "" && name != a.onlyCommand {
			continue
		}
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
