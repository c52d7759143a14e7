import hashlib
import json
import os
import pickle
import re
import tracemalloc

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

from pacsquared._storage import FORMAT_VERSION, container, read_model, write_model
from pacsquared.errors import InputError

HEADER = {"task": "regression", "columns": ["größe", "b"], "scale": 0.1}
ARRAYS = {"weights": np.arange(6, dtype=np.float32).reshape(2, 3), "count": np.array(7)}

json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=6,
)
arrays = hnp.arrays(
    st.sampled_from(["bool", "uint8", "int32", "int64", "float32", "float64"]),
    hnp.array_shapes(min_dims=0, min_side=0, max_side=3),
)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("container") / "model.p2"


@pytest.fixture(scope="module")
def saved(path):
    write_model(path, HEADER, ARRAYS)
    return path.read_bytes()


def forge(entries, data=b"", **envelope):
    """Build a file with a right checksum from the documented layout, not with write_model."""
    envelope = {"format": FORMAT_VERSION, "sha256": "0" * 64, "header": {}} | envelope
    index = {"__metadata__": {"pacsquared": json.dumps(envelope)}} | entries
    text = json.dumps(index, separators=(",", ":")).encode()
    file = len(text).to_bytes(8, "little") + text + data
    return file.replace(b"0" * 64, hashlib.sha256(file).hexdigest().encode(), 1)


def refusal(path, data):
    path.write_bytes(data)
    with pytest.raises(InputError, match=re.escape(str(path))) as caught:
        read_model(path)
    assert "\n" not in str(caught.value)
    return str(caught.value)


@given(
    header=st.dictionaries(st.text(), json_values, max_size=3),
    tensors=st.dictionaries(st.text("abc/0é", min_size=1), arrays, max_size=3),
)
def test_contents_survive_a_round_trip(path, header, tensors):
    write_model(path, header, tensors)
    loaded_header, loaded = read_model(path)
    assert loaded_header == header
    assert loaded.keys() == tensors.keys()
    for name, array in tensors.items():
        np.testing.assert_array_equal(loaded[name], array, strict=True)


def test_memory_layout_does_not_matter(path):
    base = np.arange(24.0).reshape(2, 3, 4)
    views = {"transposed": base.T, "strided": base[:, ::2], "big-endian": base.astype(">f8")}
    write_model(path, {"rows": np.int64(3), "scale": np.float32(0.5)}, views)
    header, loaded = read_model(path)
    assert header == {"rows": 3, "scale": 0.5}
    for name, view in views.items():
        np.testing.assert_array_equal(loaded[name], view)


def test_the_same_contents_give_the_same_bytes(path, saved):
    write_model(path, HEADER, dict(reversed(ARRAYS.items())))
    assert path.read_bytes() == saved


def test_a_file_built_from_the_documented_layout_is_read(path):
    entry = {"dtype": "U8", "shape": [2], "data_offsets": [0, 2]}
    path.write_bytes(forge({"a": entry}, b"\x03\x04", header={"b": 1}))
    header, loaded = read_model(path)
    assert (header, loaded["a"].tolist()) == ({"b": 1}, [3, 4])


def test_a_model_is_read_from_a_pipe(saved):
    reader, writer = os.pipe()
    os.write(writer, saved)
    os.close(writer)
    assert read_model(f"/dev/fd/{reader}")[0] == HEADER
    os.close(reader)


def test_every_truncation_is_refused(path, saved):
    messages = [refusal(path, saved[:length]) for length in range(len(saved))]
    assert all("cut short" in message for message in messages[40:])


def test_every_byte_is_covered_by_the_checksum(path, saved):
    for place, byte in enumerate(saved):
        refusal(path, saved[:place] + bytes([byte ^ 1]) + saved[place + 1 :])


@given(place=st.integers(0, 400), removed=st.integers(0, 20), added=st.binary(max_size=20))
def test_spliced_files_are_refused(path, saved, place, removed, added):
    damaged = saved[:place] + added + saved[place + removed :]
    if damaged != saved:
        refusal(path, damaged)


@given(
    field=st.sampled_from(["dtype", "shape", "data_offsets"]),
    value=json_values | st.lists(st.integers(-1, 2**70), max_size=3),
)
def test_false_array_descriptions_are_refused_despite_a_right_checksum(path, field, value):
    entry = {"dtype": "U8", "shape": [997], "data_offsets": [0, 997]}
    if value != entry[field]:
        refusal(path, forge({"a": entry | {field: value}}, bytes(997)))


@pytest.mark.parametrize(
    "envelope",
    [{"format": 0}, {"format": True}, {"format": "1"}, {"header": []}, {"sha256": 5}],
    ids=str,
)
def test_false_envelopes_are_refused(path, envelope):
    assert "damaged" in refusal(path, forge({}, **envelope))


@pytest.mark.parametrize("shape", [[0, 2**62, 2**62], [0] * 100], ids=["vast", "many axes"])
def test_empty_arrays_of_impossible_shape_are_refused(path, shape):
    entry = {"dtype": "F32", "shape": shape, "data_offsets": [0, 0]}
    assert "damaged" in refusal(path, forge({"a": entry}))


def test_endless_nesting_is_refused(path):
    text = b'{"__metadata__":{"pacsquared":' + b"[" * 200_000
    assert "damaged" in refusal(path, len(text).to_bytes(8, "little") + text)


@pytest.mark.parametrize(
    "data",
    [b"", b"a,b\n1,2\n", pickle.dumps(HEADER), safetensors.numpy.save(ARRAYS)],
    ids=["empty", "csv", "pickle", "safetensors"],
)
def test_foreign_files_are_named_as_such(path, data):
    assert "not a pacsquared model file" in refusal(path, data)


@pytest.mark.parametrize("name", ["absent.p2", "."])
def test_an_unreadable_path_is_named(tmp_path, name):
    with pytest.raises(InputError, match="cannot be read"):
        read_model(tmp_path / name)


def test_a_newer_format_asks_for_an_upgrade(path):
    newer = forge({}, format=FORMAT_VERSION + 1, sha256=None)
    assert "upgrade pacsquared" in refusal(path, newer)


@pytest.mark.parametrize("version", [1, 2])
def test_an_older_format_passes_through_its_migration(path, monkeypatch, version):
    path.write_bytes(forge({}, format=version, header={}))
    monkeypatch.setitem(container.MIGRATIONS, version, lambda old: ({"was": version}, old[1]))
    assert read_model(path)[0] == {"was": version}


def test_every_older_format_has_a_migration():
    assert sorted(container.MIGRATIONS) == list(range(1, FORMAT_VERSION))


@pytest.mark.parametrize(("size", "problem"), [(2**30, "cut short"), (2**40, "beyond the limits")])
def test_declared_sizes_are_not_allocated(path, size, problem):
    data = forge({"a": {"dtype": "U8", "shape": [size], "data_offsets": [0, size]}})
    tracemalloc.start()
    try:
        message = refusal(path, data)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert problem in message
    assert peak < 2**25


def test_a_model_too_large_to_load_is_not_saved(path, saved):
    path.write_bytes(saved)
    with pytest.raises(InputError, match="beyond the limits"):
        write_model(path, {}, {"a": np.broadcast_to(np.float32(0), (2**30,))})
    with pytest.raises(InputError, match="beyond the limits"):
        write_model(path, {"a": "x" * container.MAX_HEADER_BYTES}, {})
    assert path.read_bytes() == saved
