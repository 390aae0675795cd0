# %% [markdown]
# # Two textbook autoencoders on MNIST
#
# `latentloc` reads IDX files with pixels as inputs and digits as classes, through the same model and
# loop as scans. The data is MNIST's 10,000 test images (LeCun, Cortes and Burges).

# %%
import gzip
import io
import os
import subprocess
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from IPython.display import Image, display


def latentloc(line: str) -> str:
    return subprocess.run(["latentloc", *line.split()], capture_output=True, text=True, check=True).stdout


# %% [markdown]
# ## Tied weights and denoising, after 1 and 100 epochs
#
# One hidden layer of sigmoids, 30% of the pixels masked, and cross-entropy against the clean image.
# The pictures are of held-out digits.

# %%
Path("tied.toml").write_text("""
preset = "tied"
baseline = false
input = { representation = "normalised", scale = 1 }
corruption.mask = 0.3
model = { encoder = [256], activation = "sigmoid", output = "sigmoid", layer_norm = false }
loss.reconstruction = "bce"
train = { learning_rate = 0.01, weight_decay = 0, refit = false }
""")
for epochs in (1, 100):
    latentloc(f"train mnist --config tied.toml --epochs {epochs} --out tied-{epochs} --resume")
    last = pd.read_csv(f"tied-{epochs}/history.csv").iloc[-1]
    print(f"after epoch {epochs}: validation cross-entropy {last.val_reconstruction:.1f}")
    print(f"{last.val_room_pct:.1f}% of validation digits are classed right")
    display(Image(f"tied-{epochs}/reconstructions.png"))

# %% [markdown]
# ## A linear autoencoder against PCA
#
# With no nonlinearity and squared error, the best that an autoencoder can do is the principal
# subspace. Its code is then a linear mix of the principal components.

# %%
Path("linear.toml").write_text("""
preset = "linear"
data = { test_fraction = 0, validation_fraction = 0 }
input = { representation = "normalised", scale = 1 }
model.encoder = [16]
pretrain.steps = 4000
train = { steps = 1, batch_size = 256, precision = "f32" }
""")
latentloc("train mnist --config linear.toml --out linear --resume")
codes = pd.read_csv(io.StringIO(latentloc("encode linear mnist")), index_col="scan").to_numpy()
history = pd.read_csv("linear/history.csv").query("phase == 'fit pretrain'")

(file,) = Path(os.environ["LATENTLOC_DATA"], "mnist").glob("t10k-images*")
images = np.frombuffer(gzip.decompress(file.read_bytes()), np.uint8, offset=16).reshape(-1, 784) / 255
components, singular, _ = np.linalg.svd(images - images.mean(0), full_matrices=False)
least_error = (singular[16:] ** 2).sum() / len(images)
cosines = np.linalg.svd(np.linalg.qr(codes - codes.mean(0))[0].T @ components[:, :16], compute_uv=False)
print(f"squared error an image: {history.reconstruction.tail(5).mean():.2f}, against PCA's {least_error:.2f}")
print(f"cosines of the angles between the two subspaces: {cosines.min():.4f} to {cosines.max():.4f}")

figure, axes = plt.subplots(figsize=(6, 3.5))
axes.plot(history.step, history.reconstruction, label="linear autoencoder")
axes.axhline(least_error, color="black", linestyle="--", label="PCA")
axes.set(xlabel="step", ylabel="squared error an image", ylim=(0.95 * least_error, 1.5 * least_error))
axes.legend()
plt.show()
