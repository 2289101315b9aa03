# Claude Code's own tools, through `writehold hook claude-code`. It reads, edits the
# project and runs a few known commands without asking. Any other tool asks.

approvers:
  dana: {key: "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAINoUbUvxl8F+Sc+X+W7ddv+tQ+gzqL+sjIIJFucWIGdF"}  # put your own here
approval: {approvers: [operator]}

servers:
  claude-code:
    intents: true
    timeout: 1h  # from the claim to the report, which includes Claude Code's own prompt
    tools:
      Read: &look {class: read, returns: [private]}
      Grep: *look
      Glob: read
      # These change only the conversation. A subagent's own tools come through the hook.
      Agent: read
      AskUserQuestion: read
      EnterPlanMode: read
      ExitPlanMode: read
      Skill: read
      Task*: read
      TodoWrite: read
      ToolSearch: read
      Write: &edit {class: act, scope: file_path, repeatable: true}
      Edit: *edit
      Bash: {class: act, effects: [external, destructive], repeatable: true}
      WebFetch: {class: read, effects: [external], returns: [untrusted], scope: url, repeatable: true}
      WebSearch: {class: read, effects: [external], returns: [untrusted], repeatable: true}

rules:
  - name: edit-the-project
    allow: [claude-code.Write, claude-code.Edit]
    when: inside(args.file_path, roots)
  - name: settings-and-hooks  # what is written there runs as you, or turns this hook off
    ask: [claude-code.Write, claude-code.Edit]
    when: args.file_path.matches(r"(?i)[/\\]\.(git|claude|mcp\.json)([/\\]|$)")
  # Whole commands, since a prefix would let `git status; anything` through.
  - name: known-commands
    allow: claude-code.Bash
    when: args.command in ["git status", "git diff", "git log --oneline", "ls", "pwd"]
  - name: no-env-files
    deny: claude-code.Read
    when: args.file_path.matches(r"(?i)[/\\]\.env(\.[^/\\]*)?$")
    reason: That file holds credentials.
