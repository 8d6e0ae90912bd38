from tests.io.stores import register_store  # noqa: F401 (fixture)
