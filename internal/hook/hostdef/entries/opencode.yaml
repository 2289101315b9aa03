opencode:  # opencode's own tools, through writehold's plugin. A tool that is not named here asks.
  intents: true
  timeout: 1h  # from the claim to the report, which includes opencode's own prompt
  tools:
    # The class and effects are those of a command that writehold cannot read.
    bash:
      class: act
      effects: [external, destructive]
      shell: args.command
      workdir: 'has(args.workdir) ? args.workdir : ""'
      remarks: [description, timeout]
      returns: [private, untrusted]
      repeatable: true
    read: {class: read, files: [filePath], returns: [private]}
    grep: {class: read, files: [path], returns: [private]}
    glob: read
    list: read
    lsp: read
    write:
      class: act
      files: [filePath]
      scope: filePath
      repeatable: true
      preview: {after: args.content}
    edit:
      class: act
      files: [filePath]
      scope: filePath
      repeatable: true
      preview:
        edits: >-
          [{"oldText": args.oldString, "newText": args.newString,
          "all": has(args.replaceAll) && args.replaceAll}]
    apply_patch: {class: act, patch: args.patchText, repeatable: true}
    webfetch: {class: read, effects: [external], returns: [untrusted], scope: url, repeatable: true}
    websearch: {class: read, effects: [external], returns: [untrusted], repeatable: true}
    # These change only the conversation. A subagent's tools come through the hook.
    invalid: read
    list_mcp_resources: read
    list_mcp_resource_templates: read
    question: read
    skill: read
    task: read
    todowrite: read
