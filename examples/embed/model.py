"""A sentence-embedding model from Hugging Face, on ONNX Runtime."""

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from tokenizers import Padding, Tokenizer, Truncation

# As in sentence-transformers' settings for this model.
MOST_TOKENS = 256


class Model:
    def __init__(self, name: str) -> None:
        self._tokenizer = Tokenizer.from_file(hf_hub_download(name, "tokenizer.json")).compile()
        options = onnxruntime.SessionOptions()
        # One core a task, so that `parallelism` decides how much of the machine is used.
        options.intra_op_num_threads = 1
        weights = hf_hub_download(name, "onnx/model.onnx")
        self._session = onnxruntime.InferenceSession(weights, options)

    def embed(self, texts: list[str]) -> NDArray[np.float32]:
        """A vector of length 1 for each text: the mean of its tokens' vectors."""
        encoded = self._tokenizer.encode_batch(
            texts, padding=Padding(), truncation=Truncation(MOST_TOKENS)
        )
        mask = np.array([each.attention_mask for each in encoded], np.int64)
        inputs = {
            "input_ids": np.array([each.ids for each in encoded], np.int64),
            "token_type_ids": np.zeros_like(mask),
            "attention_mask": mask,
        }
        [tokens] = self._session.run(["last_hidden_state"], inputs)
        # Padding must not count, or a text's vector would depend on the rest of its batch.
        sums = np.sum(tokens, axis=1, where=mask[:, :, None] == 1)
        return np.asarray(sums / np.linalg.norm(sums, axis=1, keepdims=True), np.float32)
