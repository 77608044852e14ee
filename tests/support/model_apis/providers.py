"""Points a home's built-in providers at the fake model APIs."""

from support.homes import KEY
from support.model_apis.anthropic import Anthropic
from support.model_apis.gemini import Gemini
from support.model_apis.openai_chat import OpenAIChat
from support.model_apis.openai_responses import OpenAIResponses

VENDORS = {
    "anthropic/claude-sonnet-5-5": Anthropic,
    "openai/gpt-6.2-sol": OpenAIResponses,
    "gemini/gemini-3.8-flash": Gemini,
    "moonshot/kimi-k3": OpenAIChat,
}
READ = ("read", {"path": "a.txt"})


def connect(home, serve, *references, **options):
    """Point each built-in provider at a fake through its BASE_URL and API_KEY variables. Return the fakes."""
    servers = []
    for reference in references:
        provider = reference.partition("/")[0]
        servers.append(server := serve(VENDORS.get(reference, OpenAIChat)(KEY)))
        server.kimi, server.key = provider == "moonshot", None if provider == "ollama" else KEY
        home.environment |= {f"{provider.upper()}_BASE_URL": server.url, f"{provider.upper()}_API_KEY": KEY}
    home.configure(model=references[0], **options)
    home.put("a.txt", "six times seven")
    return servers
