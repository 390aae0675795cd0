# %% [markdown]
# # Variants, losses and optimisers side by side
#
# All on UJIIndoorLoc (Torres-Sospedra et al. 2014, CC BY 4.0), under one trainer. Each comparison is
# a benchmark plan. To keep this short, there is one fit a trial and no refit.

# %%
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
extras = {"sgd": "momentum = 0.9\nweight_decay = 0", "adamw": ""}
figure, axes = plt.subplots(figsize=(6, 3.5))
for name, grid in rates.items():
    settings = f"[train]\nsteps = 600\noptimizer = '{name}'\n{extras.get(name, 'weight_decay = 0')}"
    result = bench(name, [], f"grid.train.learning_rate = {grid}", **{name: settings}).iloc[0]
    winner = pd.read_csv(f"{name}/grid.csv").settings[0]
    print(f"{name:8} {winner:27} mean_2d {result.mean_2d:.2f}")
    history = pd.read_csv(f"{name}/trials/uji/{name}.toml/{winner}/seed-1/history.csv")
    axes.semilogy(history.step, history.loss, label=name)
axes.set(xlabel="step", ylabel="training loss")
axes.legend()
plt.show()

# %% [markdown]
# ## Does the autoencoder help?
#
# The same network with and without its decoder, with all labels and with a tenth. With a tenth, the
# other scans still train the autoencoder. Differences are in `mean_2d`, with a 95% interval from a
# paired bootstrap over test positions, and three seeds.

# %%
plan = "seeds = 3\nlabel_fractions = [1.0, 0.1]\nbaseline = 'without.toml'"
phones = "[corruption]\noffset_db = 5\nnoise_db = 3\nmost_dropped = 0.2\n"
files = {"without": "loss.reconstruction_weight = 0\n" + phones, "joint": phones}
files["pretrained"] = "pretrain = { mode = 'end-to-end', steps = 600 }\n" + files["without"]
ablation = bench("ablation", [], plan, **files)
print(ablation.set_index(["dataset", "method"])[["mean_2d", "mean_2d_sd", "building_floor_pct"]].round(2), "\n")
for _, row in pd.read_csv("ablation/comparison.csv").iterrows():
    verdict = "helps" if row.high < 0 else "hurts" if row.low > 0 else "makes no clear difference"
    method = row.method.removesuffix(".toml")
    print(
        f"{row.dataset}, {method}: the autoencoder {verdict}: {row.difference:+.2f} ({row.low:+.2f} to {row.high:+.2f})"
    )
