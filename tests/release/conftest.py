import importlib
import pkgutil

import pytest

import pacsquared


@pytest.fixture(scope="package", autouse=True)
def _all_imported():
    """So that order does not matter, while `test_a_new_process_opens_every_file...` fails."""
    for module in pkgutil.walk_packages(pacsquared.__path__, "pacsquared."):
        if module.name.startswith("pacsquared._") and not module.name.endswith("__"):
            importlib.import_module(module.name)
