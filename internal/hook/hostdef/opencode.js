// writehold's plugin for opencode. It has `writehold hook opencode` judge each tool use, and throws to block one.
// `writehold init` writes this file, and `writehold init --undo` removes it.
import { spawn } from "node:child_process";

/** @type {{command: string[], timeout: number}} */
const hook = { command: [], timeout: 0 };

/**
 * @typedef {{decision?: string, reason?: string, systemMessage?: string}} Answer
 * @typedef {{tool: string, sessionID: string, callID: string}} Use
 * @typedef {{
 *   tui: {showToast(request: {body: {message: string, variant: string}}): Promise<unknown>},
 *   postSessionIdPermissionsPermissionId(
 *     request: {path: {id: string, permissionID: string}, body: {response: string}}): Promise<unknown>,
 * }} Client
 */

/**
 * Runs the hook for one event. Any failure is a refusal.
 * @param {object} event
 * @returns {Promise<Answer>}
 */
function run(event) {
  return new Promise((resolve) => {
    /** @param {unknown} cause */
    const fail = (cause) =>
      resolve({
        decision: "deny",
        reason: "writehold could not check this call, so it did not run. Tell the user.",
        systemMessage: `writehold: the hook failed (${cause}). Run \`writehold doctor\`.`,
      });
    const [program, ...args] = hook.command;
    const child = spawn(program, args, { timeout: hook.timeout, killSignal: "SIGKILL", windowsHide: true });
    let output = "";
    let errors = "";
    child.stdout.setEncoding("utf8").on("data", (text) => (output += text));
    child.stderr.setEncoding("utf8").on("data", (text) => (errors += text));
    child.on("error", fail);
    child.on("close", (status, signal) => {
      try {
        /** @type {Answer} */
        const answer = JSON.parse(output || "{}");
        if (status === 0 || answer.decision === "deny") resolve(answer);
        else fail(errors.trim() || signal || `status ${status}`);
      } catch (error) {
        fail(error);
      }
    });
    child.stdin.on("error", () => {}); // the status tells
    child.stdin.end(JSON.stringify(event));
  });
}

/**
 * Keeps a later plugin from changing what has been judged.
 * @param {unknown} value
 */
function freeze(value) {
  if (typeof value === "object" && value !== null) Object.values(Object.freeze(value)).forEach(freeze);
}

/** @param {{client: Client, directory: string, worktree: string}} opencode */
export const Writehold = async ({ client, directory, worktree }) => {
  // Outside a repository, the worktree is the whole disk.
  const root = worktree === "/" ? directory : worktree;

  /**
   * @param {string} name
   * @param {Partial<Use>} use
   * @param {object} [more]
   */
  async function send(name, use, more) {
    const answer = await run({
      hook_event_name: name,
      session_id: use.sessionID,
      tool_name: use.tool,
      tool_use_id: use.callID,
      cwd: directory,
      workspace_roots: [root],
      ...more,
    });
    if (answer.systemMessage) {
      client.tui.showToast({ body: { message: answer.systemMessage, variant: "warning" } }).catch(() => {});
    }
    return answer;
  }

  /** opencode does not wait for what it tells of an event, so these are kept in order, and awaited at the end. */
  let reports = Promise.resolve();

  /** @param {{type: string, properties: any}} event */
  async function report({ type, properties }) {
    if (type === "session.idle") {
      await send(type, properties);
    } else if (type === "message.part.updated") {
      const { part } = properties;
      if (part.type === "tool" && part.state.status === "error") await send("tool.error", part);
    } else if (type === "permission.asked" && properties.tool) {
      const { id, sessionID, tool } = properties;
      const answer = await send(type, { sessionID, callID: tool.callID });
      if (answer.decision === "allow") {
        const path = { id: sessionID, permissionID: id };
        await client.postSessionIdPermissionsPermissionId({ path, body: { response: "once" } });
      }
    }
  }

  return {
    /** @type {(use: Use, call: {args: object}) => Promise<void>} */
    "tool.execute.before": async (use, { args }) => {
      freeze(args);
      const answer = await send("tool.execute.before", use, { tool_input: args });
      if (answer.decision === "deny") throw new Error(answer.reason);
    },
    /** @type {(use: Use & {args?: object}, result?: {metadata?: {exit?: unknown}}) => Promise<void>} */
    "tool.execute.after": async (use, result) => {
      const tool_response = { exitCode: result?.metadata?.exit };
      await send("tool.execute.after", use, { tool_input: use.args, tool_response });
    },
    /** @param {{event: {type: string, properties: any}}} input */
    event: ({ event }) => (reports = reports.then(() => report(event)).catch(() => {})),
    dispose: () => reports,
  };
};
