"""The choices that a page offers, and what it has to say about those in the URL."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date as Date
from typing import Literal

from sweepscope.publish.viewer import address as url
from sweepscope.publish.viewer.address import Query
from sweepscope.publish.viewer.sentences import say


@dataclass(frozen=True)
class Control:
    parameter: str
    kind: Literal["one", "many", "flag"]
    options: Mapping[str, str]  # the value in the URL, and its label
    chosen: Sequence[str]


@dataclass
class Choices:
    """Collects the controls and notes of one page while its URL is resolved against the data."""

    address: Query
    controls: dict[str, Control] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def note(self, sentence: str, **words: object) -> None:
        self.notes.append(say(sentence, **words))

    def offer(self, parameter: str, options: Mapping[str, str], chosen: str) -> None:
        self.controls[parameter] = Control(parameter, "one", options, [chosen])

    def offer_many(self, parameter: str, options: Mapping[str, str], chosen: Sequence[str]) -> None:
        self.controls[parameter] = Control(parameter, "many", options, chosen)

    def settle(self, parameter: str, value: str) -> None:
        """From the next change on, the URL says `value`."""
        self.address = self.address.changed({parameter: value})

    def one(self, parameter: str, options: Mapping[str, str], default: str) -> str:
        """The URL's value where there is data for it, else `default`, else the first option."""
        wanted = self.address.text(parameter)
        chosen = next(value for value in (wanted, default, *options) if value in options)
        if wanted and wanted != chosen:
            self.note("substituted", label=url.LABELS[parameter], wanted=wanted, shown=options[chosen])
            self.settle(parameter, "")
        self.offer(parameter, options, chosen)
        return chosen

    def many(self, parameter: str, options: Mapping[str, str]) -> list[str]:
        """Those of the URL's values that there is data for."""
        wanted = self.address.items(parameter)
        chosen = [value for value in wanted if value in options]
        if absent := [value for value in wanted if value not in options]:
            self.note("not_applied", label=url.LABELS[parameter], wanted=", ".join(absent))
            self.settle(parameter, ",".join(chosen))
        self.offer_many(parameter, options, chosen)
        return chosen

    def flag(self, parameter: str) -> bool:
        on = self.address.flag(parameter)
        self.controls[parameter] = Control(parameter, "flag", {}, [str(int(on))])
        return on

    def as_of(self) -> Date | None:
        if not (text := self.address.text(url.AS_OF)):
            return None
        try:
            if (date := Date.fromisoformat(text)).isoformat() == text:
                return date
        except ValueError:
            pass
        self.note("bad_date", date=text)
        self.settle(url.AS_OF, "")
        return None

    def offer_dates(self, dates: set[Date], as_of: Date | None) -> None:
        days = sorted(map(str, dates | {as_of} if as_of else dates), reverse=True)
        self.offer(url.AS_OF, {"": say("latest")} | {day: day for day in days}, str(as_of or ""))

    def after(self, parameter: str, chosen: Sequence[str]) -> Query:
        """Where a change to one control leads."""
        if parameter == url.RUNS and set(chosen) - set(self.address.items(url.RUNS)):
            # A run that was just added opens on its own model and scenario.
            added_first = sorted(chosen, key=self.address.items(url.RUNS).__contains__)
            return self.address.changed({url.RUNS: ",".join(added_first), url.MODEL: "", url.SCENARIO: ""})
        return self.address.changed({parameter: ",".join(chosen)})
