"""The bundled data sets."""

from importlib import resources

import pandas as pd

from formulasurv.errors import unknown


def load_dataset(name: str) -> pd.DataFrame:
    """A bundled data set, such as `"leaf_discs"` or `"simulated_beetles"`.

    `data/bundled/README.md`, in the package's folder, gives each one's columns, source and licence.
    """
    folder = resources.files("formulasurv.data") / "bundled"
    files = {
        file.name.removesuffix(".csv"): file
        for file in folder.iterdir()
        if file.name.endswith(".csv")
    }
    if name not in files:
        raise ValueError(unknown("data set", name, sorted(files)))
    with files[name].open("rb") as stream:
        return pd.read_csv(stream)
