claude-code:  # Claude Code's own tools, through `writehold hook claude-code`. A tool that is not named here asks.
  intents: true
  timeout: 1h  # from the claim to the report, which includes Claude Code's own prompt
  tools:
    # The class and effects are those of a command that writehold cannot read. A skill's commands come here too.
    Bash:
      class: act
      effects: [external, destructive]
      shell: args.command
      remarks: [description, timeout]
      returns: [private, untrusted]
      repeatable: true
    Monitor:
      class: act
      effects: [external, destructive]
      shell: args.command
      remarks: [description]
      returns: [private, untrusted]
      repeatable: true
    PowerShell: {class: act, effects: [external, destructive], remarks: [description, timeout], repeatable: true}
    Read: {class: read, files: [file_path], returns: [private]}
    Grep: {class: read, files: [path], returns: [private]}
    Glob: read
    LSP: read
    Write:
      class: act
      files: [file_path]
      scope: file_path
      repeatable: true
      preview: {after: args.content}
    Edit:
      class: act
      files: [file_path]
      scope: file_path
      repeatable: true
      preview:
        edits: >-
          [{"oldText": args.old_string, "newText": args.new_string,
          "all": has(args.replace_all) && args.replace_all, "takesNewline": true}]
    NotebookEdit: {class: act, files: [notebook_path], scope: notebook_path, repeatable: true}
    WebFetch: {class: read, effects: [external], returns: [untrusted], scope: url, remarks: [prompt], repeatable: true}
    WebSearch: {class: read, effects: [external], returns: [untrusted], repeatable: true}
    # These change only the conversation or its own worktree. A subagent's tools come through the hook.
    Agent: read
    AskUserQuestion: read
    CronList: read
    EnterPlanMode: read
    EnterWorktree: read
    ExitPlanMode: read
    ListAgents: read
    ListMcpResourcesTool: read
    ReportFindings: read
    ScheduleWakeup: read
    Skill: read
    Task*: read
    TodoWrite: read
    ToolSearch: read
