vscode:  # The own tools of VS Code's agent, through `writehold hook vscode`. A tool that is not named here asks.
  intents: true
  timeout: 1h  # from the claim to the report, which includes VS Code's own prompt
  tools:
    # The class and effects are those of a command that writehold cannot read.
    run_in_terminal:
      class: act
      effects: [external, destructive]
      shell: args.command
      remarks: [explanation, goal, timeout]
      returns: [private, untrusted]
      repeatable: true
    read_file: {class: read, files: [filePath], returns: [private]}
    view_image: {class: read, files: [filePath], returns: [private]}
    grep_search: {class: read, files: [includePattern], returns: [private]}
    semantic_search: {class: read, returns: [private]}
    file_search: read
    list_dir: read
    get_changed_files: read
    get_errors: read
    search_workspace_symbols: read
    create_directory: {class: act, files: [dirPath], undo: files, repeatable: true}
    create_file:
      class: act
      files: [filePath]
      scope: filePath
      repeatable: true
      preview: {after: args.content}
    replace_string_in_file:
      class: act
      files: [filePath]
      scope: filePath
      repeatable: true
      preview: {edits: '[{"oldText": args.oldString, "newText": args.newString}]'}
    multi_replace_string_in_file:
      class: act
      files: [replacements.filePath]
      remarks: [explanation]
      repeatable: true
      preview:
        edits: 'args.replacements.map(e, {"path": e.filePath, "oldText": e.oldString, "newText": e.newString})'
    insert_edit_into_file: {class: act, files: [filePath], scope: filePath, remarks: [explanation], repeatable: true}
    edit_notebook_file: {class: act, files: [filePath], scope: filePath, repeatable: true}
    apply_patch: {class: act, patch: args.input, remarks: [explanation], repeatable: true}
    fetch_webpage: {class: read, effects: [external], returns: [untrusted], repeatable: true}
    # These change only the conversation. A subagent's tools come through the hook.
    execution_subagent: read
    explore_subagent: read
    search_subagent: read
    get_task_output: read
    get_terminal_output: read
    manage_todo_list: read
    runSubagent: read
    tool_search: read
    vscode_askQuestions: read
