"""What of a source tree is never sent: whole files by their names, and credentials inside the others."""

import re
import unicodedata
from fnmatch import translate
from pathlib import PurePath

from ctxpolicy.core.credentials import MASK, quotable, without_credentials
from ctxpolicy.readers.recognition import recognise
from ctxpolicy.readers.source import HEAD_BYTES

_SECRET_FOLDERS = """
    .git .hg .svn .ssh .gnupg .aws .azure .gcloud .kube .docker .terraform .pulumi .vercel .serverless .direnv
    .env.* .envs
    secrets .secrets credentials .credentials .keys certs .password-store
"""
_SECRET_FILES = """
    .git .env* *.env *.env.* *_env *-env .flaskenv .dev.vars* .npmrc* .yarnrc* .pypirc* .netrc* _netrc* .pgpass* .my.cnf
    .htpasswd* *.htpasswd .git-credentials* .gitconfig .dockercfg .boto .s3cfg .vault* *.vault vault.y*ml pip.conf
    id_rsa* id_dsa* id_ecdsa* id_ed25519* ssh_host_* authorized_keys known_hosts *kubeconfig* .*_history
    *.pem *.key *.p8 *.p12 *.pfx *.jks *.keystore *.ppk *.gpg *.asc *.kdbx *.keytab *.ovpn *.der *.crt *.token
    *.tfstate *.tfstate.* *.tfvars *.tfvars.* .terraformrc terraform.rc *.publishsettings *.mobileprovision
    auth.json token.json tokens.json .token .claude.json .mcp.json *.local.json local.settings.json wp-config.php
    local_settings.py .sentryclirc rclone.conf shadow nuget.config
"""
# Code under such a name usually handles secrets and holds none, so these hold for other files only.
_SECRET_DATA = """
    *credential* *password* *passwd* *service*account* *adminsdk* *api*key* *private*key* key key.* keys keys.* *[-_]key
    *[-_]key.* *[-_]keys.* token token.txt *[-_]token *[-_]token.txt cookies* env env.* *secret*
"""
_SECRET_CODE = "secret.* secrets.* credentials.* creds.* keys.* api_key.* api_keys.* apikey.* apikeys.*"
_CODE = (
    ".py",
    ".js",
    ".jsx",
    ".mjs",
    ".cjs",
    ".ts",
    ".tsx",
    ".mts",
    ".go",
    ".rs",
    ".java",
    ".kt",
    ".rb",
    ".cs",
    ".php",
)
_NOT_OWN_CODE = """
    node_modules site-packages .venv venv .tox .nox __pycache__ .mypy_cache .pytest_cache .ruff_cache .next .nuxt
    .svelte-kit
"""
_LOGS = (".jsonl", ".ndjson", ".har", ".log")
_MAY_BE_LOGS = (".json", ".yaml", ".yml")
_SETTINGS = (".yaml", ".yml", ".toml", ".ini", ".cfg", ".conf", ".properties", ".json")
_BACKUP = re.compile(r"(?:\.(?:bak|old|orig|save|backup|copy|swp|tmp|\d{1,8})|[~#. ])$")
_SETTING = re.compile(r"""(?m)^([ \t"'-]*+)([\w.-]{1,100}+)(["']?[ \t]*+[:=][ \t]*+)([^\s{\[|>][^\n]*)""")
_KEY_BLOCK = re.compile(
    r"(?s)(BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----)((?:(?!-----(?:END|BEGIN)).){0,16384}+)(-----END)?"
)


def _any_of(patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(map(translate, patterns.split())))


_FOLDERS, _FILES, _DATA, _CODE_FILES = map(_any_of, (_SECRET_FOLDERS, _SECRET_FILES, _SECRET_DATA, _SECRET_CODE))


def is_secret(name: str, is_folder: bool) -> bool:
    """Also in another case, in look-alike characters, and as an editor's backup."""
    name = unicodedata.normalize("NFKC", name).casefold().strip().lstrip("#")
    if is_folder:
        return bool(_FOLDERS.match(name) or name == ".env")
    while not (_FILES.match(name) or (_CODE_FILES if name.endswith(_CODE) else _DATA).match(name)):
        name, shortened = _BACKUP.subn("", name)
        if not shortened:
            return False
    return True


def is_dependency(folder_name: str) -> bool:
    return folder_name in _NOT_OWN_CODE.split()


def holds_traffic(name: str, data: bytes) -> bool:
    """A log or a recording holds users' prompts, which are no part of the source."""
    suffix, head = PurePath(name.lower()).suffix, data[:HEAD_BYTES]
    if suffix in _MAY_BE_LOGS and any(word in head for word in (b"messages", b"usage", b"request", b"Spans")):
        return recognise(head, False) is not None
    return suffix in _LOGS


def without_secrets(name: str, text: str) -> str:
    """Each line stays at its number."""
    text = _KEY_BLOCK.sub(_without_key, text)
    if name.lower().endswith(_SETTINGS):
        text = _SETTING.sub(_without_value, text)
    shown = quotable(text, 0, len(text))
    if shown.count("\n") == text.count("\n"):
        return shown
    return "\n".join(quotable(line, 0, len(line)) for line in text.split("\n"))


def _without_key(block: re.Match[str]) -> str:
    """Source code breaks a key into quoted lines. Without its last line, it may be only a mention of the first."""
    is_key = block[3] and re.search(r"[A-Za-z0-9+/]{40}", block[2])
    body = re.sub(r"[A-Za-z0-9+/=]{4,}" if is_key else r"[A-Za-z0-9+/=]{40,}", f"<{MASK}>", block[2])
    return block[1] + body + (block[3] or "")


def _without_value(setting: re.Match[str]) -> str:
    """In a file of settings a value needs no quotes or digits, so its name alone must tell."""
    probe = "x"
    is_named_secret = without_credentials({setting[2]: probe})[setting[2]] != probe
    return f"{setting[1]}{setting[2]}{setting[3]}{MASK}" if is_named_secret else setting[0]
