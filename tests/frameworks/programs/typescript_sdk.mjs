import Anthropic from "@anthropic-ai/sdk";
import { MODEL, QUESTIONS, systemPrompt } from "./shop.mjs";

const client = new Anthropic();

const messages = [];
for (const [turn, question] of QUESTIONS.entries()) {
  messages.push({ role: "user", content: question });
  const system = [{ type: "text", text: systemPrompt(), cache_control: { type: "ephemeral" } }];
  const request = { model: MODEL, max_tokens: 200, system, messages };
  const reply = await (turn ? client.messages.stream(request).finalMessage() : client.messages.create(request));
  messages.push({ role: "assistant", content: reply.content });
  console.log("reply:", reply.content.at(-1).text);
}
