"""Sentence encoders, from a model hub or a folder. They are ONNX graphs, so none brings code of its own."""

import json
from collections.abc import Sequence
from contextlib import nullcontext
from functools import lru_cache
from pathlib import Path
from threading import Lock
from typing import Any, TypedDict

import numpy as np

from tensormill.spec.errors import InputError

_GRAPHS = ("onnx/model.onnx", "model.onnx")
_USUAL_TOKENS, _CHARACTERS_PER_TOKEN, _BATCH = 256, 12, 16
_SAMPLE, _SAMPLED = "A ship leaves the harbour at dawn.", 8
_loading = Lock()


class EncoderName(TypedDict):
    """What an index keeps, to find its encoder again."""

    name: str
    revision: str | None
    """The commit of a hub's model."""
    sample: list[float]
    """The start of one sentence's vector, which tells a changed model."""
    width: int


class Encoder:
    def __init__(self, name: str, revision: str | None) -> None:
        try:
            import onnxruntime
            import tokenizers
        except ImportError:
            raise InputError("a sentence encoder needs the extra encoder: pip install '.[encoder]'") from None
        if (folder := Path(name).expanduser()).is_dir():
            name = str(folder.resolve())
        else:
            folder = _downloaded(name, revision)
            revision = folder.name
        graph = next((folder / file for file in _GRAPHS if (folder / file).is_file()), None)
        if graph is None or not (folder / "tokenizer.json").is_file():
            raise InputError(
                f"the encoder {name!r} lacks tokenizer.json or {_GRAPHS[0]}: name an ONNX export of it, "
                "such as Xenova/all-MiniLM-L6-v2"
            )
        self._tokens = _settings(folder / "sentence_bert_config.json").get("max_seq_length") or _USUAL_TOKENS
        self._takes_first = _settings(folder / "1_Pooling/config.json").get("pooling_mode_cls_token", False)
        self._prompts = _settings(folder / "config_sentence_transformers.json").get("prompts") or {}
        settings = onnxruntime.SessionOptions()
        settings.intra_op_num_threads = 1  # Tasks supply the threads.
        try:
            tokenizer = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
            self._session = onnxruntime.InferenceSession(graph, settings, ["CPUExecutionProvider"])
        except Exception as error:  # Neither library has a narrower base class.
            raise InputError(f"cannot load the encoder {name!r}: {error}") from None
        tokenizer.truncation, tokenizer.padding = tokenizers.Truncation(self._tokens), tokenizers.Padding()
        self._tokenizer = tokenizer.compile()
        (sample,) = self.encode([_SAMPLE])
        self.named = EncoderName(
            name=name, revision=revision, sample=sample[:_SAMPLED].tolist(), width=len(sample)
        )

    def encode(self, texts: Sequence[str], *, as_queries: bool = False) -> np.ndarray:
        """Return a vector of unit length for the start of each text; of zero length for a blank one."""
        names = ["query"] if as_queries else ["document", "passage"]
        prompt = next(filter(None, map(self._prompts.get, names)), "")
        starts = [" ".join(text[: self._tokens * _CHARACTERS_PER_TOKEN].split()) for text in texts]
        order = np.argsort(list(map(len, starts)), kind="stable")  # Texts of one length need little padding.
        batches = np.split(order, range(_BATCH, len(order), _BATCH))
        pooled = np.concatenate([self._pooled([prompt + starts[at] for at in batch]) for batch in batches])
        vectors = pooled[np.argsort(order)].astype(np.float32)
        vectors[[not start for start in starts]] = 0
        return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-30))

    def _pooled(self, texts: list[str]) -> np.ndarray:
        encoded = self._tokenizer.encode_batch(texts)
        ids, mask = (
            np.array([getattr(one, name) for one in encoded], np.int64) for name in ("ids", "attention_mask")
        )
        given = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        states = self._session.run(None, {one.name: given[one.name] for one in self._session.get_inputs()})[0]
        return np.asarray(states[:, 0] if self._takes_first else np.einsum("btd,bt->bd", states, mask))


def _downloaded(name: str, revision: str | None) -> Path:
    """Return the folder of a hub's model. An index's own `revision` is usually in the hub's cache already."""
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils import disable_progress_bars

    wanted = ["*.json", *(f"{graph}*" for graph in _GRAPHS)]
    try:
        with disable_progress_bars() if revision else nullcontext():
            return Path(snapshot_download(name, revision=revision, allow_patterns=wanted))
    except (OSError, ValueError) as error:
        reason = str(error).strip().partition("\n")[0]
        raise InputError(f"the encoder {name!r} is no folder, and no model of the hub: {reason}") from None


def _settings(file: Path) -> dict[str, Any]:
    return dict(json.loads(file.read_text())) if file.is_file() else {}


def encoder_named(name: str) -> EncoderName:
    """Load an encoder afresh, since its folder may have changed."""
    _loaded.cache_clear()
    return Encoder(name, None).named


def encoder_of(named: EncoderName) -> Encoder:
    """Return an index's encoder. A process loads it once."""
    with _loading:
        encoder = _loaded(named["name"], named["revision"])
    if not np.allclose(encoder.named["sample"], named["sample"], atol=1e-3):
        raise InputError(f"the encoder {named['name']!r} has changed since this index was made: fit it again")
    return encoder


_loaded = lru_cache(1)(Encoder)
