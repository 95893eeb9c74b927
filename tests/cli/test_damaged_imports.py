import random
import re
import subprocess

import lightgbm
import pytest
import xgboost


@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
def test_a_damaged_model_loads_or_is_refused_in_one_line(command, mixed, tmp_path, library):
    frame, targets = mixed
    if library == "lightgbm":
        peer = lightgbm.LGBMClassifier(n_estimators=2, num_leaves=6, verbose=-1)
        text = peer.fit(frame, targets["binary"]).booster_.model_to_string()
    else:
        peer = xgboost.XGBClassifier(n_estimators=2, max_depth=2, enable_categorical=True)
        text = peer.fit(frame, targets["binary"]).get_booster().save_raw("json").decode()
    frame.head(40).to_csv(tmp_path / "t.csv", index=False)
    numbers = list(re.finditer(r"-?\d[\d.eE+-]*", text.split("feature_importances")[0]))
    rng = random.Random(0)
    refused = 0
    for _ in range(120):
        spot = rng.choice(numbers)
        other = rng.choice(["", "0", "-1", "7", "99999", "4294967296", "1e300", "NaN", "0.5"])
        (tmp_path / "m").write_text(text[: spot.start()] + other + text[spot.end() :])
        done = subprocess.run([command, "predict", "m", "t.csv"], cwd=tmp_path, capture_output=True)
        if done.returncode != 0:
            refused += 1
            assert re.fullmatch(rb"gradfold: .*\n", done.stderr), (spot, other, done.stderr)
    assert refused > 10
