"""Lists that come a page at a time."""


async def pages(client, path, **query):
    """Each page's items, found by following the `Link` headers."""
    found = [(await client.api("GET", path, params=query)).raise_for_status()]
    while link := found[-1].links.get("next"):
        found.append((await client.api("GET", link["url"])).raise_for_status())
    return [each.json() for each in found]
