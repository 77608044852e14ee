"""The names of an embedding model's files."""

MODEL, TOKENIZER = "model.onnx", "tokenizer.json"
"""The model as its makers publish it."""

GRAPH = "graph.onnx"
"""The prepared model. This file is put in place last, and so marks the folder as complete."""
WEIGHTS, WORD_TABLE = "weights.bin", "words.npy"
TOKENIZER_RULES, VOCABULARY = "tokenizer-rules.json", "vocabulary.db"

WORD_ROWS = "word_rows"
"""The input through which the prepared graph takes a text's rows of the word table."""
