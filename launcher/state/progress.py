"""How jobs stand, in words: a line on standard error whenever one moves on."""

import time
from collections.abc import Iterable
from datetime import timedelta

from launcher.state.journal import SKIPPED, SUBMITTING, WAITING, Launch, Status, Ticket
from sweepscope.support.terminal import notice


class Progress:
    def __init__(self, launch: Launch) -> None:
        self._tickets = list(launch.tickets.values())
        self._began = time.monotonic()
        self._shown: dict[Ticket, str] = {}
        self._ended = {ticket for ticket in self._tickets if ticket.status.is_final}

    def show(self, tickets: Iterable[Ticket] | None = None) -> None:
        for ticket in self._tickets if tickets is None else tickets:
            status = ticket.status
            if ticket in self._ended or status.state in (WAITING, SKIPPED):
                continue
            if status.is_final:
                self._ended.add(ticket)
            text = f"{state_words(status)}{f': {detail}' if (detail := details(ticket)) else ''}"
            if self._shown.get(ticket) != text and (status.state != SUBMITTING or status.reason):
                self._shown[ticket] = text
                elapsed = timedelta(seconds=int(time.monotonic() - self._began))
                job = f" (job {status.id})" if status.id else ""
                notice(f"[{elapsed} {len(self._ended)}/{len(self._tickets)}] {ticket.name}{job} {text}")


def state_words(status: Status) -> str:
    """The exit code of a job that was ended from outside only echoes the signal."""
    is_telling = status.state in ("FAILED", "COMPLETED") and status.exit_code not in (None, "0:0")
    return f"{status.state} {status.exit_code}" if is_telling else status.state


def details(ticket: Ticket) -> str:
    status = ticket.status
    if status.reason:
        return status.reason.rpartition("\n")[2]
    if status.state != "RUNNING":
        return ""
    stage = ticket.folder.stage
    return ", ".join(filter(None, (stage and stage.text, status.nodes and f"on {status.nodes}")))
