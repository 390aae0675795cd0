# %% [markdown]
# # Variants, losses and optimisers side by side
#
# First on UJIIndoorLoc (Torres-Sospedra et al. 2014, CC BY 4.0), under one trainer. Each comparison is
# a benchmark plan. To keep this short, there is one fit a trial and no refit.

# %%
import os
import subprocess
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd


def bench(name: str, methods: list[str], plan: str, **files: str) -> pd.DataFrame:
    """`files` are further methods, each a change to the `plain` preset."""
    for method, text in files.items():
        Path(f"{method}.toml").write_text(f"preset = 'plain'\n{text}")
    methods = methods + [f"{method}.toml" for method in files]
    Path(f"{name}-plan.toml").write_text(f"datasets = ['uji']\nmethods = {methods}\nset.train.refit = false\n{plan}")
    subprocess.run(["latentloc", "bench", f"{name}-plan.toml", "--out", name], capture_output=True, check=True)
    summary = pd.read_csv(f"{name}/summary.csv")
    return summary.assign(method=summary.method.str.removesuffix(".toml"))


# %% [markdown]
# ## Variants and losses
#
# One seed each, so differences of a few tenths mean little. `bce` and `sigmoid` differ only in the
# reconstruction loss.

# %%
unit_range = "input.scale = 1\nmodel.output = 'sigmoid'\n"
presets = ["plain", "linear", "tied", "denoising", "sparse", "variational", "convolutional", "stacked"]
variants = bench("variants", presets, "", sigmoid=unit_range, bce=unit_range + "loss.reconstruction = 'bce'")
print(variants.set_index("method")[["mean_2d", "median_2d", "building_floor_pct", "fit_s"]].round(2))

# %% [markdown]
# ## Optimisers
#
# Each gets the best of three learning rates, chosen on validation.

# %%
rates = {
    "sgd": [0.01, 0.03, 0.1],
    "rmsprop": [3e-4, 1e-3, 3e-3],
    "adam": [1e-3, 4e-3, 1e-2],
    "adamw": [1e-3, 4e-3, 1e-2],
}
extras = {"sgd": "momentum = 0.9"}
figure, axes = plt.subplots(figsize=(6, 3.5))
for name, grid in rates.items():
    settings = f"[train]\nsteps = 600\noptimizer = '{name}'\n{extras.get(name, '')}"
    result = bench(name, [], f"grid.train.learning_rate = {grid}", **{name: settings}).iloc[0]
    winner = pd.read_csv(f"{name}/grid.csv").settings[0]
    print(f"{name:8} {winner:27} mean_2d {result.mean_2d:.2f}")
    history = pd.read_csv(f"{name}/trials/uji/{name}.toml/{winner}/seed-1/history.csv")
    axes.semilogy(history.step, history.loss, label=name)
axes.set(xlabel="step", ylabel="training loss")
axes.legend()
plt.show()

# %% [markdown]
# ## Where does the autoencoder help?
#
# From three of the project's own benchmarks, whose plans are in `results/plans`: the decoder's part with all labels,
# that of unlabelled scans with few labels, and that of an update with later, unlabelled scans. Each bar is the change
# in mean error, with its 95% interval from a paired bootstrap over test positions. The intervals do not include the
# chance of the seeds, of which there are two or three.

# %%
results = Path(os.environ["LATENTLOC_RESULTS"])
studies = {
    "ablation": "a decoder, with all labels",
    "unlabelled": "unlabelled scans, with few labels",
    "update": "an update",
}
figure, panels = plt.subplots(1, 3, figsize=(11, 3.8), layout="constrained")
for panel, (study, title) in zip(panels, studies.items(), strict=True):
    summary = pd.read_csv(results / study / "summary.csv")
    changes = pd.read_csv(results / study / "comparison.csv", index_col="dataset")
    if study == "ablation":
        # It records what taking the decoder away does, which is turned round here.
        summary = summary[summary.method == "without/decoder.toml"]
        removal = changes[changes.method == "without/decoder.toml"]
        changes = removal.assign(difference=-removal.difference, low=-removal.high, high=-removal.low)
    before = summary.groupby("dataset").mean_2d.first()
    changes = changes[["difference", "low", "high"]]
    percent = 100 * changes.div(before, axis=0).sort_index(ascending=False)
    widths = [percent.difference - percent.low, percent.high - percent.difference]
    panel.errorbar(percent.difference, percent.index, xerr=widths, fmt="o")
    panel.axvline(0, color="black", linewidth=0.8)
    panel.set(title=title, xlabel="change in mean error (%)")
    verdicts = {
        "helps": percent.high < 0,
        "hurts": percent.low > 0,
        "is unclear": (percent.low <= 0) & (percent.high >= 0),
    }
    print(title)
    for verdict, is_so in verdicts.items():
        print(f"  {verdict} on: {', '.join(percent.index[is_so]) or 'none'}")
plt.show()
