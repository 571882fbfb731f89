// An opencode plugin. `opencode run` prints nothing of subagents, retries or MCP servers, so this does.
// It also holds back a request that the trial does not allow, so that the request is never paid for.

const { maxTurns, skill, stopAt } = JSON.parse(process.env.SKILLED_OPENCODE);
// It has been read by now. It holds the credentials, and the agent's tools would inherit it.
delete process.env.OPENCODE_CONFIG_CONTENT;

const print = (type, properties) => process.stdout.write(`${JSON.stringify({ type, properties })}\n`);
const forever = () => new Promise(() => {});
const WANTED = ["session.created", "session.status", "session.error", "message.part.updated"];

export const Skilled = async ({ client }) => {
  const begun = new Set();
  let main, requests = 0, triggered = false;
  // A request that did nothing but load the Skill is not counted, so a baseline has as many for the work.
  let free = 0, loads = [];

  // A running tool's part is sent again, whole, each time that it prints.
  const isRepeat = (part) => part?.state?.status === "running" && begun.size === begun.add(part.id).size;

  return {
    event: async ({ event }) => {
      if (WANTED.includes(event.type) && !isRepeat(event.properties.part)) print(event.type, event.properties);
    },
    "tool.execute.before": async ({ tool, sessionID }, { args }) => {
      if (sessionID === main) loads.push(tool === "skill" && args.name === skill);
    },
    "tool.execute.after": async ({ tool, args }) => {
      triggered ||= tool === "skill" && args.name === stopAt;
    },
    "experimental.chat.messages.transform": async (_, { messages }) => {
      const sessionID = messages[0]?.info.sessionID;
      if (!main) {
        main = sessionID;
        const servers = (await client.mcp.status()).data;
        print("skilled.started", { sessionID, servers });
        if (Object.values(servers).some(({ status }) => status !== "connected")) await forever();
      }
      if (triggered) await forever();
      if (sessionID === main) {
        if (loads.length && loads.every(Boolean)) free = 1;
        loads = [];
      }
      if (sessionID === main && ++requests > maxTurns + free) {
        print("skilled.turn_limit", { sessionID });
        await forever();
      }
      print("skilled.request", { sessionID });
    },
  };
};
