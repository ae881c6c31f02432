import gc
import time
from concurrent.futures import ThreadPoolExecutor

from minimize import parsing


def test_parses_that_a_collection_interrupts_do_not_disturb_each_other():
    def lines_at_depth(depth):
        return lines_at_depth(depth - 1) if depth else len(parsing.parse("x = f(y[0])\n" * 500).body)

    def let_others_run(*_):
        time.sleep(0.0001)

    gc.callbacks.append(let_others_run)
    try:
        with ThreadPoolExecutor(4) as threads:
            assert list(threads.map(lines_at_depth, range(12))) == [500] * 12
    finally:
        gc.callbacks.remove(let_others_run)
