cursor:  # Cursor's own tools, through `writehold hook cursor`. A tool that is not named here asks.
  intents: true
  timeout: 1h  # from the claim to the report, which includes Cursor's own prompt
  tools:
    # The class and effects are those of a command that writehold cannot read.
    Shell:
      class: act
      effects: [external, destructive]
      shell: args.command
      workdir: 'has(args.cwd) ? args.cwd : has(args.working_directory) ? args.working_directory : ""'
      remarks: [description, timeout]
      returns: [private, untrusted]
      repeatable: true
    Read: {class: read, files: [file_path, path], returns: [private]}
    Grep: {class: read, files: [file_path, path], returns: [private]}
    Glob: read
    List: read
    ReadLints: read
    Write:
      class: act
      files: [file_path, path]
      repeatable: true
      preview: {after: args.content}
    Delete: {class: act, files: [file_path, path], undo: files, repeatable: true}
    WebFetch: {class: read, effects: [external], returns: [untrusted], scope: url, repeatable: true}
    WebSearch: {class: read, effects: [external], returns: [untrusted], repeatable: true}
    # These change only the conversation.
    Task: read
    TodoWrite: read
