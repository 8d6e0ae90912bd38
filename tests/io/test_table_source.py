import pyarrow as pa

from daskcluster.io.tables import TableSource


class CountingSchema:
    """Counts accesses to `names`, each of which is linear in the column count."""

    def __init__(self, names):
        self.schema = pa.schema((name, pa.int8()) for name in names)
        self.access_count = 0

    @property
    def names(self):
        self.access_count += 1
        return self.schema.names


def test_resolving_every_column_lists_the_names_once():
    names = [f"Column{index}" for index in range(500)]
    schema = CountingSchema(names)
    source = TableSource(schema, [], [], dict.fromkeys(names, 8))
    assert [source.resolve(name.upper()) for name in names] == names
    assert sum(source.size_in_bytes([name]) for name in names) == 4000
    assert schema.access_count == 1
