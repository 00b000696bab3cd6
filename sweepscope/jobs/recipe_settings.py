"""What a recipe sets beside its engine arguments, so that two jobs that differ in it become variants."""

import re
from contextlib import suppress
from typing import Any

from sweepscope.config.recipe import Recipe
from sweepscope.config.tree import plain
from sweepscope.records.variants import flat_settings
from sweepscope.support.json_rows import storable
from sweepscope.support.places import ConfigError

# Everything else counts, so that a key which upstream adds tomorrow tells variants apart too.
_LEFT_OUT = re.compile(
    "|".join(
        (
            # These say where and when a job ran, or what it was called.
            r"(name|schema|lock|sweep|slurm|sbatch_directives|health_check|output|reporting)(\..*)?",
            # A point holds these elsewhere: its deployment, its engine arguments and its load.
            r"resources\..*|roles\.\w+\.(nodes|workers|gpus|args\..*)|backend\.\w+_config\..*",
            r"benchmark\.(concurrenc\w+|req_rate|request_rates|isl|osl|env\.(CONC|CONC_LIST|RESULT_\w+))",
            # The environment is taken as each worker sees it.
            r"(environment|roles\.\w+\.env|backend\.\w+_environment)\..*",
        )
    )
)


def recipe_settings(recipe: Recipe) -> dict[str, Any]:
    """Gives the recipe's environment, setup script, frontend, client options and so on as one flat mapping."""
    stated = flat_settings(storable(plain(recipe.data)))
    settings = {name: value for name, value in stated.items() if not _LEFT_OUT.fullmatch(name)}
    with suppress(ConfigError):
        for role, worker in recipe.workers.items():
            settings |= flat_settings(storable(plain(worker.env)), "env." if role == "agg" else f"{role}.env.")
    return settings
