"""The options that `proxy` and `run` share."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ctxpolicy.cli.options import refuse_ignored
from ctxpolicy.policy.routes import REPAIRS
from ctxpolicy.proxy.settings import CLAUDE_API, Settings


def add_proxy_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--upstream", metavar="URL", help=f"where calls go; default {CLAUDE_API}")
    add("--record", type=Path, metavar="FILE", help="a trace to append to, without prompt text")
    add("--bodies", action="store_true", help="record prompts and replies in full")
    add("--key-file", type=Path, metavar="FILE", help="the key for the trace's hashes")
    add("--optimize", action="store_true", help="learn each route's cheapest caching")
    add("--policy", type=Path, metavar="FILE", help="apply and enforce this policy")
    add("--accept-gap", action="append", metavar="NAME", help="a coverage gap of the policy that you take on")
    repairs = f"allow a change to a prompt's form: {' or '.join(REPAIRS)}; repeatable"
    add("--repair", action="append", choices=REPAIRS, metavar="NAME", help=repairs)
    add("--shadow", action="store_true", help="change and block nothing, and report what would have been saved")
    add("--facts", type=Path, metavar="FILE", help="your own facts, laid over the shipped ones")
    add("--offline", action="store_true", help="answer from a simulated API, at no cost")
    add("--call-tool", action="append", metavar="NAME", help="offline, let replies call this tool; it really acts")
    add("--replies", type=Path, metavar="FILE", help="offline, the replies to give in place of placeholders")


def settings_from(args: Namespace) -> Settings:
    if args.offline:
        refuse_ignored(args, ["--upstream"], "with --offline")
    else:
        refuse_ignored(args, ["--call-tool", "--replies"], "without --offline")
    if not args.policy:
        refuse_ignored(args, ["--accept-gap"], "without --policy")
    if not (args.policy or args.optimize or args.repair):
        refuse_ignored(args, ["--shadow"], "without --optimize, --policy or --repair")
    return Settings(
        upstream=args.upstream,
        record=args.record,
        bodies=args.bodies,
        key_file=args.key_file,
        policy=args.policy,
        accept_gaps=tuple(args.accept_gap or ()),
        optimize=args.optimize,
        repairs=tuple(name for name in REPAIRS if name in (args.repair or ())),
        shadow=args.shadow,
        facts=args.facts,
        offline=args.offline,
        call_tools=tuple(args.call_tool or ()),
        replies=args.replies,
    )
