"""Lets `tfds.load` read array_record files, which TFDS itself can only give as a data source."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow_datasets as tfds


def read_with_tensorflow(
    builder: tfds.core.DatasetBuilder,
    split: Any,
    decoders: Any = None,
    read_config: Any = None,
    shuffle_files: bool = False,
) -> Any:
    """A `tf.data.Dataset` of the split. `shuffle_files` shuffles all its examples."""
    import tensorflow as tf

    raw = tfds.decode.DeserializeMethod.RAW_BYTES
    records = builder.as_data_source(split, deserialize_method=raw)
    rng = np.random.default_rng(read_config and read_config.shuffle_seed)

    def serialized() -> Iterator[bytes]:
        order = rng.permutation(len(records)).tolist() if shuffle_files else range(len(records))
        return (records[index] for index in order)

    wanted = builder.info.features
    if isinstance(decoders, tfds.decode.PartialDecoding):
        wanted, decoders = decoders.extract_features(wanted), decoders.decoders
    return (
        tf.data.Dataset.from_generator(serialized, output_signature=tf.TensorSpec((), tf.string))
        .apply(tf.data.experimental.assert_cardinality(len(records)))
        .map(lambda record: wanted.deserialize_example(record, decoders=decoders))
    )
