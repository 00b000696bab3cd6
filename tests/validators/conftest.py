from tests.trees import examples, shipped, tree  # noqa: F401 - fixtures
