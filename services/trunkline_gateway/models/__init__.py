"""Providers' models, behind the gateway: each call is admitted, passed on and metered."""
