"""Weight four classifiers of scikit-learn's digits, each of which sees one half of the image."""

import numpy as np
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline

import pacsquared as p2

x, y = load_digits(return_X_y=True)
x_train, x_held, y_train, y_held = train_test_split(x / 16, y, test_size=0.5, random_state=0)
pixels = np.arange(64).reshape(8, 8)
halves = {"top": pixels[:4], "bottom": pixels[4:], "left": pixels[:, :4], "right": pixels[:, 4:]}
models = {
    name: make_pipeline(
        make_column_transformer(("passthrough", half.ravel())),
        LogisticRegression(C=10, max_iter=1000),
    ).fit(x_train, y_train)
    for name, half in halves.items()
}
print(p2.combine(models, x_held, y_held), end="\n\n")
print(p2.combine(models, x_held, y_held, votes=True))
