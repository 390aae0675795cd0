# %% [markdown]
# # From scans to positions
#
# A tour of one run on UJIIndoorLoc (Torres-Sospedra et al. 2014, CC BY 4.0). Everything here is read
# from the run folder, so it also shows how to load a run into pandas.

# %%
import io
import json
import subprocess
from pathlib import Path

import pandas as pd
from IPython.display import Image, display


def latentloc(line: str) -> str:
    return subprocess.run(["latentloc", *line.split()], capture_output=True, text=True, check=True).stdout


print(latentloc("inspect uji"))

# %% [markdown]
# ## Training
#
# The first fit leaves some positions and a phone out, to validate and calibrate on. The refit learns from all scans.

# %%
print(latentloc("train uji --out tour --resume"))
run = Path("tour")
display(Image(run / "loss.png"))

# %%
history = pd.read_csv(run / "history.csv")
print(history.groupby("phase")[["step", "epoch", "classification", "reconstruction", "val_mean_2d"]].last().round(2))

# %% [markdown]
# ## Inside the autoencoder
#
# It is shown a corrupted scan, and asked which access points the clean one heard and how loudly. The head sees
# only its code.

# %%
display(Image(run / "reconstructions.png"), Image(run / "latent.png", width=600))

# %%
codes = pd.read_csv(io.StringIO(latentloc("encode tour uji")), index_col="scan")
print(f"{len(codes)} test scans, each a code of {codes.shape[1]} numbers")

# %% [markdown]
# ## Positions and errors
#
# `predictions.csv` has a row for each test scan, so any figure can be worked out again or broken down.

# %%
predictions = pd.read_csv(run / "predictions.csv")
reported = json.loads((run / "metrics.json").read_text())["test"]["mean_2d"]
print(f"mean error {predictions.error.mean():.3f} from the rows, {reported:.3f} in metrics.json\n")
print(predictions.groupby("true_building").error.describe(percentiles=[0.5, 0.95]).round(2))
display(Image(run / "positions.png"))

# %% [markdown]
# ## How sure is it?
#
# `radius_90` should hold the true position nine times in ten, and be small where the error is.

# %%
quarters = pd.qcut(predictions.radius_90, 4, labels=["smallest", "second", "third", "largest"])
print(predictions.groupby(quarters, observed=True)[["radius_90", "error", "within_radius"]].mean().round(2), "\n")
print(predictions.groupby("status").error.agg(["count", "mean"]).round(2))
