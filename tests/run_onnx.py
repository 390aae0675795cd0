"""Print an exported model's answers as CSV: run_onnx.py MODEL.onnx SCANS.csv"""

import csv
import gzip
import json
import sys

import numpy as np
import onnx
import onnxruntime

model, scans = sys.argv[1:]
onnx.checker.check_model(model, full_check=True)
session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
names = json.loads(session.get_modelmeta().custom_metadata_map["access_points"])
with (gzip.open if scans.endswith(".gz") else open)(scans, "rt") as file:
    levels = np.array([[row[name] or "nan" for name in names] for row in csv.DictReader(file)], dtype="f4")
writer = csv.writer(sys.stdout)
writer.writerow(output.name for output in session.get_outputs())
writer.writerows(zip(*session.run(None, {"rssi_dbm": levels}), strict=True))
