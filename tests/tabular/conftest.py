import jax
import pytest


@pytest.fixture(autouse=True, scope="module")
def quick_compilation():
    """These fits are tiny and of many shapes, so compiling is most of their cost."""
    jax.config.update("jax_disable_most_optimizations", True)
    yield
    jax.config.update("jax_disable_most_optimizations", False)
