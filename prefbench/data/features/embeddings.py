"""Text as unit vectors, by sentence-transformers. Each text is embedded once and kept."""

import json
import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from prefbench import progress
from prefbench.data.features.memo import remembered
from prefbench.disk import file_digest, json_digest
from prefbench.errors import InputError, PrefbenchError, import_extra, option

if TYPE_CHECKING:
    import numpy as np

# An embedder's time and memory grow faster than a text's length, and some accept 32,000 tokens.
# This is about 2,000 tokens of English, and never more than 8,192.
LONGEST_BYTES = 8192
_KEEP_EVERY = 256
_BATCH_CHARACTERS = 32_000
log = logging.getLogger("prefbench")


def embedder_identity(embedder: str) -> str:
    """A model's name on the hub, or a digest of the files in its folder."""
    folder = Path(embedder).expanduser()
    if not embedder or not folder.is_dir():
        return embedder
    files = {}
    for path in sorted(folder.rglob("*")):
        name = path.relative_to(folder)
        if path.is_file() and not any(part.startswith(".") for part in name.parts):
            # Weights take seconds to hash, so a digest is kept until its file is touched.
            stat = path.stat()
            stamp = [str(path.resolve()), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns]
            files[json.dumps(stamp)] = name

    def digest(stamps: list[str]) -> list[dict[str, bytes]]:
        return [{stamp: file_digest(folder / files[stamp]).encode() for stamp in stamps}]

    digests = remembered("file-digests", list(files), digest)
    named = {n.as_posix(): d.decode() for n, d in zip(files.values(), digests, strict=True)}
    return f"folder:{json_digest(named)}"


def embed(texts: Sequence[str], embedder: str, device: str = "auto") -> "np.ndarray":
    """One float32 row of length 1 for each text. Of a text that is too long, the end is kept."""
    import numpy as np

    def compute(new: list[str]) -> Iterator[dict[str, bytes]]:
        model = _load(embedder, device)
        log.info("Embedding %s texts with %s.", f"{len(new):,}", embedder)
        new = sorted(new, key=len, reverse=True)  # Texts of like length waste less on padding.
        with progress.task("Embedding", len(new)) as advance:
            for start in range(0, len(new), _KEEP_EVERY):
                batch = new[start : start + _KEEP_EVERY]
                vectors = model.encode(
                    [text.encode(errors="replace").decode() for text in batch],
                    batch_size=max(1, min(64, _BATCH_CHARACTERS // (len(batch[0]) + 1))),
                    normalize_embeddings=True,
                    show_progress_bar=False,
                ).astype("<f4")
                if not np.isfinite(vectors).all():
                    raise PrefbenchError(
                        f"{embedder} gives NaN. Choose another {option('--embedder')}."
                    )
                advance(len(batch))
                yield {text: row.tobytes() for text, row in zip(batch, vectors, strict=True)}

    name = f"embeddings-{json_digest(embedder_identity(embedder))}"
    ends = [_end_of(text) for text in texts]
    if cut := sum(end is not text for end, text in zip(ends, texts, strict=True)):
        log.info("Of %s long texts, the last %s bytes are embedded.", cut, f"{LONGEST_BYTES:,}")
    rows = remembered(name, ends, compute)
    return np.frombuffer(bytearray().join(rows), "<f4").reshape(len(rows), -1 if rows else 0)


def _end_of(text: str) -> str:
    whole = text.encode(errors="replace")
    return text if len(whole) <= LONGEST_BYTES else whole[-LONGEST_BYTES:].decode(errors="ignore")


def _load(embedder: str, device: str) -> Any:
    library = import_extra("sentence_transformers", "llm")
    import_extra("transformers", "llm").logging.disable_progress_bar()
    folder = Path(embedder).expanduser()
    try:
        model = library.SentenceTransformer(
            str(folder) if embedder and folder.is_dir() else embedder,
            device=None if device == "auto" else device,
            trust_remote_code=False,
            model_kwargs={"use_safetensors": True},  # The other format of weights is a pickle.
        )
        # An item may be a prompt and a response, and it is the responses that differ.
        model.tokenizer.truncation_side = "left"
    except MemoryError:
        raise
    except Exception as error:  # The hub, the settings and the weights each fail their own way.
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        raise InputError(
            f"Cannot load the embedder '{embedder}': {cause}. Check the name and the connection, "
            f"or give {option('--embedder')} a model's folder. It must have safetensors weights, "
            "and need no code of its own."
        ) from error
    return model.float()
