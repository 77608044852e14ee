"""The second look: small model calls that say what a message or a reply means, so that code can act on it.

The agent's own model reads pages, so it cannot be trusted to say what the owner wants. Patterns can be trusted, but
miss most wordings. Each module here has one question: what the model is shown, the type of its answer, and what code
makes of that answer. None does I/O: `runtime.second_looks` makes the calls.

A look whose answer can widen the agent's rights is shown only the owner's text. A look that is shown other text can
cause only what the model could have done unasked.
"""
