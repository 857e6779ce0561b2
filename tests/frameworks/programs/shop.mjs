// What the JavaScript programs send. The clock in the system prompt is the planted miss.
export const MODEL = "claude-sonnet-4-6";
export const QUESTIONS = ["Where is my order?", "Can I return it?", "Who pays the postage?"];
const RULES = "Quote the order number, and offer a refund within thirty days of delivery. ".repeat(300);

export function systemPrompt() {
  const clock = process.argv.includes("--steady") ? "" : `It is ${new Date().toISOString()}. `;
  return clock + RULES;
}
