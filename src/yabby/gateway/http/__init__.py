"""The gateway's HTTP server and APIs: chat completions, webhooks, and the routes for terminals and chat apps."""
