"""The YAML file that a script writes for its server: TensorRT-LLM's options, or the flags of another."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from sweepscope.config.documents import Document, parse_document
from sweepscope.config.tree import Map, plain, with_place
from sweepscope.shell.programs import output
from sweepscope.shell.script import UNKNOWN, Call, Span
from sweepscope.support.places import Located, Place, Source, Unknowable

_FLAGS = ("--extra-llm-api-options", "--config")
_ONLY_READ_IT = ("cat", "echo", "rm")


@dataclass(frozen=True)
class OptionsFile:
    name: Located[str]
    text: str
    spans: list[Span]  # where the script writes it

    @cached_property
    def document(self) -> Document | None:
        """Parses it. None if whole lines of it are not known."""
        if re.search(rf"^[^:\n]*{UNKNOWN}", self.text, re.M):
            return None
        return parse_document(Source(self.name.place.source.path, self.text))

    @cached_property
    def options(self) -> Map:
        if self.document is None or self.document.error:
            raise Unknowable(self.name.place, "the file with the server's options could not be worked out")
        return self._placed(self.document.root, self.name.place)

    def place_in_script(self, place: Place) -> Place:
        """Find where the script writes a line of the file: with the same indentation, or else anywhere."""
        lead = place.source.line(place.line).partition(":")[0]
        earlier = sum(line.partition(":")[0] == lead for line in place.source.lines[: place.line - 1])
        whole = [span._replace(begin=0, end=len(span.script.text)) for span in self.spans[:1]]
        indented = r"""(?:^\t*|["'])""" + " " * (len(lead) - len(lead.lstrip()))
        for spans, before in ((self.spans, indented), (whole, r"(?<![\w-])")):
            shape = re.compile(rf"{before}({re.escape(lead.strip())}):", re.M)
            found = [
                Span(script, *hit.span(1)) for script, *ends in spans for hit in shape.finditer(script.text, *ends)
            ]
            if found:
                return found[min(earlier, len(found) - 1)].place
        return self.name.place

    def _placed(self, section: Map, place: Place) -> Map:
        placed = Map(place)
        for key, value in section.items():
            at = self.place_in_script(section.places[key])
            inner: Any = self._placed(value, at) if type(value) is Map else with_place(plain(value), at)
            placed.put(key, inner, at)
        return placed


def options_file_of(server: Call, before: list[Call]) -> OptionsFile | None:
    name = server.option(*_FLAGS)
    if name is None:
        return None
    text, spans = UNKNOWN, list[Span]()
    for call in (call for call in before if call.writes_to == name.value or name.value in call.texts):
        if call.writes_to == name.value:
            written = output(call.texts, call.stdin.text if call.stdin else UNKNOWN, call.variables)
            text = (text if call.appends else "") + (written if call.is_certain else UNKNOWN)
            site = call.stdin.site if call.stdin else None
            spans = [*(spans if call.appends else []), site if isinstance(site, Span) else call.span]
        elif call.program not in _ONLY_READ_IT:
            text, spans = UNKNOWN, [*spans, call.span]
    return OptionsFile(name, text, spans)
