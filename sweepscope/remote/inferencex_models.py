"""Finds the name under which InferenceX gives a model's results.

Its API lists models by key, such as `dsr1`, and answers only to the dashboard's names, such as `DeepSeek-R1-0528`.
For a key that our catalogue lacks, the API's own description lists the names, and the rows of each show their keys.
"""

import re
from collections.abc import Iterable, Iterator
from difflib import SequenceMatcher
from functools import cached_property
from typing import Any

from sweepscope.catalog import names
from sweepscope.remote.service import RemoteError, Service
from sweepscope.support.errors import InputError
from sweepscope.support.json_rows import section, text

API_PATH = "/api/v1"
_BENCHMARKS, _DESCRIPTION = f"{API_PATH}/benchmarks", "/api/openapi.json"


class UnobtainableError(Exception):
    """A model is listed, but its results cannot be had. The message is the cause alone."""


class ModelFinder:
    """Asks for each name at most once."""

    def __init__(self, service: Service, listed: Iterable[str]) -> None:
        self.listed = list(dict.fromkeys(listed))
        self._service = service
        self._answers: dict[str, list[Any]] = {}

    def find(self, model: str) -> tuple[str, list[Any]]:
        """Returns the dashboard's name for a key or name, with its rows. Raises InputError for an unknown one."""
        key = next((key for key in self.listed if names.model(key).lower() == names.model(model).lower()), None)
        for name in self._candidates(model, is_listed=key is not None):
            rows = self._rows(name)
            if rows and (key is None or key in map(model_key, rows)):
                return name, rows
        if key:
            raise UnobtainableError(
                "InferenceX lists it, but gives its results under no name that we could find. "
                "If its dashboard shows the model, give --model the name that it has there"
            )
        known = sorted({_catalogue_name(key) for key in self.listed}, key=str.lower)
        listing = f"; it has {', '.join(known)}" if known else ""
        raise InputError(f"InferenceX publishes nothing for the model {model[:100]!r}{listing}")

    def _candidates(self, model: str, is_listed: bool) -> Iterator[str]:
        """Yields the names that may have the model's rows, the likeliest first."""
        yield _catalogue_name(model)
        letters = _letters(model)
        if is_listed:
            yield from list(self._answers)
            yield from sorted(self._described, key=lambda name: -SequenceMatcher(a=letters, b=_letters(name)).ratio())
        else:
            yield from (name for name in self._described if _letters(name) == letters)

    def _rows(self, name: str) -> list[Any]:
        if name not in self._answers:
            self._answers[name] = []  # one that fails is not asked for again
            try:
                self._answers[name] = self._service.get(_BENCHMARKS, list, model=name)
            except RemoteError as error:
                if error.status != 400:
                    raise
        return self._answers[name]

    @cached_property
    def _described(self) -> list[str]:
        """Lists the names that the API's OpenAPI description allows."""
        try:
            description = self._service.get(_DESCRIPTION, dict)
        except RemoteError as error:
            if error.status is None:
                raise
            return []
        parameters = section(description, "paths", _BENCHMARKS, "get").get("parameters")
        for parameter in parameters if isinstance(parameters, list) else ():
            match parameter:
                case {"name": "model", "schema": {"enum": [*allowed]}}:
                    return [name for name in allowed if isinstance(name, str)]
        return []


def model_key(row: Any) -> str | None:
    return text(row, "model") if isinstance(row, dict) else None


def _catalogue_name(model: str) -> str:
    return names.model_display(names.model(model))


def _letters(name: str) -> str:
    return re.sub(r"[^a-z0-9]", "", name.lower())
