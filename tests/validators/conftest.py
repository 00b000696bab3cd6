from tests.trees import examples, shipped, tree  # noqa: F401 - fixtures
from tests.validators.scripted_checkout import scripted  # noqa: F401 - a fixture
