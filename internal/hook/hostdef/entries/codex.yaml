codex:  # Codex's own tools, through `writehold hook codex`. A tool that is not named here asks.
  intents: true
  timeout: 1h  # from the claim to the report, which includes Codex's own prompt
  tools:
    # The class and effects are those of a command that writehold cannot read.
    Bash:
      class: act
      effects: [external, destructive]
      shell: args.command
      returns: [private, untrusted]
      repeatable: true
    apply_patch: {class: act, patch: args.command, repeatable: true}
    view_image: {class: read, files: [path], returns: [private]}
    # These change only the conversation. A subagent's tools come through the hook.
    multi_agent_v1*: read
    spawn_agent: read
    create_goal: read
    get_goal: read
    update_goal: read
    request_user_input: read
    list_agent_models: read
    list_mcp_resource*: read
    update_plan: read
