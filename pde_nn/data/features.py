"""Learning a table's fill values and categories from its training rows, and applying them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pde_nn.data.dataset import Data, Feature, Schema, Split, map_splits
from pde_nn.data.names import find_columns


def features_of(schema: Schema) -> tuple[Feature, ...]:
    """Runs of format 1 stored only the names of their columns, which all held numbers."""
    return schema.features or tuple(map(Feature, schema.columns or ()))


def source_columns(schema: Schema) -> dict[str, str]:
    """The kind of each column that the features are made from."""
    return {feature.column: feature.kind for feature in features_of(schema)}


def filled(x: np.ndarray, empty: np.ndarray, features: Sequence[Feature]) -> np.ndarray:
    fills = np.array([feature.fill for feature in features], np.float32)
    return np.where(empty & ~np.isnan(fills), fills, x)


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
    return encode_like(data, schema)


def encode_like(data: Data, schema: Schema) -> Data:
    """Data from a table with the schema's features: in its order, and with its fill values."""
    wanted, own = features_of(schema), features_of(data.schema)
    columns, kinds = source_columns(schema), source_columns(data.schema)
    found = list(kinds)
    if schema.columns and data.columns:
        found = find_columns(columns, found, data.name)
    if wanted and len(found) == len(columns):
        if [kinds[name] for name in found] != list(columns.values()):
            raise ValueError(
                f"The columns of {data.name} were read as other kinds than the model's, "
                f"{columns}. Load it with like=model.schema."
            )
        renamed = dict(zip(columns, found, strict=True))
        places = {(f.column, f.category): place for place, f in enumerate(own)}
        picks = np.array([places.get((renamed[f.column], f.category), -1) for f in wanted])

        def encode(split: Split) -> Split:
            x = split.x[:].take(picks, axis=1)
            x[:, picks < 0] = 0
            if split.imputed is None:
                return Split(x, split.y)
            empty = split.imputed.take(picks, axis=1)
            return Split(filled(x, empty, wanted), split.y, empty)

        data = map_splits(data, encode)
    return replace(data, columns=schema.columns, features=schema.features, label=schema.label)
