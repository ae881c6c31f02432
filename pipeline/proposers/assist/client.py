"""Sends one request, through pydantic-ai. It runs in a Ray worker, and the library is imported nowhere else.

Only the library's direct call is used. Its agents check for new versions over the network, and bring tools.
"""

import asyncio
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from pipeline.proposers.assist.endpoint import Endpoint
from pipeline.proposers.assist.requests import Request, estimate_tokens
from pipeline.textfiles import printable, tidy
from store.exchanges import Reply, ReplyEnding

if TYPE_CHECKING:
    from httpx2 import AsyncClient
    from pydantic_ai.messages import ModelResponse
    from pydantic_ai.models import Model

# Through these the libraries would take other addresses, credentials and headers, or log requests.
_LIBRARY_VARIABLES = ("ANTHROPIC_", "OPENAI_", "PYDANTIC_AI_", "LOGFIRE_")
_NO_KEY = "none"  # given nothing at all, the libraries look for credentials of their own
_LONGEST_CAUSE = 400
_LONGEST_ANSWER = 200_000  # characters, for a server that ignores the limit of tokens
_USUAL_PAUSE = 5.0  # seconds, after a rate limit that names no time
_ENDINGS = {"length": ReplyEnding.CUT_OFF, "content_filter": ReplyEnding.REFUSED}


def send(endpoint: Endpoint, request: Request) -> tuple[Reply, float]:
    """The reply, and how many seconds the server wants to be left alone. It never raises: Ray would log the cause."""
    try:
        with _without_library_variables():
            return _read(asyncio.run(_ask(endpoint, request)), endpoint, request), 0
    except ImportError as error:
        return Reply(ReplyEnding.UNUSABLE, f"{error}. Run: pip install --upgrade 'torchscrub[assist]'"), 0
    except Exception as error:  # noqa: BLE001 (a server may send anything, and the reply names the cause)
        return _failure(error, endpoint, request)


@contextmanager
def _without_library_variables() -> Iterator[None]:
    hidden = {name: os.environ.pop(name) for name in list(os.environ) if name.startswith(_LIBRARY_VARIABLES)}
    try:
        yield
    finally:
        os.environ.update(hidden)


async def _ask(endpoint: Endpoint, request: Request) -> "ModelResponse":
    from httpx2 import AsyncClient
    from pydantic_ai.direct import model_request
    from pydantic_ai.messages import ModelMessage, ModelRequest, ModelResponse, TextPart
    from pydantic_ai.settings import ModelSettings

    messages: list[ModelMessage] = []
    for prompt, answer in request.earlier:
        messages += [ModelRequest.user_text_prompt(prompt), ModelResponse([TextPart(answer.strip() or "(nothing)")])]
    messages.append(ModelRequest.user_text_prompt(request.prompt, instructions=request.instructions))
    # A retry could be paid for twice and counted once.
    settings = ModelSettings(
        max_tokens=request.answer_tokens,
        thinking=False if endpoint.thinking == "off" else endpoint.thinking,
        max_retries=0,
        timeout=request.seconds,
        request_timeout=request.seconds,
    )
    # A redirect would carry the key to another server. A proxy is the user's way out, but not to this machine.
    async with AsyncClient(follow_redirects=False, trust_env=not endpoint.is_local) as http:
        return await model_request(_model(endpoint, http), messages, model_settings=settings, instrument=False)


def _model(endpoint: Endpoint, http: "AsyncClient") -> "Model":
    url, key = endpoint.url, endpoint.key or _NO_KEY
    if endpoint.api == "anthropic":
        from pydantic_ai.models.anthropic import AnthropicModel
        from pydantic_ai.providers.anthropic import AnthropicProvider

        return AnthropicModel(endpoint.model, provider=AnthropicProvider(base_url=url, api_key=key, http_client=http))

    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.profiles.openai import OpenAIModelProfile
    from pydantic_ai.providers.openai import OpenAIProvider
    from pydantic_ai.providers.openai_compatible import OpenAICompatibleProvider

    if endpoint.is_own_server:
        return OpenAIChatModel(endpoint.model, provider=OpenAIProvider(base_url=url, api_key=key, http_client=http))
    # Other servers all know `max_tokens`. Some ignore its newer name, and would answer at any length.
    profile = OpenAIModelProfile(openai_chat_supports_max_completion_tokens=False)
    provider = OpenAICompatibleProvider("assist", base_url=url, api_key=key, http_client=http, profile=profile)
    return OpenAIChatModel(endpoint.model, provider=provider)


def _read(response: "ModelResponse", endpoint: Endpoint, request: Request) -> Reply:
    text = tidy(endpoint.without_key(response.text or "")[:_LONGEST_ANSWER])
    ending = _ENDINGS.get(response.finish_reason or "", ReplyEnding.ANSWERED)
    sent, received = response.usage.input_tokens, response.usage.output_tokens
    if ending == ReplyEnding.CUT_OFF and not text.strip():  # telling the model so would only cost as much again
        cause = (
            f"it spent all {request.answer_tokens:,} tokens on thinking. "
            "Raise assist.answer_tokens, or lower assist.thinking or the server's own setting."
        )
        return Reply(
            ReplyEnding.UNUSABLE, cause, _counted(sent, request.input_tokens), _counted(received, request.answer_tokens)
        )
    return Reply(ending, text, _counted(sent, request.input_tokens), _counted(received, estimate_tokens(text)))


def _counted(reported: int, estimated: int) -> int:
    """Some servers report no usage."""
    return reported if 0 < reported < 2**31 else estimated


def _failure(error: Exception, endpoint: Endpoint, request: Request) -> tuple[Reply, float]:
    from pydantic_ai import exceptions

    cause = f"{type(error).__name__}: {error}"
    if isinstance(error, exceptions.ModelHTTPError):
        cause = f"HTTP {error.status_code}: {error.body}"
    cause = " ".join(printable(tidy(endpoint.without_key(cause))).split())[:_LONGEST_CAUSE]
    if isinstance(error, exceptions.ContentFilterError):
        return Reply(ReplyEnding.REFUSED, cause, request.input_tokens), 0
    if isinstance(error, exceptions.ModelRateLimitError | exceptions.ModelOverloadedError):
        return Reply(ReplyEnding.RATE_LIMITED, cause), _USUAL_PAUSE if error.retry_after is None else error.retry_after
    if isinstance(error, exceptions.ModelTimeoutError | exceptions.ModelRequestTimeout):
        # The server may go on to the end, and charge for it.
        cause = f"no answer within {request.seconds:g} s"
        return Reply(ReplyEnding.TIMED_OUT, cause, request.input_tokens, request.answer_tokens), 0
    # Requests differ only in their text. So one that is rejected, unless for its length, speaks for all.
    of_the_setup = (
        exceptions.ModelConnectionError,
        exceptions.ModelRequestRejectedError,
        exceptions.ModelQuotaExceededError,
    )
    if isinstance(error, of_the_setup) and not isinstance(error, exceptions.ModelContextWindowExceededError):
        return Reply(ReplyEnding.UNUSABLE, cause), 0
    if isinstance(error, exceptions.ModelHTTPError):
        return Reply(ReplyEnding.FAILED, cause), 0
    return Reply(
        ReplyEnding.FAILED, cause, request.input_tokens
    ), 0  # the server answered, in a form that is not its API's
