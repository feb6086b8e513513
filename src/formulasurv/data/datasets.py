"""The bundled data sets."""

from importlib import resources

import pandas as pd

from formulasurv.errors import unknown


def load_dataset(name: str) -> pd.DataFrame:
    """Load one of the data sets that come with the package.

    `data/bundled/README.md`, in the package's folder, gives each one's columns, source and licence.

    Parameters
    ----------
    name
        Which one.

        - `"kidney"`: two times to infection for each of 38 patients, some right-censored.
        - `"diabetic"`: times to loss of vision in both eyes of 197 patients, one eye treated.
        - `"cgd"`: recurrent infections in 128 patients, with a row for each stretch at risk.
        - `"transplant"`: how and when 815 patients left the waiting list for a liver.
        - `"leaf_discs"`: how many of 10 leaf discs were afloat in each beaker, minute by minute.
        - `"simulated_beetles"`: simulated times to death of 30 beetles, in six trials.

    Returns
    -------
    pandas.DataFrame
        A new copy, with a row for each observation.

    Examples
    --------
    >>> import formulasurv as fs
    >>> fs.load_dataset("kidney").head(3)
       id  time  status  age     sex disease
    0   1     8       1   28    male   Other
    1   1    16       1   28    male   Other
    2   2    23       1   48  female      GN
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
