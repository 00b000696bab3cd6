import gc

gc.disable()  # As `check` does, but before its imports.

from validators.commands import check  # noqa: E402

check(prog_name="python -m validators")
