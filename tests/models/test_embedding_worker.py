"""A model that is prepared to run in little memory gives what the published one gives."""

import json
import random

import numpy as np
import pytest

from support.tiny_bert import states_from
from yabby.core.errors import YabbyError
from yabby.models.embedding.embedders import DEFAULT, LocalEmbedder


def unigram_tokenizer(pieces):
    from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors

    tokenizer = Tokenizer(models.Unigram([("<s>", 0), ("<unk>", 0), *pieces], 1, False))
    tokenizer.normalizer, tokenizer.pre_tokenizer = normalizers.NFKC(), pre_tokenizers.Metaspace()
    tokenizer.post_processor = processors.TemplateProcessing(single="<s> $A", special_tokens=[("<s>", 0)])
    return tokenizer


def assert_same_tokens(tokenizer, folder, texts):
    from yabby.models.embedding import vocabulary

    vocabulary.split(json.loads(tokenizer.to_str()), folder)
    on_disk = vocabulary.DiskTokenizer(folder)
    for text in texts:
        whole = tokenizer.encode(text)
        assert on_disk.tokens(text) == [(at, *span) for at, span in zip(whole.ids, whole.offsets, strict=True)], text


def test_a_vocabulary_on_disk_gives_the_same_tokens(tmp_path):
    chance = random.Random(3)
    pieces = {"".join(chance.choices("▁abc字典", k=chance.randint(1, 5))): -chance.uniform(1, 12) for _ in range(400)}
    texts = ["".join(chance.choices(" abcａ字典x😀\"'\\\0", k=chance.randint(0, 30))) for _ in range(300)]
    assert_same_tokens(unigram_tokenizer(pieces.items()), tmp_path, texts)


@pytest.mark.real_model
def test_so_does_the_default_models(tmp_path):
    from tokenizers import Tokenizer

    from yabby.models.hugging_face import download_file

    tokenizer = Tokenizer.from_file(str(download_file(DEFAULT, "tokenizer.json", tmp_path)))
    tokenizer.no_padding()
    texts = ["Zoë's  crème\tbrûlée, 07700 900123!", "週五去醫院複查ＭＲＩ…", "ﾗｰﾒﾝ 병원 Привет 😀𠀀", "", " \n"]
    assert_same_tokens(tokenizer, tmp_path, texts)


async def test_a_model_in_the_owners_folder_is_left_as_it_is_and_gives_the_same_vectors(tmp_path):
    (folder := tmp_path / "mine").mkdir()
    states = states_from(folder, "F32")  # those of the tokens 0, 3 and 1
    (folder / "F32.onnx").rename(folder / "model.onnx")
    unigram_tokenizer([("b", -1), ("▁a", -1)]).save(str(folder / "tokenizer.json"))
    before, embedder = sorted(folder.iterdir()), LocalEmbedder(str(folder), tmp_path / "cache")
    assert not embedder.needs_download
    [embedding] = await embedder.embed(["a?"])
    await embedder.close()
    assert np.allclose(np.frombuffer(embedding.vector, np.float32), states[0].mean(axis=0), atol=1e-5)
    assert np.allclose(np.frombuffer(embedding.token_vectors, np.float32), states[0, 1:].ravel(), atol=1e-5)
    assert embedding.spans == [[0, 1], [1, 2]]
    assert sorted(folder.iterdir()) == before


async def test_a_damaged_model_is_named_as_the_cause(tmp_path):
    (tmp_path / "model.onnx").write_text("no model")
    unigram_tokenizer([("a", -1)]).save(str(tmp_path / "tokenizer.json"))
    embedder = LocalEmbedder(str(tmp_path), tmp_path / "cache" / "embeddings")
    with pytest.raises(YabbyError, match=r"The embedding model .* cannot be used"):
        await embedder.embed(["a"])
    await embedder.close()


@pytest.mark.real_model
async def test_a_model_that_is_published_as_quantised_onnx_works(tmp_path):
    embedder = LocalEmbedder("Xenova/all-MiniLM-L6-v2", tmp_path)
    embeddings = await embedder.embed(["my car broke down", "the vehicle stopped working", "a bowl of soup"])
    await embedder.close()
    car, vehicle, soup = (np.frombuffer(each.vector, np.float32) for each in embeddings)
    assert car @ vehicle > 2 * car @ soup
    assert sum(each.stat().st_size for each in tmp_path.rglob("words.npy")) > 10_000_000
