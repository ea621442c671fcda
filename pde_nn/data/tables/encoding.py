"""Learning a table's fill values and categories from its training rows, and applying them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

import numpy as np

from pde_nn.data.arrays import as_vectors
from pde_nn.data.dataset import Data, Feature, Schema, Split, map_splits
from pde_nn.data.labels import MISSING
from pde_nn.data.names import find_columns, respelt
from pde_nn.data.options import some, warn

_NO_CATEGORY = " "  # No cell holds this, since cells are stripped.


def features_of(schema: Schema) -> tuple[Feature, ...]:
    """Runs of format 1 stored only the names of their columns, which all held numbers."""
    return schema.features or tuple(map(Feature, schema.columns or ()))


def source_columns(schema: Schema) -> dict[str, str]:
    """The kind of each column that the features are made from."""
    return {feature.column: feature.kind for feature in features_of(schema)}


def encode(
    columns: Mapping[str, np.ndarray],
    features: Sequence[Feature],
    source: str,
    rows: Any,
    quiet: bool = False,
) -> tuple[np.ndarray, np.ndarray]:
    """float32 vectors, and which of their values stand for empty cells."""
    blocks = []
    for name, group in groupby(features, lambda feature: feature.column):
        own, values = list(group), columns[name]
        blocks.append(_one_hot(values, own, quiet) if own[0].kind == "text" else values[:, None])
    x = as_vectors(np.hstack(blocks), [f.column for f in features], allow_nan=True)
    empty = np.isnan(x)
    x = np.where(empty, np.array([feature.fill for feature in features], np.float32), x)
    for row, place in np.argwhere(np.isnan(x)):
        raise ValueError(
            f"In {source}, row {rows[row]}, column {features[place].column!r} is empty, and this "
            "model stores no value for that. Fill it in."
        )
    return x, empty


def _one_hot(cells: np.ndarray, features: Sequence[Feature], quiet: bool) -> np.ndarray:
    from sklearn.preprocessing import OneHotEncoder  # It is slow to import.

    places = {f.category: place for place, f in enumerate(features) if f.category is not None}
    names = [n if n in places or n not in MISSING else "" for n in respelt(cells.tolist(), places)]
    if not quiet and (unseen := sorted(set(names) - places.keys() - {"", _NO_CATEGORY})):
        name = features[0].column
        warn(f"Column {name!r} holds {some(unseen)}, unseen in training: no category is set.")
    encoder = OneHotEncoder(
        categories=[range(len(features))], sparse_output=False, dtype=bool, handle_unknown="ignore"
    )
    return encoder.fit_transform([[places.get(name, -1)] for name in names])


def _decode(split: Split, features: Sequence[Feature]) -> dict[str, np.ndarray]:
    """The columns that `encode` was given."""
    x = split.x[:] if split.imputed is None else np.where(split.imputed, np.nan, split.x[:])
    columns: dict[str, np.ndarray] = {}
    for feature, values in zip(features, x.T, strict=True):
        if feature.kind != "text":
            columns[feature.column] = values
        else:
            text = columns.setdefault(feature.column, np.full(len(x), _NO_CATEGORY, object))
            text[values != 0] = feature.category or ""
    return columns


def learn_features(data: Data) -> Data:
    """The data with the medians and categories of the rows that are now its training split.

    A category that those rows lack becomes an input that is always 0, so that a model built
    for the data as it was loaded still fits.
    """
    if data.train.imputed is None:
        return data
    features = []
    for place, feature in enumerate(data.features):
        x, empty = data.train.x[:, place], data.train.imputed[:, place]
        if feature.kind == "text":
            features.append(feature if x.any() else replace(feature, category=None))
        else:
            median = 0.0 if empty.all() else float(np.median(x[~empty]))
            features.append(replace(feature, fill=median))
    names = tuple(
        f"{f.column}={f.category or ''}" if f.kind == "text" else f.column for f in features
    )
    schema = replace(data.schema, columns=data.columns and names, features=tuple(features))
    return encode_like(data, schema, quiet=True)


def encode_like(data: Data, schema: Schema, quiet: bool = False) -> Data:
    """Data from a table with the schema's features: in its order, and with its fill values."""
    wanted, own = features_of(schema), features_of(data.schema)
    columns, kinds = source_columns(schema), source_columns(data.schema)
    found = list(kinds)
    if schema.columns and data.columns:
        found = find_columns(columns, found, data.name)
    if wanted and wanted != own and len(found) == len(columns):
        if [kinds[name] for name in found] != list(columns.values()):
            raise ValueError(
                f"The columns of {data.name} were read as other kinds than the model's, "
                f"{columns}. Load it with like=model.schema."
            )

        def recode(split: Split) -> Split:
            held = _decode(split, own)
            renamed = {name: held[given] for name, given in zip(columns, found, strict=True)}
            x, empty = encode(renamed, wanted, data.name, range(len(split)), quiet)
            return replace(split, x=x, imputed=None if split.imputed is None else empty)

        data = map_splits(data, recode)
    return replace(data, columns=schema.columns, features=schema.features, label=schema.label)
