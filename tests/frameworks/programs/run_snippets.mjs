// Runs each snippet of a JSON file, and tells the server which is next and how it ended.
import { readFileSync, writeFileSync } from "node:fs";

const [snippets, server] = process.argv.slice(2);
const tell = (note) => fetch(`${server}/note`, { method: "POST", body: JSON.stringify(note) });
globalThis.AI_SDK_LOG_WARNINGS = false;

for (const [index, [name, source]] of Object.entries(JSON.parse(readFileSync(snippets))).entries()) {
  await tell({ starts: name });
  writeFileSync(`snippet${index}.mjs`, source.replaceAll("https://api.anthropic.com", server));
  await import(`./snippet${index}.mjs`).catch((error) => tell({ raised: `${error.name}: ${error.message}` }));
}
