"""Loads, once for all the tests' launchers, what each of them would load on first use."""

import jsonschema_rs  # noqa: F401

import sweepscope.commands.logs
import sweepscope.commands.run  # noqa: F401
from sweepscope.support.secrets import scrub_text
from validators.rule import all_rules

all_rules()
scrub_text("--api-key made-up HF_TOKEN=made-up")
