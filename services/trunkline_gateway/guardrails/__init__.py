"""Guardrails: outside services that pass, mask or block what crosses the gateway."""
