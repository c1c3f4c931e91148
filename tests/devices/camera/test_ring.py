import os
from types import SimpleNamespace

import numpy as np

from spectragate.devices.camera.ring import Ring

FRAME = np.full((512, 512), 7, np.uint8)


def test_the_memory_that_a_burst_took_is_given_back_but_never_a_frame_on_loan():
    with os.fdopen(os.memfd_create("frames"), "rb") as memory:
        ring = Ring(memory.fileno(), SimpleNamespace(pixel_format="Mono8", width=512, height=512))
        *burst, (held, _) = [ring.borrow(ring.store(FRAME)) for _ in range(17)]
        assert os.fstat(memory.fileno()).st_blocks * 512 // FRAME.nbytes == 17
        for _, release in burst:
            release()
        for _ in range(120):
            ring.borrow(ring.store(FRAME))[1]()
            ring.shrink()
        assert os.fstat(memory.fileno()).st_blocks * 512 // FRAME.nbytes == 2
        assert (held == 7).all()
