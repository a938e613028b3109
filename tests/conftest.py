import pytest

from dataworth.compute.engine import one_thread


@pytest.fixture
def on_one_thread():
    """For tests that make many tiny fits of their own, where threads only wait for one another."""
    with one_thread():
        yield
