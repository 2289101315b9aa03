copilot:  # Copilot CLI's own tools, through `writehold hook copilot`. A tool that is not named here asks.
  intents: true
  timeout: 1h  # from the claim to the report, which includes Copilot CLI's own prompt
  tools:
    # The class and effects are those of a command that writehold cannot read.
    bash:
      class: act
      effects: [external, destructive]
      shell: args.command
      remarks: [description, initial_wait]
      returns: [private, untrusted]
      repeatable: true
    powershell: {class: act, effects: [external, destructive], remarks: [description, initial_wait], repeatable: true}
    view: {class: read, files: [path], returns: [private]}
    grep: {class: read, files: [path, paths], returns: [private]}
    rg: {class: read, files: [path, paths], returns: [private]}
    glob: read
    create:
      class: act
      files: [path]
      scope: path
      repeatable: true
      preview: {after: args.file_text}
    edit:
      class: act
      files: [path]
      scope: path
      repeatable: true
      preview: {edits: '[{"oldText": args.old_str, "newText": args.new_str}]'}
    apply_patch: {class: act, patch: args.input, repeatable: true}
    web_fetch: {class: read, effects: [external], returns: [untrusted], scope: url, repeatable: true}
    web_search: {class: read, effects: [external], returns: [untrusted], repeatable: true}
    # These change only the conversation.
    ask_user: read
    fetch_copilot_cli_documentation: read
    list_agents: read
    list_bash: read
    read_agent: read
    session_store_sql: read
    sql: read  # on its own notes of the session
    write_agent: read
    read_bash: read
    report_intent: read
    skill: read
    task: read
    update_todo: read
