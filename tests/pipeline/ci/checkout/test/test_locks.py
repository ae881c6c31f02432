from pathlib import Path

from torch.testing._internal.common_utils import TestCase, run_tests


class TestLocks(TestCase):
    def test_does_nothing(self):
        self.assertFalse(Path("other.lock").exists())

    def test_leaves_a_lock(self):
        Path("stale.lock").touch()


if __name__ == "__main__":
    run_tests()
