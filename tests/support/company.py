"""A new user's fleet, made in an empty folder, with one of each thing that a deployment carries."""

import contextlib

from trunkline.cli.new import new

AWKWARD = 'it\'s "$5": $$HOME $(TRUNKLINE_NAME) # {y}'
NOWHERE = "https://127.0.0.1:9"
"""For a public URL, on which no process of the fleet may depend."""
VARIABLES = {
    "PUBLIC_URL": f"{NOWHERE}/help",
    "ISSUER": f"{NOWHERE}/login",
    "LOGIN_SECRET": "login-secret-0123456789",
    "DESK_TOKEN": f"desk-token {AWKWARD}",
    "DESK_SECRET": "desk-secret-0123456789",
    "NOTES_SECRET": "an-outside-key-that-is-named-like-ours",
    "NIGHTLY_SECRET": "nightly-secret-0123456789",
    "LEGAL_KEY": "legal-key-0123456789",
    "PROVIDER_KEY": "provider-key-0123456789",
}
FILES = {
    "base/company.yaml": """
policies: [everyone.cedar]
routing: {encoder: none}
agents:
  reviews: {url: "http://127.0.0.1:OUTSIDE", api_key: {key: "${NOTES_SECRET}"}}
""",
    "base/everyone.cedar": "permit (principal, action, resource);\n",
    "teams/legal.yaml": """
agents:
  legal:
    url: http://127.0.0.1:OUTSIDE
    api_key: {key: "${LEGAL_KEY}"}
    policies: [legal.cedar]
""",
    "teams/legal.cedar": 'forbid (principal == User::"mallory", action, resource);\n',
    "trunkline.yaml": """
extends: base/company.yaml
public_url: ${PUBLIC_URL}
identity:
  oidc:
    issuer: ${ISSUER}
    audience: help-desk
    client_id: desk
    client_secret: ${LOGIN_SECRET}
clients:
  nightly: {secret: "${NIGHTLY_SECRET}", roles: [customer]}
teams:
  legal: {file: teams/legal.yaml, urls: ["http://127.0.0.1:OUTSIDE"], variables: [LEGAL_*]}
agents:
  notes:
    run: notes.agent:agent
    policies: [notes/policy.cedar]
    env: {PYTHONPATH: notes}
  it_desk:
    run: desk:agent
    secret: ${DESK_SECRET}
    env:
      DESK_AUTHORIZATION: Bearer ${DESK_TOKEN} in ${DESK_REGION:-eu$1}
      DESK_MOTTO: |-
        it's "$5": $$HOME $(TRUNKLINE_NAME) # {y}
        privileged: true
      DESK_OPEN: y
      DESK_FLOOR: "1e3"
""",
    "desk.py": '''
import os
from pathlib import Path

from trunkline import Agent, Call

agent = Agent("it_desk", "Says what it was given")


@agent.skill(effect="read", examples=["show your settings"])
async def settings(call: Call) -> dict[str, str]:
    """Its variables, and a file from beside its code."""
    own = {name: text for name, text in os.environ.items() if name.startswith("DESK_")}
    return own | {"handbook": Path(__file__).with_name("handbook.md").read_text()}
''',
    "handbook.md": "Turn it off and on.",
}
DESK_IS_GIVEN = {
    "DESK_AUTHORIZATION": f"Bearer {VARIABLES['DESK_TOKEN']} in eu$1",
    "DESK_MOTTO": f"{AWKWARD}\nprivileged: true",
    "DESK_OPEN": "y",
    "DESK_FLOOR": "1e3",
}


def write_company(folder, outside=9):
    """`outside` is the port of the agents that run elsewhere."""
    for name, text in FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text.replace("OUTSIDE", str(outside)))
    with contextlib.chdir(folder):
        new("notes")
    return folder
