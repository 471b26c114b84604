"""The gateway's client of other people's MCP servers, in protocol 2026-07-28 and the older ones.

It speaks JSON-RPC itself. The SDK's client reads a reply of any size, refuses a whole list for one
bad tool, rounds numbers, and does not say whether a request left or which call a question is for.
"""
