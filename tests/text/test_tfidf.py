"""The command's TF-IDF: its defaults, global limits, languages and stored model."""

import json
import pickle
import subprocess
import sys
from collections import Counter

import nltk
import numpy as np
import pyarrow as pa
import pytest
from nltk.stem.snowball import SnowballStemmer

from daskcluster.engine.blocks import Blocks
from daskcluster.engine.rows import stack
from daskcluster.errors import InputError
from daskcluster.text import vocabulary
from daskcluster.text.languages import STEMMED_LANGUAGES, shipped_stop_lists, stemmer_for
from daskcluster.text.rules import command_rules
from daskcluster.text.tfidf import TfidfModel, fit_tfidf

RUNNERS = [
    "The runners were running in the parks",
    "A runner runs, and she is running in a park",
    None,
    "Connected computers keep connecting to the parks",
    "the and of",
    "Computers connected by a computer",
]


def fit(documents, blocks=1, client=None, **options):
    parts = np.array_split(np.array(documents, dtype=object), blocks)
    texts = Blocks.of([pa.array(part, pa.string()) for part in parts], client)
    model, rows = fit_tfidf(texts, command_rules(**options))
    held = rows.blocks.gather()
    assert rows.sizes == tuple(len(part) for part in parts) == tuple(b.shape[0] for b in held)
    return model, stack(held)


def assert_identical(found, expected):
    for part in ("data", "indices", "indptr"):
        np.testing.assert_array_equal(getattr(found, part), getattr(expected, part), strict=True)


def test_rows_are_sublinear_unit_float32_and_empty_without_terms():
    model, rows = fit(["cat cat cat dog", None, "the", "", "dog"], blocks=5)
    cat = (1 + np.log(3)) * (1 + np.log(3 / 2))  # Two documents count, not five.
    expected = [np.array([cat, 1]) / np.hypot(cat, 1), [0, 0], [0, 0], [0, 0], [0, 1]]
    np.testing.assert_allclose(rows.toarray(), expected, rtol=1e-6)
    assert (model.terms, rows.dtype, rows.indices.dtype) == (["cat", "dog"], np.float32, np.int32)


@pytest.mark.parametrize("documents", [[None, "", "the of", "http://ex.org 12"], []])
def test_a_corpus_without_terms_is_refused(documents):
    with pytest.raises(InputError, match="null, empty or only stop words"):
        fit(documents, blocks=2)


def test_a_term_once_in_each_block_passes_a_global_limit():
    assert fit(["rare one", "rare two", "rare three"], blocks=3, min_df=2)[0].terms == ["rare"]


def test_default_pruning_follows_the_corpus():
    singles = [f"single{number}" for number in range(200)]
    assert fit([f"shared {word}" for word in singles])[0].terms == ["shared"]
    assert len(fit([f"shared {word}" for word in singles[:6]])[0].terms) == 7
    assert fit(singles)[0].terms == sorted(singles)


@pytest.mark.parametrize("blocks", [1, 7, 70])
@pytest.mark.parametrize("max_features", [300, 10**6])
def test_a_partitioned_merge_is_exact_and_breaks_ties_by_term(monkeypatch, blocks, max_features):
    monkeypatch.setattr(vocabulary, "TERMS_PER_TASK", 400)
    merged_sizes, merge = [0], vocabulary.merge_counts

    def watched(parts):
        merged_sizes.append(sum(len(part.terms) for part in parts))
        return merge(parts)

    monkeypatch.setattr(vocabulary, "merge_counts", watched)
    numbers = np.random.default_rng(0).integers(0, 4000, (140, 20))
    documents = [[f"t{number}" for number in row] for row in numbers]
    model, _ = fit(list(map(" ".join, documents)), blocks, min_df=2, max_features=max_features)
    spread = Counter(term for document in documents for term in set(document))
    totals = Counter(term for document in documents for term in document)
    ranked = sorted((term for term in spread if spread[term] >= 2), key=lambda t: (-totals[t], t))
    assert model.terms == sorted(ranked[:max_features])
    np.testing.assert_allclose(model.idf, [1 + np.log(141 / (1 + spread[t])) for t in model.terms])
    assert max(merged_sizes) < 500 < len(spread)


def test_blocks_of_many_terms_meet_in_smaller_groups(monkeypatch):
    monkeypatch.setattr(vocabulary, "TERMS_PER_TASK", 100)
    read, merge = [], vocabulary._merge_partition

    def watched(parts, *partition):
        read.append(sum(len(part.terms) for part in parts))
        return merge(parts, *partition)

    monkeypatch.setattr(vocabulary, "_merge_partition", watched)
    texts = [" ".join(f"t{block}x{term}" for term in range(399)) for block in range(9)]
    model, _ = fit([f"{text} pair{at % 8}" for at, text in enumerate(texts)], 9, min_df=2)
    assert model.terms == ["pair0"]
    assert max(read) <= 8 * 100


@pytest.mark.parametrize("stem", [False, True])
def test_blocks_in_another_language_are_counted_again(stem):
    german = ["Die Hunde und die Katzen sind nicht mit uns in dem Haus, aber sie laufen"] * 6
    documents = [*german, *RUNNERS * 12, *["zzz parks"] * 6]
    model, rows = fit(documents, 14, stem=stem)
    named_model, named_rows = fit(documents, language="english", stem=stem)
    assert fit(german)[0].language == "german"
    assert (model.terms, model.words) == (named_model.terms, named_model.words)
    assert_identical(rows, named_rows)


def test_a_cluster_and_another_layout_give_identical_rows(client, monkeypatch):
    options = {"stem": True, "ngrams": (1, 2)}
    model, rows = fit(RUNNERS * 3, **options)
    monkeypatch.setattr(vocabulary, "TERMS_PER_TASK", 20)
    remote_model, remote_rows = fit(RUNNERS * 3, 10, client, **options)
    assert (remote_model.terms, remote_model.words) == (model.terms, model.words)
    assert_identical(remote_rows, rows)


def test_stems_are_shown_as_their_commonest_words():
    model, _ = fit(RUNNERS, blocks=3, stem=True, ngrams=(1, 2))
    word_of = dict(zip(model.terms, model.words, strict=True))
    assert word_of["run"] == "running"
    assert word_of["runner"] == "runner"  # Tied with "runners".
    assert word_of["connect comput"] == "connected computers"
    unseen = model.transform_block(pa.array(["computing"]))
    assert [model.terms[column] for column in unseen.indices] == ["comput"]


def test_every_language_said_to_have_a_stemmer_uses_nltks():
    for language in STEMMED_LANGUAGES:
        words = shipped_stop_lists()[language][:60]
        expected = [SnowballStemmer(language).stem(word) or word for word in words]
        assert list(map(stemmer_for(language), words)) == expected


@pytest.mark.parametrize("options", [{}, {"stem": True, "ngrams": (1, 2), "max_df": 3}])
def test_a_stored_or_shipped_model_gives_the_fits_rows(options):
    model, rows = fit(RUNNERS, blocks=2, **options)
    state = model.to_state()
    idf = state.pop("idf")
    stored = TfidfModel.from_state({**json.loads(json.dumps(state)), "idf": idf})
    for copy in (stored, pickle.loads(pickle.dumps(model))):
        assert (copy.rules, copy.words) == (model.rules, model.words)
        assert_identical(copy.transform_block(pa.array(RUNNERS)), rows)
    with pytest.raises(InputError, match="differ in number"):
        TfidfModel.from_state({**state, "idf": idf[1:]})


def test_unknown_tokens_are_counted_without_stop_words():
    model, _ = fit(RUNNERS)
    _, known, unknown = model.transform_with_unknown(pa.array(["the park, a park", "of zebras"]))
    assert (known, unknown) == (2, 1)


@pytest.mark.parametrize(
    ("language", "text", "content"),
    [
        ("english", "This is the computer that we use for work", "computer use work"),
        ("german", "Das ist nicht die Arbeit für einen Hund", "arbeit hund"),
        ("french", "C'est le travail de la semaine pour nous", "semaine travail"),
        ("spanish", "El trabajo de los niños es para una escuela", "escuela niños trabajo"),
        ("portuguese", "Não é um trabalho para os meninos da escola", "escola meninos trabalho"),
        ("russian", "Это была работа для школы, но не для него", "работа школы это"),
        ("hindi", "यह किताब मेज़ पर है और कलम भी", "कलम किताब मेज़"),
        ("chinese", "我们，但是，因为，天气", "天气"),
        (None, "dog food men", "dog food men"),
        (None, "granite basalt marble", "basalt granite marble"),
    ],
)
def test_the_language_is_found_and_its_list_spares_content(language, text, content):
    model, _ = fit([text])
    assert (model.language, model.terms) == (language, content.split())


def test_each_of_over_thirty_languages_is_told_by_its_own_list():
    lists = shipped_stop_lists()
    assert len(lists) > 30
    for language, words in lists.items():
        assert fit([" ".join(words)], stop_words="none")[0].language == language


@pytest.mark.parametrize(
    ("options", "terms"),
    [
        ({}, "der fox"),
        ({"language": "de"}, "fox of the"),
        ({"stop_words": "German"}, "fox of the"),
        ({"stop_words": "none"}, "der fox of the"),
        ({"stop_words": ["FOX", "of the"]}, "der of the"),
    ],
)
def test_stop_word_choices(options, terms):
    assert fit(["the fox of der"], **options)[0].terms == terms.split()


def test_nltks_lists_are_used_if_installed_and_refused_if_not(tmp_path, monkeypatch):
    monkeypatch.setattr(nltk.data, "path", [str(tmp_path)])
    with pytest.raises(InputError, match=r"nltk\.downloader"):
        command_rules(stop_words="nltk")
    folder = tmp_path / "corpora" / "stopwords"
    folder.mkdir(parents=True)
    (folder / "english").write_text("fox\n")
    assert fit(["the fox"], stop_words="nltk")[0].terms == ["the"]
    with pytest.raises(InputError, match="NLTK has no stop words for german"):
        command_rules(stop_words="nltk", language="german")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"language": "frensh"}, "Did you mean 'french'"),
        ({"language": "hindi", "stem": True}, "no stemmer for hindi"),
        ({"stop_words": "klingon"}, "no language called"),
        ({"min_df": -1}, "min_df is -1"),
        ({"ngrams": (0, 1)}, "n-gram"),
    ],
)
def test_bad_options_are_refused_before_any_text_is_read(options, message):
    with pytest.raises(InputError, match=message):
        command_rules(**options)


def test_stemming_an_unclear_language_is_refused():
    with pytest.raises(InputError, match="language is unclear"):
        fit(["granite basalt"], stem=True)


def test_the_defaults_import_no_slow_library():
    script = """
import sys
from daskcluster.engine.blocks import Blocks
from daskcluster.text.rules import command_rules
from daskcluster.text.strings import strings_of
from daskcluster.text.tfidf import fit_tfidf
fit_tfidf(Blocks.of([strings_of(["the cafe\u0301 &amp; bar"])] * 2), command_rules(ngrams=(1, 2)))
print(*{"sklearn", "nltk", "pandas", "bm25s", "dask.array"} & set(sys.modules))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stdout.strip()) == (0, "")
