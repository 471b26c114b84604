"""A person's chat, on the unmodified `openai` client, with only a URL and a token."""

import re
import ssl

import httpx2
import openai

from tests.support.waiting import PATIENCE

_NO_TLS = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def sdk(user, **options):
    """`user` is one of the A2A test clients."""
    http = httpx2.AsyncClient(timeout=PATIENCE, verify=_NO_TLS, trust_env=False)
    options = {"max_retries": 0} | options
    return openai.AsyncOpenAI(
        base_url=f"{user.url}/v1", api_key=user.token, http_client=http, **options
    )


def visible(text):
    return re.sub(r"\n\n\[//\]: # \(.*\)$", "", text)


def said(text, role="user"):
    return {"role": role, "content": text}


class Chat:
    """Keeps the history as a chat client does. `keep` is what that makes of each reply."""

    def __init__(self, user, model="trunkline", *, stream=False, keep=str, window=10_000):
        self.user, self.model, self.stream = user, model, stream
        self.keep, self.window, self.messages = keep, window, []

    async def say(self, content, **options):
        self.messages.append(said(content))
        reply = await self.complete(self.messages[-self.window :], **options)
        self.messages.append(said(self.keep(reply), "assistant"))
        return visible(reply)

    async def complete(self, messages, **options):
        """The reply with its marker. The history is left as it is."""
        async with sdk(self.user) as client:
            reply = await client.chat.completions.create(
                model=self.model, messages=messages, stream=self.stream, **options
            )
            if not self.stream:
                self.ids = getattr(reply, "trunkline", None)
                return reply.choices[0].message.content
            return "".join([chunk.choices[0].delta.content or "" async for chunk in reply])

    def fork(self, length=None):
        other = Chat(self.user, self.model, stream=self.stream, keep=self.keep)
        other.messages = [dict(each) for each in self.messages[:length]]
        return other
