"""How a worker drafts tokens, also where we do not know its engine's other arguments."""

from sweepscope.config.engines.base import Speculation
from sweepscope.config.recipe import Worker


def speculation_of(worker: Worker) -> Speculation | None:
    """Reads a worker's speculation. None is plain decoding, or an engine that spells it in a way of its own."""
    if worker.engine:
        return worker.engine.speculation()
    args = worker.args
    if switch := args.switch("with-mtp"):  # TileRT
        method, length = switch.holding("mtp") if switch.value else None, args.integer("num-mtp")
    else:  # TokenSpeed, like other engines that descend from SGLang
        method, length = args.text("speculative-algorithm"), args.integer("speculative-num-steps")
    return method and Speculation(method, length and length.value)
