"""The applications behind the examples. Each has the faults that its README names."""

import random

from tests.traffic import MARK, assistant, at, billed, body, call, chat, prose, result, text, tool, user


def chat_app(model="claude-sonnet-5-5", users=3, turns=6):
    """The time of day opens the system prompt."""
    exchanges = []
    for person in range(users):
        for turn in range(1, turns + 1):
            second = 400 * person + 60 * turn
            system = f"It is now 12:{second // 60:02}:{second % 60:02}. {prose(260)}"
            exchanges.append(at(second, body(chat(turn, person), model, system=system)))
    return billed(exchanges)


def coding_agent(sessions=12, turns=22):
    """Long tool results, and builds that outlast the cache."""
    chance, exchanges = random.Random(7), []
    tools = [tool(name, description=prose(25, name)) for name in ("read_file", "edit_file", "run_tests")]
    for session in range(sessions):
        messages, second = [user(f"Task {session}: {prose(6, session)}")], 1500 * session
        for turn in range(turns):
            request = body(list(messages), "claude-opus-5-5", tools=tools, system=prose(300))
            exchanges.append(at(second, request, response={"stop_reason": "tool_use"}))
            name, label = chance.choice(tools)["name"], f"toolu_{session}_{turn}"
            messages += [
                assistant(call(label, name)),
                user(result(label, content=prose(chance.randint(60, 420), label))),
            ]
            second += (
                chance.randint(320, 900) if name == "run_tests" and chance.random() < 0.5 else chance.randint(5, 40)
            )
    return billed(exchanges)


def retrieval_service(bursts=4, questions=4):
    """One handbook for every question, marked after the question, and asked in bursts."""
    exchanges = []
    for number in range(bursts * questions):
        content = (text(prose(320, "handbook")), text(f"Question {number}: {prose(1, number)}", cache_control=MARK))
        request = body([user(*content)], system="Answer from the handbook.", cache_control=...)
        exchanges.append(at(120 * (number // questions) + 0.2 * (number % questions), request))
    return billed(exchanges)


def orchestration(turns=8):
    """The mode is switched by editing the system prompt and the effort, where a system message would do."""
    exchanges = []
    for turn in range(1, turns + 1):
        is_on = 3 <= turn <= 5
        system = [text(prose(260), cache_control=MARK), text(f"Orchestration mode is {'on' if is_on else 'off'}.")]
        effort = {"effort": "xhigh" if is_on else "medium"}
        exchanges.append(at(45 * turn, body(chat(turn + 6), "claude-opus-5-5", system=system, output_config=effort)))
    return billed(exchanges)
