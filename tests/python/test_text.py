"""Columns of text in an automatic fit."""

import csv
import unicodedata

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from safetensors.numpy import load_file
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegressionCV
from sklearn.metrics import log_loss
from sklearn.utils import murmurhash3_32

import gradfold
from gradfold import BoostedClassifier, BoostedRegressor

FILLERS = [f"filler{number}" for number in range(150)]
TOPICS = ["dreadful", "passablé", "splendid"]


def reviews(rows, seed=0):
    """One word of each text tells its topic. Every tenth text is repeated."""
    rng = np.random.default_rng(seed)
    topics = rng.integers(0, 3, rows)
    topics[1::10] = topics[::10]
    texts = [" ".join(rng.permutation([TOPICS[k], *rng.choice(FILLERS, 6)])) + "!" for k in topics]
    texts[1::10] = texts[::10]
    return pd.DataFrame({"text": texts, "size": rng.normal(size=rows)}), topics


X, Y = reviews(600)
NEW, NEW_Y = reviews(500, 1)


@pytest.fixture(scope="module")
def model():
    return BoostedClassifier().fit(X, Y)


def test_words_teach_classes_and_amounts(model):
    assert model.score(NEW, NEW_Y) > 0.99
    amounts = BoostedRegressor().fit(X, 1000 * Y + 300 * X["size"])
    assert amounts.score(NEW, 1000 * NEW_Y + 300 * NEW["size"]) > 0.97
    values = amounts.explain(NEW)
    np.testing.assert_allclose(values.sum(axis=1), amounts.predict(NEW))
    assert np.corrcoef(values[:, 0], NEW_Y)[0, 1] > 0.98


def test_words_do_not_leak_the_target():
    frame = X.drop_duplicates("text")
    noise = np.random.default_rng(0).integers(0, 2, len(frame))
    fitted = BoostedClassifier().fit(frame, noise)
    assert fitted.best_score_["held_out"]["logloss"] > 0.67
    assert np.abs(fitted.predict_proba(NEW) - 0.5).mean() < 0.1


@pytest.mark.parametrize("effort", ["fast", "normal"])
def test_no_file_holds_a_word(effort, tmp_path):
    fitted = BoostedClassifier(effort=effort, report=tmp_path / "r.html").fit(X, Y)
    fitted.save(tmp_path / "m.gf")
    fitted.export(tmp_path / "m.onnx", "onnx-columns")
    for name in ("m.gf", "m.onnx", "r.html"):
        assert b"filler" not in (tmp_path / name).read_bytes()


def test_remarks_among_much_boilerplate_are_still_text(tmp_path):
    texts = [*X.text[:100], *["nothing to report"] * 1900]
    fitted = BoostedClassifier().fit(pd.DataFrame({"text": texts}), np.r_[Y[:100], [0] * 1900])
    fitted.save(tmp_path / "m.gf")
    assert b"filler" not in (tmp_path / "m.gf").read_bytes()


def test_buckets_are_murmur_hashes_of_what_several_texts_hold(tmp_path):
    frame = X.copy()
    frame.loc[[0, 1], "text"] = "secret " + frame.text[0]
    BoostedClassifier().fit(frame, Y).save(tmp_path / "m.gf")
    buckets = load_file(tmp_path / "m.gf")["words.0"]
    held = [murmurhash3_32(word, positive=True) % 2**20 in buckets for word in [*TOPICS, "secret"]]
    assert held == [True, True, True, False]


def test_case_spaces_and_unicode_forms_do_not_count(model):
    respelt = NEW.text.map(lambda text: unicodedata.normalize("NFD", text).title())
    respelt = " " + respelt.str.replace(" ", "\u00a0\t")
    assert np.array_equal(model.predict_proba(NEW.assign(text=respelt)), model.predict_proba(NEW))


def test_onnx_reads_the_same_words(model, tmp_path):
    odd = ["", " ", "x", "SPLENDID, é 你好\u00a0dreadful…", "12.5%"]
    frame = NEW.assign(text=[*odd, *NEW.text[len(odd) :]])
    model.export(tmp_path / "m.onnx", "onnx")
    session = onnxruntime.InferenceSession(tmp_path / "m.onnx")
    for part in (frame, frame[:1]):
        feed = {"text": part[["text"]].to_numpy(object), "size": part[["size"]].to_numpy()}
        found = session.run(["probabilities"], feed)[0]
        np.testing.assert_allclose(found, model.predict_proba(part), atol=1e-4)
    with pytest.raises(ValueError, match="cannot hold the text 'text'"):
        model.export(tmp_path / "m.onnx", "onnx64")


def test_the_command_reads_text_and_trains_on_without_storing_it(run, tmp_path):
    X.assign(y=Y).to_csv(tmp_path / "t.csv", index=False)
    NEW.assign(y=NEW_Y).to_csv(tmp_path / "new.csv", index=False)
    run("train", "t.csv", "--target", "y", "-o", "m.gf")
    run("train", "new.csv", "--init", "m.gf", "--n-estimators", 2, "-o", "more.gf")
    assert b"filler" not in (tmp_path / "more.gf").read_bytes()
    run("predict", "more.gf", "new.csv", "-o", "out.csv")
    found = pd.read_csv(tmp_path / "out.csv").filter(like="p_")
    np.testing.assert_allclose(found, gradfold.load(tmp_path / "more.gf").predict_proba(NEW))
    pd.DataFrame({"text": [None, 7], "size": [0, 0]}).to_csv(tmp_path / "odd.csv", index=False)
    assert len(run("predict", "m.gf", "odd.csv").stdout.splitlines()) == 3


def test_spam_is_found_as_well_as_by_tuned_tf_idf(tables):
    frame = pd.read_csv(
        tables / "sms_spam.tsv.gz", sep="\t", names=["y", "text"], quoting=csv.QUOTE_NONE
    ).drop_duplicates("text")
    old, new = frame[:4000], frame[4000:]
    words = TfidfVectorizer().fit(old.text)
    peer = LogisticRegressionCV(
        Cs=[1, 10, 100, 1000], l1_ratios=[0], scoring="neg_log_loss", use_legacy_attributes=False
    ).fit(words.transform(old.text), old.y)
    ours = BoostedClassifier().fit(old[["text"]], old.y).predict_proba(new[["text"]])
    assert log_loss(new.y, ours) < log_loss(new.y, peer.predict_proba(words.transform(new.text)))
