import { spawn } from "node:child_process"

// A job follows OpenCode's output, which tells of a tool only when it is over, and of a retry never.
const followed = process.env.OARLOCK_OPENCODE_HEADLESS === "1"
// A job ends for a longer wait, so that oarlock can hold every job on the account until then.
const longestRetryMs = 60_000
// A server's sessions may be anyone's. Those of a terminal are one person's, who goes from one to the next.
const terminal = !process.argv.some((arg) => ["serve", "web", "acp"].includes(arg))

// A job's copy of this plugin may be loaded beside those that init wrote. The first one acts.
const served = (globalThis[Symbol.for("oarlock.served")] ??= new WeakSet())

// ask runs oarlock's hook. Whatever goes wrong, the answer is to say nothing.
function ask(payload) {
  return new Promise((resolve, reject) => {
    const child = spawn("/bin/sh", ["-c", "exec " + command], { stdio: ["pipe", "pipe", "ignore"], timeout: timeoutMs, killSignal: "SIGKILL" })
    const chunks = []
    child.stdout.on("data", (chunk) => chunks.push(chunk))
    child.on("error", reject)
    child.on("close", (status) => resolve(status === 0 ? Buffer.concat(chunks).toString() : ""))
    child.stdin.on("error", () => {})
    child.stdin.end(JSON.stringify(payload))
  })
    .then((text) => JSON.parse(text) ?? {})
    .catch(() => ({}))
}

// sleep resolves to true when mail should wake the session. The hook ends with OpenCode, and must not keep it alive.
function sleep(payload) {
  return new Promise((resolve) => {
    const child = spawn("/bin/sh", ["-c", `exec ${command} ${rewakeFlag}`], { stdio: ["pipe", "ignore", "ignore"] })
    child.on("error", () => resolve(false))
    child.on("exit", (status) => resolve(status === 2))
    child.stdin.on("error", () => {})
    child.stdin.end(JSON.stringify(payload))
    child.unref()
  })
}

const wrap = (context) => `<hook_context>\n${context.replaceAll("</hook_context", "<\\/hook_context")}\n</hook_context>`

function report(event) {
  if (followed) process.stdout.write(JSON.stringify(event) + "\n")
}

export const Oarlock = async ({ client, directory }) => {
  if (served.has(client)) return {}
  served.add(client)

  const parents = new Map() // by session; a subagent's session has one
  const agents = new Set() // the sessions that oarlock knows as agents
  const busy = new Set() // those of them that are in a turn
  const running = new Map() // the arguments of the calls that were let through
  const choices = new Map() // of each session's last prompt
  const queues = new Map()

  async function rootOf(id) {
    if (!parents.has(id)) {
      const session = await client.session.get({ path: { id } }).catch(() => undefined)
      parents.set(id, session?.data?.parentID)
    }
    return parents.get(id) ? rootOf(parents.get(id)) : id
  }

  // OpenCode does not wait for an event's handler, so the calls of a session queue here to keep their order.
  function call(session, payload) {
    const reply = (queues.get(session) ?? Promise.resolve())
      .then(async () => ask({ ...payload, directory, root: await rootOf(session) }))
      .catch(() => ({}))
    queues.set(session, reply)
    reply.then(({ warning }) => {
      if (!warning) return
      report({ type: "warning", message: warning })
      return client.tui.showToast({ body: { message: warning, variant: "warning" } })
    }).catch(() => {})
    return reply
  }

  async function retry(sessionID, { message, next }) {
    const givesUp = followed && next - Date.now() > longestRetryMs
    report({ type: "retry", message, next, givesUp })
    if (givesUp) await client.session.abort({ path: { id: await rootOf(sessionID) } })
  }

  // Only its title tells a fork: that of its parent, with "(fork #1)" added or the number raised.
  async function forkOf(id) {
    const { data: fork } = await client.session.get({ path: { id } })
    const [, base, number] = fork.title.match(/^(.+) \(fork #(\d+)\)$/) ?? []
    if (!base) return
    const title = number === "1" ? base : `${base} (fork #${number - 1})`
    const { data: all } = await client.session.list()
    const ids = all.filter((other) => other.title === title && other.time.created <= fork.time.created).map((other) => other.id)
    return { parent: ids.length === 1 ? ids[0] : ids.find((other) => agents.has(other)) }
  }

  const end = (sessionID) => call(sessionID, { hook: "session.deleted", input: { sessionID } })

  // After /new an idle agent continues in the new session, or it would be denied the files that it has just edited.
  // After /fork it ends, for the same reason.
  async function beginTurn(sessionID) {
    const [left] = terminal && agents.size === 1 && busy.size === 0 ? agents : []
    busy.add(sessionID)
    if (agents.has(sessionID)) return
    agents.add(sessionID)
    const fork = await forkOf(sessionID).catch(() => undefined)
    agents.delete(left)
    if (fork && left) await end(left)
    const hook = fork ? "session.forked" : left ? "session.switched" : "session.created"
    await call(sessionID, { hook, input: { sessionID, ...fork } })
  }

  // The message keeps the last one's agent and model, so that a session in plan mode stays in it.
  async function prompt(id, part, noReply) {
    if (!choices.has(id)) {
      const { data: messages } = await client.session.messages({ path: { id } })
      const { agent, model } = messages.findLast(({ info }) => info.role === "user")?.info ?? {}
      choices.set(id, { agent, model })
    }
    await client.session.prompt({ path: { id }, body: { ...choices.get(id), noReply, parts: [{ type: "text", ...part }] } })
  }

  async function wakeOnMail(id, event) {
    if (parents.get(id) || !(await sleep({ hook: "event", event, directory }))) return
    if (!agents.has(id)) [id] = agents // it has switched meanwhile
    await prompt(id, { text: wakeSentence })
  }

  async function notice(event) {
    const { sessionID, info, part, status } = event.properties
    switch (event.type) {
      case "session.created":
        return parents.set(info.id, info.parentID)
      case "session.deleted":
        busy.delete(info.id)
        return agents.delete(info.id) && end(info.id)
      case "session.idle":
        busy.delete(sessionID)
        await call(sessionID, { hook: "event", event })
        return wakeOnMail(sessionID, event)
      case "session.compacted":
      case "permission.asked":
      case "question.asked":
        return call(sessionID, { hook: "event", event })
      case "session.status":
        return status.type === "retry" && retry(sessionID, status)
      case "message.part.updated":
        // A call that fails never reaches tool.execute.after.
        if (part.state?.status !== "error" || !running.has(part.callID)) return
        const input = { tool: part.tool, sessionID: part.sessionID, callID: part.callID, args: running.get(part.callID) }
        running.delete(part.callID)
        return call(part.sessionID, { hook: "tool.execute.error", input })
    }
  }

  // A job that resumes a session in the terminal gives its id and prompt here.
  const [, resumed, words] = process.env.OARLOCK_OPENCODE_PROMPT?.match(/^(\S+) (.+)$/s) ?? []
  delete process.env.OARLOCK_OPENCODE_PROMPT
  if (resumed) prompt(resumed, { text: words }).catch(() => {})

  return {
    event: ({ event }) => notice(event).catch(() => {}),

    "chat.message": async ({ sessionID, variant }, { message, parts }) => {
      if (parts[0]?.metadata?.oarlock) return
      choices.set(sessionID, { agent: message.agent, model: message.model, variant })
      if ((await rootOf(sessionID)) === sessionID) await beginTurn(sessionID)
      const text = parts.filter((part) => part.type === "text" && !part.synthetic).map((part) => part.text).join("\n")
      const { context } = await call(sessionID, { hook: "chat.message", input: { sessionID, text } })
      const last = parts.at(-1)
      if (context && last) {
        parts.push({ id: last.id + "o", sessionID, messageID: last.messageID, type: "text", synthetic: true, text: wrap(context) })
      }
    },

    // OpenCode takes another step if a message has come since it began the last.
    "experimental.text.complete": async ({ sessionID }) => {
      if (parents.get(sessionID)) return
      const { context } = await call(sessionID, { hook: "experimental.text.complete", input: { sessionID } })
      if (context) await prompt(sessionID, { synthetic: true, metadata: { oarlock: true }, text: wrap(context) }, true).catch(() => {})
    },

    "tool.execute.before": async (input, { args }) => {
      const { deny } = await call(input.sessionID, { hook: "tool.execute.before", input, output: { args } })
      if (deny) throw new Error(deny)
      running.set(input.callID, args)
      if (!parents.get(input.sessionID)) report({ type: "tool_start", callID: input.callID })
    },

    "tool.execute.after": async (input, output) => {
      running.delete(input.callID)
      const { context } = await call(input.sessionID, { hook: "tool.execute.after", input })
      if (!context) return
      if (typeof output?.output === "string") output.output += "\n\n" + wrap(context)
      else output?.content?.push({ type: "text", text: wrap(context) }) // an MCP tool's result
    },

    "shell.env": async ({ sessionID }, { env }) => {
      if (sessionID) env.OARLOCK_OPENCODE_SESSION = await rootOf(sessionID)
      env.OARLOCK_OPENCODE_HEADLESS = env.OARLOCK_OPENCODE_PROMPT = ""
    },
  }
}
