"""Tells the name of a credential from an innocent one. Tokens are also what we count, and keys what we cache."""

import re
from functools import lru_cache

# Every secret's name holds one of these, so text is searched for them first.
STEMS = ("secret", "pass", "pwd", "credential", "auth", "cookie", "jwt", "token", "key", "pat")


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_ALWAYS = re.compile(r".*(secrets?|passw(or)?ds?|passphrase|credentials?|authorization|cookies?|jwt|sshpass)")
# These name a secret only in some company.
_SOMETIMES = _words("token key pass pwd pat auth")
_OWNERS = _words(
    "access account admin anthropic api app auth aws azure bearer bot db deploy docker encryption gh github gitlab hf "
    "hub huggingface license master mysql ngc oauth openai private proxy redis refresh registry sas security session "
    "signing smtp ssh subscription vault wandb"
)
_JOINED = re.compile(rf"({'|'.join(sorted(_OWNERS))})(keys?|token|pass|pwd)")
_INNOCENT_BEFORE = _words(
    "audio begin bonus bos by cache cls config container decode draft eos eot end first forward fusion hash image "
    "input inter last lookup mask max min multi new next no num one output pad partition per prefill primary prompt "
    "pub public routing second sep single skip sort special start stop think total two unk use video"
)
_SECRET_AFTER = _words("b backup base ci dev new old prod raw read readonly ro rw staging str string test value write")
# A name that ends in one of these says something about a secret, and is not the secret.
_INNOCENT_LAST = _words(
    "budget count dir enable enabled endpoint env expiry file id ids latency len length limit method mode name names "
    "path provider py rate required size sock throughput timeout ttl type url usage user username var"
)


@lru_cache(maxsize=2**14)
def is_secret_name(name: str) -> bool:
    """Tells whether a variable, key or flag of this name holds a credential, as `HF_TOKEN_READ` does."""
    own = name.rpartition(".")[2]
    words = [part for word in _WORD.findall(own) for part in _split(word.lower())]
    if not words or words[-1] in _INNOCENT_LAST or " " in own:
        return False
    if any(map(_ALWAYS.fullmatch, words)) or words in (["token"], ["auth"]):
        return True
    return any(_names_secret(words, index, own.isupper()) for index in range(1, len(words)))


def _split(word: str) -> tuple[str, ...]:
    return joined.groups() if (joined := _JOINED.fullmatch(word)) else (word,)


def _names_secret(words: list[str], index: int, is_variable: bool) -> bool:
    before, word, after = words[index - 1], words[index], words[index + 1 :]
    if before in _OWNERS:
        return word in _SOMETIMES or word == "keys"
    if word not in _SOMETIMES or before in _INNOCENT_BEFORE or not (is_variable or word == "token"):
        return False
    return all(one in _SECRET_AFTER or one.isdigit() for one in after)
