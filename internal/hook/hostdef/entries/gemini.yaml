gemini:  # Gemini CLI's own tools, through `writehold hook gemini`. A tool that is not named here asks.
  intents: true
  timeout: 1h  # from the claim to the report, which includes Gemini CLI's own prompt
  tools:
    # The class and effects are those of a command that writehold cannot read.
    run_shell_command:
      class: act
      effects: [external, destructive]
      shell: args.command
      workdir: 'has(args.dir_path) ? args.dir_path : ""'
      remarks: [description, wait_for_previous]
      returns: [private, untrusted]
      repeatable: true
    read_file: {class: read, files: [file_path], returns: [private]}
    read_many_files: {class: read, files: [include], returns: [private]}
    grep_search: {class: read, files: [dir_path], returns: [private]}
    glob: read
    list_directory: read
    write_file:
      class: act
      files: [file_path]
      scope: file_path
      repeatable: true
      preview: {after: args.content}
    replace:
      class: act
      files: [file_path]
      scope: file_path
      remarks: [instruction]
      repeatable: true
      preview:
        edits: >-
          [{"oldText": args.old_string, "newText": args.new_string,
          "all": has(args.allow_multiple) && args.allow_multiple}]
    web_fetch: {class: read, effects: [external], returns: [untrusted], repeatable: true}
    google_web_search: {class: read, effects: [external], returns: [untrusted], repeatable: true}
    # These change only the conversation. A subagent's tools come through the hook.
    activate_skill: read
    ask_user: read
    enter_plan_mode: read
    exit_plan_mode: read
    get_internal_docs: read
    invoke_agent: read
    list_background_processes: read
    read_background_output: read
    update_topic: read
    write_todos: read
