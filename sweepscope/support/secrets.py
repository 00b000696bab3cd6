"""Takes credentials out of text and JSON before anything is read from them or stored."""

import re
from typing import Any

REDACTED = "REDACTED"

# Tokens are also what we count, so `eos_token` and `time_to_first_token` must not look like secrets.
_NAME = (
    r"(?:[\w.-]{0,40}?(?:(?:api|access|secret|private|subscription)[_-]?keys?|secret|passw(?:or)?d|credentials?"
    r"|authorization|cookie|(?:hf|hub|api|auth|access|bearer|session|refresh|github|gitlab|gh|ngc)[_-]?token)"
    r"|(?-i:[A-Z][A-Z0-9_]{0,40}_(?<!EOS_)(?<!BOS_)(?<!PAD_)(?<!PER_)(?<!FIRST_)TOKEN)|token)"
)
_SECRET_NAME = re.compile(rf"(?:--)?{_NAME}", re.IGNORECASE)
_ASSIGNMENT = re.compile(
    rf"""(?<![\w-])(?P<lead>--{_NAME}(?:[ =]+|["'],\ ?)|(?<![A-Za-z]\ (?=token:)){_NAME}\\?["']?[ \t]*[:=][ \t]*\[?)"""
    r"""(?P<quote>\\?["'])?(?P<scheme>(?:Bearer|Basic|token)\ )?"""
    r"""(?P<value>(?(quote)[^"'\\\n]+|[^\s"'\\,;&}\]]+))""",
    re.IGNORECASE,
)
_RECOGNISABLE = re.compile(
    r"\b(?:hf_[A-Za-z0-9]{20,}|gh[pousr]_[A-Za-z0-9]{20,}|github_pat_\w{20,}|(?:sk|nvapi)-[\w-]{20,})"
    r"|(?<=Bearer )[\w.~+/=-]{8,}|(?<=://)[^/\s:@\"]+:[^/\s@\"]+(?=@)"
)
_NO_SECRET = re.compile(
    rf"(?:none|null|true|false|empty|{REDACTED}|\$.*|-.*|\d{{1,7}}(?:\.\d+)?|[{{|>].*|\s*)", re.IGNORECASE
)
_HINTS = (
    "key",
    "secret",
    "passw",
    "credential",
    "authoriz",
    "cookie",
    "bearer",
    "hf_",
    "://",
    "sk-",
    "nvapi-",
    "github_pat_",
)
_TOKEN_HINT = re.compile(r"""token(?:\\?["']?\s*[:=,]\s*[^\s\d{]|["']?\s*[:=]\s*\d+[a-z]|\ )""")
_GITHUB_HINT = re.compile(r"gh[pousr]_")
_SHORTEST_SEARCHED = 8


def may_hold_secrets(text: str) -> bool:
    """A quick test that lets most result files skip the slow ones."""
    lower = text.lower()
    return any(hint in lower for hint in _HINTS) or bool(_TOKEN_HINT.search(lower) or _GITHUB_HINT.search(text))


def scrub_text(text: str) -> str:
    secrets: set[str] = set()
    return _without(secrets, _scrub_string(text, secrets))


def scrub_json(value: Any) -> Any:
    """A copy without credentials. A secret found in one place also goes from others, such as an error message."""
    secrets: set[str] = set()
    clean = _scrub_value(value, secrets)
    return _scrub_value(clean, secrets) if secrets else clean


def secrets_in(value: Any) -> set[str]:
    """Those of its credentials that are long enough to be searched for elsewhere."""
    secrets: set[str] = set()
    _scrub_value(value, secrets)
    return {secret for secret in secrets if len(secret) >= _SHORTEST_SEARCHED}


def _scrub_value(value: Any, secrets: set[str]) -> Any:
    if isinstance(value, str):
        return _without(secrets, _scrub_string(value, secrets))
    if isinstance(value, dict):
        return {key: _scrub_member(key, item, secrets) for key, item in value.items()}
    if isinstance(value, list) and value and not isinstance(value[0], int | float):
        # In a [name, value] pair and in an argument list, an item is named by the one before it.
        names = [
            item if isinstance(item, str) and (len(value) == 2 or item.startswith("--")) else None for item in value
        ]
        return [_scrub_member(name, item, secrets) for name, item in zip([None, *names], value, strict=False)]
    return value


def _scrub_member(name: object, value: Any, secrets: set[str]) -> Any:
    if not isinstance(value, str | list | dict):
        return value
    return (
        _redact(value, secrets)
        if isinstance(name, str) and _SECRET_NAME.fullmatch(name)
        else _scrub_value(value, secrets)
    )


def _redact(value: Any, secrets: set[str]) -> Any:
    if isinstance(value, list):
        return [_redact(item, secrets) for item in value]
    if isinstance(value, dict):
        return {key: _redact(item, secrets) for key, item in value.items()}
    if isinstance(value, str) and value.strip() and value != REDACTED:
        secrets.add(value.split()[-1])
        return REDACTED
    return value


def _scrub_string(text: str, secrets: set[str]) -> str:
    def replace(match: re.Match[str]) -> str:
        if _NO_SECRET.fullmatch(match["value"]):
            return match[0]
        secrets.add(match["value"])
        return match[0][: match.start("value") - match.start()] + REDACTED

    return _RECOGNISABLE.sub(REDACTED, _ASSIGNMENT.sub(replace, text)) if may_hold_secrets(text) else text


def _without(secrets: set[str], text: str) -> str:
    for secret in secrets:
        if len(secret) >= _SHORTEST_SEARCHED:
            text = text.replace(secret, REDACTED)
    return text
