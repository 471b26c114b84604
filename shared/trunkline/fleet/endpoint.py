"""Where a language model is, as a fleet file or a service's settings give it."""

from pydantic import SecretStr

from trunkline.fleet.values import Seconds, Section, Url


class Endpoint(Section):
    """A language model behind an OpenAI-compatible API."""

    url: Url
    name: str
    key: SecretStr | None = None
    seconds: Seconds = 5
