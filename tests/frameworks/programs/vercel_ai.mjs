import { anthropic } from "@ai-sdk/anthropic";
import { generateText, streamText } from "ai";
import { MODEL, QUESTIONS, systemPrompt } from "./shop.mjs";

const model = anthropic(MODEL);

const providerOptions = { anthropic: { cacheControl: { type: "ephemeral" } } };
const messages = [];
for (const [turn, question] of QUESTIONS.entries()) {
  messages.push({ role: "user", content: question });
  const system = { role: "system", content: systemPrompt(), providerOptions };
  const result = await (turn ? streamText : generateText)({ model, maxOutputTokens: 200, system, messages });
  const text = await result.text;
  messages.push({ role: "assistant", content: text });
  console.log("reply:", text);
}
