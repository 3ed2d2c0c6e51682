"""A pytest plugin that makes nbval compare HTML, which is how a widget stores its picture."""


def pytest_collectstart(collector):
    if hasattr(collector, "skip_compare"):
        collector.skip_compare = tuple(set(collector.skip_compare) - {"text/html"})
