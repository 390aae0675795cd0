"""Print an exported model's answers as CSV: run_onnx.py MODEL.onnx SCANS.csv"""

import csv
import gzip
import json
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

model, scans = sys.argv[1:]
onnx.checker.check_model(model, full_check=True)
session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
description = json.loads(Path(f"{model}.json").read_text())
names = description["access_points"]
assert names == json.loads(session.get_modelmeta().custom_metadata_map["access_points"])
with (gzip.open if scans.endswith(".gz") else open)(scans, "rt") as file:
    levels = np.array([[row[name] or "nan" for name in names] for row in csv.DictReader(file)], dtype="f4")
outputs = dict(zip((o.name for o in session.get_outputs()), session.run(None, {"rssi_dbm": levels}), strict=True))

for axis, origin in zip("xy", description["origin"] or [], strict=False):
    offset = outputs.pop(f"{axis}_offset")
    assert offset.dtype == "f4"
    np.testing.assert_allclose(offset.astype("f8") + origin, outputs[axis], rtol=0, atol=1e-3)
if "radius_90" in outputs:
    np.testing.assert_allclose(outputs.pop("radius_90_f32"), outputs["radius_90"], rtol=1e-6)
if "code" in outputs:
    outputs |= {f"z{unit}": values for unit, values in enumerate(outputs.pop("code").T, 1)}
if "rebuilt_dbm" in outputs:
    outputs |= dict(zip(names, outputs.pop("rebuilt_dbm").T, strict=True))
writer = csv.writer(sys.stdout)
writer.writerow(outputs)
writer.writerows(zip(*outputs.values(), strict=True))
