import io

import pandas as pd
import pytest


@pytest.fixture
def save(tmp_path):
    """Write lines, or a frame, as a file in the scratch folder, and return its name."""

    def save(name, content, **options):
        if isinstance(content, pd.DataFrame):
            content.to_csv(tmp_path / name, **{"index": False} | options)
        else:
            (tmp_path / name).write_text("".join(f"{line}\n" for line in content))
        return name

    return save


@pytest.fixture
def fit(run, tmp_path):
    """Train m.gf to predict the column y, and return its bytes."""

    def fit(*arguments):
        run("train", "--target", "y", "--n-estimators", 50, "-o", "m.gf", *arguments)
        return (tmp_path / "m.gf").read_bytes()

    return fit


@pytest.fixture
def predicted(run):
    def predicted(*arguments):
        output = io.StringIO(run("predict", "m.gf", *arguments).stdout)
        return pd.read_csv(output, keep_default_na=False).prediction.tolist()

    return predicted
