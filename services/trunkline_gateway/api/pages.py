"""How a route that gives one page of a list leads to the next: by a `Link` header (RFC 8288)."""

from typing import Annotated, TypeVar

from fastapi import Depends, Request, Response

from trunkline.api.pages import Page

T = TypeVar("T")


class _Links:
    def __init__(self, request: Request, response: Response) -> None:
        self._request, self._response = request, response

    def linked(self, page: Page[T]) -> list[T]:
        if page.next:
            request = self._request
            query = request.url.include_query_params(before=page.next).query
            url = f"{request.auth.base_url()}{request.scope['route'].path}?{query}"
            self._response.headers["Link"] = f'<{url}>; rel="next"'
        return page


async def _links(request: Request, response: Response) -> _Links:
    return _Links(request, response)


Linking = Annotated[_Links, Depends(_links)]
