"""The schema is the format's own: no private name reaches a file, and arrays must fit it."""

import importlib
import json
import pkgutil
import re
from dataclasses import fields
from pathlib import Path

import numpy as np
import pytest

import pacsquared as p2
from pacsquared._reading.files import read_table
from pacsquared._storage import codec, read_model, schema, write_model
from pacsquared._tables.saving import load_model, save_model

OLD = sorted((Path(__file__).parents[1] / "release" / "files").glob("format-*/*.p2"))
TABLES = [path for path in OLD if read_model(path)[0]["kind"] == "table"]
ROWS = {path.parent: len(read_table(path.parent / "new.csv")) for path in TABLES}
OURS = [path for path in TABLES if ".users." not in json.dumps(read_model(path)[0])]


def test_every_record_builds_one_class_with_all_its_fields():
    for module in pkgutil.walk_packages(
        [str(Path(p2.__file__).parent / "_tables")], "pacsquared._tables."
    ):
        importlib.import_module(module.name)
    ours = {kind: cls for kind, cls in codec._CLASSES.items() if "." not in kind}
    assert ours.keys() == schema.records().keys() - {"table"}
    for kind, cls in ours.items():
        stored = {cls.attributes.get(name, name) for name in schema.records()[kind]}
        assert stored <= {each.name for each in fields(cls)}, kind


@pytest.mark.parametrize("path", OURS[::4], ids=lambda path: path.stem)
def test_a_file_names_only_the_schemas_records(path, tmp_path):
    save_model(load_model(path), tmp_path / "new.p2")
    text = json.dumps(read_model(tmp_path / "new.p2")[0]["model"])
    assert set(re.findall(r'"kind": "([^"]+)", "dict"', text)) <= schema.records().keys()


@pytest.mark.parametrize("path", OURS[3::7], ids=lambda path: path.stem)
def test_an_array_of_the_wrong_shape_is_refused_at_loading(path, tmp_path):
    """A shorter array may be a sound one, as of fewer trees; the model must then predict."""
    (header, arrays), rng = read_model(path), np.random.default_rng(0)
    for name in rng.permutation([name for name, array in arrays.items() if array.ndim])[:25]:
        write_model(tmp_path / "bad.p2", header, arrays | {name: arrays[name][None]})
        with pytest.raises(p2.InputError, match="damaged"):
            load_model(tmp_path / "bad.p2")
        write_model(tmp_path / "bad.p2", header, arrays | {name: arrays[name][:-1]})
        try:
            model = load_model(tmp_path / "bad.p2")
        except p2.InputError:
            continue
        rows = model.encode(
            model.schema.parse(read_table(path.parent / "new.csv")), np.ones(ROWS[path.parent])
        )
        assert model.predict(rows).to_frame().notna().all(axis=None)
