"""Opens the input of an image job, and finds the columns that hold its colours."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import pyarrow as pa

from daskcluster.errors import InputError
from daskcluster.io.images import images_block_size, is_image, list_images, open_images
from daskcluster.io.images_decoding import FORMAT_NAMES
from daskcluster.io.locations import FileListing, InputFile
from daskcluster.io.tables import TableSource, fold_name, list_table_files
from daskcluster.pipeline.images.channels import channel_names, find_alpha_name
from daskcluster.pipeline.kind import BULKY_FIELD, open_input
from daskcluster.pipeline.settings import Settings
from daskcluster.pipeline.tables.numbers import holds_numbers

_BINARY_TYPES = (pa.binary(), pa.large_binary(), pa.binary_view())


def list_input(settings: Settings) -> FileListing:
    """Return the input's images or, if it has none, its tables."""
    if images := list_images(settings.input):
        return images
    try:
        return list_table_files(settings.input)
    except InputError as error:
        raise InputError(
            f"The input has no image in a known format ({FORMAT_NAMES}), and is no table: ",
            *error.args,
        ) from None


def open_colours(
    settings: Settings,
    files: list[InputFile],
    named: Sequence[str],
    pixels: bool,
    apart: bool = False,
    *,
    firm: bool = True,
) -> tuple[TableSource, list[str]]:
    """Return the source, and its one column of images or its three or four channels.

    With `pixels` a row will be written for each pixel. With `apart` no piece spans two files.
    """
    from_files = is_image(files[0])
    if from_files:
        source = open_images(files, settings.block_size, span_files=not apart)
    else:
        source = open_input(settings, files if apart else None)
    named = [source.resolve(name) for name in named] if firm else named
    columns = colour_columns(source.schema, named, firm=firm)
    if len(columns) > 1:
        return source, columns
    if not from_files and not settings.block_size:
        finer = settings.model_copy(
            update={"block_size": images_block_size(source.size_in_bytes())}
        )
        source = open_input(finer, files if apart else None)
    if pixels and columns[0] in map(source.resolve, settings.keep or ()):
        raise InputError(f"--pixels would repeat {columns[0]!r} for each pixel. Do not --keep it.")
    if from_files or pixels:
        at = source.schema.get_field_index(columns[0])
        marked = source.schema.set(at, source.schema.field(at).with_metadata(BULKY_FIELD))
        source = replace(source, schema=marked)
    return source, columns


def colour_columns(schema: pa.Schema, named: Sequence[str], *, firm: bool) -> list[str]:
    """Return the `named` columns or, if they are no `firm` wish, the only ones that can serve."""
    spelt = {fold_name(name): name for name in schema.names}
    own = [name if name in schema.names else spelt.get(name.casefold(), name) for name in named]
    if set(own) <= set(schema.names) and _hold_colours(schema, own):
        return own
    if named and firm:
        raise InputError(
            f"The columns {own} hold no colours. Give --columns numeric columns for red, "
            "green, blue and any alpha, or one column of encoded images."
        )
    choices = channel_names(schema.names) + [[name] for name in schema.names]
    choices = [one for one in choices if _hold_colours(schema, one)]
    if len(choices) == 1:
        with_alpha = choices[0] + find_alpha_name(schema.names, choices[0])
        return with_alpha if _hold_colours(schema, with_alpha) else choices[0]
    if choices:
        listed = " or ".join(",".join(one) for one in choices)
        raise InputError(f"The colours could be in {listed}. Choose with --columns.")
    raise InputError(
        "The input has no image files, no column of encoded images, and no numeric columns r, g, b "
        f"or red, green, blue. Its columns are {schema.names[:20]}. Name three with --columns."
    )


def _hold_colours(schema: pa.Schema, names: Sequence[str]) -> bool:
    types = [schema.field(name).type for name in names]
    if len(types) != 1:
        return len(types) in (3, 4) and all(map(holds_numbers, types))
    is_record = pa.types.is_struct(types[0]) and types[0].get_field_index("bytes") >= 0
    return (types[0].field("bytes").type if is_record else types[0]) in _BINARY_TYPES


def encoded_images(table: pa.Table, column: str) -> Iterator[tuple[str, Any]]:
    """Yield each row's name, which may be empty, and its image's bytes, which may be too."""
    for row, cell in enumerate(table[column]):
        name = table["path"][row].as_py() if "path" in table.column_names else None
        if pa.types.is_struct(cell.type) and cell.is_valid:  # As Hugging Face stores an image.
            name, cell = cell["path"].as_py() if "path" in cell else name, cell["bytes"]
        yield name if isinstance(name, str) else "", cell.as_py() or b""
