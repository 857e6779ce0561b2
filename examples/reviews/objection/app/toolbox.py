from roles import allowed

SCHEMA = {"type": "object", "properties": {"order": {"type": "string"}}, "required": ["order"]}


def tools_for(roles):
    return [
        {"name": name, "description": f"Queue the action '{name}' for an order.", "input_schema": SCHEMA}
        for name in allowed(roles)
    ]
