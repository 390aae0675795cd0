# %% [markdown]
# # From your own method to a paper
#
# A ten-line method in Python enters the benchmark beside latentloc's own, on DSI1 (Moreira, Silva and Torres-Sospedra
# 2020). Its results end up as a table and three figures in a two-column page.

# %%
import shlex
import subprocess
from pathlib import Path

from IPython.display import Image, display


def run(line: str) -> None:
    print(subprocess.run(shlex.split(line), capture_output=True, text=True, check=True).stdout, end="")


# %% [markdown]
# ## The method
#
# It is given a table to learn from and a table with no labels, and writes where it thinks each scan was taken.

# %%
Path("trees.py").write_text("""\
import sys
import pandas as pd
from sklearn.ensemble import ExtraTreesRegressor

train, test = (pd.read_csv(file) for file in sys.argv[1:3])
levels = [name for name in test if name.startswith("AP")]
model = ExtraTreesRegressor(200, max_features="sqrt", random_state=int(sys.argv[4]))
model.fit(train[levels].fillna(-105), train[["x", "y"]])
test[["x", "y"]] = model.predict(test[levels].fillna(-105))
test[["scan", "x", "y"]].to_csv(sys.argv[3], index=False)
""")
Path("compare.toml").write_text("""
datasets = ["dsi1"]
methods = ["trees", "knn", "denoising", "default"]
seeds = 3

[commands]
trees = ["python3", "trees.py", "{train}", "{test}", "{out}", "{seed}"]
""")
run("latentloc bench compare.toml --out compare")

# %% [markdown]
# ## A study of one setting
#
# How small can the code be? The `network` preset has no neighbours, so every answer has to pass through the code.

# %%
Path("code.toml").write_text("""
datasets = ["dsi1"]
methods = ["network"]
seeds = 3
set.data.validation_fraction = 0

[sweep]
model.encoder = [[256, 128, 1], [256, 128, 2], [256, 128, 4], [256, 128, 8], [256, 128, 32], [256, 128, 128]]
""")
run("latentloc bench code.toml --out code")

# %% [markdown]
# ## The figures
#
# Each is a PDF of one column's width, with letters of 8 points, and has its numbers beside it as CSV.

# %%
for_print = "--out paper --format pdf --width 3.5in --no-title"
labels = "--labels 'Extra trees,kNN,Denoising AE,latentloc'"
run(f"latentloc plot compare {for_print} {labels} --figures error_cdf")
run(f"latentloc plot compare {for_print} {labels} --figures loss --panels classification,mean_2d --epochs")
run(f"latentloc plot code {for_print} --figures sweep --labels 'one network'")

# %% [markdown]
# ## The page
#
# In colour, and as a printer without any would give it.

# %%
Path("paper/page.tex").write_text(r"""
\documentclass[twocolumn]{article}
\usepackage[letterpaper,margin=0.65in,columnsep=0.2in]{geometry}
\usepackage{booktabs,graphicx}
\pagestyle{empty}
\makeatletter\newcommand{\fig}[2]{\noindent\parbox{\columnwidth}{\def\@captype{figure}\includegraphics{#1}\caption{#2}}\bigskip\par}
\begin{document}
\twocolumn[{\centering\small\def\@captype{table}\caption{Accuracy on DSI1.}\input{../compare/summary.tex}\par\bigskip}]
\fig{error_cdf-dsi1}{The share of test scans within each error.}
\fig{sweep-model.encoder}{Error against the size of the code.}
\newpage
\fig{loss-dsi1}{Training, phase by phase.}
\end{document}
""")
subprocess.run(["pdflatex", "-halt-on-error", "page.tex"], cwd="paper", capture_output=True, check=True)
run("pdftoppm -png -r 110 -singlefile paper/page.pdf paper/colour")
run("pdftoppm -png -r 110 -singlefile -gray paper/page.pdf paper/grey")
display(Image("paper/colour.png"), Image("paper/grey.png"))
