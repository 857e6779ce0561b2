GRANTS = {
    "agent": ["track", "cancel", "reship", "escalate"],
    "billing": ["refund", "invoice", "credit", "escalate"],
}
SUSPENDED = ["credit"]


def allowed(roles):
    granted = dict.fromkeys(name for role in sorted(roles) for name in GRANTS[role])
    return list(granted.keys() - SUSPENDED)
