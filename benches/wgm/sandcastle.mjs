// @ts-check
// node sandcastle.mjs docker|podman IMAGE ITERATIONS SCRIPT: that many iterations of a bash agent, in this folder.
import { run } from "@ai-hero/sandcastle";
import { docker } from "@ai-hero/sandcastle/sandboxes/docker";
import { podman } from "@ai-hero/sandcastle/sandboxes/podman";

const [engine, imageName, iterations, script] = process.argv.slice(2);

/** @type {import("@ai-hero/sandcastle").AgentProvider} */
const agent = {
  name: "script",
  env: {},
  captureSessions: false,
  buildPrintCommand: () => ({ command: "bash -s", stdin: script }),
  parseStreamLine: (/** @type {string} */ line) => {
    console.log(line);
    return [];
  },
};

const shared = { imageName, network: "none" };
await run({
  agent,
  // As uid 0 in a rootless container, it is spared the copy of the image that `keep-id` makes.
  sandbox: engine === "docker" ? docker(shared) : podman({ ...shared, userns: false, containerUid: 0, containerGid: 0 }),
  prompt: "Do the next task.",
  maxIterations: Number(iterations),
});
