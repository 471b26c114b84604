from tests.support.flows import bench
from trunkline.testing import offline

__all__ = ["bench", "offline"]
