"""Token buckets: a minute's worth at once, and then at the rate."""

import time


class Buckets:
    def __init__(self) -> None:
        self._full_at: dict[str, float] = {}
        self._sweep_at = 1024

    def wait_for(self, key: str, per_minute: int) -> float:
        """Takes one and gives 0, or else gives the seconds until there is one."""
        now = time.monotonic()
        full_at = max(self._full_at.get(key, now), now) + 60 / per_minute
        if (wait := full_at - now - 60) > 1e-6:
            return wait
        self._full_at[key] = full_at
        if len(self._full_at) > self._sweep_at:  # a full bucket is the same as none
            self._full_at = {key: at for key, at in self._full_at.items() if at > now}
            self._sweep_at = 1024 + 2 * len(self._full_at)
        return 0
