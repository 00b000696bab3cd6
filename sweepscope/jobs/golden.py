"""Finds a worker's golden curve: the acceptance lengths that InferenceX measured for its model and draft method."""

from pathlib import Path
from typing import NamedTuple

from sweepscope.config.checkout import Checkout
from sweepscope.config.engines.base import Speculation
from sweepscope.config.files import is_file, is_folder
from sweepscope.config.recipe import Worker
from sweepscope.config.tree import Map
from sweepscope.support.places import ConfigError, Located

CURRENT_FOLDER = "infx/golden_al_distribution"
_FOLDERS = (CURRENT_FOLDER, "golden_al_distribution")
_IDENTITIES = "identities.yaml"
_IMPOSED_MODE = "thinking_on"


class GoldenCurve(NamedTuple):
    name: str
    modes: Map  # each thinking mode's acceptance lengths, by draft length

    def points(self, draft_length: int | None) -> list[Located[float]]:
        """Gives the value of each thinking mode, with the mode as its key."""
        found = ((mode, self.modes.section(mode).number(str(draft_length))) for mode in self.modes)
        return [point._replace(key=mode) for mode, point in found if point]

    def imposed_length(self, speculation: Speculation) -> Located[float]:
        """Gives the value that a throughput job simulates. Raises `ConfigError` where the curve has none."""
        length = speculation.draft_length
        if point := next((point for point in self.points(length) if point.key == _IMPOSED_MODE), None):
            return point
        measured = self.modes.section(_IMPOSED_MODE)
        place = speculation.method.place.reached_by(measured.place, "the golden curve")
        wanted = "without a draft length" if length is None else f"at draft length {length}"
        fix = f"Use a draft length that it has ({', '.join(measured) or 'none'}), or measure this one."
        raise ConfigError(place, f"the golden curve `{self.name}` has no value {wanted}", fix)


def golden_folder(checkout: Checkout) -> Path | None:
    return next((checkout.root / name for name in _FOLDERS if is_folder(checkout.root / name)), None)


def golden_curve(checkout: Checkout, prefix: str, worker: Worker, speculation: Speculation) -> GoldenCurve:
    """Finds the curve of a model prefix and a worker's drafts. Raises `ConfigError` where there is not exactly one."""
    folder = golden_folder(checkout) or checkout.root / CURRENT_FOLDER
    drafts = _drafts(prefix, worker, speculation)
    if is_file(folder / _IDENTITIES):
        names = _selected(checkout.workspace.document(folder / _IDENTITIES).root, prefix, drafts)
    else:
        names = [_conventional_name(prefix, drafts)]
    subject, place = f"`{prefix}` with {drafts['method']}", speculation.method.place
    if len(names) > 1:
        raise ConfigError(place, f"{subject} selects the golden curves {', '.join(names)}", f"Narrow {_IDENTITIES}.")
    if not names or "/" in names[0] or not is_file(folder / f"{names[0]}.yaml"):
        fix = f"Add one to {folder.relative_to(checkout.root)}/, or correct the method."
        raise ConfigError(place, f"there is no golden curve for {subject}", fix)
    document = checkout.workspace.document(folder / f"{names[0]}.yaml")
    if document.error:
        raise document.error
    models = (document.root.section(key) for key in document.root if key not in ("collection", "source_run"))
    return GoldenCurve(names[0], next(models, document.root))


def _drafts(prefix: str, worker: Worker, speculation: Speculation) -> dict[str, str]:
    """Describes the drafts in the words by which `identities.yaml` selects."""
    method = speculation.method.value.lower()
    if method in ("eagle", "nextn"):
        method = "eagle3" if prefix == "minimaxm3" else "mtp"
    is_atoms_dspark = worker.engine_type == "atom" and method == "dspark"
    return {
        "method": method,
        "draft_family": "gqa" if "gqa" in speculation.draft_model.lower() else "default",
        "draft_sample": "probabilistic" if is_atoms_dspark else speculation.sample_method,
    }


def _selected(identities: Map, prefix: str, drafts: dict[str, str]) -> list[str]:
    """Keeps the curves with the most conditions that all hold. A condition that we cannot read does not hold."""
    conditions = {}
    for name in identities:
        select = identities.section(name).section("select")
        asked = {key: value for key, value in select.items() if key != "model_prefixes" and value is not None}
        prefixes = [item.value for item in select.elements("model_prefixes")]
        if prefix in prefixes and all(drafts.get(key) == value for key, value in asked.items()):
            conditions[name] = len(asked)
    return [name for name, count in conditions.items() if count == max(conditions.values())]


def _conventional_name(prefix: str, drafts: dict[str, str]) -> str:
    """Names the curve as checkouts without `identities.yaml` do."""
    name = f"{prefix}_{drafts['method']}"
    if name == "dsv4_dspark":
        return "dsv4-pro-0813-dspark"
    if name == "minimaxm3_eagle3" and drafts["draft_family"] == "gqa":
        return f"{name}_gqa"
    if name == "kimik3_dspark" and drafts["draft_sample"] == "probabilistic":
        return f"{name}_probabilistic_sample_method_block_rejection_sample_method"
    return name
